//! The part of OpenCL's ABI that the layer uses, as in `cl.h`, `cl_icd.h` and `cl_layer.h`.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;

/// Any of OpenCL's objects.
pub(super) type Handle = *mut c_void;

abi! {
    const INVALID_VALUE: i32 = -30 as CL_INVALID_VALUE;
    const PROFILING_INFO_NOT_AVAILABLE: i32 = -7 as CL_PROFILING_INFO_NOT_AVAILABLE;
    const COMPLETE: i32 = 0 as CL_COMPLETE;
    const QUEUE_PROFILING_ENABLE: u64 = 2 as CL_QUEUE_PROFILING_ENABLE;
    const QUEUE_ON_DEVICE: u64 = 4 as CL_QUEUE_ON_DEVICE;
    const DEVICE_TYPE_ALL: u64 = 0xFFFF_FFFF as CL_DEVICE_TYPE_ALL;
    const PLATFORM_NAME: u32 = 0x0902 as CL_PLATFORM_NAME;
    const DEVICE_MAX_COMPUTE_UNITS: u32 = 0x1002 as CL_DEVICE_MAX_COMPUTE_UNITS;
    const DEVICE_NAME: u32 = 0x102B as CL_DEVICE_NAME;
    const DEVICE_VENDOR: u32 = 0x102C as CL_DEVICE_VENDOR;
    const DEVICE_PLATFORM: u32 = 0x1031 as CL_DEVICE_PLATFORM;
    const DEVICE_UUID_KHR: u32 = 0x106A as CL_DEVICE_UUID_KHR;
    const QUEUE_DEVICE: u32 = 0x1091 as CL_QUEUE_DEVICE;
    const QUEUE_PROPERTIES: u32 = 0x1093 as CL_QUEUE_PROPERTIES;
    const QUEUE_PROPERTIES_ARRAY: u32 = 0x1098 as CL_QUEUE_PROPERTIES_ARRAY;
    const IMAGE_ELEMENT_SIZE: u32 = 0x1111 as CL_IMAGE_ELEMENT_SIZE;
    const KERNEL_FUNCTION_NAME: u32 = 0x1190 as CL_KERNEL_FUNCTION_NAME;
    const EVENT_COMMAND_QUEUE: u32 = 0x11D0 as CL_EVENT_COMMAND_QUEUE;
    const EVENT_REFERENCE_COUNT: u32 = 0x11D2 as CL_EVENT_REFERENCE_COUNT;
    const EVENT_STATUS: u32 = 0x11D3 as CL_EVENT_COMMAND_EXECUTION_STATUS;
    const PROFILING_COMMAND_START: u32 = 0x1282 as CL_PROFILING_COMMAND_START;
    const PROFILING_COMMAND_END: u32 = 0x1283 as CL_PROFILING_COMMAND_END;
    const LAYER_API_VERSION: u32 = 0x4240 as CL_LAYER_API_VERSION;
    const LAYER_NAME: u32 = 0x4241 as CL_LAYER_NAME;
    const LAYER_API_VERSION_100: u32 = 100 as CL_LAYER_API_VERSION_100;
}

macro_rules! entries {
    ($($function:ident = $index:literal,)*) => {
        /// Each function's place in a dispatch table.
        #[allow(non_upper_case_globals)]
        pub(super) mod entry {
            $(pub(in crate::opencl) const $function: usize = $index;)*
        }

        #[cfg(test)]
        const PLACES: &[(&str, u64)] =
            &[$((concat!("offsetof(cl_icd_dispatch, ", stringify!($function), ")"), 8 * $index),)*];
    };
}

entries! {
    clGetPlatformInfo = 1,
    clGetDeviceIDs = 2,
    clGetDeviceInfo = 3,
    clCreateCommandQueue = 9,
    clReleaseCommandQueue = 11,
    clGetCommandQueueInfo = 12,
    clSetCommandQueueProperty = 13,
    clGetImageInfo = 21,
    clBuildProgram = 30,
    clGetKernelInfo = 39,
    clWaitForEvents = 41,
    clGetEventInfo = 42,
    clRetainEvent = 43,
    clReleaseEvent = 44,
    clGetEventProfilingInfo = 45,
    clFinish = 47,
    clEnqueueReadBuffer = 48,
    clEnqueueWriteBuffer = 49,
    clEnqueueCopyBuffer = 50,
    clEnqueueReadImage = 51,
    clEnqueueWriteImage = 52,
    clEnqueueCopyImage = 53,
    clEnqueueCopyImageToBuffer = 54,
    clEnqueueCopyBufferToImage = 55,
    clEnqueueMapBuffer = 56,
    clEnqueueMapImage = 57,
    clEnqueueUnmapMemObject = 58,
    clEnqueueNDRangeKernel = 59,
    clEnqueueTask = 60,
    clEnqueueNativeKernel = 61,
    clGetExtensionFunctionAddress = 65,
    clEnqueueReadBufferRect = 86,
    clEnqueueWriteBufferRect = 87,
    clEnqueueCopyBufferRect = 88,
    clCompileProgram = 98,
    clLinkProgram = 99,
    clEnqueueFillBuffer = 102,
    clEnqueueFillImage = 103,
    clEnqueueMigrateMemObjects = 104,
    clGetExtensionFunctionAddressForPlatform = 107,
    clCreateCommandQueueWithProperties = 123,
    clEnqueueSVMMemcpy = 129,
    clEnqueueSVMMemFill = 130,
    clEnqueueSVMMap = 131,
    clEnqueueSVMUnmap = 132,
    clEnqueueSVMMigrateMem = 139,
}

