//! Where threads' states come from, and where they wait once their thread has exited.

use super::stack::{OpenFrame, Stack};
use super::thread::Thread;
use crate::outputs::Outputs;
use crate::recorder::Slots;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use rangemark_format::MAX_DEPTH;
use rangemark_sink::Scratch;
use rangemark_sys::lock::{Lock, RawLock};
use rangemark_sys::memory::{self, Arena};

/// The states of threads that have exited.
struct Pool {
    free: Option<&'static mut Thread>,
    arena: Arena,
}

// SAFETY: a state in the pool belongs to no thread, and is refreshed before its next use.
unsafe impl Send for Pool {}

static POOL: Lock<Pool> = Lock::new(Pool { free: None, arena: Arena::new() });

static MADE: AtomicU64 = AtomicU64::new(0);

/// Whether some state has the stack with this number.
pub(super) fn exists(number: u64) -> bool {
    (1..=MADE.load(Relaxed)).contains(&number)
}

pub(super) fn lock() -> &'static RawLock {
    &POOL.raw
}

impl Pool {
    fn take(&mut self, outputs: &'static Outputs) -> Option<NonNull<Thread>> {
        if let Some(thread) = self.free.take() {
            self.free = thread.next_free.take();
            return Some(thread.into());
        }
        type Buffers = (Slots, Scratch, [OpenFrame; MAX_DEPTH]);
        // SAFETY: the pages are never unmapped, and all-zero is empty slots, an empty text and blank frames.
        let (slots, scratch, frames) =
            unsafe { memory::zeroed(size_of::<Buffers>()).ok()?.cast::<Buffers>().as_mut() };
        let thread = self.arena.keep(Thread::new(
            outputs,
            Stack::new(frames, MADE.fetch_add(1, Relaxed) + 1),
            scratch,
            slots,
        ));
        thread.map(NonNull::from)
    }
}

pub(super) fn take(outputs: &'static Outputs) -> Option<NonNull<Thread>> {
    POOL.lock().take(outputs)
}

pub(super) fn give(thread: &'static mut Thread) {
    let mut pool = POOL.lock();
    thread.next_free = pool.free.take();
    pool.free = Some(thread);
}
