//! Work, or one kernel's counters, until its launch is known. A trace has millions, so it is small.

use crate::model::{Class, GpuWork, Launch, NameId, NodeId};

/// What most work does not have, or what only an export needs.
#[derive(Clone, Default)]
struct Extra {
    stream: u64,
    bytes: Option<u64>,
    details: [u64; 13],
    values: Vec<(usize, f64)>,
}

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
    /// Whether it is known only from its counters' rows.
    pub(super) is_implied: bool,
    extra: Option<Box<Extra>>,
}

impl Pending {
    pub(super) fn new(pid: Option<u32>, work: &GpuWork) -> Self {
        let GpuWork { class, name, start_ns, device, queue, correlation, .. } = *work;
        let GpuWork { stream, bytes, details, .. } = *work;
        let extra = (stream != 0 || bytes.is_some() || details != [0; 13])
            .then(|| Box::new(Extra { stream, bytes, details, values: Vec::new() }));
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
            extra,
        }
    }

    pub(super) fn work(&self, runtime: NameId) -> GpuWork {
        let Self { class, name, node, thread, start_ns, device, queue, correlation, .. } = *self;
        let [launch_ns, ns] = [self.launch_ns, self.ns].map(|ns| (ns != UNKNOWN).then_some(ns));
        let extra = self.extra.as_ref().map(|extra| (extra.stream, extra.bytes, extra.details));
        let (stream, bytes, details) = extra.unwrap_or_default();
        let launch = Launch { node, thread, ns: launch_ns };
        GpuWork {
            runtime,
            class,
            kind: None,
            name,
            launch,
            start_ns,
            ns,
            device,
            queue,
            stream,
            correlation,
            bytes,
            details,
        }
    }

    pub(super) fn is_launched(&self) -> bool {
        GpuWork { class: self.class, ..GpuWork::default() }.is_launched()
    }

    pub(super) fn is_timed(&self) -> bool {
        self.ns != UNKNOWN
    }

    pub(super) fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.ns)
    }

    /// A kernel's thread, correlation id and dispatch id, which its counters' rows have too.
    pub(super) fn key(&self) -> (u32, u64, u64) {
        (self.thread, self.correlation, self.extra.as_ref().map_or(0, |extra| extra.details[8]))
    }

    /// Keeps the process and the counters.
    pub(super) fn replace_work(&mut self, mut own_row: Self) {
        own_row.extra.get_or_insert_default().values = self.values().into();
        *self = Self { pid: self.pid, ..own_row };
    }

    pub(super) fn values(&self) -> &[(usize, f64)] {
        self.extra.as_ref().map_or(&[], |extra| &extra.values)
    }

    /// Older releases of rocprofv3 write one row for each instance.
    pub(super) fn add_value(&mut self, column: usize, value: f64) {
        let values = &mut self.extra.get_or_insert_default().values;
        match values.iter_mut().find(|(other, _)| *other == column) {
            Some((_, sum)) => *sum += value,
            None => values.push((column, value)),
        }
    }
}
