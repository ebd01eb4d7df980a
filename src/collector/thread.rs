//! Each thread's state, and the one word of thread-local storage that guards it.
//!
//! The word has no destructor, so markers work in other destructors; a pthread key cleans up.

use super::fold::Fold;
use super::lifecycle;
use super::outputs::Outputs;
use super::slots::Spares;
use super::stack::{Frame, Stack};
use super::vendors::{Scratch, Vendors};
use crate::backend::Meter;
use crate::format::{MAX_DEPTH, tally};
use crate::os::errno::ErrnoLocation;
use crate::os::lock::{Lock, RawLock};
use crate::os::memory::{self, Arena};
use crate::recorder::{self, Stream, header};
use crate::sink::roctx::Roctx;
use core::cell::Cell;
use core::ptr::{self, NonNull};
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Aligned so that two threads never share a cache line.
#[repr(C, align(128))]
pub(super) struct Thread {
    pub(super) stream: Stream,
    pub(super) stack: Stack,
    /// roctx, if it is all that a range has to reach.
    pub(super) only_roctx: Option<Roctx>,
    pub(super) vendors: Vendors,
    pub(super) outputs: &'static Outputs,
    pub(super) scratch: &'static mut Scratch,
    /// Set while `stream`, `meter` and `errno` are not yet this thread's, in this process.
    pub(super) is_stale: bool,
    /// How often the pthread key's destructor has put off its work.
    pub(super) reprieves: u8,
    pub(super) errno: ErrnoLocation,
    pub(super) spares: Spares,
    next_free: Option<&'static mut Thread>,
    pub(super) meter: Meter,
    pub(super) fold: Fold,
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

/// Whether [`suspend`] came in the middle of a marker.
pub(super) fn was_in_marker() -> bool {
    SUSPENDED.get() == BUSY
}

/// Runs `work`, which may take our locks, with this thread's markers dropped.
pub(crate) fn ignoring_markers(work: impl FnOnce()) {
    let state = CURRENT.replace(BUSY);
    compiler_fence(SeqCst);
    work();
    compiler_fence(SeqCst);
    CURRENT.set(state);
}

/// This thread's path, its id and the clock, while there is a recording.
pub(crate) fn here() -> Option<(&'static super::names::Entry, u32, u64)> {
    with(|thread| {
        let tid = thread.stream.tid()?;
        Some((thread.current_path()?, tid, thread.stream.clock.now()))
    })
}

pub(super) fn carry_on() {
    CURRENT.set(SUSPENDED.get());
}

/// Lends the word's content to `work`, which gives what to put back.
#[inline(always)]
pub(super) fn while_busy<R>(work: impl FnOnce(*mut Thread) -> (*mut Thread, R)) -> Option<R> {
    // SAFETY: the word has no destructor, so it lives as long as this thread. Taking its address
    // apart from the work lets the access be inlined.
    let current = unsafe { &*CURRENT.with(ptr::from_ref) };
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
}

/// Runs `work`, which cannot panic, if the thread has its state and is in no other marker.
#[inline(always)]
pub(super) fn quickly<R>(work: impl FnOnce(&mut Thread) -> Option<R>) -> Option<R> {
    while_busy(
        #[inline(always)]
        |state| {
            // SAFETY: the state is this thread's, and `BUSY` keeps everything else from it.
            (state, unsafe { state.as_mut() }.and_then(work))
        },
    )?
}

/// Runs `work` on this thread's state. Where that cannot be, it counts a dropped marker.
#[inline(always)]
pub(super) fn with<R: Default>(work: impl FnOnce(&mut Thread) -> R) -> R {
    let result = while_busy(
        #[inline(always)]
        |mut state| {
            let result = catch_unwind(AssertUnwindSafe(
                #[inline(always)]
                || {
                    // SAFETY: the state is this thread's, and `BUSY` keeps everything else from it.
                    let thread = unsafe {
                        if state.as_ref().is_none_or(Thread::is_out_of_date) {
                            prepare(&mut state);
                        }
                        state.as_mut()?
                    };
                    let _errno = thread.errno.keep();
                    Some(work(thread))
                },
            ));
            (state, result.ok().flatten())
        },
    );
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

// SAFETY: a state in the pool belongs to no thread, and is refreshed before its next use.
unsafe impl Send for Pool {}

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
            only_roctx: None,
            vendors: outputs.vendors,
            outputs,
            scratch,
            is_stale: true,
            reprieves: 0,
            errno: ErrnoLocation::here(),
            spares: Spares::new(),
            next_free: None,
            meter: Meter::default(),
            fold: Fold::default(),
        });
        thread.map(NonNull::from)
    }
}

/// Gives this thread a state if it has none, and makes that ready for use.
///
/// # Safety
/// `state` is null or this thread's, and nothing else reaches it meanwhile.
#[cold]
unsafe fn prepare(state: &mut *mut Thread) {
    let _errno = ErrnoLocation::here().keep();
    if state.is_null() {
        let outputs = Outputs::find();
        *state = POOL.lock().take(outputs).map_or(ptr::null_mut(), NonNull::as_ptr);
        lifecycle::watch(*state);
    }
    // SAFETY: the caller's promise.
    if let Some(thread) = unsafe { state.as_mut() } {
        if thread.is_stale {
            thread.refresh();
        }
        if recorder::is_past_limit() {
            thread.start_folding();
        }
    }
}

impl Thread {
    #[inline(always)]
    fn is_out_of_date(&self) -> bool {
        self.is_stale || (recorder::is_past_limit() && !self.fold.is_on)
    }

    /// Opens the stream and the counters: at a thread's first marker, and at its first after a fork.
    #[cold]
    fn refresh(&mut self) {
        let settings = &self.outputs.settings;
        (self.is_stale, self.fold.is_on, self.errno) = (false, false, ErrnoLocation::here());
        let allow_quick = !self.vendors.any() && settings.counters.at_edges.is_empty();
        self.stream = Stream::open(settings, allow_quick);
        crate::gpu::start();
        crate::sampler::start(settings);
        self.choose_short_cut();
        // Ranges that were open at a fork are the parent's calls. Here they only lend their paths.
        for index in 0..self.stack.open().len() {
            let path = self.stack.path_within(index + 1).unwrap_or(&super::names::ROOT);
            let frame = &mut self.stack.open()[index];
            (frame.path, frame.is_pinned) = (Some(path), true);
            self.stream.context(path);
        }
        self.meter.open(&settings.counters);
    }

    /// For a thread that exits: its state goes to the next new thread.
    pub(super) fn retire(&'static mut self) {
        self.stream.close();
        self.stack.clear();
        self.meter.close();
        (self.is_stale, self.reprieves) = (true, 0);
        let mut pool = POOL.lock();
        self.next_free = pool.free.take();
        pool.free = Some(self);
    }
}
