//! Work, or one kernel's counters, until its launch is known. A trace has millions, so each entry is small.

use crate::event::{Class, Collective, Launch, Origin, Work};
use crate::names::{NameId, NodeId};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

/// What most work does not have, or has in common with much other work.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Extra {
    stream: u64,
    bytes: Option<u64>,
    details: [u64; 13],
    collective: Option<Collective>,
}

pub(super) type Extras = IndexSet<Extra, RandomState>;

/// In place of a time that is not known.
const UNKNOWN: u64 = u64::MAX;

pub(super) struct Pending {
    pub(super) pid: Option<u32>,
    pub(super) class: Class,
    name: NameId,
    pub(super) node: Option<NodeId>,
    pub(super) thread: u32,
    pub(super) launch_ns: u64,
    pub(super) start_ns: u64,
    ns: u64,
    device: u64,
    queue: u64,
    pub(super) correlation: u64,
    /// Whether the kernel is known only from its counters' rows.
    pub(super) is_implied: bool,
    /// An index into the extras.
    extra: u32,
}

impl Pending {
    pub(super) fn new(pid: Option<u32>, work: &Work, extras: &mut Extras) -> Self {
        let Work { class, name, start_ns, device, queue, correlation, .. } = *work;
        let Work { stream, bytes, details, collective, .. } = *work;
        Self {
            pid,
            class,
            name,
            node: None,
            thread: work.launch.thread,
            launch_ns: UNKNOWN,
            start_ns,
            ns: work.ns.unwrap_or(UNKNOWN),
            device,
            queue,
            correlation,
            is_implied: false,
            extra: extras.insert_full(Extra { stream, bytes, details, collective }).0 as u32,
        }
    }

    pub(super) fn work(&self, runtime: NameId, origin: &Origin, extras: &Extras) -> Work {
        let Self { class, name, node, thread, start_ns, device, queue, correlation, .. } = *self;
        let [launch_ns, ns] = [self.launch_ns, self.ns].map(|ns| (ns != UNKNOWN).then_some(ns));
        let Extra { stream, bytes, details, collective } = extras[self.extra as usize];
        Work {
            runtime,
            class,
            kind: None,
            name,
            launch: Launch { node, thread, ns: launch_ns },
            start_ns,
            device_start_ns: start_ns.wrapping_add(origin.to_real_time),
            queued_ns: launch_ns.map(|launch| start_ns.saturating_sub(launch)),
            ns,
            device,
            queue,
            stream,
            correlation,
            bytes,
            details,
            collective,
        }
    }

    pub(super) fn in_process(self, pid: Option<u32>) -> Self {
        Self { pid, ..self }
    }

    pub(super) fn is_launched(&self) -> bool {
        Work { class: self.class, ..Work::default() }.is_launched()
    }

    pub(super) fn has_launch(&self) -> bool {
        self.launch_ns != UNKNOWN
    }

    pub(super) fn forget_time(&mut self) {
        self.ns = UNKNOWN;
    }

    /// The work's device and queue.
    pub(super) fn queue(&self) -> [u64; 2] {
        [self.device, self.queue]
    }

    pub(super) fn is_timed(&self) -> bool {
        self.ns != UNKNOWN
    }

    pub(super) fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.ns)
    }

    /// A kernel's thread, correlation id and dispatch id, which its counters' rows have too.
    pub(super) fn key(&self, extras: &Extras) -> (u32, u64, u64) {
        (self.thread, self.correlation, extras[self.extra as usize].details[8])
    }
}
