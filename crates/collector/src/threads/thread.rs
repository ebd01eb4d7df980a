//! Each thread's state: lending it to a marker, and keeping it up to date.

use super::aggregate::Aggregator;
use super::coroutines::Expected;
use super::fast_path::Route;
use super::slots::Spares;
use super::stack::Stack;
use super::{lifecycle, pool};
use crate::counters::Meter;
use crate::devices::Launch;
use crate::outputs::Outputs;
use crate::recorder::{self, Slots, Stream};
use crate::{epoch, lease, reentrancy, tallies, window};
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::*, fence};
use rangemark_format::{block, nesting::Role, tally};
use rangemark_sink::roctx::Roctx;
use rangemark_sink::{Scratch, Sinks};
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::signals::Deferred;
use rangemark_sys::stack;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// An epoch that never comes.
const NEVER: u64 = u64::MAX;

static IS_PAUSED: AtomicBool = AtomicBool::new(false);

/// Each thread sees the change at its next marker.
pub(super) fn set_paused(is_paused: bool) {
    IS_PAUSED.store(is_paused, SeqCst);
    epoch::advance();
}

/// Aligned so that two threads never share a cache line.
#[repr(C, align(128))]
pub(super) struct Thread {
    pub(super) stream: Stream,
    pub(super) stack: Stack,
    /// The epoch at which the thread last caught up.
    epoch: u64,
    pub(super) route: Route,
    pub(super) is_paused: bool,
    /// Where in a coroutine the next begin or field stands.
    expected: Option<Expected>,
    pub(super) slots: &'static mut Slots,
    /// roctx, if it is all that a range has to reach.
    pub(super) only_roctx: Option<Roctx>,
    pub(super) sinks: Sinks,
    pub(super) outputs: &'static Outputs,
    pub(super) scratch: &'static mut Scratch,
    /// The era in which `stream`, `meter` and `errno` were made this thread's.
    pub(super) era: Option<u32>,
    /// How often the pthread key's destructor has put off its work.
    pub(super) reprieves: u8,
    pub(super) errno: ErrnoLocation,
    pub(super) spares: Spares,
    pub(super) next_free: Option<&'static mut Thread>,
    pub(super) meter: Meter,
    pub(super) aggregator: Aggregator,
}

impl Launch {
    /// A launch by the calling thread, now. Unknown unless there is a recording.
    pub fn here() -> Self {
        with(Thread::launch).unwrap_or_default()
    }

    /// Whether what is launched now is left out of the recording.
    pub fn is_paused() -> bool {
        IS_PAUSED.load(Relaxed)
    }

    /// Starts the collector for a runtime that calls before any marker, or from within the first.
    pub fn prepare() {
        if while_busy(|state| (state, ())).is_some() {
            Self::here();
        }
    }
}

/// Runs `work` on this thread's state as it is, unless the thread is in a marker.
#[inline(always)]
pub(super) fn while_busy<R>(work: impl FnOnce(*mut Thread) -> (*mut Thread, R)) -> Option<R> {
    reentrancy::exclusively(work)
}

/// Runs `work`, which cannot panic, if the thread has its state and is in no other marker.
#[inline(always)]
pub(super) fn with_any<R>(work: impl FnOnce(&mut Thread) -> Option<R>) -> Option<R> {
    while_busy(
        #[inline(always)]
        |state| {
            // SAFETY: the state is this thread's, and nothing else reaches it meanwhile.
            (state, unsafe { state.as_mut() }.and_then(work))
        },
    )?
}

/// Like [`with_any`], if the state is also up to date.
#[inline(always)]
pub(super) fn with_ready<R>(work: impl FnOnce(&mut Thread) -> Option<R>) -> Option<R> {
    with_any(
        #[inline(always)]
        |thread| if thread.epoch == epoch::current() { work(thread) } else { None },
    )
}

/// Runs `work` on this thread's state. If the state cannot be had, counts a dropped marker.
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
                            prepare(&mut state)?;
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
    if result.is_none() {
        reentrancy::drop_if_abandoned(stack::pointer());
    }
    result.flatten().unwrap_or_else(|| {
        tallies::count(tally::DROPPED);
        R::default()
    })
}

