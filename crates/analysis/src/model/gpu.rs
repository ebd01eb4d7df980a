//! GPU work, charged to the path that launched it and to that path's ancestors.

use super::busy::{DeviceKey, Occupancy};
use super::work::{Agent, Class, GpuWork, Launch, NameId};
use super::{Anomaly, Event, NodeId, Origin, Profile, Totals, Tree, Work};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

pub(crate) const UNPOLLED: &str =
    "work that is launched during a start/stop range goes to its thread's innermost range instead";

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
    wait_ns: u64,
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
    fn add_work(&mut self, work: &GpuWork, pass: usize, [count, untimed]: [u64; 2]) {
        let ns = work.ns.unwrap_or(0);
        let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
        add(slot(&mut self.launches, pass), if work.is_kernel() { count } else { 0 });
        if pass > 0 {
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
    fn add_value(&mut self, column: usize, (count, value): (u64, f64)) {
        let sum = slot(&mut self.values, column);
        if (sum.1 + value).is_finite() {
            *sum = (sum.0.saturating_add(count), sum.1 + value);
        }
    }

    /// `column` and `name` give our index for one of the other's, or None to give up.
    pub(super) fn add(
        &mut self,
        more: &Self,
        column: impl Fn(usize) -> Option<usize>,
        name: impl Fn(NameId) -> Option<NameId>,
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
    spans: HashMap<(usize, NodeId, u32), Vec<Span>>,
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
        let name = &*self.names[name as usize];
        let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
        symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| name.into())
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

impl Profile {
    /// Adds work, once its process's calls have been added.
    pub(crate) fn add_work(&mut self, origin: &Origin, work: &GpuWork) {
        self.emit(origin, Event::Work(work));
        self.occupy(origin, work);
        self.add_work_sums(origin, work, 1, work.ns.is_none().into());
    }

    /// Adds `count` pieces of work, of which `work` has the time and the bytes.
    pub(crate) fn add_work_sums(
        &mut self,
        origin: &Origin,
        work: &GpuWork,
        count: u64,
        untimed: u64,
    ) {
        let (process, pass) = (origin.number, origin.pass);
        if !work.is_launched() {
            let tally = Tally { count, ns: work.ns.unwrap_or(0) };
            if pass == 0 {
                self.gpu.calls.entry(work.name).or_default().add(tally);
            }
            if work.class == Class::Wait && pass == 0 {
                self.charge(process, &work.launch, |sum| sum.add_work(work, pass, [count, 0]));
            }
            return;
        }
        self.gpu.is_traced = true;
        if work.launch.node.is_none() && pass == 0 {
            let is_migration = self.gpu.is_migration(work);
            self.count(
                if is_migration { Anomaly::Migration } else { Anomaly::UnknownLaunch },
                count,
            );
        }
        self.charge(process, &work.launch, |sum| sum.add_work(work, pass, [count, untimed]));
    }

    /// Adds one kernel's counters, by column.
    pub(crate) fn add_values(
        &mut self,
        origin: &Origin,
        launch: &Launch,
        ids: [u64; 2],
        values: &[(usize, f64)],
    ) {
        self.emit(origin, Event::Values { ids, values });
        self.add_value_sums(origin, launch, 1, values);
    }

    /// Adds the sums of the counters of `count` kernels.
    pub(crate) fn add_value_sums(
        &mut self,
        origin: &Origin,
        launch: &Launch,
        count: u64,
        values: &[(usize, f64)],
    ) {
        let process = origin.number;
        values.iter().for_each(|&(column, _)| self.columns[column].has_values = true);
        self.charge(process, launch, |sum| {
            values.iter().for_each(|&(column, value)| sum.add_value(column, (count, value)));
        });
    }

    fn charge(&mut self, process: usize, launch: &Launch, add: impl Fn(&mut GpuSum)) {
        let launcher = launch.node.unwrap_or(Tree::ROOT);
        add(&mut self.tree.node_mut(launcher).totals.gpu.get_or_insert_default().own);
        // A part gets what was launched while one of its calls was open on the same thread.
        let mut node = launcher;
        while self.tree.is_split && node != Tree::ROOT {
            let spans = self.gpu.spans.get(&(process, node, launch.thread));
            let by = spans.zip(launch.ns).and_then(|(spans, ns)| {
                let &(_, until, by) = spans[..spans.partition_point(|span| span.0 <= ns)].last()?;
                (ns <= until).then_some(by)
            });
            let totals = self.tree.part_mut(node, by).gpu.get_or_insert_default();
            add(&mut totals.all);
            if node == launcher {
                add(&mut totals.own);
            }
            node = self.tree.node(node).parent;
        }
    }

    /// Gives each path its descendants' work. The root keeps only what is outside any range.
    pub(crate) fn roll_up_gpu(&mut self) {
        self.gpu.devices.values_mut().for_each(Occupancy::finish);
        for index in (0..self.tree.nodes.len()).rev() {
            let (earlier, [node, ..]) = self.tree.nodes.split_at_mut(index) else { continue };
            let Some(gpu) = &mut node.totals.gpu else { continue };
            gpu.all.add(&gpu.own, Some, Some);
            if node.parent != Tree::ROOT {
                let parent = earlier[node.parent.0 as usize].totals.gpu.get_or_insert_default();
                parent.all.add(&gpu.all, Some, Some);
            }
        }
    }

    /// Whether a row's GPU time leaves nothing out. If not, it is a lower bound.
    pub(crate) fn is_gpu_complete(&self, totals: &Totals) -> bool {
        self.gpu_reason(totals).is_none()
    }

    /// Why a row's GPU totals are missing, or are lower bounds.
    pub(crate) fn gpu_reason(&self, totals: &Totals) -> Option<String> {
        let gaps = self.gpu_gaps(totals.gpu.as_ref().is_some_and(|gpu| gpu.all.untimed > 0));
        let unpolled = (self.gpu.is_traced && totals.has_unpolled).then(|| UNPOLLED.to_owned());
        gaps.into_iter().chain(unpolled).reduce(|a, b| format!("{a}; {b}"))
    }

    pub(crate) fn has_untimed_work(&self) -> bool {
        self.tree
            .nodes
            .iter()
            .filter_map(|node| node.totals.gpu.as_ref())
            .any(|gpu| gpu.own.untimed > 0)
    }

    /// A row's GPU time, if all of it is known.
    pub(crate) fn whole_gpu_ns(&self, totals: &Totals, is_own: bool) -> Option<u64> {
        let ns = totals.gpu.as_ref().map_or(0, |gpu| if is_own { gpu.own.ns } else { gpu.all.ns });
        (self.gpu.is_traced && self.is_gpu_complete(totals)).then_some(ns)
    }

    /// Why GPU totals are missing, or are lower bounds.
    pub(crate) fn gpu_gaps(&self, has_untimed: bool) -> Option<String> {
        let untimed = has_untimed.then_some("some work had not finished at exit, or was not timed");
        let reasons: Vec<_> = self.gpu.gaps.iter().map(String::as_str).chain(untimed).collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }

    /// None if the input does not say when the host waited.
    pub(crate) fn wait_ns(&self, sum: &GpuSum) -> Option<u64> {
        (!self.gpu.lacks_waits).then_some(sum.wait_ns)
    }

    /// A field's rate over the device time of a row's work. None unless all of that time is known,
    /// and all of it belongs to calls that had the field.
    pub(crate) fn gpu_rate(&self, totals: &Totals, work: Work) -> Option<f64> {
        let is_every_call = work.ns == totals.total_ns && totals.open == 0;
        Work { ns: self.whole_gpu_ns(totals, false).filter(|_| is_every_call)?, ..work }
            .per_second()
    }

    /// The rate that a table shows: over device time for a row that launched work.
    pub(crate) fn shown_rate(&self, totals: &Totals, work: Work) -> Option<f64> {
        let has_launched =
            totals.gpu.as_ref().is_some_and(|gpu| gpu.all.ns > 0 || gpu.all.untimed > 0);
        if has_launched { self.gpu_rate(totals, work) } else { work.per_second() }
    }

    /// The work that no range launched.
    pub(crate) fn outside_totals(&self) -> &Totals {
        &self.tree.node(Tree::ROOT).totals
    }
}
