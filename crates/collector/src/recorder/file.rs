//! The recording's file, written so that nothing the host does can turn a write against it.

use super::chunk::block_header;
use core::ffi::c_int;
use core::mem;
use core::ptr::NonNull;
use rangemark_format::{BLOCK_HEADER_BYTES, HEADER_BYTES, block};
use rangemark_sys::descriptor::identity;
use rangemark_sys::errno::Errno;
use rangemark_sys::text::StackText;
use rangemark_sys::{descriptor, memory};

pub(super) type Path = StackText<{ libc::PATH_MAX as usize }>;

pub(super) struct File {
    pub(super) path: Path,
    descriptor: c_int,
    identity: (u64, u64),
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
            && [EXT, XFS, TMPFS, OVERLAY].contains(&(status.f_type as u32))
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
        Ok(Self {
            path,
            descriptor,
            identity: identity(descriptor)?,
            length: 0,
            is_mapped: is_safe_to_map(descriptor),
        })
    }

    /// A descriptor that is this file. If the host has closed ours, the file is opened again.
    fn descriptor(&mut self) -> Result<c_int, Errno> {
        if identity(self.descriptor) != Ok(self.identity) {
            let reopened = descriptor::open(self.path.as_c_str(), libc::O_RDWR)?;
            if identity(reopened) != Ok(self.identity) {
                // SAFETY: it was opened just now.
                unsafe { descriptor::close(reopened) };
                return Err(Errno(libc::ESTALE));
            }
            self.descriptor = reopened;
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

    /// Appends a block of `bytes` that is `head` and zeros, at a multiple of the page size, and gives
    /// its offset. Writing it first makes a full disk an error here, and not SIGBUS later.
    pub(super) fn reserve(&mut self, head: &[u8], bytes: usize) -> Result<u64, Errno> {
        let zeros = memory::zeroed(bytes)?;
        let after_header = self.length + BLOCK_HEADER_BYTES as u64;
        let start = after_header.next_multiple_of(memory::page_size().min(bytes) as u64);
        let padding = (start - after_header) as usize;
        // SAFETY: the pages are readable, and unmapped only after the slice's last use.
        unsafe {
            let all = core::slice::from_raw_parts(zeros.as_ptr(), bytes);
            let before = block_header(block::PADDING, padding);
            let written = self.append([&before, &all[..padding], head, &all[head.len()..]]);
            memory::unmap(zeros, bytes);
            written.map(|()| start)
        }
    }

    /// Memory that starts as `content`, which has been written at `offset`, a multiple of the page size.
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
