//! A totals file, which holds every analysis's results. `docs/format.md` describes it.
//!
//! The names of these members, and of those in the types that they hold, are the format.

use crate::analyses::Analyses;
use crate::analyses::budget::{Device, DeviceKey, Stretch};
use crate::analyses::elapsed::Elapsed;
use crate::analyses::runtime_calls::RuntimeCalls;
use crate::analyses::samples::Account;
use crate::analyses::totals::Totals;
use crate::coverage::{Anomaly, Coverage, Process};
use crate::event::Agent;
use crate::names::{Column, ColumnKey, Names, Source, Tree};
use crate::profile::{Profile, Results};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, Write};

/// How a totals file starts.
pub(crate) const MAGIC: &[u8] = br#"{"rangemark_totals":"#;
/// The version of the format of a totals file.
pub const VERSION: u32 = 3;
const DAMAGED: &str = "it is cut short or damaged";

#[derive(Serialize, Deserialize)]
struct Saved<N, C, A> {
    rangemark_totals: u32,
    /// For each process, what tells it from every other.
    identities: Vec<String>,
    names: N,
    coverage: C,
    analyses: A,
}

/// Writes one run, on a line of its own.
pub(crate) fn write(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let Profile { names, coverage, analyses, .. } = profile;
    let identities = coverage.processes.iter().map(|process| process.identity.clone()).collect();
    let saved = Saved { rangemark_totals: VERSION, identities, names, coverage, analyses };
    serde_json::to_writer(&mut *output, &saved)?;
    writeln!(output)
}

/// Reads one run's results. Their indexes are not checked until the results are merged into other results.
pub(crate) fn read(bytes: &[u8]) -> Result<Results> {
    #[derive(Deserialize)]
    struct Version {
        rangemark_totals: u32,
    }
    let version = serde_json::from_slice::<Version>(bytes).context(DAMAGED)?.rangemark_totals;
    ensure!(
        (1..=VERSION).contains(&version),
        "it has format version {version}, and this release reads up to version {VERSION}; upgrade rangemark"
    );
    let Saved { identities, names, mut coverage, analyses, .. } = match version {
        VERSION => serde_json::from_slice(bytes).context(DAMAGED)?,
        _ => serde_json::from_slice::<Earlier>(bytes)
            .context(DAMAGED)?
            .migrated()
            .context(DAMAGED)?,
    };
    coverage.processes.iter_mut().zip(identities).for_each(|(one, its)| one.identity = its);
    // Whoever merges the file finds mismatches between passes again.
    coverage.anomalies.remove(&Anomaly::PassMismatch);
    Ok(Results { names, coverage, analyses })
}

/// Versions 1 and 2. The first lacks the members that have a default.
#[derive(Deserialize)]
struct Earlier {
    rangemark_totals: u32,
    processes: Vec<(String, Process)>,
    #[serde(default)]
    last_process: u32,
    spans: Option<Vec<[u64; 2]>>,
    passes: Vec<u32>,
    columns: Vec<(String, usize, Column)>,
    reasons: Vec<String>,
    paths: Vec<EarlierPath>,
    accounts: Vec<Account>,
    gpu_names: Vec<Box<str>>,
    gpu_is_traced: bool,
    gpu_gaps: Vec<String>,
    #[serde(default)]
    gpu_has_waits: bool,
    #[serde(default)]
    gpu_has_sums: bool,
    #[serde(default)]
    gpus: Vec<(DeviceKey, EarlierDevice)>,
    runtime_calls: RuntimeCalls,
    agents: Vec<Agent>,
    dropped: u64,
    anomalies: BTreeMap<Anomaly, u64>,
}

#[derive(Deserialize)]
struct EarlierPath {
    parent: usize,
    domain: String,
    name: String,
    marks: u64,
    totals: Totals,
    source: Option<Source>,
}

#[derive(Deserialize)]
struct EarlierDevice {
    number: u64,
    name: Option<String>,
    span: Option<[u64; 2]>,
    summed_ns: u64,
    has_late_work: bool,
}

impl From<EarlierDevice> for Device {
    fn from(EarlierDevice { number, name, span, summed_ns, has_late_work }: EarlierDevice) -> Self {
        let stretch = span.map(|ends| Stretch {
            ends,
            busy_ns: summed_ns,
            span_ns: ends[1].saturating_sub(ends[0]),
            parts: None,
            process: None,
        });
        let stretches = stretch.into_iter().collect();
        Self { number, name, stretches, has_overlap: has_late_work, ..Self::default() }
    }
}

impl Earlier {
    /// Converts to the current version. None where the file is damaged.
    fn migrated(self) -> Option<Saved<Names, Coverage, Analyses>> {
        let (mut names, mut analyses) = (Names::default(), Analyses::default());
        names.tree.naming = crate::Naming::NONE;
        let mut nodes = Vec::new();
        for EarlierPath { parent, domain, name, marks, mut totals, source } in self.paths {
            let mut node = Tree::ROOT;
            if !nodes.is_empty() {
                let label = names.tree.label(&domain, &name);
                names.tree.add_source(label, source);
                node = names.tree.child(*nodes.get(parent)?, label);
            }
            (node.index() == nodes.len()).then(|| nodes.push(node))?;
            totals.marks = marks;
            analyses.totals.by_node.push(totals);
        }
        let columns = self.columns.into_iter();
        names.columns =
            columns.map(|(name, pass, column)| (ColumnKey { name, pass }, column)).collect();
        (names.passes, names.reasons) =
            (self.passes.into_iter().collect(), self.reasons.into_iter().collect());
        (names.work, names.agents) = (self.gpu_names.into_iter().collect(), self.agents);
        names.last_process = self.last_process;
        analyses.budget.devices =
            self.gpus.into_iter().map(|(key, its)| (key, its.into())).collect();
        (analyses.samples.accounts, analyses.runtime_calls) = (self.accounts, self.runtime_calls);
        let has_summed_runs = self.spans.as_ref().is_some_and(|spans| spans.len() > 1);
        analyses.elapsed = Elapsed::from(self.spans);
        let (identities, processes) = self.processes.into_iter().unzip();
        let coverage = Coverage {
            processes,
            dropped: self.dropped,
            anomalies: self.anomalies,
            is_traced: self.gpu_is_traced,
            gaps: self.gpu_gaps.into_iter().collect(),
            has_summed_runs,
            lacks_waits: self.gpu_is_traced && !self.gpu_has_waits,
            has_work_sums: self.gpu_has_sums || (self.gpu_is_traced && self.rangemark_totals == 1),
            ..Coverage::default()
        };
        Some(Saved { rangemark_totals: VERSION, identities, names, coverage, analyses })
    }
}
