//! The report as JSON. Keys are added over time, and never removed or given a new meaning.

use super::json_row::{Members, members};
use super::{slowest, stacks};
use crate::Profile;
use crate::model::{Agent, Anomaly, Busy, Job, Metric, Number, Process, Split, Subject, Value};
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::io::{self, Write};

#[derive(Serialize)]
struct Report<'a, R, M> {
    ranges: R,
    marks: M,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: Option<Vec<Kernel<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slowest: Option<Vec<slowest::Entry<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stacks: Option<Vec<stacks::Entry<'a>>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    timeline_only: bool,
    whole: Whole,
    outside: Members<'a>,
    devices: Vec<Split<'a>>,
    gpus: Vec<Busy<'a>>,
    agents: &'a [Agent],
    runtime_calls: Vec<RuntimeCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<Job>,
    processes: &'a [Process],
    dropped: u64,
    anomalies: &'a BTreeMap<Anomaly, u64>,
}

#[derive(Serialize)]
struct Whole {
    elapsed_ns: Option<u64>,
    total_ns: u64,
    gpu_ns: Option<Number>,
    gpu_complete: bool,
}

#[derive(Serialize)]
struct Range<'a> {
    path: Vec<&'a str>,
    domain: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<BTreeMap<&'a str, Option<&'a Value>>>,
    #[serde(flatten)]
    numbers: Members<'a>,
}

#[derive(Serialize)]
struct Kernel<'a> {
    name: String,
    #[serde(flatten)]
    numbers: Members<'a>,
}

#[derive(Serialize)]
struct RuntimeCall<'a> {
    name: &'a str,
    calls: u64,
    total_ns: u64,
}

#[derive(Serialize)]
struct Mark<'a> {
    path: Vec<&'a str>,
    domain: &'a str,
    count: u64,
}

/// An array whose items are made as they are written.
struct Streamed<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Streamed<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

pub(super) fn write(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let (rows, shown) = (profile.rows(), profile.shown());
    let (metrics, of_kernels) = (Metric::all(&shown), Metric::of_kernels(&shown));
    let (metrics, shown) = (&metrics, &shown);
    let ranges = || {
        rows.iter().filter(|row| row.is_match && row.is_range()).flat_map(|row| {
            row.parts().into_iter().map(move |(value, part)| Range {
                path: row.path(),
                domain: &row.label.domain,
                by: profile.by.as_deref().map(|key| [(key, value)].into()),
                numbers: members(metrics, shown, &part),
            })
        })
    };
    let kernels = profile.lists_kernels().then(|| {
        let kernels = profile.kernels().into_iter().map(|kernel| Kernel {
            numbers: members(&of_kernels, shown, &kernel.subject(profile)),
            name: kernel.name,
        });
        kernels.collect()
    });
    let marks = || {
        rows.iter().filter(|row| row.is_match && row.marks > 0).map(|row| Mark {
            path: row.path(),
            domain: &row.label.domain,
            count: row.marks,
        })
    };
    let calls =
        profile.gpu.ranked(&profile.gpu.calls).into_iter().map(|(name, tally)| RuntimeCall {
            name: &profile.gpu.names[name as usize],
            calls: tally.count,
            total_ns: tally.ns,
        });
    let gpu_ns = profile.all_gpu_ns();
    let report = Report {
        ranges: Streamed(ranges),
        marks: Streamed(marks),
        kernels,
        slowest: slowest::entries(profile),
        stacks: stacks::entries(profile),
        timeline_only: profile.is_timeline_only(),
        whole: Whole {
            elapsed_ns: profile.elapsed_ns(),
            total_ns: profile.whole_ns(),
            gpu_ns: gpu_ns.number(),
            gpu_complete: gpu_ns.exact().is_some(),
        },
        outside: members(metrics, shown, &Subject::outside(profile)),
        devices: profile.splits(),
        gpus: profile.busy_devices(),
        agents: &profile.gpu.agents,
        runtime_calls: calls.collect(),
        ranks: profile.job(),
        processes: &profile.processes,
        dropped: profile.dropped,
        anomalies: &profile.anomalies,
    };
    serde_json::to_writer_pretty(&mut *output, &report)?;
    writeln!(output)
}
