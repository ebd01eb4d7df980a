//! A profile as a totals file holds it, and merging one back in. `docs/format.md` describes the file.
//!
//! The names of these members, and of those in the types that they hold, are the format.

use super::busy::{DeviceKey, Occupancy};
use super::counters::Column;
use super::{Account, Agent, Anomaly, NodeId, Process, Profile, Source, Tally, Totals, Tree};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// How a totals file starts.
pub(crate) const MAGIC: &[u8] = br#"{"rangemark_totals":"#;
pub(crate) const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Path<'a> {
    /// An index into the paths, whose first is the empty one.
    parent: usize,
    domain: Cow<'a, str>,
    name: Cow<'a, str>,
    marks: u64,
    totals: Cow<'a, Totals>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    source: Option<Source>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Saved<'a> {
    rangemark_totals: u32,
    /// Each with what tells it from every other.
    pub(crate) processes: Vec<(Cow<'a, str>, Cow<'a, Process>)>,
    /// The highest number that a process has in the threads of a path.
    #[serde(default)]
    last_process: u32,
    /// When each run started and ended.
    #[serde(default)]
    spans: Option<Vec<[u64; 2]>>,
    passes: Vec<u32>,
    /// Each with its name and pass.
    columns: Vec<(Cow<'a, str>, usize, Cow<'a, Column>)>,
    reasons: Vec<Cow<'a, str>>,
    paths: Vec<Path<'a>>,
    accounts: Cow<'a, [Account]>,
    gpu_names: Vec<Cow<'a, str>>,
    gpu_is_traced: bool,
    gpu_gaps: Vec<Cow<'a, str>>,
    /// Version 1 lacks this and the next two.
    #[serde(default)]
    gpu_has_waits: bool,
    #[serde(default)]
    gpu_has_sums: bool,
    #[serde(default)]
    gpus: Vec<(DeviceKey, Occupancy)>,
    runtime_calls: BTreeMap<u32, Tally>,
    agents: Cow<'a, [Agent]>,
    dropped: u64,
    anomalies: BTreeMap<Anomaly, u64>,
}

