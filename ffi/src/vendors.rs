//! The vendors' backends, and what their runtimes call. None of it is for programs.

use rangemark_collector::devices::{self, Launch};
use rangemark_sys::boundary::guarded;
use std::ffi::{c_int, c_void};

#[used]
// SAFETY: the section holds functions that take no argument that they rely on.
#[unsafe(link_section = ".init_array")]
static REGISTER: extern "C" fn() = {
    extern "C" fn register() {
        rangemark_backends::register();
    }
    register
};

/// For a runtime that calls us before any marker: starts the collector. False if the process has
/// another library's, whose paths this one cannot see.
fn join() -> bool {
    let is_ours = std::ptr::eq(rangemark::__ffi::table(), &rangemark_collector::TABLE);
    if is_ours {
        Launch::prepare();
    } else {
        devices::complain(
            &"GPU work is not recorded: another collector came first; set RANGEMARK_LIBRARY",
        );
    }
    is_ours
}

/// NVIDIA's driver calls this in the library that `CUDA_INJECTION64_PATH` names. It takes 1 for success.
///
/// cbindgen:ignore
#[unsafe(no_mangle)]
pub extern "C" fn InitializeInjection() -> c_int {
    guarded(|| join().then(rangemark_backends::inject));
    1
}

/// For `librangemark_rocm.so`. That of the first release passes no `text`, and any value does there.
///
/// cbindgen:ignore
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_rocprofiler_configure(
    version: u32,
    text: *const c_void,
) -> *const c_void {
    guarded(|| rangemark_backends::configure(version, text, join))
}

/// OpenCL's loader calls this in each library that `OPENCL_LAYERS` names.
///
/// # Safety
/// The pointers are as `cl_layer.h` asks.
///
/// cbindgen:ignore
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetLayerInfo(
    question: u32,
    size: usize,
    buffer: *mut c_void,
    needed: *mut usize,
) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { rangemark_backends::layer_info(question, size, buffer, needed) }
}

/// OpenCL's loader calls this next, to exchange dispatch tables.
///
/// # Safety
/// `target` has `count` entries.
///
/// cbindgen:ignore
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayer(
    count: u32,
    target: *const usize,
    our_count: Option<&mut u32>,
    our_table: Option<&mut *const usize>,
) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { rangemark_backends::init_layer(count, target, (our_count, our_table), join) }
}
