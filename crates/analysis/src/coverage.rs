//! What the input holds and what it lacks: its processes, and all that was lost or is in doubt.

use crate::event::Origin;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub(crate) const UNSEEN_LAUNCHES: &str =
    "the files lack the calls that launched some work; trace the runtime's calls too";
pub(crate) const BACKWARD_IN_SUMS: &str =
    "past RANGEMARK_TRACE_LIMIT a backward pass is outside its step";
pub(crate) const NO_EXIT: &str =
    "the process has not reached exit: it left by _exit, exec or a signal, or is still running";
/// The gaps that leave the work itself whole.
pub(crate) const OF_RANGES_ALONE: [&str; 2] = [UNSEEN_LAUNCHES, BACKWARD_IN_SUMS];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Coverage {
    pub(crate) processes: Vec<Process>,
    pub(crate) dropped: u64,
    pub(crate) anomalies: BTreeMap<Anomaly, u64>,
    /// Whether any process had its GPU work traced.
    pub(crate) is_traced: bool,
    /// Why some processes' work was not traced, or was partly lost.
    pub(crate) gaps: IndexSet<String>,
    /// Whether some process's work was traced, and its waiting was not.
    pub(crate) lacks_waits: bool,
    /// Whether some work is known only by its sums.
    pub(crate) has_work_sums: bool,
    /// The GPU libraries that some process had loaded, and whose work nothing traced.
    pub(crate) untraced: BTreeSet<String>,
    /// Whether any process had its calls of MPI timed.
    #[serde(default)]
    pub(crate) has_mpi: bool,
    /// Whether a totals file of an earlier version has several runs as one.
    #[serde(default)]
    pub(crate) has_summed_runs: bool,
    /// Marked children that were running before a window opened in their parent.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) left_out: BTreeSet<u32>,
}

impl Coverage {
    pub(crate) fn count(&mut self, anomaly: Anomaly, count: u64) {
        if count > 0 {
            crate::add(self.anomalies.entry(anomaly).or_default(), count);
        }
    }

    /// Whether GPU work was asked for, and is in no process.
    pub(crate) fn is_unavailable(&self) -> bool {
        !self.is_traced && !self.gaps.is_empty()
    }

    /// Whether some process has calls that are only in sums.
    pub(crate) fn has_sums(&self) -> bool {
        self.processes.iter().any(Process::has_sums)
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.processes.extend(other.processes);
        crate::add(&mut self.dropped, other.dropped);
        other.anomalies.into_iter().for_each(|(anomaly, count)| self.count(anomaly, count));
        self.is_traced |= other.is_traced;
        self.has_mpi |= other.has_mpi;
        self.has_summed_runs |= other.has_summed_runs;
        self.gaps.extend(other.gaps);
        self.lacks_waits |= other.lacks_waits;
        self.has_work_sums |= other.has_work_sums;
        self.untraced.extend(other.untraced);
        self.left_out.extend(other.left_out);
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Process {
    /// None if the file ends before the pid.
    pub(crate) pid: Option<u32>,
    pub(crate) rank: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) ranks: Option<u64>,
    pub(crate) complete: bool,
    /// Why the recording is not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    pub(crate) host: String,
    pub(crate) program: String,
    /// The pass's number, from 1, under `run --replay`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pass: Option<u32>,
    /// How long after the process's start the timeline reached its limit, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) timeline_end_ns: Option<u64>,
    /// How long after the process's start the timeline begins, if the timeline keeps the latest calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) timeline_start_ns: Option<u64>,
    #[serde(skip)]
    pub(crate) file: PathBuf,
    /// An id that every copy of its recording has, and empty if that is not known.
    #[serde(skip)]
    pub(crate) identity: String,
    /// Which run of the command the process is a part of, from 0.
    #[serde(skip)]
    pub(crate) run: usize,
}

impl Process {
    /// Whether its totals may have calls that its timeline lacks.
    pub(crate) fn has_sums(&self) -> bool {
        self.timeline_end_ns.or(self.timeline_start_ns).is_some()
    }

    pub(crate) fn of(origin: Origin, reason: Option<&str>, file: &Path) -> Self {
        let Origin { pid, rank, ranks, host, program, pass_number: pass, run, .. } = origin;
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
            run,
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
    EarlierLaunch,
    ImpossibleTime,
    UnreadableEvent,
    UnknownEvent,
    EmptyTrace,
}

impl Anomaly {
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::EndWithoutBegin => "ends of ranges that were not open",
            Self::TruncatedText => "names and texts cut at their length limit",
            Self::FoldedName => "uses of names or paths past the limit on distinct ones",
            Self::DroppedField => "fields dropped, past the limit on distinct keys",
            Self::DuplicateRecording => "files that repeat others, counted once",
            Self::PassMismatch => "paths whose calls differ between passes",
            Self::DroppedGpuRecord => "records of GPU work among the dropped",
            Self::UnknownLaunch => {
                "kernels and copies whose launch was not seen, and which no range has"
            }
            Self::EarlierLaunch => {
                "kernels and copies that were launched before the trace began, and which no range has"
            }
            Self::ImpossibleTime => {
                "work and ranges whose times are impossible, counted without them"
            }
            Self::UnreadableEvent => "events that could not be read, left out",
            Self::UnknownEvent => "events of kinds that rangemark does not read, left out",
            Self::EmptyTrace => "traces with no range, operator, annotation or kernel",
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
