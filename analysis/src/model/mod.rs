//! What all readers produce: totals per path, merged over threads and processes.

mod counters;
mod derived;
mod devices;
mod gpu;
mod rows;
mod totals;
mod tree;
mod value;
mod work;

pub(crate) use counters::{Basis, CounterValue, Figure, GAUGE_SCALE, Kind, PerLaunch};
pub use derived::Definition;
pub(crate) use derived::Shown;
pub(crate) use devices::{Account, Split};
pub(crate) use gpu::{GpuSum, GpuTotals, Tally};
pub(crate) use rows::Row;
use totals::Missing;
pub(crate) use totals::{Amount, Call, Counted, Fields, Totals, Work};
pub(crate) use tree::{LabelId, NodeId, Tree};
pub(crate) use value::{Number, Value};
pub(crate) use work::{Agent, GpuWork, Launch, NameId, Vendor, WorkKind};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// The merged content of some recordings.
#[derive(Default)]
pub struct Profile {
    pub(crate) tree: Tree,
    /// The recorded counters. A column's index is its place here.
    pub(crate) columns: IndexMap<counters::ColumnKey, counters::Column>,
    /// Each derived counter's expression, over recorded counters alone.
    pub(crate) derived: IndexMap<String, String>,
    /// What each device counted.
    pub(crate) accounts: Vec<Account>,
    pub(crate) gpu: gpu::Gpu,
    /// The passes' own numbers. Elsewhere a pass is its place here, and 0 gives the calls and times.
    pub(crate) passes: IndexSet<u32>,
    /// Why counters are unavailable.
    pub(crate) reasons: IndexSet<String>,
    /// The field that splits totals, and the values that it has taken.
    pub(crate) by: Option<String>,
    pub(crate) by_values: IndexSet<Value, foldhash::fast::RandomState>,
    pub(crate) field_keys: BTreeSet<String>,
    pub(crate) processes: Vec<Process>,
    pub(crate) dropped: u64,
    pub(crate) anomalies: BTreeMap<Anomaly, u64>,
}

/// The process that calls and work come from, while it is being read.
#[derive(Default)]
pub(crate) struct Origin {
    /// Tells it from the others.
    pub(crate) number: usize,
    /// The profile's number for its pass.
    pub(crate) pass: usize,
    pub(crate) has_gpu: bool,
    pub(crate) rank: Option<u64>,
    pub(crate) host: String,
    pub(crate) program: String,
}

#[derive(Serialize)]
pub(crate) struct Process {
    /// None if the file ends before it.
    pub(crate) pid: Option<u32>,
    pub(crate) rank: Option<u64>,
    pub(crate) complete: bool,
    /// Why it is not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<&'static str>,
    pub(crate) host: String,
    pub(crate) program: String,
    /// From 1, under `run --replay`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pass: Option<u32>,
    #[serde(skip)]
    pub(crate) file: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Anomaly {
    EndWithoutBegin,
    TruncatedText,
    FoldedName,
    DuplicateRecording,
    PassMismatch,
    DroppedGpuRecord,
    UnknownLaunch,
}

impl Anomaly {
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::EndWithoutBegin => "ends of ranges that were not open",
            Self::TruncatedText => "names and texts cut at their length limit",
            Self::FoldedName => "uses of names or paths past the limit on distinct ones",
            Self::DuplicateRecording => "recordings given again and counted once",
            Self::PassMismatch => "paths whose calls differ between passes",
            Self::DroppedGpuRecord => "records of GPU work among the dropped",
            Self::UnknownLaunch => "GPU work whose launch was not seen, shown as outside any range",
        }
    }
}

impl Profile {
    pub(crate) fn count(&mut self, anomaly: Anomaly, count: u64) {
        if count > 0 {
            let total = self.anomalies.entry(anomaly).or_default();
            *total = total.saturating_add(count);
        }
    }

    /// Adds a range that ended.
    #[inline]
    pub(crate) fn add_call(&mut self, node: NodeId, call: &Call<'_>) {
        self.tree.update(node, call.fields.by, |totals| totals.add(call));
        if let Some(by) = call.fields.by.filter(|_| call.origin.has_gpu) {
            for &(thread, from, until) in call.spans {
                self.gpu.add_span((call.origin.number, node, thread), (from, until, by));
            }
        }
        for &(account, share) in call.shares {
            let sum = self.accounts[account].by_node.entry(node).or_default();
            *sum = sum.wrapping_add(share);
        }
    }

    /// Adds a range that never ended.
    pub(crate) fn add_open(&mut self, node: NodeId, fields: &Fields, pass: usize) {
        self.tree.update(node, fields.by, |totals| totals.open += u64::from(pass == 0));
    }

    /// The rows whose passes did not all make the same number of calls, with those numbers.
    pub(crate) fn mismatches(&self) -> Vec<(Row<'_>, Vec<u64>)> {
        let rows = if self.passes.len() < 2 { Vec::new() } else { self.rows() };
        let mismatch = |row: Row<'_>| {
            let calls: Vec<_> =
                (0..self.passes.len()).map(|pass| row.totals.calls_in(pass)).collect();
            calls.iter().any(|&count| count != calls[0]).then_some(calls)
        };
        rows.into_iter().filter_map(|row| Some((row, mismatch(row)?))).collect()
    }
}
