//! What readers give. An event passes through the analyses and is not kept.
//!
//! Times are the process's own; its [`Origin`] relates them to the system's clocks. The files that are
//! read together give all of their work, then [`Event::WorkDone`], and only then their threads'
//! positions. Calls may come before or after the work.

mod call;
mod precision;
mod value;
mod work;

pub(crate) use call::{Amount, Call, Counted, FieldSum, Sums};
pub(crate) use precision::Precision;
pub(crate) use value::{Number, Value};
pub(crate) use work::{Agent, CALL_DOMAINS, Class, Collective, Launch, MIGRATION, Work};

use crate::analyses::{idle::Gaps, samples::Account};
use crate::names::{Fields, NameId, NodeId};

pub(crate) enum Event<'a> {
    /// A range that ended.
    Call(NodeId, &'a Call<'a>),
    /// A call that the selection leaves out.
    SkippedCall(NodeId, &'a Call<'a>),
    /// A call that is in some [`Event::Sums`] too.
    SummedCall(NodeId, &'a Call<'a>),
    /// One poll of a future, or one entry of a span. Its call comes by itself.
    Poll {
        node: NodeId,
        start: (u32, u64),
        ns: u64,
    },
    /// Calls in sums. They come with their thread, if each call's duration has been given.
    Sums(NodeId, &'a Sums<'a>, Option<u32>),
    /// A range that never ended.
    Open(Moment<'a>),
    /// A range that never ended, and is in some [`Event::Counts`] too.
    SummedOpen(Moment<'a>),
    Mark(Moment<'a>),
    /// A mark that is in some [`Event::Counts`] too.
    SummedMark(Moment<'a>),
    /// Ranges that never ended and marks, known only by their numbers.
    Counts {
        node: NodeId,
        open: u64,
        marks: u64,
    },
    /// A call was a start/stop range that was never polled. `by` is as in [`Fields`].
    Unpolled {
        node: NodeId,
        thread: Option<u32>,
        by: Option<usize>,
    },
    /// What a thread counted from `start` on, by column, for `path` and its ancestors below `until`.
    Elsewhere {
        path: NodeId,
        until: NodeId,
        start: (u32, u64),
        amounts: &'a [(usize, Result<i128, usize>)],
    },
    /// The self time of polls or entries that no [`Call::polled_ns`] has, and the self time of their calls.
    Entered {
        node: NodeId,
        start: Option<(u32, u64)>,
        replaces_ns: u64,
        ns: u64,
    },
    /// From this time on the thread is in this path. Each thread's positions come in the order of time.
    Position {
        thread: u32,
        node: NodeId,
        ns: u64,
    },
    /// A range that was still open where the thread's records end, and when it began.
    Inside {
        thread: u32,
        node: NodeId,
        ns: u64,
    },
    /// A device's work, a call of its runtime, or a call that exchanges data with other ranks.
    Work(&'a Work),
    /// Work that the selection leaves out. The device was not idle during it.
    SkippedWork(&'a Work),
    /// `work` has the time and the bytes of all `count`, and no start.
    WorkSums {
        work: &'a Work,
        count: u64,
        untimed: u64,
    },
    /// The GPU time of the backward pass of the operator that began at `forward`.
    Backward {
        forward: Launch,
        ns: u64,
    },
    /// How much of a device's memory was in use, and how much its allocator held.
    Allocated {
        place: Launch,
        device: &'a str,
        bytes: u64,
        reserved: Option<u64>,
    },
    /// One kernel's counters, by column. The ids are its correlation's and its dispatch's.
    Values {
        launch: Launch,
        /// The kernel's name, and its time if that is known.
        kernel: Option<(NameId, Option<u64>)>,
        ids: [u64; 2],
        values: &'a [(usize, f64)],
    },
    /// The sums of the counters of `count` kernels.
    ValueSums {
        launch: Launch,
        count: u64,
        values: &'a [(usize, f64)],
    },
    /// No more work comes from the files that are read together.
    WorkDone,
    /// From the budget: when a device had nothing to do because of one thread.
    Gaps(Gaps),
    /// From the gaps: the time for which a path, from `place.ns` on, kept a device idle.
    Idle {
        place: Launch,
        ns: u64,
    },
    /// A device's level, or its count per second, from this time on.
    Sample {
        column: usize,
        device: &'a str,
        ns: u64,
        value: f64,
    },
    /// What a device counted, under the number that calls' shares name it by.
    Account(usize, &'a Account),
    /// The process was running at this time.
    Alive(u64),
    /// The process has no more events. A stale recording may lack its latest records.
    End {
        is_running: bool,
        is_stale: bool,
    },
    /// The files that are read together have no more events.
    Done,
}

#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    pub(crate) node: NodeId,
    pub(crate) thread: u32,
    pub(crate) ns: u64,
    pub(crate) fields: &'a Fields,
}

/// The process that events come from.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// Tells the process from the others.
    pub(crate) number: usize,
    /// Which run of the command the process is a part of.
    pub(crate) run: usize,
    /// The place of the process's pass in `Names::passes`.
    pub(crate) pass: usize,
    /// The pass's own number, if there are passes.
    pub(crate) pass_number: Option<u32>,
    pub(crate) has_gpu: bool,
    pub(crate) has_mpi: bool,
    /// The process's devices, under its own numbers for them.
    pub(crate) agents: Vec<Agent>,
    pub(crate) pid: Option<u32>,
    pub(crate) rank: Option<u64>,
    /// How many ranks its job has.
    pub(crate) ranks: Option<u64>,
    /// The offsets that, added to the process's times with wrapping, give `CLOCK_BOOTTIME` and `CLOCK_REALTIME`.
    pub(crate) to_boot_time: u64,
    pub(crate) to_real_time: u64,
    /// The time from which the process has only totals, if its timeline ends early.
    pub(crate) timeline_end: Option<u64>,
    /// Whether its timeline has the latest calls, which its totals have too.
    pub(crate) keeps_last: bool,
    pub(crate) host: String,
    pub(crate) program: String,
}
