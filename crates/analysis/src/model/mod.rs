//! What all readers produce: totals per path, merged over threads and processes.

mod adding;
mod all_threads;
mod busy;
mod calls;
mod charge;
mod counters;
mod derived;
mod devices;
mod elapsed;
mod fields;
mod filter;
mod gpu;
mod histogram;
mod kernels;
mod metric;
mod metrics;
mod naming;
mod progress;
mod ranks;
mod recursion;
mod rows;
mod saved;
mod selection;
mod slowest;
mod spread;
mod stacks;
mod timeline;
mod totals;
mod tree;
mod value;
mod view;
mod work;

pub(crate) use busy::Busy;
pub(crate) use calls::{Amount, Call, Calls, Counted, Work};
pub(crate) use charge::{UNPOLLED, UNSEEN_LAUNCHES};
pub(crate) use counters::{Basis, CounterValue, GAUGE_SCALE, Kind, PerLaunch};
pub use derived::Definition;
pub(crate) use derived::Shown;
pub(crate) use devices::{Account, Chart, Split};
pub(crate) use fields::{FieldList, Fields};
pub use filter::Filter;
pub(crate) use gpu::{GpuSum, GpuTotals, Tally};
pub(crate) use kernels::Kernel;
pub(crate) use metric::{Cell, Group, Metric, OwnedUnit, Subject, SubjectKind, Unit};
pub use naming::{Naming, Rename};
pub(crate) use progress::Tell;
pub(crate) use ranks::Job;
pub(crate) use rows::Row;
pub(crate) use saved::{MAGIC as TOTALS_MAGIC, Saved, VERSION as TOTALS_VERSION};
pub use selection::Selection;
pub(crate) use selection::{Sieve, Survey};
pub(crate) use slowest::{SlowCall, Slowest};
pub(crate) use stacks::{Stack, Stacks};
pub(crate) use timeline::{Event, Moment, Tap, Timeline};
use totals::Missing;
pub(crate) use totals::Totals;
pub(crate) use tree::{Label, LabelId, NodeId, Source, Tree};
pub(crate) use value::{Number, Value};
pub use view::{Listing, View};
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
    pub(crate) view: View,
    /// The tree of the flat view, if that is the view.
    flat: Option<Tree>,
    pub(crate) sieve: Option<Box<Sieve>>,
    pub(crate) slowest: Option<Box<Slowest>>,
    /// Only if what is open has been asked for.
    pub(crate) stacks: Option<Stacks>,
    /// Only where a window can cut a recursion.
    recursion: Option<Box<recursion::Recursion>>,
    /// The run that is being read.
    pub(crate) run: usize,
    elapsed: elapsed::Elapsed,
    pub(crate) dropped: u64,
    pub(crate) anomalies: BTreeMap<Anomaly, u64>,
}

/// The process that calls and work come from, while it is being read.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// Tells it from the others.
    pub(crate) number: usize,
    /// Which run of the command it is a part of.
    pub(crate) run: usize,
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
    /// Whether its timeline has the latest calls, which its totals have too.
    pub(crate) keeps_last: bool,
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
    /// How long after its start the timeline begins, if that has the latest calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) timeline_start_ns: Option<u64>,
    #[serde(skip)]
    pub(crate) file: PathBuf,
    /// The same in every copy of its recording, and empty if that is not known.
    #[serde(skip)]
    pub(crate) identity: String,
}

impl Process {
    /// Whether its totals may have calls that its timeline lacks.
    pub(crate) fn has_sums(&self) -> bool {
        self.timeline_end_ns.or(self.timeline_start_ns).is_some()
    }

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
            timeline_start_ns: None,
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
    CrossedRange,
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
            Self::CrossedRange => {
                "ranges that outlast their parent, taken for start/stop ranges as the file does not say which are"
            }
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
