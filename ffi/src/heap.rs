//! This library's own heap. A marker may stand inside the host's allocator, or in a handler that has interrupted it.

use dlmalloc::Dlmalloc;
use rangemark_sys::lock::Lock;
use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::Ordering::SeqCst;

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;
/// A marker that interrupts its holder is within another marker, and so is dropped before it allocates.
static PAGES: Lock<Dlmalloc> = Lock::interruptible(Dlmalloc::new());

// SAFETY: the calls pass their callers' promises on, under the lock.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { PAGES.lock().malloc(layout.size(), layout.align()) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { PAGES.lock().free(start, layout.size(), layout.align()) }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        unsafe { PAGES.lock().realloc(start, layout.size(), layout.align(), size) }
    }
}

/// Called before the collector registers its own handlers, so that a fork takes this lock last.
pub(crate) fn guard_forks() {
    extern "C" fn hold() {
        // This handler runs before that of `rangemark attach`, whose thread needs the heap to finish loading.
        if let guard @ 2.. = rangemark::__ffi::hub().request.fork_guard.load(SeqCst) {
            // SAFETY: it is a handler, whose page is never unmapped.
            unsafe { std::mem::transmute::<usize, extern "C" fn()>(guard as usize)() };
        }
        PAGES.raw.hold_for_fork();
    }
    extern "C" fn release() {
        PAGES.raw.release_after_fork();
    }
    // SAFETY: this library is never unloaded.
    unsafe { rangemark_sys::host::at_fork([Some(hold), Some(release), Some(release)]) };
}
