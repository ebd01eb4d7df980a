//! The report as JSON. Keys are added over time, and never removed or given a new meaning.

use crate::Profile;
use crate::model::{
    Agent, Anomaly, Busy, CounterValue, GpuTotals, Job, Kind, Number, Process, Row, Shown, Split,
    Spread, Tally, Totals, Value, Work,
};
use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

#[derive(Serialize)]
struct Report<'a, R, M> {
    ranges: R,
    marks: M,
    outside: Outside<'a>,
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
    #[serde(flatten)]
    gpu: OnGpu,
    #[serde(skip_serializing_if = "Option::is_none")]
    flops: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<Rate>,
    counters: IndexMap<&'a str, Counter<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranks: Option<Spread>,
}

/// The kernels that a row lists.
const TOP_KERNELS: usize = 10;

#[derive(Serialize)]
struct OnGpu {
    gpu_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu: Option<GpuDetail>,
}

#[derive(Serialize)]
struct GpuDetail {
    #[serde(flatten)]
    sums: Option<GpuSums>,
    complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Serialize)]
struct GpuSums {
    self_ns: u64,
    kernel_ns: u64,
    copy_ns: u64,
    wait_ns: Option<u64>,
    launches: u64,
    copies: u64,
    bytes_copied: Option<u64>,
    kernels: Vec<Kernel>,
}

#[derive(Serialize)]
struct Kernel {
    name: String,
    launches: u64,
    gpu_ns: u64,
    self_ns: u64,
}

#[derive(Serialize)]
struct RuntimeCall<'a> {
    name: &'a str,
    calls: u64,
    total_ns: u64,
}

impl OnGpu {
    fn new(profile: &Profile, totals: &Totals) -> Self {
        let (gpu, none) = (&profile.gpu, GpuTotals::default());
        let row @ GpuTotals { own, all } = totals.gpu.as_deref().unwrap_or(&none);
        let kernel = |(name, Tally { count, ns })| Kernel {
            name: gpu.demangled(name),
            launches: count,
            gpu_ns: ns,
            self_ns: row.own_ns(name),
        };
        let [kernel_ns, copy_ns] = all.kernel_and_copy_ns();
        let sums = gpu.is_traced.then(|| GpuSums {
            self_ns: own.ns,
            kernel_ns,
            copy_ns,
            wait_ns: profile.wait_ns(all),
            launches: all.launches(0),
            copies: all.copies,
            bytes_copied: all.bytes_copied(),
            kernels: gpu.top_kernels(all, TOP_KERNELS).into_iter().map(kernel).collect(),
        });
        let reason = profile.gpu_reason(totals);
        let is_asked = sums.is_some() || reason.is_some();
        Self {
            gpu_ns: (!gpu.is_unavailable()).then_some(all.ns),
            gpu: is_asked.then_some(GpuDetail { sums, complete: reason.is_none(), reason }),
        }
    }
}

#[derive(Serialize)]
struct Rate {
    total: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    per_second: Option<f64>,
    gpu_per_second: Option<f64>,
}

#[derive(Serialize)]
struct Counter<'a> {
    total: Option<Number>,
    #[serde(rename = "self")]
    own: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shared: Option<Number>,
    basis: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    statistic: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: Option<&'a str>,
}

impl<'a> Counter<'a> {
    fn new(shown: &Shown<'a>, value: CounterValue<'a>) -> Self {
        let figure = value.as_ref().ok();
        Self {
            total: figure.map(|figure| figure.total),
            own: figure.and_then(|figure| figure.own),
            shared: figure.and_then(|figure| figure.shared),
            basis: figure.map_or("unavailable", |figure| figure.basis.name()),
            statistic: (shown.kind().0 == Kind::Gauge).then_some("mean"),
            reason: value.err(),
            kernels: shown.kernels(),
        }
    }
}

#[derive(Serialize)]
struct Outside<'a> {
    #[serde(flatten)]
    gpu: OnGpu,
    counters: IndexMap<&'a str, Counter<'a>>,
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
    shown: &[Shown<'a>],
    row: &Row<'a>,
    value: Option<&'a Value>,
    totals: &Totals,
) -> Range<'a> {
    let rate = |work: Work| Rate {
        total: work.total(),
        reason: work.total().is_none().then_some(Work::NOT_FINITE),
        per_second: work.per_second(),
        gpu_per_second: profile.gpu_rate(totals, work),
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
        gpu: OnGpu::new(profile, totals),
        ranks: totals.spread(),
        flops: totals.flops().map(rate),
        bytes: totals.bytes().map(rate),
        counters: shown
            .iter()
            .map(|one| (one.name, Counter::new(one, one.value(totals))))
            .collect(),
    }
}

pub(super) fn write(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let (rows, shown) = (profile.rows(), profile.shown());
    let ranges = || {
        let ranges = rows.iter().filter(|row| row.is_match && row.is_range());
        ranges.flat_map(|row| {
            row.parts()
                .into_iter()
                .map(|(value, totals)| range(profile, &shown, row, value, totals))
        })
    };
    let marks = || {
        rows.iter().filter(|row| row.is_match && row.marks > 0).map(|row| Mark {
            path: row.path(),
            domain: &row.label.domain,
            count: row.marks,
        })
    };
    let outside =
        shown.iter().filter_map(|one| Some((one.name, Counter::new(one, one.outside()?))));
    let calls =
        profile.gpu.ranked(&profile.gpu.calls).into_iter().map(|(name, tally)| RuntimeCall {
            name: &profile.gpu.names[name as usize],
            calls: tally.count,
            total_ns: tally.ns,
        });
    let report = Report {
        ranges: Streamed(ranges),
        marks: Streamed(marks),
        outside: Outside {
            gpu: OnGpu::new(profile, profile.outside_totals()),
            counters: outside.collect(),
        },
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
