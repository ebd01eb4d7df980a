//! Recording a stretch of a running process.

use rangemark::Recording;
use rangemark_sys::boundary::{bytes, guarded};
use std::ffi::{OsStr, c_char, c_int};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::AcqRel};

static CURRENT: AtomicPtr<Recording> = AtomicPtr::new(ptr::null_mut());

fn replace(recording: *mut Recording) {
    let earlier = CURRENT.swap(recording, AcqRel);
    if !earlier.is_null() {
        // SAFETY: it came from a box, and the swap has given it to this thread alone.
        drop(unsafe { Box::from_raw(earlier) });
    }
}

/// Switches on every library's markers in the process, and records them into `directory` until
/// rangemark_record_stop. Gives 0; EBUSY if the process is recording already; ENOTSUP if no collector
/// can be started; or the errno of creating the file.
///
/// # Safety
/// `directory` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rangemark_record_start(directory: *const c_char) -> c_int {
    if directory.is_null() {
        return libc::EINVAL;
    }
    // SAFETY: the caller's promise.
    let directory = OsStr::from_bytes(unsafe { bytes(directory) });
    guarded(|| match rangemark::record(directory) {
        Ok(recording) => {
            replace(Box::into_raw(recording.into()));
            0
        }
        Err(error) if error.kind() == ErrorKind::ResourceBusy => libc::EBUSY,
        Err(error) => error.raw_os_error().unwrap_or(libc::ENOTSUP),
    })
}

/// Ends that recording, if there is one, and puts every switch back.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_record_stop() {
    guarded(|| replace(ptr::null_mut()));
}

/// The thread that a marker has started for `rangemark attach` goes on here.
///
/// cbindgen:ignore
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_attend_3(request: &rangemark_abi::window::Request) -> usize {
    rangemark::__ffi::attend(request)
}
