//! What every exported function does at the boundary with C.

use super::errno::ErrnoLocation;
use core::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `work` so that no panic leaves it and `errno` and the floating-point flags stay as they were.
pub fn guarded<R: Default>(work: impl FnOnce() -> R) -> R {
    let _host = (ErrnoLocation::here().keep(), super::float::Untrapped::new());
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_default()
}

/// A C string's bytes, and `(null)` for null.
///
/// # Safety
/// `text` is null, or a C string that lives for `'a`.
pub unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    let text = if text.is_null() { c"(null)".as_ptr() } else { text };
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_bytes()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_gives_zero_and_leaves_errno() {
        let before = std::io::Error::last_os_error().raw_os_error();
        let result: u64 = super::guarded(|| {
            std::fs::metadata("/dev/null/x")
                .unwrap_or_else(|_| std::panic::resume_unwind(Box::new(())))
                .len()
                + 1
        });
        assert_eq!((result, std::io::Error::last_os_error().raw_os_error()), (0, before));
    }
}
