//! Each thread's state: making it, lending it to a marker, and passing it on when the thread exits.

use super::aggregate::Aggregator;
use super::lifecycle;
use super::slots::Spares;
use super::stack::{OpenFrame, Stack};
use crate::counters::Meter;
use crate::devices::Launch;
use crate::outputs::Outputs;
use crate::recorder::{self, Stream};
use crate::{reentrancy, tallies};
use core::ptr::{self, NonNull};
use rangemark_format::{MAX_DEPTH, nesting::Role, tally};
use rangemark_sink::roctx::Roctx;
use rangemark_sink::{Scratch, Sinks};
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::lock::{Lock, RawLock};
use rangemark_sys::memory::{self, Arena};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Aligned so that two threads never share a cache line.
#[repr(C, align(128))]
pub(super) struct Thread {
    pub(super) stream: Stream,
    pub(super) stack: Stack,
    /// roctx, if it is all that a range has to reach.
    pub(super) only_roctx: Option<Roctx>,
    pub(super) sinks: Sinks,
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
    pub(super) aggregator: Aggregator,
}

impl Launch {
    /// By the calling thread, now. Unknown unless there is a recording.
    pub fn here() -> Self {
        with(Thread::launch).unwrap_or_default()
    }
}

/// Runs `work` on this thread's state as it is, unless the thread is in a marker.
#[inline(always)]
pub(super) fn while_busy<R>(work: impl FnOnce(*mut Thread) -> (*mut Thread, R)) -> Option<R> {
    reentrancy::exclusively(work)
}

/// Runs `work`, which cannot panic, if the thread has its state and is in no other marker.
#[inline(always)]
pub(super) fn with_ready<R>(work: impl FnOnce(&mut Thread) -> Option<R>) -> Option<R> {
    while_busy(
        #[inline(always)]
        |state| {
            // SAFETY: the state is this thread's, and nothing else reaches it meanwhile.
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
                    // SAFETY: the state is this thread's, and nothing else reaches it meanwhile.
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
        tallies::count(tally::DROPPED);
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
        type Buffers = (Scratch, [OpenFrame; MAX_DEPTH]);
        // SAFETY: the pages are never unmapped, and all-zero is an empty text and blank frames.
        let (scratch, frames) =
            unsafe { memory::zeroed(size_of::<Buffers>()).ok()?.cast::<Buffers>().as_mut() };
        self.made += 1;
        let thread = self.arena.keep(Thread {
            stream: Stream::closed(outputs.recorder.clock),
            stack: Stack::new(frames, self.made),
            only_roctx: None,
            sinks: outputs.sinks,
            outputs,
            scratch,
            is_stale: true,
            reprieves: 0,
            errno: ErrnoLocation::here(),
            spares: Spares::new(),
            next_free: None,
            meter: Meter::default(),
            aggregator: Aggregator::default(),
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
        let outputs = Outputs::find(lifecycle::install);
        *state = POOL.lock().take(outputs).map_or(ptr::null_mut(), NonNull::as_ptr);
        lifecycle::watch(*state);
    }
    // SAFETY: the caller's promise.
    if let Some(thread) = unsafe { state.as_mut() } {
        if thread.is_stale {
            thread.refresh();
        }
        if recorder::is_past_limit() {
            thread.start_aggregating();
        }
    }
}

impl Thread {
    #[inline(always)]
    fn is_out_of_date(&self) -> bool {
        self.is_stale || (recorder::is_past_limit() && !self.aggregator.is_on)
    }

    /// This thread's path, its id and the clock, while there is a recording.
    pub(super) fn launch(&mut self) -> Option<Launch> {
        let tid = self.stream.tid()?;
        Some(Launch::new(self.current_path()?, tid, self.stream.clock.now()))
    }

    /// Opens the stream and the counters: at a thread's first marker, and at its first after a fork.
    #[cold]
    fn refresh(&mut self) {
        let outputs = self.outputs;
        (self.is_stale, self.aggregator.is_on, self.errno) = (false, false, ErrnoLocation::here());
        let allow_fast = !self.sinks.any() && outputs.counters.at_edges.is_empty();
        self.stream = Stream::open(&outputs.recorder, allow_fast);
        crate::devices::start();
        crate::sampler::start(outputs);
        self.choose_fast_path();
        // Ranges that were open at a fork are the parent's calls. Here they only lend their paths.
        for index in 0..self.stack.open().len() {
            let path = self.stack.path_within(index + 1).unwrap_or(&crate::names::ROOT);
            let frame = &mut self.stack.open()[index];
            (frame.path, frame.role) = (Some(path), Role::Context);
            self.stream.context(path);
        }
        self.meter.open(&outputs.counters);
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
