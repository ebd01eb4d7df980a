//! One row of a comparison. A side's figure is the median of its runs.

use super::sample::{Sample, change};
use crate::event::Number;
use crate::names::NodeId;
use crate::profile::{Metric, Subject};
use crate::table::Cell;
use indexmap::IndexMap;
use serde::{Serialize, Serializer};

/// One row's cells in one run: its calls, total and self time, and then those of [`Columns`].
pub(super) type Cells = Vec<Cell>;

/// The names of the columns that a row needs: the metric, the GPU time that the row shows, and its own GPU time.
pub(super) struct Columns<'a> {
    pub(super) names: [&'a str; 3],
    pub(super) counters: Vec<&'a str>,
}

impl Columns<'_> {
    /// What gives a row's cells, in a run that has these metrics.
    pub(super) fn reader<'b>(
        &self,
        all: &'b [Metric<'b>],
    ) -> impl Fn(&Subject<'_>) -> Cells + use<'b> {
        let names = self.names.iter().chain(&self.counters);
        let metrics =
            Vec::from_iter(names.map(|&name| all.iter().find(|metric| metric.name == name)));
        move |row| {
            let sums =
                [row.totals.calls, row.totals.total_ns, row.totals.self_ns].map(Cell::integer);
            sums.into_iter()
                .chain(metrics.iter().map(|it| it.map_or(Cell::Blank, |it| it.measured(row))))
                .collect()
        }
    }
}

#[derive(Serialize)]
pub(super) struct Side {
    pub(super) calls: Option<Number>,
    pub(super) total_ns: Option<Number>,
    self_ns: Option<Number>,
    /// None unless all of the GPU time is known.
    pub(super) gpu_ns: Option<Number>,
    gpu: Option<Sample>,
    gpu_self: Option<Sample>,
    /// Totals, or null for the counters that are unavailable.
    pub(super) counters: IndexMap<String, Option<Number>>,
    pub(super) runs: usize,
    metric: Option<Sample>,
}

impl Side {
    fn new(runs: &[Cells], columns: &Columns<'_>) -> Option<Self> {
        let sample = |place: usize| Sample::of(runs.iter().map(|cells| cells[place].clone()));
        let exact = |place| sample(place)?.exact();
        (!runs.is_empty()).then(|| Self {
            calls: exact(0),
            total_ns: exact(1),
            self_ns: exact(2),
            metric: sample(3),
            gpu_ns: exact(4),
            gpu: sample(4),
            gpu_self: sample(5),
            counters: columns
                .counters
                .iter()
                .zip(6..)
                .map(|(&name, place)| (name.into(), exact(place)))
                .collect(),
            runs: runs.len(),
        })
    }
}

#[derive(Serialize)]
pub(super) struct Change {
    #[serde(skip)]
    pub(super) node: NodeId,
    pub(super) status: &'static str,
    pub(super) before: Option<Side>,
    pub(super) after: Option<Side>,
    /// The change of the total time, the GPU time and the metric. None where there was nothing before.
    change_percent: Option<f64>,
    pub(super) gpu_change_percent: Option<f64>,
    pub(super) metric_change_percent: Option<f64>,
    pub(super) fails: bool,
    /// Set if the row's own time makes the row or an ancestor fail: 0 for time on the host, and 1 for time on the GPU.
    #[serde(serialize_with = "is_some")]
    pub(super) cause: Option<usize>,
    pub(super) undecided: bool,
    /// Whether the row is undecided although its median is beyond the threshold.
    pub(super) within_noise: bool,
}

fn is_some<S: Serializer>(place: &Option<usize>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(place.is_some())
}

impl Change {
    /// A row with no verdict yet.
    pub(super) fn new(node: NodeId, found: &[Vec<Cells>; 2], columns: &Columns<'_>) -> Self {
        let [before, after] = found.each_ref().map(|runs| Side::new(runs, columns));
        let sides = [before.as_ref(), after.as_ref()];
        let totals = sides.map(|side| side?.total_ns);
        Self {
            node,
            status: match sides {
                [None, _] => "new",
                [_, None] => "vanished",
                _ => "kept",
            },
            change_percent: totals[0]
                .zip(totals[1])
                .and_then(|both| super::sample::percent(both.into())),
            gpu_change_percent: change(sides.map(|side| side?.gpu)),
            metric_change_percent: change(sides.map(|side| side?.metric)),
            before,
            after,
            fails: false,
            cause: None,
            undecided: false,
            within_noise: false,
        }
    }

    pub(super) fn sides(&self) -> [Option<&Side>; 2] {
        [self.before.as_ref(), self.after.as_ref()]
    }

    pub(super) fn metrics(&self) -> [Option<Sample>; 2] {
        self.sides().map(|side| side?.metric)
    }

    pub(super) fn gpu(&self) -> [Option<Sample>; 2] {
        self.sides().map(|side| side?.gpu)
    }

    /// What was added to the row's self time: in place 0 on the host, and in place 1 on the GPU.
    pub(super) fn own_change(&self, place: usize) -> f64 {
        let own = |side: &Side| [side.self_ns, side.gpu_self.map(|it| it.median)][place];
        let [before, after] =
            self.sides().map(|side| side.and_then(own).map_or(0.0, Number::to_f64));
        after - before
    }
}
