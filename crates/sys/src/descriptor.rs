//! Descriptors that stay out of the host's way.

use super::errno::Errno;
use core::ffi::{CStr, c_int};
use core::mem;
use std::ffi::CString;

/// Moves a new descriptor above 2. A host that closed stdout would otherwise print into our file.
pub fn above_stdio(descriptor: c_int) -> Result<c_int, Errno> {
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

pub fn open(path: &CStr, flags: c_int) -> Result<c_int, Errno> {
    // SAFETY: `path` is a C string.
    above_stdio(Errno::check(unsafe { libc::open(path.as_ptr(), flags | libc::O_CLOEXEC, 0o666) })?)
}

/// Closes without being a cancellation point.
///
/// # Safety
/// The descriptor is ours, and is not used again.
pub unsafe fn close(descriptor: c_int) {
    // SAFETY: the caller's promise.
    unsafe { libc::syscall(libc::SYS_close, descriptor) };
}

/// The start of a small file, or nothing if it cannot be read.
pub fn read_start<'a>(path: &CStr, buffer: &'a mut [u8]) -> &'a [u8] {
    let Ok(descriptor) = open(path, libc::O_RDONLY) else { return &[] };
    // SAFETY: the read stays within the buffer, and the descriptor was opened just now.
    let count = unsafe {
        let count = libc::read(descriptor, buffer.as_mut_ptr().cast(), buffer.len());
        close(descriptor);
        count
    };
    &buffer[..count.max(0) as usize]
}

pub fn io_vector(bytes: &[u8]) -> libc::iovec {
    libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() }
}

/// A file's device and inode, which tell whether a descriptor is still ours.
pub fn identity(descriptor: c_int) -> Result<(u64, u64), Errno> {
    // SAFETY: all-zero is a valid `stat`, and the pointer is to a live local.
    unsafe {
        let mut status: libc::stat = mem::zeroed();
        Errno::check(libc::fstat(descriptor, &mut status)).map(|_| (status.st_dev, status.st_ino))
    }
}

/// A store to a mapped page raises SIGBUS if the file system cannot take it. That is ruled out only
/// where written blocks are overwritten in place: not over a network, nor with copy-on-write.
pub fn is_safe_to_map(descriptor: c_int) -> bool {
    const EXT: u32 = 0xEF53;
    const XFS: u32 = 0x5846_5342;
    const TMPFS: u32 = 0x0102_1994;
    const OVERLAY: u32 = 0x794C_7630;
    // SAFETY: all-zero is a valid `statfs`, and the pointer is to a live local.
    unsafe {
        let mut status: libc::statfs = mem::zeroed();
        libc::fstatfs(descriptor, &mut status) == 0
            && match status.f_type as u32 {
                // An overlay passes on its upper file system's count of inodes, and Btrfs has none.
                OVERLAY => status.f_files > 0,
                kind => [EXT, XFS, TMPFS].contains(&kind),
            }
    }
}

/// Whether `length` is within `RLIMIT_FSIZE`. Writing past that limit raises SIGXFSZ, which ends the host.
pub fn fits_size_limit(length: u64) -> bool {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    length <= limit.rlim_cur
}

/// A file that is read again and again, and opened again if the host has closed our descriptor.
pub struct Reopened {
    path: CString,
    /// The descriptor, and the file's identity.
    open: Option<(c_int, (u64, u64))>,
}

impl Reopened {
    pub fn new(path: &CStr) -> Self {
        Self { path: path.into(), open: None }
    }

    pub fn path(&self) -> &CStr {
        &self.path
    }

    fn ours(&self) -> Option<c_int> {
        let (descriptor, file) = self.open?;
        (identity(descriptor) == Ok(file)).then_some(descriptor)
    }

    /// Reads at offsets, which takes nothing from a host that reuses the number meanwhile.
    pub fn read_whole<'a>(&mut self, buffer: &'a mut Vec<u8>) -> Result<&'a [u8], Errno> {
        let descriptor = match self.ours() {
            Some(descriptor) => descriptor,
            None => {
                let descriptor = open(&self.path, libc::O_RDONLY)?;
                self.open.insert((descriptor, identity(descriptor)?)).0
            }
        };
        let mut length = 0;
        loop {
            buffer.resize(buffer.len().max(2 * length + (16 << 10)), 0);
            let free = &mut buffer[length..];
            // SAFETY: the read stays within the buffer.
            let count = Errno::check(unsafe {
                libc::pread(descriptor, free.as_mut_ptr().cast(), free.len(), length as _)
            })?;
            length += count as usize;
            if count == 0 {
                return Ok(&buffer[..length]);
            }
        }
    }
}
