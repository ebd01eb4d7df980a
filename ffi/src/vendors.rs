//! The vendors' backends, and what their runtimes call. None of it is for programs.

use rangemark::__private::os::guarded;
use std::ffi::{c_int, c_void};

#[used]
// SAFETY: the section holds functions that take no argument that they rely on.
#[unsafe(link_section = ".init_array")]
static REGISTER: extern "C" fn() = {
    extern "C" fn register() {
        rangemark::__private::backend::register(&rangemark_backends::IN_HOST);
    }
    register
};

/// NVIDIA's driver calls this in the library that `CUDA_INJECTION64_PATH` names. It takes 1 for success.
///
/// cbindgen:ignore
#[unsafe(no_mangle)]
pub extern "C" fn InitializeInjection() -> c_int {
    guarded(rangemark_backends::inject);
    1
}

/// For `librangemark_rocm.so`.
///
/// cbindgen:ignore
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_rocprofiler_configure(version: u32) -> *const c_void {
    guarded(|| rangemark_backends::configure(version))
}