/// The addresses of functions, up to the last that we use. In a layer's table, 0 leaves one to the next.
pub(super) type Dispatch = [usize; entry::clEnqueueSVMMigrateMem + 1];

/// The table that the layer calls through.
pub(super) static NEXT: OnceLock<Dispatch> = OnceLock::new();

/// Calls the next layer or the driver. The arguments must have the types that the header gives them.
macro_rules! next {
    ($function:ident($($argument:expr),*) -> $result:ty) => {{
        use $crate::opencl::sys::{NEXT, entry, next};
        let function = NEXT.wait()[entry::$function];
        std::mem::transmute::<usize, unsafe extern "C" fn($(next!(@type $argument)),*) -> $result>(function)($($argument),*)
    }};
    (@type $argument:expr) => { _ };
}
pub(super) use next;

/// Takes the size of a buffer, the buffer, and a place for the size of the answer, as every
/// `clGet...Info` does after its object and its question.
pub(super) trait Query: Fn(usize, *mut c_void, *mut usize) -> i32 {}
impl<F: Fn(usize, *mut c_void, *mut usize) -> i32> Query for F {}

/// The [`Query`] of one such function, about an object that must be valid while it is used.
macro_rules! query {
    ($function:ident($object:expr, $question:expr)) => {{
        let (object, question): ($crate::opencl::sys::Handle, u32) = ($object, $question);
        // SAFETY: the object is valid, and `value` and `text` give a buffer of the size that they state.
        move |size: usize, buffer: *mut std::ffi::c_void, needed: *mut usize| unsafe {
            $crate::opencl::sys::next!($function(object, question, size, buffer, needed) -> i32)
        }
    }};
}
pub(super) use query;

/// An answer that is a number, a handle or an array of numbers.
pub(super) fn value<T: Default>(query: impl Query) -> Option<T> {
    let mut value = T::default();
    (query(size_of::<T>(), (&raw mut value).cast(), null_mut()) == 0).then_some(value)
}

/// Gives `take` an answer that is a string, or an empty one. A short one needs no allocator.
pub(super) fn with_text<R>(query: impl Query, take: impl FnOnce(&[u8]) -> R) -> R {
    let (mut short, mut long, mut needed) = ([0u8; 128], Vec::new(), 0);
    let mut bytes = &mut short[..];
    if query(bytes.len(), bytes.as_mut_ptr().cast(), null_mut()) != 0
        && query(0, null_mut(), &mut needed) == 0
    {
        long.resize(needed, 0);
        bytes = &mut long;
        query(bytes.len(), bytes.as_mut_ptr().cast(), null_mut());
    }
    take(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
}

pub(super) fn text(query: impl Query) -> String {
    with_text(query, |text| String::from_utf8_lossy(text).trim().into())
}

/// Answers a `clGet...Info` of our own.
///
/// # Safety
/// `buffer` is null or has `size` bytes, and `needed` is null or writable.
pub(super) unsafe fn answer<T>(
    items: &[T],
    size: usize,
    buffer: *mut c_void,
    needed: *mut usize,
) -> i32 {
    let bytes = size_of_val(items);
    if !buffer.is_null() && size < bytes {
        return INVALID_VALUE;
    }
    // SAFETY: the caller's promise.
    unsafe {
        if !buffer.is_null() {
            buffer.cast::<u8>().copy_from(items.as_ptr().cast(), bytes);
        }
        needed.as_mut().into_iter().for_each(|needed| *needed = bytes);
    }
    0
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_constants_and_the_dispatch_table_are_those_of_khronos() {
        let Some(include) = support::fetched("opencl/include") else { return };
        support::assert_agrees(&include, "CL/cl_layer.h", &[super::FACTS, super::PLACES].concat());
    }
}
