//! Sums of GPU work, and what a profile knows of the work as a whole.

use super::NodeId;
use super::busy::{DeviceKey, Occupancy};
use super::work::{Agent, Class, GpuWork, NameId};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// How many there were, and their time.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) count: u64,
    pub(crate) ns: u64,
}

impl Tally {
    pub(crate) fn add(&mut self, more: Self) {
        *self = Self {
            count: self.count.saturating_add(more.count),
            ns: self.ns.saturating_add(more.ns),
        };
    }
}

/// The place at `index`, after growing the list to have one.
pub(super) fn slot<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    list.resize_with(list.len().max(index + 1), T::default);
    &mut list[index]
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct GpuSum {
    /// Of kernels, copies and other work on memory.
    pub(crate) ns: u64,
    /// The host's time in calls that waited for a device.
    #[serde(default)]
    pub(super) wait_ns: u64,
    /// Kernels, in each pass.
    pub(super) launches: Vec<u64>,
    pub(crate) copies: u64,
    bytes_copied: u64,
    /// Copies whose file does not give their size.
    unsized_copies: u64,
    /// Work that `ns` leaves out.
    pub(crate) untimed: u64,
    pub(super) kernels: HashMap<NameId, Tally>,
    /// By column, how many kernels were measured and the sum of their values.
    pub(super) values: Vec<(u64, f64)>,
    /// Each kernel's part of those values, and of the launches in later passes.
    #[serde(default, skip_serializing_if = "HashMap::is_empty")]
    pub(super) measured: HashMap<NameId, GpuSum>,
}

impl GpuSum {
    pub(crate) fn launches(&self, pass: usize) -> u64 {
        self.launches.get(pass).copied().unwrap_or(0)
    }

    /// The kernels' part of the time, and that of copies and other work on memory.
    pub(crate) fn kernel_and_copy_ns(&self) -> [u64; 2] {
        let kernel_ns = self.kernels.values().fold(0u64, |sum, tally| sum.saturating_add(tally.ns));
        [kernel_ns, self.ns.saturating_sub(kernel_ns)]
    }

    pub(crate) fn bytes_copied(&self) -> Option<u64> {
        (self.unsized_copies == 0).then_some(self.bytes_copied)
    }

    /// `work` has the time and the bytes of all `count`.
    pub(super) fn add_work(&mut self, work: &GpuWork, pass: usize, [count, untimed]: [u64; 2]) {
        let ns = work.ns.unwrap_or(0);
        let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
        add(slot(&mut self.launches, pass), if work.is_kernel() { count } else { 0 });
        if pass > 0 {
            if work.is_kernel() {
                add(slot(&mut self.measured.entry(work.name).or_default().launches, pass), count);
            }
            return;
        }
        if work.class == Class::Wait {
            return add(&mut self.wait_ns, ns);
        }
        add(&mut self.ns, ns);
        add(&mut self.untimed, untimed);
        match work.class {
            Class::Kernel | Class::OwnKernel => {
                self.kernels.entry(work.name).or_default().add(Tally { count, ns })
            }
            Class::Copy => {
                add(&mut self.copies, count);
                add(&mut self.bytes_copied, work.bytes.unwrap_or(0));
                add(&mut self.unsized_copies, work.bytes.is_none().into());
            }
            _ => {}
        }
    }

    /// Kernels whose value is not a number count as not measured.
    pub(super) fn add_value(&mut self, column: usize, (count, value): (u64, f64)) {
        let sum = slot(&mut self.values, column);
        if (sum.1 + value).is_finite() {
            *sum = (sum.0.saturating_add(count), sum.1 + value);
        }
    }

