//! The results of all the files that were read, and the rows and numbers that are drawn from them.

mod all_threads;
mod counters;
mod derived;
mod gpu;
mod kernels;
mod late;
mod metric;
mod metrics;
mod peaks;
mod ranks;
mod roofline;
mod rows;
mod view;

pub(crate) use counters::{Basis, CounterValue, mean};
pub use derived::Definition;
pub(crate) use derived::Shown;
pub(crate) use gpu::UNPOLLED;
pub(crate) use kernels::Kernel;
pub(crate) use late::{LEVEL, Late, UNEVEN};
pub(crate) use metric::{Group, Metric, Subject, SubjectKind};
pub use peaks::GivenPeaks;
pub(crate) use ranks::Job;
pub(crate) use roofline::Roofline;
pub(crate) use rows::{Row, retained};
pub(crate) use view::Flat;
pub use view::{Listing, View};

use crate::analyses::Analyses;
use crate::analyses::budget::Parts;
use crate::analyses::totals::Totals;
use crate::coverage::{Anomaly, Coverage};
use crate::export::lanes::Lanes;
use crate::names::{Names, NodeId};
use crate::{Filter, Options, Rename, Selection};
use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

/// What the analyses have made of some files.
pub(crate) struct Results {
    pub(crate) names: Names,
    pub(crate) coverage: Coverage,
    pub(crate) analyses: Analyses,
}

impl Results {
    /// Empty results, before any file is read.
    pub(crate) fn new(options: &Options) -> Self {
        let mut names = Names { by: options.by.clone(), ..Names::default() };
        names.tree.naming = crate::Naming::NONE;
        Self { names, coverage: Coverage::default(), analyses: Analyses::new(options) }
    }

    pub(crate) fn merge(&mut self, other: Self, kernel_renames: &[Rename]) -> Result<()> {
        let passes = other.names.passes.iter().map(|&pass| self.names.passes.insert_full(pass).0);
        ensure!(
            passes.eq(0..other.names.passes.len()),
            "its passes are not those of the other files"
        );
        self.coverage.merge(other.coverage);
        let places = self.names.merge(other.names, kernel_renames);
        places
            .and_then(|places| self.analyses.merge(other.analyses, &places))
            .context("it is damaged")
    }
}

/// The merged content of some recordings.
pub struct Profile {
    pub(crate) names: Names,
    pub(crate) coverage: Coverage,
    pub(crate) analyses: Analyses,
    /// Each derived counter's expression, over recorded counters alone.
    derived: IndexMap<String, String>,
    /// None if every call counts.
    pub(crate) selection: Option<Selection>,
    /// Which rows are shown.
    pub filter: Filter,
    pub(crate) view: View,
    /// The flat view, if that is the view.
    flat: Option<Flat>,
    /// The sum of all devices' budgets, or why there is none.
    pub(crate) budget: Result<Parts, String>,
    /// What the devices that had work can do at best.
    peaks: peaks::DevicePeaks,
    /// Whether the input ties some backward pass's work to its forward operator.
    has_backward_passes: bool,
    late: std::sync::OnceLock<Result<Late, &'static str>>,
    /// The page's timeline, or why there is none.
    pub(crate) lanes: Result<Lanes, String>,
}

impl Profile {
    pub(crate) fn new(results: Results, options: &Options) -> Self {
        let Results { names, coverage, mut analyses } = results;
        analyses.finish(&names);
        let mut profile = Self {
            names,
            coverage,
            analyses,
            derived: IndexMap::new(),
            selection: Some(options.selection).filter(|given| *given != Selection::default()),
            filter: options.filter.clone(),
            view: View::default(),
            flat: None,
            budget: Ok(Parts::default()),
            peaks: Default::default(),
            has_backward_passes: false,
            late: Default::default(),
            lanes: Err(String::new()),
        };
        profile.has_backward_passes = profile.own_sums().map(|own| own.backward_ns).max() > Some(0);
        (profile.budget, profile.peaks) = (profile.whole_budget(), profile.device_peaks());
        profile.adopt_definitions();
        profile.coverage.count(Anomaly::PassMismatch, profile.mismatches().len() as u64);
        profile
    }

    pub(crate) fn totals(&self, node: NodeId) -> &Totals {
        &self.analyses.totals.by_node[node.index()]
    }

    /// Whether some calls are only in sums, which a selection or `--slowest` cannot use.
    pub(crate) fn is_timeline_only(&self) -> bool {
        (self.selection.is_some() || self.lists_single_calls()) && self.coverage.has_sums()
    }

    /// Whether `--slowest` was asked for.
    pub(crate) fn lists_single_calls(&self) -> bool {
        self.analyses.slowest.kept.as_ref().is_some_and(|kept| kept.is_asked)
            || self.analyses.slowest_launches.is_asked()
    }

    /// The rows whose passes did not all make the same number of calls, with those numbers.
    pub(crate) fn mismatches(&self) -> Vec<(Row<'_>, Vec<u64>)> {
        let passes = self.names.passes.len();
        let rows = if passes < 2 { Vec::new() } else { self.all_rows() };
        let mismatch = |row: Row<'_>| {
            let calls: Vec<_> = (0..passes).map(|pass| row.totals.calls_in(pass)).collect();
            calls.iter().any(|&count| count != calls[0]).then_some(calls)
        };
        rows.into_iter().filter_map(|row| Some((row, mismatch(row)?))).collect()
    }
}
