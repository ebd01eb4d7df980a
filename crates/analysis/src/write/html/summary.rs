//! The top of the page, and what its flame graph can be drawn by.

use super::ranges::Listed;
use super::{Measure, Page, Pool, Top};
use crate::Profile;
use crate::analyses::budget::Parts;
use crate::event::Number;
use crate::findings::Finding;
use crate::profile::{Kernel, Row, Shown, Subject};
use crate::table::{Cell, NS, Unit};
use crate::write::printable;
use indexmap::IndexSet;
use serde_json::json;
use std::cmp::Reverse;

const TOP: usize = 5;
const DEVICES: usize = 64;
/// The place of the time among the cells of a range's own kernel. The kernel's counters follow it.
const KERNEL_TIME: usize = 2;

pub(super) fn headline(profile: &Profile, page: &mut Page) {
    let (pool, processes) = (&mut page.pool, &profile.coverage.processes);
    let name = |process: &crate::coverage::Process| match &*process.program {
        "" => process.file.file_name().unwrap_or_default().display().to_string(),
        program => program.into(),
    };
    let programs =
        Vec::from_iter(IndexSet::<_>::from_iter(processes.iter().map(name)).into_iter().take(3));
    page.title = pool.name(&programs.join(", "));
    let count = match profile.job() {
        Some(job) => ("ranks", job.count),
        None => ("processes", profile.process_count()),
    };
    let figures = [
        profile.analyses.elapsed.ns().map(|ns| ("elapsed", pool.time(ns))),
        profile.has_ranges().then(|| ("in ranges", pool.time(profile.whole_ns()))),
        profile.coverage.is_traced.then(|| ("on the GPU", pool.cell(&profile.all_gpu_ns(), NS))),
        (count.1 > 1).then(|| (count.0, pool.integer(count.1 as u64, Unit::Count))),
    ];
    page.figures = figures.into_iter().flatten().collect();
    let devices = profile.usages();
    for device in devices.iter().take(DEVICES) {
        let bound = if device.is_complete { Cell::Exact } else { Cell::AtLeast };
        let [busy, span] = [device.busy_ns, device.span_ns]
            .map(|ns| pool.cell(&bound(Number::Integer(ns.into())), NS));
        let share =
            device.busy_percent().map_or(Cell::Blank, |share| Cell::Exact(Number::Float(share)));
        let parts = device.parts.as_ref().ok().map(|parts| {
            let Parts {
                compute_ns, exposed_communication_ns, exposed_copy_ns, idle_host_ns, ..
            } = *parts;
            [
                compute_ns,
                exposed_communication_ns,
                exposed_copy_ns,
                idle_host_ns,
                parts.idle_queued_ns(),
            ]
            .map(|ns| pool.time(ns))
        });
        page.devices.push(json!({
            "name": pool.name(&device.label),
            "busy": [busy, span, pool.cell(&share, Unit::Percent)],
            "parts": parts,
            "reason": device.parts.as_ref().err().map_or(0, |reason| pool.name(reason)),
        }));
    }
}

/// The places of the rows with the most self time, the most first.
pub(super) fn hottest<'a>(listed: &Listed<'a>) -> Vec<(usize, Row<'a>)> {
    let mut rows = Vec::from_iter(
        listed.ranges.iter().copied().filter(|(_, row)| row.is_match && row.totals.calls > 0),
    );
    rows.sort_by_key(|(_, row)| Reverse(row.totals.self_ns));
    rows.truncate(TOP);
    rows
}

