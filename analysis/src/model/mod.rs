//! What all readers produce: totals per path, merged over threads and processes.

mod rows;
mod totals;
mod tree;
mod value;

pub(crate) use rows::Row;
pub(crate) use totals::{Call, Counted, CounterValue, Fields, Totals, Work};
pub(crate) use tree::{LabelId, NodeId, Tree};
pub(crate) use value::{Number, Value};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// The merged content of some recordings.
#[derive(Default)]
pub struct Profile {
    pub(crate) tree: Tree,
    /// Each counter's name and unit. A counter's index is its place here.
    pub(crate) counters: IndexMap<String, String>,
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
}

impl Anomaly {
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::EndWithoutBegin => "ends of ranges that were not open",
            Self::TruncatedText => "names and texts cut at their length limit",
            Self::FoldedName => "uses of names or paths past the limit on distinct ones",
            Self::DuplicateRecording => "recordings given again and counted once",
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
    }

    /// Adds a range that never ended.
    pub(crate) fn add_open(&mut self, node: NodeId, fields: &Fields) {
        self.tree.update(node, fields.by, |totals| totals.open += 1);
    }
}
