//! The recording's file, written so that nothing the host does can turn a write against it.

use super::chunk::{self, block_header};
use core::ffi::c_int;
use core::mem;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU8;
use rangemark_format::{BLOCK_HEADER_BYTES, HEADER_BYTES, block};
use rangemark_sys::descriptor::identity;
use rangemark_sys::errno::Errno;
use rangemark_sys::text::StackText;
use rangemark_sys::{descriptor, memory};

pub(super) type Path = StackText<{ libc::PATH_MAX as usize }>;

const WRITABLE: libc::mode_t = 0o222;

pub(super) struct File {
    pub(super) path: Path,
    descriptor: c_int,
    identity: (u64, u64),
    /// The permissions that it was created with.
    mode: libc::mode_t,
    pub(super) length: u64,
    /// Whether pages of this file are mapped, or kept in memory and written out.
    pub(super) is_mapped: bool,
}

/// A store to a mapped page raises SIGBUS if the file system cannot take it. That is ruled out only
/// where written blocks are overwritten in place: not over a network, nor with copy-on-write.
fn is_safe_to_map(descriptor: c_int) -> bool {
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

/// Writing past `RLIMIT_FSIZE` raises SIGXFSZ, which ends the host.
fn check_size_limit(length: u64) -> Result<(), Errno> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    if length > limit.rlim_cur { Err(Errno(libc::EFBIG)) } else { Ok(()) }
}

impl File {
    pub(super) fn create(mut path: Path) -> Result<Self, Errno> {
        if path.is_cut() {
            return Err(Errno(libc::ENAMETOOLONG));
        }
        check_size_limit(HEADER_BYTES as u64)?;
        let descriptor =
            descriptor::open(path.as_c_str(), libc::O_RDWR | libc::O_CREAT | libc::O_EXCL)?;
        // SAFETY: all-zero is a valid `stat`, and the pointer is to a live local.
        let mode = unsafe {
            let mut status: libc::stat = mem::zeroed();
            Errno::check(libc::fstat(descriptor, &mut status))?;
            status.st_mode & 0o777
        };
        let (identity, is_mapped) = (identity(descriptor)?, is_safe_to_map(descriptor));
        let file = Self { path, descriptor, identity, mode, length: 0, is_mapped };
        // Truncating it, as `cp` onto it does, would raise SIGBUS at the host's next marker.
        if is_mapped {
            file.set_mode(mode & !WRITABLE);
            // Readers take this lock, which goes with the process, to mean that it still runs.
            // SAFETY: all-zero is a valid `flock`, for the whole file, and the call does not wait.
            unsafe {
                let lock = libc::flock { l_type: libc::F_WRLCK as _, ..mem::zeroed() };
                libc::fcntl(descriptor, libc::F_SETLK, &lock);
            }
        }
        Ok(file)
    }

    fn reopen(&mut self, flags: c_int) -> Result<c_int, Errno> {
        let reopened = descriptor::open(self.path.as_c_str(), flags)?;
        if identity(reopened) != Ok(self.identity) {
            // SAFETY: it was opened just now.
            unsafe { descriptor::close(reopened) };
            return Err(Errno(libc::ESTALE));
        }
        Ok(reopened)
    }

    /// A descriptor that is this file. If the host has closed ours, the file is opened again.
    pub(super) fn descriptor(&mut self) -> Result<c_int, Errno> {
        if identity(self.descriptor) != Ok(self.identity) {
            self.descriptor = self.reopen(libc::O_RDONLY)?;
            self.set_mode(self.mode);
            let writable = self.reopen(libc::O_RDWR);
            if self.is_mapped {
                self.set_mode(self.mode & !WRITABLE);
            }
            // SAFETY: it was opened just now.
            unsafe { descriptor::close(self.descriptor) };
            self.descriptor = writable?;
        }
        Ok(self.descriptor)
    }

    pub(super) fn write_at<const N: usize>(
        &mut self,
        mut offset: u64,
        mut parts: [&[u8]; N],
    ) -> Result<u64, Errno> {
        let end = offset + parts.iter().map(|part| part.len() as u64).sum::<u64>();
        check_size_limit(end)?;
        while offset < end {
            let vectors = parts.map(descriptor::io_vector);
            // SAFETY: the vectors describe live slices.
            let result = unsafe {
                libc::pwritev(self.descriptor()?, vectors.as_ptr(), N as c_int, offset as _)
            };
            let mut written = match Errno::check(result) {
                Err(Errno(libc::EINTR)) => continue,
                Ok(0) => return Err(Errno(libc::ENOSPC)),
                other => other? as usize,
            };
            offset += written as u64;
            for part in &mut parts {
                let taken = written.min(part.len());
                (*part, written) = (&part[taken..], written - taken);
            }
        }
        Ok(end)
    }

    pub(super) fn append<const N: usize>(&mut self, parts: [&[u8]; N]) -> Result<(), Errno> {
        self.length = self.write_at(self.length, parts)?;
        Ok(())
    }

    /// Appends a block of `bytes` that is `head` and zeros, and gives its offset. Writing it first
    /// makes a full disk an error here, and not SIGBUS later.
    pub(super) fn reserve(&mut self, head: &[u8], bytes: usize) -> Result<u64, Errno> {
        /// No two threads write to one cache line.
        const ALIGNMENT: u64 = 64;
        /// With atomics it takes no room in the library's file.
        static ZEROS: [AtomicU8; chunk::LARGE] = [const { AtomicU8::new(0) }; chunk::LARGE];
        // SAFETY: nothing ever writes them.
        let zeros = unsafe { core::slice::from_raw_parts(ZEROS.as_ptr().cast(), ZEROS.len()) };
        let after_header = self.length + BLOCK_HEADER_BYTES as u64;
        let start = after_header.next_multiple_of(ALIGNMENT);
        let padding = (start - after_header) as usize;
        let before = block_header(block::PADDING, padding);
        self.append([&before, &zeros[..padding], head, &zeros[head.len()..bytes]]).map(|()| start)
    }

    fn set_mode(&self, mode: libc::mode_t) {
        // SAFETY: the descriptor has just been checked or opened.
        unsafe { libc::fchmod(self.descriptor, mode) };
    }

    /// At exit: lets the file be written again.
    pub(super) fn unprotect(&mut self) {
        if self.is_mapped && self.descriptor().is_ok() {
            self.set_mode(self.mode);
        }
    }

    /// Memory that starts as `content`, which has been written at `offset`.
    pub(super) fn view(
        &mut self,
        offset: u64,
        bytes: usize,
        content: &[u8],
    ) -> Result<NonNull<u8>, Errno> {
        if self.is_mapped {
            return memory::shared(bytes, self.descriptor()?, offset);
        }
        let memory = memory::zeroed(bytes)?;
        // SAFETY: the copy stays within both, and fresh pages overlap nothing.
        unsafe {
            memory.as_ptr().copy_from_nonoverlapping(content.as_ptr(), content.len().min(bytes))
        };
        Ok(memory)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        if identity(self.descriptor) == Ok(self.identity) {
            // SAFETY: the descriptor is ours, and the file is going away.
            unsafe { descriptor::close(self.descriptor) };
        }
    }
}
