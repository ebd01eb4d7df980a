//! What all readers produce: totals per path, merged over threads and processes.

mod busy;
mod counters;
mod derived;
mod devices;
mod fields;
mod filter;
mod gpu;
mod progress;
mod ranks;
mod rows;
mod saved;
mod timeline;
mod totals;
mod tree;
mod value;
mod work;

pub(crate) use busy::Busy;
pub(crate) use counters::{Basis, CounterValue, Figure, GAUGE_SCALE, Kind, PerLaunch};
pub use derived::Definition;
pub(crate) use derived::Shown;
pub(crate) use devices::{Account, Chart, Split};
pub(crate) use fields::{FieldList, Fields};
pub use filter::Filter;
pub(crate) use gpu::{GpuSum, GpuTotals, Tally, UNPOLLED};
pub(crate) use ranks::{Job, Spread};
pub(crate) use rows::Row;
pub(crate) use saved::{MAGIC as TOTALS_MAGIC, Saved, VERSION as TOTALS_VERSION};
pub(crate) use timeline::{Event, Moment, Tap, Timeline};
use totals::Missing;
pub(crate) use totals::{Amount, Call, Calls, Counted, Totals, Work};
pub(crate) use tree::{Label, LabelId, NodeId, Tree};
pub(crate) use value::{Number, Value};
pub(crate) use work::{Agent, Class, GpuWork, Launch, MIGRATION, NameId, call};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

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
    /// Those of the processes so far.
    pub(crate) identities: HashSet<String>,
    pub(crate) origins: usize,
    pub(crate) tap: Option<Tap>,
    pub(crate) field_lists: Option<fields::FieldLists>,
    pub(crate) progress: progress::Progress,
    /// Which rows are shown.
    pub filter: Filter,
    pub(crate) dropped: u64,
    pub(crate) anomalies: BTreeMap<Anomaly, u64>,
}

/// The process that calls and work come from, while it is being read.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// Tells it from the others.
    pub(crate) number: usize,
    /// The profile's number for its pass.
    pub(crate) pass: usize,
    /// The pass's own number, if there are passes.
    pub(crate) pass_number: Option<u32>,
    pub(crate) has_gpu: bool,
    /// Its devices, as it numbers them.
    pub(crate) agents: Vec<Agent>,
    pub(crate) pid: Option<u32>,
    pub(crate) rank: Option<u64>,
    /// How many ranks its job has.
    pub(crate) ranks: Option<u64>,
    /// What added to its times, wrapping, gives `CLOCK_BOOTTIME` and `CLOCK_REALTIME`.
    pub(crate) to_boot_time: u64,
    pub(crate) to_real_time: u64,
    /// The time from which it has only totals, if there is one.
    pub(crate) timeline_end: Option<u64>,
    pub(crate) host: String,
    pub(crate) program: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Process {
    /// None if the file ends before it.
    pub(crate) pid: Option<u32>,
    pub(crate) rank: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ranks: Option<u64>,
    pub(crate) complete: bool,
    /// Why it is not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    pub(crate) host: String,
    pub(crate) program: String,
    /// From 1, under `run --replay`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pass: Option<u32>,
    /// How long after its start the timeline reached its limit, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) timeline_end_ns: Option<u64>,
    #[serde(skip)]
    pub(crate) file: PathBuf,
    /// The same in every copy of its recording, and empty if that is not known.
    #[serde(skip)]
    pub(crate) identity: String,
}

impl Process {
    pub(crate) fn of(origin: Origin, reason: Option<&str>, file: &Path) -> Self {
        let Origin { pid, rank, ranks, host, program, pass_number: pass, .. } = origin;
        let (complete, reason, file) = (reason.is_none(), reason.map(Into::into), file.into());
        Self {
            pid,
            rank,
            ranks,
            complete,
            reason,
            host,
            program,
            pass,
            timeline_end_ns: None,
            file,
            identity: String::new(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Anomaly {
    EndWithoutBegin,
    TruncatedText,
    FoldedName,
    DuplicateRecording,
    PassMismatch,
    DroppedGpuRecord,
    UnknownLaunch,
    OtherToolsFile,
    DroppedField,
    RepeatedLaunch,
    Migration,
}

impl Anomaly {
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::EndWithoutBegin => "ends of ranges that were not open",
            Self::TruncatedText => "names and texts cut at their length limit",
            Self::FoldedName => "uses of names or paths past the limit on distinct ones",
            Self::DroppedField => "fields dropped, past the limit on distinct keys",
            Self::DuplicateRecording => "recordings given again and counted once",
            Self::PassMismatch => "paths whose calls differ between passes",
            Self::DroppedGpuRecord => "records of GPU work among the dropped",
            Self::UnknownLaunch => "GPU work whose launch was not seen, shown as outside any range",
            Self::RepeatedLaunch => {
                "kernels timed by their library and left out, as the runtime reported their range's kernels"
            }
            Self::Migration => "migrations of unified memory, shown as outside any range",
            Self::OtherToolsFile => {
                "files of other tools in the directory, left out unless they are named"
            }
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
        self.emit(call.origin, Event::Call(node, call));
        self.release(call.fields);
    }

    /// Adds calls that are known only by their sums, which no field splits.
    pub(crate) fn add_calls(&mut self, origin: &Origin, node: NodeId, calls: &Calls<'_>) {
        self.tree.update(node, None, |totals| totals.add_calls(origin, calls));
    }

    /// Notes that a call was a start/stop range that was never polled.
    pub(crate) fn note_unpolled(&mut self, node: NodeId, by: Option<usize>) {
        self.tree.update(node, by, |totals| totals.has_unpolled = true);
    }

    /// Adds a range that never ended.
    pub(crate) fn add_open(&mut self, origin: &Origin, begin: Moment<'_>) {
        self.add_opens(origin, begin.node, begin.fields.by, 1);
        self.emit(origin, Event::Open(begin));
        self.release(begin.fields);
    }

    pub(crate) fn add_opens(
        &mut self,
        origin: &Origin,
        node: NodeId,
        by: Option<usize>,
        count: u64,
    ) {
        if origin.pass == 0 && count > 0 {
            self.tree.update(node, by, |totals| totals.open = totals.open.saturating_add(count));
        }
    }

    pub(crate) fn add_mark(&mut self, origin: &Origin, mark: Moment<'_>) {
        self.add_marks(origin, mark.node, 1);
        self.emit(origin, Event::Mark(mark));
        self.release(mark.fields);
    }

    pub(crate) fn add_marks(&mut self, origin: &Origin, node: NodeId, count: u64) {
        let marks = &mut self.tree.node_mut(node).marks;
        *marks = marks.saturating_add(if origin.pass == 0 { count } else { 0 });
    }

    /// A number for the next process.
    pub(crate) fn next_origin(&mut self) -> usize {
        self.origins += 1;
        self.origins
    }

    /// The rows whose passes did not all make the same number of calls, with those numbers.
    pub(crate) fn mismatches(&self) -> Vec<(Row<'_>, Vec<u64>)> {
        let rows = if self.passes.len() < 2 { Vec::new() } else { self.all_rows() };
        let mismatch = |row: Row<'_>| {
            let calls: Vec<_> =
                (0..self.passes.len()).map(|pass| row.totals.calls_in(pass)).collect();
            calls.iter().any(|&count| count != calls[0]).then_some(calls)
        };
        rows.into_iter().filter_map(|row| Some((row, mismatch(row)?))).collect()
    }
}