/// Gives this thread a state if it has none, and brings the state up to date. None on failure.
///
/// # Safety
/// `state` is null or this thread's, and nothing else reaches it meanwhile.
#[cold]
unsafe fn prepare(state: &mut *mut Thread) -> Option<()> {
    let _errno = ErrnoLocation::here().keep();
    lifecycle::settle_after_raw_fork()?;
    window::catch_up();
    // The epoch is read first, so a change from here on sends the thread back.
    let seen = epoch::current();
    fence(SeqCst);
    // SAFETY: the caller's promise.
    if unsafe { state.as_ref() }.is_none_or(|thread| thread.era != Some(epoch::era())) {
        // SAFETY: likewise.
        let set_up = || reentrancy::ignoring_markers(|| unsafe { set_up(state) });
        // Once the recording is open, a thread with no counters needs little stack.
        let is_light = Outputs::get().is_some_and(|outputs| {
            outputs.counters.at_edges.is_empty()
                && SET_UP_IN.load(Acquire) == u64::from(epoch::era())
        });
        if is_light { Deferred::around(set_up) } else { stack::roomy(set_up) }
    }
    // SAFETY: likewise.
    let thread = unsafe { state.as_mut() }?;
    (thread.epoch, thread.is_paused) =
        (if seen == 0 { NEVER } else { seen }, IS_PAUSED.load(SeqCst));
    if recorder::is_past_limit() && !thread.aggregator.is_on {
        thread.route = Route::General;
        thread.unmetered(Thread::start_aggregating);
    }
    thread.choose_route();
    thread.end_mailed();
    Some(())
}

/// The era in which some thread has finished setting up.
static SET_UP_IN: AtomicU64 = AtomicU64::new(u64::MAX);

/// At a thread's first marker, and at its first of each era.
///
/// # Safety
/// As for [`prepare`].
unsafe fn set_up(state: &mut *mut Thread) {
    if state.is_null() {
        let outputs = Outputs::find(lifecycle::install);
        *state = pool::take(outputs).map_or(ptr::null_mut(), NonNull::as_ptr);
        lifecycle::watch(*state);
    }
    // SAFETY: the caller's promise.
    if let Some(thread) = unsafe { state.as_mut() } {
        thread.refresh();
        SET_UP_IN.store(thread.era.map_or(u64::MAX, u64::from), Release);
    }
}

impl Thread {
    pub(super) fn new(
        outputs: &'static Outputs,
        stack: Stack,
        scratch: &'static mut Scratch,
        slots: &'static mut Slots,
    ) -> Self {
        Self {
            stream: Stream::closed(outputs.recorder.clock),
            stack,
            only_roctx: None,
            sinks: outputs.sinks,
            outputs,
            scratch,
            era: None,
            route: Route::General,
            is_paused: false,
            expected: None,
            slots,
            epoch: NEVER,
            reprieves: 0,
            errno: ErrnoLocation::here(),
            spares: Spares::new(),
            next_free: None,
            meter: Meter::default(),
            aggregator: Aggregator::new(outputs.recorder.clock),
        }
    }

    #[inline(always)]
    fn is_out_of_date(&self) -> bool {
        self.epoch != epoch::current()
            || (recorder::is_past_limit() && !self.aggregator.is_on)
            || lease::has_expired()
    }

    /// Keeps the next marker off the fast path.
    pub(super) fn expect(&mut self, place: Expected) {
        (self.expected, self.epoch) = (Some(place), NEVER);
    }

    #[inline(always)]
    pub(super) fn take_expected(&mut self) -> Option<Expected> {
        self.expected.take()
    }

    /// Lets go of a recording that has ended, or is the parent process's.
    pub(super) fn leave_earlier_era(&mut self) {
        if self.era != Some(epoch::era()) {
            self.leave_recording();
        }
    }

    fn leave_recording(&mut self) {
        self.route = Route::General;
        self.stream.close();
        self.aggregator.stop();
        self.meter.close();
    }

    /// This thread's path, its id and the clock, while there is a recording.
    pub(super) fn launch(&mut self) -> Option<Launch> {
        let tid = self.stream.tid()?;
        if self.is_paused {
            return Some(Launch::left_out(tid));
        }
        Some(Launch::new(self.current_path()?, tid, self.stream.clock.now()))
    }

    /// Opens the stream and the counters.
    #[cold]
    fn refresh(&mut self) {
        self.leave_recording();
        let (era, outputs) = (epoch::era(), Outputs::get().unwrap_or(self.outputs));
        (self.era, self.outputs, self.errno) = (Some(era), outputs, ErrnoLocation::here());
        self.stream = Stream::open(block::CHUNK, &outputs.recorder, era);
        self.slots.clear();
        self.stream.tid().into_iter().for_each(recorder::describe_thread);
        crate::devices::start();
        crate::sampler::start(outputs);
        // Ranges that are open are the parent's calls, or from before the window. They only lend their paths.
        for index in 0..self.stack.open().len() {
            let path = self.stack.path_within(index + 1).unwrap_or(&crate::names::ROOT);
            let frame = &mut self.stack.open()[index];
            (frame.path, frame.role) = (Some(path), Role::Context);
            self.stream.context(path);
        }
        self.meter.open(&outputs.counters, self.stream.clock);
    }

    /// For a thread that exits: its state goes to the next new thread.
    pub(super) fn retire(&'static mut self) {
        if !self.stack.open().is_empty() {
            self.aggregator.abandon_open_ranges();
            self.stream.thread_exit();
        }
        self.leave_recording();
        self.stack.clear();
        (self.era, self.epoch, self.reprieves) = (None, NEVER, 0);
        pool::give(self);
    }
}
