//! The report as JSON. Keys are added over time, and never removed or given a new meaning.

use super::json_row::{Members, members};
use crate::Profile;
use crate::coverage::{Anomaly, Process};
use crate::event::{Agent, Number, Value};
use crate::profile::{Job, Metric, Subject};
use crate::table::Table;
use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::io::{self, Write};

#[derive(Serialize)]
struct Report<'a, R, M> {
    ranges: R,
    marks: M,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: Option<Vec<Kernel<'a>>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    timeline_only: bool,
    whole: Whole,
    outside: Members<'a>,
    #[serde(flatten)]
    tables: IndexMap<&'static str, Table>,
    agents: &'a [Agent],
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
struct Mark<'a> {
    path: Vec<&'a str>,
    domain: &'a str,
    count: u64,
}

/// An array whose items are made as they are written.
pub(crate) struct Streamed<F>(pub(crate) F);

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
                by: profile.names.by.as_deref().map(|key| [(key, value)].into()),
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
        rows.iter().filter(|row| row.is_match && row.totals.marks > 0).map(|row| Mark {
            path: row.path(),
            domain: &row.label.domain,
            count: row.totals.marks,
        })
    };
    let tables = profile.analyses.tables(profile).into_iter().chain([profile.findings_table()]);
    let gpu_ns = profile.all_gpu_ns();
    let report = Report {
        ranges: Streamed(ranges),
        marks: Streamed(marks),
        kernels,
        timeline_only: profile.is_timeline_only(),
        whole: Whole {
            elapsed_ns: profile.analyses.elapsed.ns(),
            total_ns: profile.whole_ns(),
            gpu_ns: gpu_ns.number(),
            gpu_complete: gpu_ns.exact().is_some(),
        },
        outside: members(metrics, shown, &Subject::outside(profile)),
        tables: tables.map(|table| (table.key, table)).collect(),
        agents: &profile.names.agents,
        ranks: profile.job(),
        processes: &profile.coverage.processes,
        dropped: profile.coverage.dropped,
        anomalies: &profile.coverage.anomalies,
    };
    serde_json::to_writer_pretty(&mut *output, &report)?;
    writeln!(output)
}