fn texts<'a, T: AsRef<str> + 'a>(texts: impl IntoIterator<Item = &'a T>) -> Vec<Cow<'a, str>> {
    texts.into_iter().map(|text| text.as_ref().into()).collect()
}

impl Profile {
    pub(crate) fn saved(&self) -> Saved<'_> {
        let path = |(index, node): (usize, &'_ super::tree::Node)| {
            let label = (index > 0).then(|| self.tree.label_of(NodeId(index as u32)));
            let [domain, name] =
                label.map_or([""; 2], |label| [&*label.domain, &*label.name]).map(Cow::from);
            let totals = Cow::Borrowed(&self.tree.nodes[index].totals);
            Path {
                parent: node.parent.0 as usize,
                domain,
                name,
                marks: node.marks,
                totals,
                source: self.tree.source_of(NodeId(index as u32)).cloned(),
            }
        };
        let mut anomalies = self.anomalies.clone();
        // Whoever merges the file finds these again.
        anomalies.remove(&Anomaly::PassMismatch);
        Saved {
            rangemark_totals: VERSION,
            processes: self
                .processes
                .iter()
                .map(|process| ((&*process.identity).into(), Cow::Borrowed(process)))
                .collect(),
            last_process: self.origins as u32,
            spans: self.elapsed.spans(),
            passes: self.passes.iter().copied().collect(),
            columns: self
                .columns
                .iter()
                .map(|(key, column)| ((&*key.name).into(), key.pass, Cow::Borrowed(column)))
                .collect(),
            reasons: texts(&self.reasons),
            paths: self.tree.nodes.iter().enumerate().map(path).collect(),
            accounts: (&self.accounts).into(),
            gpu_names: texts(&self.gpu.names),
            gpu_is_traced: self.gpu.is_traced,
            gpu_gaps: texts(&self.gpu.gaps),
            gpu_has_waits: !self.gpu.lacks_waits,
            gpu_has_sums: self.gpu.has_sums,
            gpus: self.gpu.devices.clone().into_iter().collect(),
            runtime_calls: self.gpu.calls.iter().map(|(&name, &tally)| (name, tally)).collect(),
            agents: (&self.gpu.agents).into(),
            dropped: self.dropped,
            anomalies,
        }
    }

    pub(crate) fn merge(&mut self, saved: Saved<'_>, file: &std::path::Path) -> Result<()> {
        let places = saved.passes.iter().map(|&pass| self.passes.insert_full(pass).0);
        ensure!(places.eq(0..saved.passes.len()), "its passes are not those of the other files");
        self.merge_tables(saved, file).context("it is damaged")
    }

    /// None at an index that leads nowhere.
    fn merge_tables(&mut self, saved: Saved<'_>, file: &std::path::Path) -> Option<()> {
        let reasons: Vec<_> = saved.reasons.iter().map(|reason| self.reason(reason)).collect();
        let names: Vec<_> = saved.gpu_names.iter().map(|name| self.gpu.name(name)).collect();
        let mut columns = Vec::new();
        for (name, pass, theirs) in saved.columns {
            let index =
                self.column(&name, Some(pass).filter(|&pass| pass < saved.passes.len().max(1))?);
            let lost =
                theirs.lost.map_or(Some(None), |reason| reasons.get(reason).copied().map(Some))?;
            self.merge_column(index, Column { lost, ..theirs.into_owned() });
            columns.push(index);
        }
        self.elapsed.merge(saved.spans);
        let first_process = self.origins;
        self.origins += saved.last_process as usize;
        let places = Places { columns: &columns, reasons: &reasons, names: &names, first_process };
        let mut nodes = Vec::<NodeId>::new();
        for path in saved.paths {
            let node = match nodes.is_empty() {
                true => Tree::ROOT,
                false => {
                    let label = self.tree.label(&path.domain, &path.name);
                    self.tree.add_source(label, path.source);
                    self.tree.child(*nodes.get(path.parent)?, label)
                }
            };
            nodes.push(node);
            let ours = self.tree.node_mut(node);
            ours.marks = ours.marks.saturating_add(path.marks);
            ours.totals.merge(&path.totals, &places)?;
        }
        for account in saved.accounts.into_owned() {
            let shares = account
                .by_node
                .iter()
                .map(|(node, &share)| Some((*nodes.get(node.0 as usize)?, share)));
            let (by_node, column) = (shares.collect::<Option<_>>()?, *columns.get(account.column)?);
            self.accounts.push(Account { by_node, column, ..account });
        }
        for (name, tally) in saved.runtime_calls {
            self.gpu.calls.entry(*names.get(name as usize)?).or_default().add(tally);
        }
        self.gpu.lacks_waits |= saved.gpu_is_traced && !saved.gpu_has_waits;
        self.gpu.has_sums |=
            saved.gpu_has_sums || (saved.gpu_is_traced && saved.rangemark_totals == 1);
        for (key, device) in saved.gpus {
            self.gpu.devices.entry(key).or_default().merge(device);
        }
        self.gpu.is_traced |= saved.gpu_is_traced;
        self.gpu.gaps.extend(saved.gpu_gaps.into_iter().map(Cow::into_owned));
        saved.agents.into_owned().into_iter().for_each(|agent| self.gpu.add_agent(agent));
        self.dropped = self.dropped.saturating_add(saved.dropped);
        saved.anomalies.into_iter().for_each(|(anomaly, count)| self.count(anomaly, count));
        for (identity, process) in saved.processes {
            self.processes.push(Process {
                identity: identity.into(),
                file: file.into(),
                ..process.into_owned()
            });
        }
        Some(())
    }
}

/// Our index for each of a file's.
pub(super) struct Places<'a> {
    pub(super) columns: &'a [usize],
    pub(super) reasons: &'a [usize],
    pub(super) names: &'a [u32],
    /// What to add to the numbers of its processes.
    pub(super) first_process: usize,
}
