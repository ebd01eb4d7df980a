//! GPU work, charged to the path that launched it and to that path's ancestors.

use super::busy::Occupancy;
use super::{
    Anomaly, Cell, Class, Event, GpuSum, GpuWork, Launch, NameId, Number, Origin, Profile, Tally,
    Totals, Tree, Work,
};

pub(crate) const UNPOLLED: &str =
    "work that is launched during a start/stop range goes to its thread's innermost range instead";

/// The one gap that leaves the work itself whole.
pub(crate) const UNSEEN_LAUNCHES: &str =
    "the files lack the calls that launched some work; trace the runtime's calls too";

impl Profile {
    /// Adds work, once its process's calls have been added.
    pub(crate) fn add_work(&mut self, origin: &Origin, work: &GpuWork) {
        let Launch { node, thread, ns } = work.launch;
        if !self.admits(origin, node, thread, ns.or(work.ns.map(|_| work.start_ns))) {
            return;
        }
        self.emit(origin, Event::Work(work));
        self.occupy(origin, work);
        self.add_work_sums(origin, work, work.count(), work.ns.is_none().into());
    }

    /// Adds `count` pieces of work, of which `work` has the time and the bytes.
    pub(crate) fn add_work_sums(
        &mut self,
        origin: &Origin,
        work: &GpuWork,
        count: u64,
        untimed: u64,
    ) {
        let pass = origin.pass;
        if !work.is_launched() {
            let tally = Tally { count, ns: work.ns.unwrap_or(0) };
            if pass == 0 {
                self.gpu.calls.entry(work.name).or_default().add(tally);
            }
            if work.class == Class::Wait && pass == 0 {
                self.charge(origin, &work.launch, |sum| sum.add_work(work, pass, [count, 0]));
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
        self.charge(origin, &work.launch, |sum| sum.add_work(work, pass, [count, untimed]));
    }

    /// Adds one kernel's counters, by column, with its name if that is known.
    pub(crate) fn add_values(
        &mut self,
        origin: &Origin,
        launch: &Launch,
        (kernel, ids): (Option<NameId>, [u64; 2]),
        values: &[(usize, f64)],
    ) {
        if !self.admits(origin, launch.node, launch.thread, launch.ns) {
            return;
        }
        self.emit(origin, Event::Values { ids, values });
        self.add_value_sums(origin, launch, 1, values);
        if let Some(name) = kernel {
            let totals = &mut self.tree.node_mut(launch.node.unwrap_or(Tree::ROOT)).totals;
            let sum = totals.gpu.get_or_insert_default().own.measured.entry(name).or_default();
            values.iter().for_each(|&(column, value)| sum.add_value(column, (1, value)));
        }
    }

    /// Adds the sums of the counters of `count` kernels.
    pub(crate) fn add_value_sums(
        &mut self,
        origin: &Origin,
        launch: &Launch,
        count: u64,
        values: &[(usize, f64)],
    ) {
        values.iter().for_each(|&(column, _)| self.columns[column].has_values = true);
        self.charge(origin, launch, |sum| {
            values.iter().for_each(|&(column, value)| sum.add_value(column, (count, value)));
        });
    }

    fn charge(&mut self, origin: &Origin, launch: &Launch, add: impl Fn(&mut GpuSum)) {
        let launcher = launch.node.unwrap_or(Tree::ROOT);
        add(&mut self.tree.node_mut(launcher).totals.gpu.get_or_insert_default().own);
        // A part gets what was launched while one of its calls was open on the same thread.
        let mut node = launcher;
        while self.tree.is_split && node != Tree::ROOT {
            let spans = self.gpu.spans.get(&(origin.number, node, launch.thread));
            let by = spans.zip(launch.ns).and_then(|(spans, ns)| {
                let &(_, until, by) = spans[..spans.partition_point(|span| span.0 <= ns)].last()?;
                (ns <= until).then_some(by)
            });
            let by = self.part(origin, launch.ns.map(|_| launch.thread), by);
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
        self.gaps_but("", has_untimed)
    }

    /// The same for sums over all work, whatever launched it.
    pub(crate) fn work_gaps(&self, has_untimed: bool) -> Option<String> {
        self.gaps_but(if self.sieve.is_none() { UNSEEN_LAUNCHES } else { "" }, has_untimed)
    }

    fn gaps_but(&self, harmless: &str, has_untimed: bool) -> Option<String> {
        let untimed = has_untimed.then_some("some work had not finished at exit, or was not timed");
        let gaps = self.gpu.gaps.iter().map(String::as_str).filter(|gap| *gap != harmless);
        let reasons: Vec<_> = gaps.chain(untimed).collect();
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

    /// The time of all work, whatever launched it.
    pub(crate) fn all_gpu_ns(&self) -> Cell {
        let sums = self.tree.nodes.iter().filter_map(|node| node.totals.gpu.as_ref());
        let ns = Number::Integer(sums.fold(0u64, |sum, gpu| sum.saturating_add(gpu.own.ns)).into());
        match self.work_gaps(self.has_untimed_work()) {
            _ if !self.gpu.is_traced => Cell::Blank,
            Some(_) => Cell::AtLeast(ns),
            None => Cell::Exact(ns),
        }
    }

    /// The work that no range launched.
    pub(crate) fn outside_totals(&self) -> &Totals {
        &self.tree.node(Tree::ROOT).totals
    }
}