pub(super) fn findings(
    profile: &Profile,
    [tree, flat]: [&Listed<'_>; 2],
    kernels: &[Kernel],
    page: &mut Page,
) {
    let rows = hottest(flat).iter().map(|(place, _)| *place).collect();
    page.tops.push(Top {
        title: "Ranges by self time",
        view: "flat",
        columns: ["self_ns", "share"],
        rows,
    });
    let mut rows = Vec::from_iter(0..kernels.len());
    rows.sort_by_key(|&place| Reverse(kernels[place].totals.total_ns));
    rows.truncate(TOP);
    page.tops.push(Top {
        title: "Kernels by time",
        view: "kernels",
        columns: ["gpu_ns", "share"],
        rows,
    });
    let evidence = |finding: &Finding| {
        let range = tree.ranges.iter().find(|(_, row)| Some(row.node) == finding.node);
        let kernel =
            kernels.iter().position(|kernel| Some(&kernel.name) == finding.kernel.as_ref());
        let section = match finding.kind {
            "late_rank" => Some("heat"),
            "kernel" | "self_time" => None,
            _ => profile.lanes.is_ok().then_some("timeline"),
        };
        let rows = [
            range.map(|(place, _)| format!("tree.{place}")),
            kernel.map(|place| format!("kernels.{place}")),
        ];
        rows.into_iter().flatten().chain(section.map(Into::into)).collect()
    };
    let findings = profile.findings();
    let mut sentences =
        Vec::from_iter(findings.iter().take(TOP).map(|it| (it.text.clone(), evidence(it))));
    if sentences.is_empty() {
        sentences.push(("Nothing that the input shows takes 5% of the time.".into(), Vec::new()));
    }
    page.findings =
        sentences.into_iter().map(|(text, links)| (page.pool.name(&text), links)).collect();
}

pub(super) fn measures(
    profile: &Profile,
    tree: &Listed<'_>,
    shown: &[Shown<'_>],
    pool: &mut Pool,
) -> Vec<Measure> {
    let columns = &tree.table.columns;
    let column = |name: &str| {
        let place = columns.iter().position(|column| column.name == name)?;
        Some(Vec::from_iter(
            tree.table.rows.iter().map(|row| row.cells.get(place).copied().unwrap_or(0)),
        ))
    };
    let mut measures = Vec::new();
    if profile.has_ranges() {
        let mut widths = vec![0; tree.table.rows.len()];
        for (place, row) in &tree.ranges {
            // A range that never ended has at least its children's time.
            let bound = if row.weight == row.totals.total_ns { Cell::Exact } else { Cell::AtLeast };
            widths[*place] = pool.cell(&bound(Number::Integer(row.weight.into())), NS);
        }
        measures.push(Measure {
            name: "host time".into(),
            whole: pool.time(profile.whole_ns()),
            widths,
            ..Measure::default()
        });
    }
    let whole = pool.cell(&profile.all_gpu_ns(), NS);
    let legend = "Orange boxes are kernels, so here a gap is copies and fills.".into();
    let of_device = |widths| Measure {
        name: "GPU time".into(),
        whole,
        widths,
        kernels: Some(KERNEL_TIME),
        unit: None,
        legend,
        tint: None,
    };
    measures.extend(column("gpu_ns").map(of_device));
    let idle_ns = profile.budget.as_ref().map(|parts| parts.idle_host_ns).ok().filter(|&ns| ns > 0);
    measures.extend(idle_ns.zip(column("gpu_idle_ns")).map(|(ns, widths)| Measure {
        name: "GPU idle time".into(),
        whole: pool.time(ns),
        widths,
        legend: "The time for which each range kept a device waiting for its next launch.".into(),
        ..Measure::default()
    }));
    for counter in shown {
        let name = printable(counter.name);
        let of_kernels =
            shown.iter().filter(|it| it.is_of_kernels()).position(|it| it.name == counter.name);
        let outside = tree.outside.map(|_| Subject::outside(profile));
        let rows = tree
            .ranges
            .iter()
            .map(|(_, row)| (row.depth, row.subject()))
            .chain(outside.map(|row| (0, row)));
        let totals = Vec::from_iter(rows.map(|(depth, row)| {
            (depth, row.counter(counter).and_then(Result::ok).map(|figure| figure.total))
        }));
        let Some(most) = totals.iter().filter_map(|(_, total)| *total).max().map(Number::to_f64)
        else {
            continue;
        };
        let outermost = totals.iter().filter(|(depth, _)| *depth == 0).map(|(_, total)| *total);
        let sum =
            outermost.reduce(|a, b| Some(a?.plus(b?))).flatten().filter(|_| counter.adds_up());
        let measure = match (sum, measures.first()) {
            (Some(sum), _) => {
                let whole = pool.cell(&Cell::Exact(sum), Unit::Of(counter.unit));
                Some(Measure {
                    whole,
                    widths: column(&name).unwrap_or_default(),
                    kernels: of_kernels.map(|place| KERNEL_TIME + 1 + place),
                    unit: (counter.unit != "ns").then(|| printable(counter.unit)),
                    name,
                    ..Measure::default()
                })
            }
            (None, first) => first.map(|first| Measure {
                legend: format!(
                    "It has no sum here, so width is {} and red is more {name}.",
                    first.name
                ),
                tint: Some((name.clone(), -most.abs(), most.abs())),
                name,
                whole: first.whole,
                widths: first.widths.clone(),
                kernels: None,
                unit: None,
            }),
        };
        measures.extend(measure);
    }
    measures
}
