//! `librangemark.so`: the process's collector for C libraries, and functions for other languages.
//!
//! The doc comments of exported functions become `include/rangemark_api.h`.

mod domain;
mod heap;
mod markers;
mod vendors;
mod window;

use std::ffi::c_void;

/// The collector's table, through which rangemark.h and the Rust crate deliver their markers. Its
/// name ends in the version of its layout.
// SAFETY (every `no_mangle` in this crate): the names have the library's own prefix.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_collector_3() -> *const c_void {
    std::ptr::from_ref(&rangemark_collector::TABLE).cast()
}

/// Brings the recording up to date, before exec or _exit.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_flush() {
    rangemark_sys::boundary::guarded(rangemark::flush);
}