    /// `column` and `name` give our index for one of the other's, or None to give up.
    pub(super) fn add(
        &mut self,
        more: &Self,
        column: impl Fn(usize) -> Option<usize> + Copy,
        name: impl Fn(NameId) -> Option<NameId> + Copy,
    ) -> Option<()> {
        for (pass, count) in more.launches.iter().enumerate() {
            let sum = slot(&mut self.launches, pass);
            *sum = sum.saturating_add(*count);
        }
        for (index, &value) in more.values.iter().enumerate() {
            self.add_value(column(index)?, value);
        }
        for (&id, &tally) in &more.kernels {
            self.kernels.entry(name(id)?).or_default().add(tally);
        }
        for (&id, part) in &more.measured {
            self.measured.entry(name(id)?).or_default().add(part, column, name)?;
        }
        self.unsized_copies = self.unsized_copies.saturating_add(more.unsized_copies);
        self.ns = self.ns.saturating_add(more.ns);
        self.wait_ns = self.wait_ns.saturating_add(more.wait_ns);
        self.copies = self.copies.saturating_add(more.copies);
        self.bytes_copied = self.bytes_copied.saturating_add(more.bytes_copied);
        self.untimed = self.untimed.saturating_add(more.untimed);
        Some(())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct GpuTotals {
    /// What the range launched itself.
    pub(crate) own: GpuSum,
    /// With its descendants', once the reading has ended.
    #[serde(skip)]
    pub(crate) all: GpuSum,
}

/// When a call with a value of the field that splits totals was open, and that value.
type Span = (u64, u64, usize);

#[derive(Default)]
pub(crate) struct Gpu {
    /// As the vendor gives them, so a kernel's is mangled.
    pub(crate) names: IndexSet<Box<str>, RandomState>,
    pub(crate) agents: Vec<Agent>,
    /// Calls of the runtimes, and changes of scratch memory.
    pub(crate) calls: HashMap<NameId, Tally>,
    /// Whether any process had its work traced.
    pub(crate) is_traced: bool,
    /// Why some did not, or lost part of it.
    pub(crate) gaps: IndexSet<String>,
    /// Whether some process's work was traced, and its waiting was not.
    pub(crate) lacks_waits: bool,
    /// Whether some work is known only by its sums.
    pub(crate) has_sums: bool,
    pub(super) devices: IndexMap<DeviceKey, Occupancy>,
    /// A device's place in those, by the process's number, the runtime and the device's number.
    pub(super) device_places: HashMap<(usize, NameId, u64), usize>,
    /// By the process's number, the path and the thread, in the order of time.
    pub(super) spans: HashMap<(usize, NodeId, u32), Vec<Span>>,
}

impl Gpu {
    pub(crate) fn name(&mut self, name: &str) -> NameId {
        self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.into()).0)
            as NameId
    }

    /// Whether it was asked for, and is in no process.
    pub(crate) fn is_unavailable(&self) -> bool {
        !self.is_traced && !self.gaps.is_empty()
    }

    pub(crate) fn add_agent(&mut self, agent: Agent) {
        if !self.agents.contains(&agent) {
            self.agents.push(agent);
        }
    }

    /// The longest first.
    pub(crate) fn ranked(&self, tallies: &HashMap<NameId, Tally>) -> Vec<(NameId, Tally)> {
        let mut ranked: Vec<_> = tallies.iter().map(|(&name, &tally)| (name, tally)).collect();
        ranked.sort_by_key(|&(name, tally)| (Reverse(tally.ns), &self.names[name as usize]));
        ranked
    }

    pub(crate) fn top_kernels(&self, sum: &GpuSum, count: usize) -> Vec<(NameId, Tally)> {
        let mut ranked = self.ranked(&sum.kernels);
        ranked.truncate(count);
        ranked
    }

    /// Such work needs no launch: a page fault causes it.
    pub(crate) fn is_migration(&self, work: &GpuWork) -> bool {
        work.class == Class::Copy && self.names[work.name as usize].starts_with(super::MIGRATION)
    }

    /// What exports call this kind of work.
    pub(crate) fn kind_of(&self, work: &GpuWork) -> &str {
        match (work.kind, work.class) {
            (Some(name), _) => &self.names[name as usize],
            (None, Class::Memory) => "memset",
            (None, Class::Wait) => Class::Call.word(),
            (None, class) => class.word(),
        }
    }

    /// A name as its author wrote it.
    pub(crate) fn demangled(&self, name: NameId) -> String {
        rangemark_vocabulary::kernels::demangled(&self.names[name as usize])
    }

    pub(super) fn add_span(&mut self, key: (usize, NodeId, u32), span: Span) {
        let spans = self.spans.entry(key).or_default();
        spans.insert(spans.partition_point(|other| other.0 <= span.0), span);
    }
}

impl GpuTotals {
    pub(crate) fn own_ns(&self, kernel: NameId) -> u64 {
        self.own.kernels.get(&kernel).map_or(0, |tally| tally.ns)
    }
}
