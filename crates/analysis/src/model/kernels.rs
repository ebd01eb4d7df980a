//! Each kernel's launches, time and counters, whichever ranges launched it.

use super::gpu::slot;
use super::{
    GpuSum, GpuTotals, Metric, NameId, NodeId, Profile, Subject, SubjectKind, Totals, Tree,
};
use foldhash::HashMap;

pub(crate) struct Kernel {
    pub(crate) name: String,
    /// As if each launch were a call of a range that launched only it.
    totals: Totals,
    /// The time of all kernels that the filter's ranges launched.
    whole_ns: u64,
}

impl Kernel {
    pub(crate) fn subject<'a>(&'a self, profile: &'a Profile) -> Subject<'a> {
        Subject {
            whole_ns: Some(self.whole_ns),
            kind: SubjectKind::Kernel,
            ..Subject::of(profile, &self.totals)
        }
    }
}

impl Profile {
    /// Those that the nodes which pass `is_taken` launched, in no order.
    pub(super) fn kernels_of(&self, is_taken: impl Fn(NodeId) -> bool) -> Vec<Kernel> {
        let mut sum = GpuSum::default();
        for (node, id) in self.tree.nodes.iter().zip((0..).map(NodeId)) {
            if let Some(gpu) = node.totals.gpu.as_ref().filter(|_| is_taken(id)) {
                sum.add(&gpu.own, Some, Some);
            }
        }
        let whole_ns = sum.kernel_and_copy_ns()[0];
        let kernel = |(name, tally): (&NameId, &super::Tally)| {
            let mut own = sum.measured.get(name).cloned().unwrap_or_default();
            (own.ns, own.untimed, *slot(&mut own.launches, 0)) =
                (tally.ns, sum.untimed, tally.count);
            let mut totals = Totals::default();
            (totals.calls, totals.total_ns, totals.self_ns) = (tally.count, tally.ns, tally.ns);
            totals.gpu = Some(Box::new(GpuTotals { all: own.clone(), own }));
            Kernel { name: self.gpu.demangled(*name), totals, whole_ns }
        };
        sum.kernels.iter().map(kernel).collect()
    }

    pub(crate) fn all_kernels(&self) -> Vec<Kernel> {
        self.kernels_of(|_| true)
    }

    /// In the view's order. The filter's names choose among kernels, and the rest of it among ranges.
    pub(crate) fn kernels(&self) -> Vec<Kernel> {
        let (filter, places) = (&self.filter, self.filter.places(&self.tree));
        let mut kernels = self.kernels_of(|node| {
            let domain = if node == Tree::ROOT { "" } else { &self.tree.label_of(node).domain };
            places[node.0 as usize].is_shown() && filter.has_domain(domain)
        });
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

    /// Gives `--rename` the kernels' names too, once all are known.
    pub(crate) fn rename_kernels(&mut self) {
        if self.tree.naming.renames.is_empty() {
            return;
        }
        let mut renamed = HashMap::default();
        for id in 0..self.gpu.names.len() as NameId {
            let name = self.tree.naming.renamed(self.gpu.demangled(id).into());
            renamed.insert(id, self.gpu.name(&name));
        }
        for gpu in self.tree.all_totals_mut().filter_map(|totals| totals.gpu.as_deref_mut()) {
            for sum in [&mut gpu.own, &mut gpu.all] {
                let before = std::mem::take(sum);
                sum.add(&before, Some, |id| renamed.get(&id).copied());
            }
        }
    }
}
