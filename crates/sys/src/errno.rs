//! `errno`: the host's, which a marker leaves as it was, and ours, as a message.

use core::ffi::{CStr, c_int};
use core::fmt;

/// Why a system call failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Errno(pub c_int);

impl Errno {
    #[inline]
    pub fn last() -> Self {
        // SAFETY: the location is this thread's own.
        Self(unsafe { *libc::__errno_location() })
    }

    /// Passes on a call's result, or the error that a negative one stands for.
    pub fn check<T: Default + PartialOrd>(result: T) -> Result<T, Self> {
        if result < T::default() { Err(Self::last()) } else { Ok(result) }
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = [0u8; 128];
        // SAFETY: the call writes at most the length given.
        unsafe { libc::strerror_r(self.0, buffer.as_mut_ptr().cast(), buffer.len() - 1) };
        super::text::Shown(CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_bytes())
            .fmt(f)
    }
}

/// Where this thread's `errno` is. Finding out is a call, so the collector remembers it.
#[derive(Clone, Copy)]
pub struct ErrnoLocation(*mut c_int);

impl ErrnoLocation {
    #[inline]
    pub fn here() -> Self {
        // SAFETY: the call has no precondition.
        Self(unsafe { libc::__errno_location() })
    }

    #[inline(always)]
    pub fn keep(self) -> KeepErrno {
        // SAFETY: the type is not `Send`, so the location is this thread's.
        KeepErrno(self.0, unsafe { *self.0 })
    }
}

/// Puts the host's `errno` back when it drops.
pub struct KeepErrno(*mut c_int, c_int);

impl Drop for KeepErrno {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the guard is not `Send`, so the location is still this thread's.
        unsafe { *self.0 = self.1 };
    }
}
