//! The functions that enqueue work. Each passes its arguments on, and asks for an event if the program did not.

use super::layer::{is_tracing, start_tracing};
use super::sys::{self, Dispatch, Handle, entry, next, query, value};
use super::{events, kinds, queues};
use crate::rocprofiler::opencl as on_rocm;
use rangemark_collector::devices::{Launch, Wait, Work, WorkKind};
use std::ffi::c_void;
use std::ptr::null_mut;

type Pointer = *mut c_void;
/// One size for each dimension, or null.
type Sizes = *const usize;

/// What the driver has accepted.
pub(super) enum Command {
    /// With its global and local sizes.
    Kernel(Handle, [u64; 6]),
    /// With its name and its bytes.
    Other(&'static WorkKind, &'static str, u64),
}

/// # Safety
/// `sizes` is null or has `dimensions` items.
unsafe fn three(sizes: Sizes, dimensions: u32) -> [u64; 3] {
    [0, 1, 2].map(|index| match index < dimensions {
        _ if sizes.is_null() => 0,
        // SAFETY: the caller's promise.
        true => (unsafe { *sizes.add(index as usize) }) as u64,
        false => 1,
    })
}

/// # Safety
/// Both of `sizes` are as for [`three`].
unsafe fn kernel(kernel: Handle, dimensions: u32, sizes: [Sizes; 2]) -> Command {
    // SAFETY: the caller's promise.
    let [[x, y, z], [a, b, c]] = sizes.map(|sizes| unsafe { three(sizes, dimensions) });
    Command::Kernel(kernel, [x, y, z, a, b, c])
}

/// # Safety
/// `region` has three items.
unsafe fn volume(region: Sizes) -> usize {
    // SAFETY: the caller's promise.
    unsafe { three(region, 3) }.into_iter().fold(1, u64::saturating_mul) as usize
}

/// # Safety
/// As for [`volume`].
unsafe fn pixels(image: Handle, region: Sizes) -> usize {
    let size: usize = value(query!(clGetImageInfo(image, sys::IMAGE_ELEMENT_SIZE))).unwrap_or(0);
    // SAFETY: the caller's promise.
    unsafe { volume(region) }.saturating_mul(size)
}

macro_rules! describers {
    ($($function:ident: $kind:ident $name:literal,)*) => {$(
        pub(super) fn $function(bytes: usize) -> Command {
            Command::Other(&kinds::$kind, $name, bytes as u64)
        }
    )*};
}

describers! {
    read: COPY "device to host",
    write: COPY "host to device",
    copy: COPY "device to device",
    svm_copy: COPY "shared virtual memory",
    usm_copy: COPY "unified shared memory",
    fill: FILL "fill",
    map: MAP "map",
    unmap: MAP "unmap",
    migration: MIGRATION "migration",
    native: KERNEL "(native kernel)",
}

/// `call` takes the place for the event, and gives the status. `describe` runs only after a success,
/// which has shown the arguments to be valid. With no queue, the event gives the queue.
///
/// # Safety
/// `event` is null or writable.
#[inline]
pub(super) unsafe fn enqueue(
    (function, queue, is_blocking): (&str, Handle, bool),
    event: *mut Handle,
    call: impl FnOnce(*mut Handle) -> i32,
    describe: impl FnOnce() -> Command,
) -> i32 {
    if !(is_tracing() || start_tracing()) {
        return call(event);
    }
    let (mut own, launch) = (null_mut(), Launch::here());
    let place = if event.is_null() { &raw mut own } else { event };
    let wait = is_blocking.then(|| Wait::begin(launch));
    let status = call(place);
    wait.inspect(|wait| wait.end(&kinds::WAIT, function.as_bytes()));
    if status != 0 {
        return status;
    }
    // SAFETY: the driver has just written an event there.
    let made = unsafe { *place };
    let its_queue = || value(query!(clGetEventInfo(made, sys::EVENT_COMMAND_QUEUE)));
    let queue = Some(queue).filter(|queue| !queue.is_null()).or_else(its_queue);
    let [device, queue] = queue.filter(|queue| !queue.is_null()).map_or([0; 2], queues::place_of);
    let record = |kind: &WorkKind, name: &[u8], bytes, details: &[u64]| {
        events::record(made, event.is_null(), |journal| {
            let (kind, name) = (kind.id(journal), journal.text(name));
            Work { kind, name, launch, device, queue, bytes, details, ..Work::default() }
        });
    };
    match describe() {
        Command::Other(kind, name, bytes) => record(kind, name.as_bytes(), bytes, &[]),
        Command::Kernel(kernel, sizes) => {
            let name = query!(clGetKernelInfo(kernel, sys::KERNEL_FUNCTION_NAME));
            sys::with_text(name, |name| record(&kinds::KERNEL, name, 0, &sizes));
        }
    }
    if is_blocking {
        events::catch_up();
    }
    0
}

/// Enqueues a kernel, and tells AMD's counters which range it is of.
fn dispatched(kernel: Handle, call: impl FnOnce() -> i32) -> i32 {
    if !on_rocm::is_counting() {
        return call();
    }
    sys::with_text(query!(clGetKernelInfo(kernel, sys::KERNEL_FUNCTION_NAME)), |name| {
        on_rocm::expect(name, Launch::here());
        let status = call();
        (status != 0).then(|| on_rocm::take_back(name));
        status
    })
}

