//! The report as JSON. Keys are added over time, and never removed or given a new meaning.

use crate::Profile;
use crate::model::{Anomaly, CounterValue, Number, Process, Row, Totals, Value, Work};
use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::io::{self, Write};

#[derive(Serialize)]
struct Report<'a, R, M> {
    ranges: R,
    marks: M,
    processes: &'a [Process],
    dropped: u64,
    anomalies: &'a BTreeMap<Anomaly, u64>,
}

#[derive(Serialize)]
struct Range<'a> {
    path: Vec<&'a str>,
    domain: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<BTreeMap<&'a str, Option<&'a Value>>>,
    calls: u64,
    open: u64,
    total_ns: u64,
    self_ns: u64,
    min_ns: Option<u64>,
    max_ns: Option<u64>,
    gpu_ns: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    flops: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<Rate>,
    counters: IndexMap<&'a str, Counter<'a>>,
}

#[derive(Serialize)]
struct Rate {
    total: Number,
    per_second: Option<f64>,
}

#[derive(Serialize)]
struct Counter<'a> {
    total: Option<u64>,
    #[serde(rename = "self")]
    own: Option<u64>,
    basis: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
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

fn range<'a>(
    profile: &'a Profile,
    row: &Row<'a>,
    value: Option<&'a Value>,
    totals: &Totals,
) -> Range<'a> {
    let rate = |work: Work| Rate { total: work.sum, per_second: work.per_second() };
    let counter = |index| match totals.counter(profile, index) {
        CounterValue::Exact { total, own } => {
            Counter { total: Some(total), own: Some(own), basis: "exact", reason: None }
        }
        CounterValue::Unavailable(reason) => {
            Counter { total: None, own: None, basis: "unavailable", reason: Some(reason) }
        }
    };
    Range {
        path: row.path(),
        domain: &row.label.domain,
        by: profile.by.as_deref().map(|key| [(key, value)].into()),
        calls: totals.calls,
        open: totals.open,
        total_ns: totals.total_ns,
        self_ns: totals.self_ns,
        min_ns: totals.min_ns(),
        max_ns: totals.max_ns(),
        gpu_ns: 0,
        flops: totals.flops().map(rate),
        bytes: totals.bytes().map(rate),
        counters: profile
            .counters
            .keys()
            .enumerate()
            .map(|(index, name)| (name.as_str(), counter(index)))
            .collect(),
    }
}

pub(super) fn write(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let rows = profile.rows();
    let ranges = || {
        let ranges = rows.iter().filter(|row| row.is_range());
        ranges.flat_map(|row| {
            row.parts().into_iter().map(|(value, totals)| range(profile, row, value, totals))
        })
    };
    let marks = || {
        rows.iter().filter(|row| row.marks > 0).map(|row| Mark {
            path: row.path(),
            domain: &row.label.domain,
            count: row.marks,
        })
    };
    let report = Report {
        ranges: Streamed(ranges),
        marks: Streamed(marks),
        processes: &profile.processes,
        dropped: profile.dropped,
        anomalies: &profile.anomalies,
    };
    serde_json::to_writer_pretty(&mut *output, &report)?;
    writeln!(output)
}
