//! An allocator that ends the process when one input makes it hold too much.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Inputs have a few KiB, and the recording's reader takes a block of up to 16 MiB at its word.
const CAP: usize = 32 << 20;

static HELD: AtomicUsize = AtomicUsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The system's allocator, with a limit in a process that parses mutations.
pub struct Capped;

/// From here on the process may hold [`CAP`] more, so a leak shows too.
pub(crate) fn cap() {
    let held = HELD.load(Relaxed);
    assert!(held > 0, "the test's binary needs `fuzz::Capped` as its `#[global_allocator]`");
    LIMIT.store(held + CAP, Relaxed);
}

fn take(bytes: usize) {
    let held = HELD.fetch_add(bytes, Relaxed).saturating_add(bytes);
    if held > LIMIT.load(Relaxed) {
        LIMIT.store(usize::MAX, Relaxed);
        eprintln!("an allocation of {bytes} bytes makes {held} in all");
        eprintln!("{}", std::backtrace::Backtrace::force_capture());
        // A null would let `try_reserve` hide it.
        std::process::abort();
    }
}

// SAFETY: every call goes to the system's allocator, unchanged.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        take(layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        HELD.fetch_sub(layout.size(), Relaxed);
        take(size);
        // SAFETY: the caller's promise.
        unsafe { System.realloc(pointer, layout, size) }
    }
}
