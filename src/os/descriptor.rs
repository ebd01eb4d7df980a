//! Descriptors that stay out of the host's way.

use super::errno::Errno;
use core::ffi::{CStr, c_int};

/// Moves a new descriptor above 2. A host that closed stdout would otherwise print into our file.
pub(crate) fn above_stdio(descriptor: c_int) -> Result<c_int, Errno> {
    if descriptor > libc::STDERR_FILENO {
        return Ok(descriptor);
    }
    // SAFETY: the caller has just opened the descriptor, and gives it up.
    unsafe {
        let moved = Errno::check(libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3));
        close(descriptor);
        moved
    }
}

pub(crate) fn open(path: &CStr, flags: c_int) -> Result<c_int, Errno> {
    // SAFETY: `path` is a C string.
    above_stdio(Errno::check(unsafe { libc::open(path.as_ptr(), flags | libc::O_CLOEXEC, 0o666) })?)
}

/// Closes without being a cancellation point.
///
/// # Safety
/// The descriptor is ours, and is not used again.
pub(crate) unsafe fn close(descriptor: c_int) {
    // SAFETY: the caller's promise.
    unsafe { libc::syscall(libc::SYS_close, descriptor) };
}

/// The start of a small file, or nothing if it cannot be read.
pub(crate) fn read_start<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let Ok(descriptor) = open(path, libc::O_RDONLY) else { return &[] };
    // SAFETY: the read stays within the buffer, and the descriptor was opened just now.
    let count = unsafe {
        let count = libc::read(descriptor, buffer.as_mut_ptr().cast(), buffer.len());
        close(descriptor);
        count
    };
    &buffer[..count.max(0) as usize]
}

pub(crate) fn io_vector(bytes: &[u8]) -> libc::iovec {
    libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() }
}
