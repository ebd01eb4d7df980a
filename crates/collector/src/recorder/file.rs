//! The recording's file, written so that nothing the host does can turn a write against it.

use super::chunk::{self, block_header};
use core::ffi::c_int;
use core::mem;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU8;
use rangemark_format::{BLOCK_HEADER_BYTES, HEADER_BYTES, block, state};
use rangemark_sys::descriptor::identity;
use rangemark_sys::errno::Errno;
use rangemark_sys::lock::Lock;
use rangemark_sys::text::StackText;
use rangemark_sys::{descriptor, host, memory};

pub(super) type Path = StackText<{ libc::PATH_MAX as usize }>;

const WRITABLE: libc::mode_t = 0o222;

pub(super) struct File {
    pub(super) path: Path,
    /// The descriptor that was used last.
    descriptor: c_int,
    /// One descriptor for the thread that made the file, one for the others: the thread of `rangemark attach` has its own table.
    descriptors: [c_int; 2],
    maker: libc::pthread_t,
    identity: (u64, u64),
    /// The permissions that the file was created with.
    mode: libc::mode_t,
    pub(super) length: u64,
    /// Whether pages of this file are mapped, or kept in memory and written out.
    pub(super) is_mapped: bool,
    /// The process that has the page which holds the file's lock, and that page's address.
    anchor: Option<(u32, usize)>,
}

/// A descriptor of the host's threads that a finished file has left open, and that file's identity.
static LEFT_OPEN: Lock<Option<(c_int, (u64, u64))>> = Lock::new(None);

/// Closes the descriptor in `LEFT_OPEN`. Called on a thread of the host's.
pub(crate) fn close_what_is_left_open() {
    if let Some((file, its)) = LEFT_OPEN.try_lock().and_then(|mut left| left.take())
        && identity(file) == Ok(its)
    {
        // SAFETY: the descriptor is ours.
        unsafe { descriptor::close(file) };
    }
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: the call has no precondition.
    unsafe { libc::pthread_self() }
}

fn check_size_limit(length: u64) -> Result<(), Errno> {
    descriptor::fits_size_limit(length).then_some(()).ok_or(Errno(libc::EFBIG))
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
        let (identity, is_mapped) = (identity(descriptor)?, descriptor::is_safe_to_map(descriptor));
        let file = Self {
            path,
            descriptor,
            descriptors: [descriptor, -1],
            maker: this_thread(),
            identity,
            mode,
            length: 0,
            is_mapped,
            anchor: None,
        };
        // Truncating the file, as `cp` onto it does, would raise SIGBUS at the host's next marker.
        if is_mapped {
            file.set_mode(mode & !WRITABLE);
        }
        Ok(file)
    }

    /// Takes the lock by which readers know that the process runs. A page that is never touched holds it,
    /// so it outlasts a host that closes every descriptor, and goes with `exec`. No child gets the page.
    pub(super) fn show_that_it_runs(&mut self) {
        self.set_mode(self.mode);
        let reopened = self.reopen(libc::O_RDWR);
        self.set_mode(if self.is_mapped { self.mode & !WRITABLE } else { self.mode });
        let Ok(file) = reopened else { return };
        // SAFETY: all-zero is a valid `flock`, for the whole file, and the call does not wait. The page
        // and the descriptor are new.
        unsafe {
            let lock = libc::flock { l_type: libc::F_WRLCK as _, ..mem::zeroed() };
            libc::fcntl(file, libc::F_OFD_SETLK, &lock);
            if let Ok(page) = memory::shared(1, file, 0) {
                libc::madvise(page.as_ptr().cast(), 1, libc::MADV_DONTFORK);
                self.anchor = Some((host::pid(), page.as_ptr().expose_provenance()));
            }
            descriptor::close(file);
        }
    }

    /// Whether a window's host has marked the file as finished, or someone has emptied it since.
    pub(super) fn is_sealed(&mut self) -> bool {
        let mut bits = state::EXITED;
        // SAFETY: the read stays within the number.
        let read =
            |file| unsafe { libc::pread(file, (&raw mut bits).cast(), 4, state::OFFSET as _) };
        let _ = self.descriptor().map(read);
        bits & state::EXITED != 0
    }

    fn reopen(&mut self, flags: c_int) -> Result<c_int, Errno> {
        let reopened = descriptor::open(self.path.as_c_str(), flags)?;
        if identity(reopened) != Ok(self.identity) {
            // SAFETY: the descriptor was opened just now.
            unsafe { descriptor::close(reopened) };
            return Err(Errno(libc::ESTALE));
        }
        Ok(reopened)
    }

    /// A descriptor that is this file. If the host has closed ours, the file is opened again.
    pub(super) fn descriptor(&mut self) -> Result<c_int, Errno> {
        let is_it = |&file: &c_int| identity(file) == Ok(self.identity);
        let own = usize::from(this_thread() != self.maker);
        if let Some(open) = [self.descriptors[own], self.descriptors[1 - own]]
            .into_iter()
            .filter(|&file| file >= 0)
            .find(is_it)
        {
            self.descriptor = open;
        } else {
            self.descriptor = self.reopen(libc::O_RDONLY)?;
            self.set_mode(self.mode);
            let writable = self.reopen(libc::O_RDWR);
            if self.is_mapped {
                self.set_mode(self.mode & !WRITABLE);
            }
            // SAFETY: the descriptor was opened just now.
            unsafe { descriptor::close(self.descriptor) };
            self.descriptor = writable?;
            self.descriptors[own] = self.descriptor;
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
        /// With atomics the array takes no room in the library's file.
        static ZEROS: [AtomicU8; chunk::LARGE] = [const { AtomicU8::new(0) }; chunk::LARGE];
        // SAFETY: nothing ever writes the zeros.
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
}

impl Drop for File {
    fn drop(&mut self) {
        let anchor = self.anchor.filter(|&(pid, _)| pid == host::pid());
        if let Some(page) =
            anchor.and_then(|(_, at)| NonNull::new(core::ptr::with_exposed_provenance_mut(at)))
        {
            // SAFETY: nothing ever uses the page.
            unsafe { memory::unmap(page, 1) };
        }
        let [_, of_host] = self.descriptors;
        if of_host >= 0 && this_thread() == self.maker {
            LEFT_OPEN.try_lock().map(|mut left| left.replace((of_host, self.identity)));
        }
        for file in self.descriptors.into_iter().filter(|&file| identity(file) == Ok(self.identity))
        {
            // SAFETY: the descriptor is ours, and the file is going away.
            unsafe { descriptor::close(file) };
        }
    }
}
