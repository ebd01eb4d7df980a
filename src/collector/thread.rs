//! Each thread's state, and the one word of thread-local storage that guards it.
//!
//! The word has no destructor, so markers work in other destructors; a pthread key cleans up.

use super::lifecycle;
use super::outputs::Outputs;
use super::stack::{Frame, Stack};
use super::started::Spares;
use super::vendors::{Scratch, Vendors};
use crate::backend::Meter;
use crate::format::{MAX_DEPTH, tally};
use crate::os::errno::KeepErrno;
use crate::os::lock::{Lock, RawLock};
use crate::os::memory::{self, Arena};
use crate::recorder::{Stream, header};
use core::cell::Cell;
use core::ptr::{self, NonNull};
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Aligned so that two threads never share a cache line.
#[repr(C, align(128))]
pub(super) struct Thread {
    pub(super) stream: Stream,
    pub(super) stack: Stack,
    pub(super) vendors: Vendors,
    pub(super) outputs: &'static Outputs,
    pub(super) scratch: &'static mut Scratch,
    /// Set while `stream` and `meter` are not yet this thread's, in this process.
    pub(super) is_stale: bool,
    /// How often the pthread key's destructor has put off its work.
    pub(super) reprieves: u8,
    pub(super) spares: Spares,
    next_free: Option<&'static mut Thread>,
    pub(super) meter: Meter,
}

/// Stands in the word while a marker runs. Null says that the thread has no state yet.
const BUSY: *mut Thread = ptr::without_provenance_mut(1);

std::thread_local! {
    static CURRENT: Cell<*mut Thread> = const { Cell::new(ptr::null_mut()) };
    /// What `CURRENT` held before `suspend`.
    static SUSPENDED: Cell<*mut Thread> = const { Cell::new(ptr::null_mut()) };
}

/// Drops this thread's markers until [`carry_on`].
pub(super) fn suspend() {
    SUSPENDED.set(CURRENT.replace(BUSY));
}

pub(super) fn carry_on() {
    CURRENT.set(SUSPENDED.get());
}

/// Lends the word's content to `work`, which gives what to put back.
#[inline(always)]
pub(super) fn while_busy<R>(work: impl FnOnce(*mut Thread) -> (*mut Thread, R)) -> Option<R> {
    CURRENT.with(|current| {
        let state = current.replace(BUSY);
        if state == BUSY {
            return None;
        }
        // The fences order this against a signal handler on the same thread.
        compiler_fence(SeqCst);
        let (state, result) = work(state);
        compiler_fence(SeqCst);
        current.set(state);
        Some(result)
    })
}

/// Runs `work`, which makes no call, if the thread has its state and is in no other marker.
#[inline(always)]
pub(super) fn quickly<R>(work: impl FnOnce(&mut Thread) -> Option<R>) -> Option<R> {
    // SAFETY: the state is this thread's, and `BUSY` keeps everything else from it.
    while_busy(|state| (state, unsafe { state.as_mut() }.and_then(work)))?
}

/// Runs `work` on this thread's state. Where that cannot be, it counts a dropped marker.
#[inline(always)]
pub(super) fn with<R: Default>(work: impl FnOnce(&mut Thread) -> R) -> R {
    let result = while_busy(|mut state| {
        let _errno = KeepErrno::new();
        let result = catch_unwind(AssertUnwindSafe(|| {
            if state.is_null() {
                state = attach();
            }
            // SAFETY: the state is this thread's, and `BUSY` keeps everything else from it.
            let thread = unsafe { state.as_mut() }?;
            if thread.is_stale {
                thread.refresh();
            }
            Some(work(thread))
        }));
        (state, result.ok().flatten())
    });
    result.flatten().unwrap_or_else(|| {
        header::count(tally::DROPPED);
        R::default()
    })
}

/// The states of threads that have exited.
struct Pool {
    free: Option<&'static mut Thread>,
    made: u64,
    arena: Arena,
}

static POOL: Lock<Pool> = Lock::new(Pool { free: None, made: 0, arena: Arena::new() });

pub(super) fn lock() -> &'static RawLock {
    &POOL.raw
}

impl Pool {
    fn take(&mut self, outputs: &'static Outputs) -> Option<NonNull<Thread>> {
        if let Some(thread) = self.free.take() {
            self.free = thread.next_free.take();
            return Some(thread.into());
        }
        type Buffers = (Scratch, [Frame; MAX_DEPTH]);
        // SAFETY: the pages are never unmapped, and all-zero is an empty text and blank frames.
        let (scratch, frames) =
            unsafe { memory::zeroed(size_of::<Buffers>()).ok()?.cast::<Buffers>().as_mut() };
        self.made += 1;
        let thread = self.arena.keep(Thread {
            stream: Stream::closed(outputs.settings.clock),
            stack: Stack::new(frames, self.made),
            vendors: outputs.vendors,
            outputs,
            scratch,
            is_stale: true,
            reprieves: 0,
            spares: Spares::new(),
            next_free: None,
            meter: Meter::open(&[]),
        });
        thread.map(NonNull::from)
    }
}

#[cold]
fn attach() -> *mut Thread {
    let outputs = Outputs::find();
    let thread = POOL.lock().take(outputs).map_or(ptr::null_mut(), NonNull::as_ptr);
    lifecycle::watch(thread);
    thread
}

impl Thread {
    /// Opens the stream and the counters: at a thread's first marker, and at its first after a fork.
    #[cold]
    fn refresh(&mut self) {
        let settings = &self.outputs.settings;
        self.is_stale = false;
        self.stream = Stream::open(settings, !self.vendors.any() && settings.counters.is_empty());
        // Ranges that were open at a fork are the parent's calls. Here they only lend their paths.
        for index in 0..self.stack.open().len() {
            let path = self.stack.path_within(index + 1).unwrap_or(&super::names::ROOT);
            let frame = &mut self.stack.open()[index];
            (frame.path, frame.is_pinned) = (Some(path), true);
            self.stream.context(path);
        }
        self.meter = Meter::open(&settings.counters);
    }

    /// For a thread that exits: its state goes to the next new thread.
    pub(super) fn retire(&'static mut self) {
        self.stream.close();
        self.stack.clear();
        (self.meter, self.is_stale, self.reprieves) = (Meter::open(&[]), true, 0);
        let mut pool = POOL.lock();
        self.next_free = pool.free.take();
        pool.free = Some(self);
    }
}
