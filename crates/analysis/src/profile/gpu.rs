//! Whether GPU totals are whole, and the rates that follow from them.

use super::Profile;
use crate::analyses::totals::{GpuSum, Totals};
use crate::coverage::OF_RANGES_ALONE;
use crate::event::FieldSum;
use crate::names::Tree;
use crate::table::Cell;

pub(crate) const UNPOLLED: &str =
    "work that is launched during a start/stop range goes to its thread's innermost range instead";

pub(super) const UNCOUNTED: &str =
    "not collected: the range also ran operators whose flops are not known";

impl Totals {
    /// The rate at which the host did a field's work while it was not waiting. The wait for a range's own
    /// kernels is the time of its work, and counts.
    pub(crate) fn host_rate(&self, field: FieldSum) -> Cell {
        let waiting_ns = self.gpu.as_ref().map_or(0, |gpu| match self.has_launched() {
            true => gpu.all.mpi_ns,
            false => gpu.all.waiting_ns(),
        });
        if waiting_ns > 0 && field.ns > 0 && (field.ns != self.total_ns || self.open > 0) {
            return Cell::Unknown(
                "undefined: the range waited, and only some of its calls have the field".into(),
            );
        }
        Cell::float(FieldSum { ns: field.ns.saturating_sub(waiting_ns), ..field }.per_second())
    }

    /// Whether the range or a descendant launched work that was traced.
    pub(crate) fn has_launched(&self) -> bool {
        self.gpu.as_ref().is_some_and(|gpu| gpu.all.ns > 0 || gpu.all.untimed > 0)
    }
}

impl Profile {
    /// Why a row's GPU totals are missing, or are lower bounds.
    pub(crate) fn gpu_reason(&self, totals: &Totals) -> Option<String> {
        let gaps = self.gpu_gaps(totals.gpu.as_ref().is_some_and(|gpu| gpu.all.untimed > 0));
        let unpolled =
            (self.coverage.is_traced && totals.has_unpolled).then(|| UNPOLLED.to_owned());
        gaps.into_iter().chain(unpolled).reduce(|a, b| format!("{a}; {b}"))
    }

    /// What each path launched itself, and what no path launched.
    pub(crate) fn own_sums(&self) -> impl Iterator<Item = &GpuSum> {
        self.analyses.totals.by_node.iter().filter_map(|totals| Some(&totals.gpu.as_ref()?.own))
    }

    pub(crate) fn has_untimed_work(&self) -> bool {
        self.own_sums().any(|own| own.untimed > 0)
    }

    /// A row's GPU time, if all of it is known.
    pub(crate) fn whole_gpu_ns(&self, totals: &Totals, is_own: bool) -> Option<u64> {
        let ns = totals.gpu.as_ref().map_or(0, |gpu| if is_own { gpu.own.ns } else { gpu.all.ns });
        (self.coverage.is_traced && self.gpu_reason(totals).is_none()).then_some(ns)
    }

    /// Why GPU totals are missing, or are lower bounds.
    pub(crate) fn gpu_gaps(&self, has_untimed: bool) -> Option<String> {
        self.gaps_but(&[], has_untimed)
    }

    /// Why a sum over all work, whatever launched it, is only a lower bound.
    pub(crate) fn work_gaps(&self, has_untimed: bool) -> Option<String> {
        self.gaps_but(if self.selection.is_none() { &OF_RANGES_ALONE } else { &[] }, has_untimed)
    }

    fn gaps_but(&self, harmless: &[&str], has_untimed: bool) -> Option<String> {
        let untimed = has_untimed.then_some("some work had not finished at exit, or was not timed");
        let gaps =
            self.coverage.gaps.iter().map(String::as_str).filter(|gap| !harmless.contains(gap));
        let reasons: Vec<_> = gaps.chain(untimed).collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }

    /// A field's rate over the device time of a row's work. None unless all of that time is known,
    /// and all of that time belongs to calls that had the field.
    pub(crate) fn gpu_rate(
        &self,
        totals: &Totals,
        field: FieldSum,
        is_inherited: bool,
    ) -> Option<f64> {
        let is_every_call = (is_inherited || field.ns == totals.total_ns)
            && totals.open == 0
            && !totals.is_partly_counted();
        FieldSum { ns: self.whole_gpu_ns(totals, false).filter(|_| is_every_call)?, ..field }
            .per_second()
    }

    /// Why a range that launched nothing that we saw may have launched work all the same. Its time
    /// on the host is then not the time that its `flops` took.
    pub(crate) fn unseen_work(&self) -> Option<String> {
        let libraries = Vec::from_iter(self.coverage.untraced.iter().map(String::as_str));
        match libraries.is_empty() {
            true => self.gpu_gaps(false),
            false => Some(format!("the work of {} was not traced", libraries.join(" and "))),
        }
    }

    /// The rate at which a row's work was done: over device time for a row that launched work.
    pub(crate) fn true_rate(&self, totals: &Totals, field: FieldSum, is_inherited: bool) -> Cell {
        if totals.is_partly_counted() {
            return Cell::Unknown(UNCOUNTED.into());
        } else if totals.has_launched() {
            return Cell::float(self.gpu_rate(totals, field, is_inherited));
        }
        // An operator's kernels may have gone into a graph.
        let is_operator = totals.precisions().next().is_some() && self.coverage.is_traced;
        match self.unseen_work().or_else(|| {
            is_operator.then(|| "the operator launched no work that is in the trace".into())
        }) {
            Some(reason) => Cell::Unknown(format!("not collected: {reason}").into()),
            None => totals.host_rate(field),
        }
    }

    /// The time of all work, whatever launched it.
    pub(crate) fn all_gpu_ns(&self) -> Cell {
        let ns = self.own_sums().fold(0u64, |sum, own| sum.saturating_add(own.ns));
        match self.coverage.is_traced {
            true => Cell::bounded(ns, self.work_gaps(self.has_untimed_work()).is_none()),
            false => Cell::Blank,
        }
    }

    /// The work that no range launched.
    pub(crate) fn outside_totals(&self) -> &Totals {
        self.totals(Tree::ROOT)
    }
}
