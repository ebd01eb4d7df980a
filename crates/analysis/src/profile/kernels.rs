//! Each kernel's launches, time and counters, whichever ranges launched it.

use super::{Metric, Profile, Shown, Subject, SubjectKind};
use crate::analyses::launches::Spread;
use crate::analyses::totals::{GpuSum, GpuTotals, Totals};
use crate::event::Number;
use crate::names::{NameId, NodeId, Tree};
use foldhash::HashMap;

pub(crate) struct Kernel {
    pub(crate) name: String,
    pub(crate) id: NameId,
    /// Totals as if each launch were a call of a range that launched only this kernel.
    pub(crate) totals: Totals,
    spread: Spread,
    /// The time of all kernels that the filter's ranges launched.
    whole_ns: u64,
}

impl Kernel {
    pub(crate) fn subject<'a>(&'a self, profile: &'a Profile) -> Subject<'a> {
        Subject {
            whole_ns: Some(self.whole_ns),
            kind: SubjectKind::Kernel,
            launches: Some(&self.spread),
            ..Subject::of(profile, &self.totals)
        }
    }
}

/// The totals of one kernel's launches in `sum`. Takes the durations out of `spread`.
fn totals_of(sum: &GpuSum, id: NameId, spread: &mut Spread) -> Totals {
    let tally = sum.kernels.get(&id).copied().unwrap_or_default();
    let mut own = sum.measured.get(&id).cloned().unwrap_or_default();
    (own.ns, own.untimed, *crate::slot(&mut own.launches, 0)) =
        (tally.ns, sum.untimed, tally.count);
    let (extremes, durations) =
        (spread.extremes_ns.unwrap_or_default(), std::mem::take(&mut spread.durations));
    Totals::of_kernel(GpuTotals { all: own.clone(), own }, extremes, durations)
}

impl Profile {
    /// The kernels that the nodes which pass `is_taken` launched, in no order.
    fn kernels_of(&self, is_taken: impl Fn(NodeId) -> bool) -> Vec<Kernel> {
        let (mut sum, same) = (GpuSum::default(), self.names.own_places());
        for node in [Tree::ROOT].into_iter().chain(self.names.tree.paths()) {
            if let Some(gpu) = self.totals(node).gpu.as_ref().filter(|_| is_taken(node)) {
                sum.add(&gpu.own, &same);
            }
        }
        let mut spreads = HashMap::<NameId, Spread>::default();
        for (&(node, name), spread) in &self.analyses.launches.by_launcher {
            if is_taken(node) {
                spreads.entry(name).or_default().add(spread);
            }
        }
        let whole_ns = sum.kernel_and_copy_ns()[0];
        let kernel = |&id: &NameId| {
            let mut spread = spreads.remove(&id).unwrap_or_default();
            let totals = totals_of(&sum, id, &mut spread);
            Kernel { name: self.names.demangled(id), id, totals, spread, whole_ns }
        };
        sum.kernels.keys().map(kernel).collect()
    }

    /// A counter's total over the launches of one kernel that are in `sum`.
    pub(crate) fn kernel_counter(
        &self,
        sum: &GpuSum,
        id: NameId,
        counter: &Shown<'_>,
    ) -> Option<Number> {
        let totals = totals_of(sum, id, &mut Spread::default());
        let subject = Subject { kind: SubjectKind::Kernel, ..Subject::of(self, &totals) };
        Some(subject.counter(counter)?.ok()?.total)
    }

    pub(crate) fn all_kernels(&self) -> Vec<Kernel> {
        self.kernels_of(|_| true)
    }

    /// The kernels in the view's order. The filter's names choose among kernels, and its other parts among ranges.
    pub(crate) fn kernels(&self) -> Vec<Kernel> {
        let (filter, tree) = (&self.filter, &self.names.tree);
        let places = filter.places(tree);
        let mut kernels = self.kernels_of(|node| filter.has_launcher(&places, tree, node));
        kernels.retain(|kernel| filter.has_name(&kernel.name));
        let shown = self.shown();
        let metrics = Metric::of_kernels(&shown);
        let sort = self.view.sort.as_ref().and_then(|name| Metric::find(&metrics, name).ok());
        let order = |kernel: &Kernel| sort.map_or(0.0, |by| by.order(&kernel.subject(self)));
        let mut ordered = Vec::from_iter(kernels.into_iter().map(|one| (order(&one), one)));
        ordered.sort_by(|(a, first), (b, second)| {
            let by_time = second.totals.total_ns.cmp(&first.totals.total_ns);
            b.total_cmp(a).then(by_time).then_with(|| first.name.cmp(&second.name))
        });
        ordered.into_iter().map(|(_, one)| one).take(filter.top.unwrap_or(usize::MAX)).collect()
    }
}