/// Each function with its parameters between the queue and the wait list, whether it blocks, its kernel, and
/// what it is. A map has a place for its error as well, and gives a pointer.
macro_rules! commands {
    ($($shape:ident $function:ident($($name:ident: $type:ty),*) $(if $blocks:ident)? $(of $code:ident)? => $command:expr;)*) => {
        pub(super) fn intercept(table: &mut Dispatch) {$(
            table[entry::$function] = {
                commands!(@$shape $function($($name: $type),*), false $(|| $blocks != 0)?, $command $(, $code)?);
                wrapper as *const () as usize
            };
        )*}
    };
    (@fn $function:ident($($name:ident: $type:ty),*), $blocks:expr, $command:expr $(, $code:ident)?) => {
        unsafe extern "C" fn wrapper(queue: Handle, $($name: $type,)* count: u32, list: *const Handle, event: *mut Handle) -> i32 {
            // SAFETY: the arguments are the program's own.
            unsafe {
                let call = |event: *mut Handle| next!($function(queue, $($name,)* count, list, event) -> i32);
                $(let call = |event| dispatched($code, || call(event));)?
                enqueue((stringify!($function), queue, $blocks), event, call, || $command)
            }
        }
    };
    (@map $function:ident($($name:ident: $type:ty),*), $blocks:expr, $command:expr) => {
        unsafe extern "C" fn wrapper(queue: Handle, $($name: $type,)* count: u32, list: *const Handle, event: *mut Handle, error: *mut i32) -> Pointer {
            let (mut mapped, mut own) = (null_mut(), 0);
            let error = if error.is_null() { &raw mut own } else { error };
            // SAFETY: the arguments are the program's own, and the driver writes the error.
            unsafe {
                let call = |event: *mut Handle| {
                    mapped = next!($function(queue, $($name,)* count, list, event, error) -> Pointer);
                    *error
                };
                enqueue((stringify!($function), queue, $blocks), event, call, || $command);
            }
            mapped
        }
    };
}

commands! {
    fn clEnqueueNDRangeKernel(code: Handle, dimensions: u32, offset: Sizes, global: Sizes, local: Sizes)
        of code => kernel(code, dimensions, [global, local]);
    fn clEnqueueTask(code: Handle) of code => Command::Kernel(code, [1; 6]);
    fn clEnqueueNativeKernel(code: Pointer, data: Pointer, size: usize, buffers: u32, handles: Pointer, places: Pointer)
        => native(0);

    fn clEnqueueReadBuffer(buffer: Handle, blocks: u32, offset: usize, size: usize, host: Pointer)
        if blocks => read(size);
    fn clEnqueueWriteBuffer(buffer: Handle, blocks: u32, offset: usize, size: usize, host: Pointer)
        if blocks => write(size);
    fn clEnqueueCopyBuffer(from: Handle, to: Handle, from_offset: usize, to_offset: usize, size: usize)
        => copy(size);
    fn clEnqueueReadBufferRect(buffer: Handle, blocks: u32, origin: Sizes, host_origin: Sizes, region: Sizes,
        row: usize, slice: usize, host_row: usize, host_slice: usize, host: Pointer)
        if blocks => read(volume(region));
    fn clEnqueueWriteBufferRect(buffer: Handle, blocks: u32, origin: Sizes, host_origin: Sizes, region: Sizes,
        row: usize, slice: usize, host_row: usize, host_slice: usize, host: Pointer)
        if blocks => write(volume(region));
    fn clEnqueueCopyBufferRect(from: Handle, to: Handle, from_origin: Sizes, to_origin: Sizes, region: Sizes,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize)
        => copy(volume(region));
    fn clEnqueueReadImage(image: Handle, blocks: u32, origin: Sizes, region: Sizes, row: usize, slice: usize, host: Pointer)
        if blocks => read(pixels(image, region));
    fn clEnqueueWriteImage(image: Handle, blocks: u32, origin: Sizes, region: Sizes, row: usize, slice: usize, host: Pointer)
        if blocks => write(pixels(image, region));
    fn clEnqueueCopyImage(from: Handle, to: Handle, from_origin: Sizes, to_origin: Sizes, region: Sizes)
        => copy(pixels(from, region));
    fn clEnqueueCopyImageToBuffer(image: Handle, buffer: Handle, origin: Sizes, region: Sizes, offset: usize)
        => copy(pixels(image, region));
    fn clEnqueueCopyBufferToImage(buffer: Handle, image: Handle, offset: usize, origin: Sizes, region: Sizes)
        => copy(pixels(image, region));
    fn clEnqueueSVMMemcpy(blocks: u32, to: Pointer, from: Pointer, size: usize) if blocks => svm_copy(size);

    fn clEnqueueFillBuffer(buffer: Handle, pattern: Pointer, pattern_size: usize, offset: usize, size: usize)
        => fill(size);
    fn clEnqueueFillImage(image: Handle, color: Pointer, origin: Sizes, region: Sizes)
        => fill(pixels(image, region));
    fn clEnqueueSVMMemFill(memory: Pointer, pattern: Pointer, pattern_size: usize, size: usize) => fill(size);

    map clEnqueueMapBuffer(buffer: Handle, blocks: u32, flags: u64, offset: usize, size: usize)
        if blocks => map(size);
    map clEnqueueMapImage(image: Handle, blocks: u32, flags: u64, origin: Sizes, region: Sizes, row: Pointer, slice: Pointer)
        if blocks => map(pixels(image, region));
    fn clEnqueueSVMMap(blocks: u32, flags: u64, memory: Pointer, size: usize) if blocks => map(size);
    fn clEnqueueUnmapMemObject(object: Handle, mapped: Pointer) => unmap(0);
    fn clEnqueueSVMUnmap(memory: Pointer) => unmap(0);
    fn clEnqueueMigrateMemObjects(objects: u32, handles: Pointer, flags: u64) => migration(0);
    fn clEnqueueSVMMigrateMem(pointers: u32, memory: Pointer, sizes: Sizes, flags: u64) => migration(0);
}
