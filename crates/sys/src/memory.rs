//! Memory straight from the kernel, so that a marker never calls the host's allocator.

use super::errno::Errno;
use core::alloc::Layout;
use core::ffi::c_int;
use core::ptr::{self, NonNull};

const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;
const ANONYMOUS: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

pub fn page_size() -> usize {
    // SAFETY: the call has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn map(bytes: usize, flags: c_int, file: c_int, offset: u64) -> Result<NonNull<u8>, Errno> {
    // SAFETY: without `MAP_FIXED` the kernel picks addresses that nothing uses.
    let start = unsafe { libc::mmap(ptr::null_mut(), bytes, READ_WRITE, flags, file, offset as _) };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED).ok_or_else(Errno::last)
}

/// Zeroed pages, which take no memory until they are touched.
pub fn zeroed(bytes: usize) -> Result<NonNull<u8>, Errno> {
    map(bytes, ANONYMOUS, -1, 0)
}

/// `count` copies of `value`, in pages of their own.
pub fn filled<T: Copy>(count: usize, value: T) -> Option<&'static mut [T]> {
    let start = zeroed(Layout::array::<T>(count).ok()?.size()).ok()?.cast::<T>();
    // SAFETY: the pages are aligned, large enough and handed out once.
    Some(unsafe { fill(start, count, value) })
}

/// Pages for a stack. A huge page would take longer to clear than the work on it.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) fn stack(bytes: usize) -> Result<NonNull<u8>, Errno> {
    let start = map(bytes, ANONYMOUS | libc::MAP_STACK | libc::MAP_NORESERVE, -1, 0)?;
    // SAFETY: the pages are ours, and the advice changes no content.
    unsafe { libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_NOHUGEPAGE) };
    Ok(start)
}

/// Bytes of a file, at any offset, whose changes outlive the process. They have a mapping of their own.
pub fn shared(bytes: usize, file: c_int, offset: u64) -> Result<NonNull<u8>, Errno> {
    let before = offset as usize % page_size();
    let start = map(before + bytes, libc::MAP_SHARED, file, offset - before as u64)?;
    // SAFETY: the mapping has that many bytes.
    Ok(unsafe { start.add(before) })
}

/// Puts the start of a file in place of a page.
///
/// # Safety
/// The page came from this module, and the file's bytes are a valid value of what it holds.
pub unsafe fn share_at(page: NonNull<u8>, file: c_int, is_written: bool) -> Result<(), Errno> {
    let flags = libc::MAP_SHARED | libc::MAP_FIXED;
    let access = if is_written { READ_WRITE } else { libc::PROT_READ };
    // SAFETY: the caller's promise.
    let start = unsafe { libc::mmap(page.as_ptr().cast(), 1, access, flags, file, 0) };
    if start == libc::MAP_FAILED { Err(Errno::last()) } else { Ok(()) }
}

/// # Safety
/// The pages came from this module, and nothing uses them again.
pub unsafe fn unmap(start: NonNull<u8>, bytes: usize) {
    let before = start.addr().get() % page_size();
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(start.as_ptr().wrapping_sub(before).cast(), before + bytes) };
}

/// Puts zeroed private pages in place of shared ones, so that later writes reach no file.
///
/// # Safety
/// The pages came from this module, and all-zero is a valid value of what they hold.
pub unsafe fn make_private(start: NonNull<u8>, bytes: usize) {
    let before = start.addr().get() % page_size();
    let (first, bytes) = (start.as_ptr().wrapping_sub(before), before + bytes);
    // SAFETY: the caller's promise.
    unsafe { libc::mmap(first.cast(), bytes, READ_WRITE, ANONYMOUS | libc::MAP_FIXED, -1, 0) };
}

/// Hands out memory that lives as long as the process.
#[derive(Default)]
pub struct Arena {
    next: *mut u8,
    left: usize,
}

// SAFETY: the arena alone owns the bytes that it has not handed out.
unsafe impl Send for Arena {}

impl Arena {
    const STEP: usize = 256 << 10;

    pub const fn new() -> Self {
        Self { next: ptr::null_mut(), left: 0 }
    }

    fn take(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let mut padding = self.next.align_offset(layout.align());
        if padding + layout.size() > self.left {
            let bytes = layout.size().max(Self::STEP);
            (self.next, self.left, padding) = (zeroed(bytes).ok()?.as_ptr(), bytes, 0);
        }
        let start = self.next.wrapping_add(padding);
        self.next = start.wrapping_add(layout.size());
        self.left -= padding + layout.size();
        NonNull::new(start)
    }

    pub fn keep<T>(&mut self, value: T) -> Option<&'static mut T> {
        let mut place = self.take(Layout::new::<T>())?.cast::<T>();
        // SAFETY: the place is aligned, large enough, handed out once and never freed.
        unsafe {
            place.write(value);
            Some(place.as_mut())
        }
    }

    /// `count` copies of `value`.
    pub fn array<T: Copy>(&mut self, count: usize, value: T) -> Option<&'static mut [T]> {
        let start = self.take(Layout::array::<T>(count).ok()?)?;
        // SAFETY: the place is aligned, large enough, handed out once and never freed.
        Some(unsafe { fill(start.cast(), count, value) })
    }
}

/// # Safety
/// `start` has room for `count` values, and nothing else reaches it while the slice is in use.
unsafe fn fill<T: Copy>(start: NonNull<T>, count: usize, value: T) -> &'static mut [T] {
    // SAFETY: the caller's promise, and each place is written first.
    unsafe {
        (0..count).for_each(|index| start.add(index).write(value));
        core::slice::from_raw_parts_mut(start.as_ptr(), count)
    }
}
