//! `librangemark_rocm.so`, for `ROCP_TOOL_LIBRARIES`.
//!
//! ROCm's runtimes load rocprofiler-sdk into any program in which they see `rocprofiler_configure`,
//! and abort the program if there is no SDK. So `librangemark.so`, which programs link, must not export that symbol.

use std::ffi::{c_char, c_void};

unsafe extern "C" {
    fn secure_getenv(name: *const c_char) -> *const c_char;
}

type Configure = extern "C" fn(u32, *const c_char) -> *const c_void;

/// Passes the SDK's call on to `librangemark.so`. Null declines.
// SAFETY: the name is the one that the SDK looks for in a tool.
#[unsafe(no_mangle)]
pub extern "C" fn rocprofiler_configure(
    version: u32,
    version_text: *const c_char,
    _: u32,
    _: *mut c_void,
) -> *const c_void {
    // SAFETY: each name is null or a C string, and the type is that of the library's function.
    unsafe {
        let names = [secure_getenv(c"RANGEMARK_LIBRARY".as_ptr()), c"librangemark.so.0".as_ptr()];
        let names = names.into_iter().filter(|name| name.as_ref().is_some_and(|&first| first != 0));
        let mut libraries = names.map(|name| libc::dlopen(name, libc::RTLD_LAZY));
        let Some(library) = libraries.find(|library| !library.is_null()) else {
            return std::ptr::null();
        };
        let entry = libc::dlsym(library, c"rangemark_rocprofiler_configure".as_ptr());
        let entry = std::mem::transmute::<*mut c_void, Option<Configure>>(entry);
        entry.map_or(std::ptr::null(), |entry| entry(version, version_text))
    }
}
