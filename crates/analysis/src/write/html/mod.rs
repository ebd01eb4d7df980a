//! The report as one page that needs no network. Its size does not grow with the number of calls.
//!
//! Users' text is only ever in the data, which the script shows as text.

use super::notes;
use super::units::{amount, duration, printable, rate};
use crate::Profile;
use crate::model::{Kind, Number, Row, Shown, Totals, Work};
use indexmap::IndexMap;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::io::{self, Write};

/// The rows past this many bytes, the shortest first, are left out.
const ROW_BYTES: usize = 3 << 20;
const NAME_CHARS: usize = 400;
const DEVICES_PER_CHART: usize = 8;
const CHARTS: usize = 24;
const HEAT_ROWS: usize = 24;
/// More ranks than this share columns.
const HEAT_COLUMNS: usize = 512;
const NOTES: usize = 40;

/// A number to sort by, or NaN if it is unavailable, and its text. None is an empty cell.
type Cell = Option<(f64, String)>;
type Column<'a> = (String, Box<dyn Fn(&Totals) -> Cell + 'a>);

fn short(name: &str) -> String {
    let name = printable(name);
    name.char_indices()
        .nth(NAME_CHARS)
        .map_or(name.clone(), |(end, _)| format!("{}…", &name[..end]))
}

fn columns<'a>(profile: &'a Profile, shown: &'a [Shown<'a>]) -> Vec<Column<'a>> {
    let time = |ns: u64| Some((ns as f64, duration(ns)));
    let count = |count: u64| Some((count as f64, count.to_string()));
    let per_second = move |totals: &Totals, work: Option<Work>| {
        profile.shown_rate(totals, work?).map(|value| (value, rate(value)))
    };
    let whole = profile.whole_ns().max(1) as f64;
    let no_share: std::collections::HashSet<_> = profile
        .all_rows()
        .iter()
        .filter(|row| row.whole_ns.is_none())
        .map(|row| std::ptr::from_ref(row.totals))
        .collect();
    let gpu = move |totals: &Totals,
                    unit: &str,
                    number: &dyn Fn(&crate::model::GpuSum) -> Option<u64>| {
        let number = totals
            .gpu
            .as_ref()
            .map_or(Some(0), |gpu| number(&gpu.all))
            .filter(|_| profile.gpu.is_traced)?;
        let bound = if profile.is_gpu_complete(totals) { "" } else { "≥" };
        Some((number as f64, format!("{bound}{}", amount(Number::Integer(number.into()), unit))))
    };
    let mut columns: Vec<Column<'a>> = Vec::new();
    let mut add =
        |name: &str, cell: Box<dyn Fn(&Totals) -> Cell + 'a>| columns.push((short(name), cell));
    add("calls", Box::new(move |totals| count(totals.calls).filter(|_| totals.calls > 0)));
    add("open", Box::new(move |totals| count(totals.open).filter(|_| totals.open > 0)));
    add("total", Box::new(move |totals| time(totals.total_ns).filter(|_| totals.calls > 0)));
    add("self", Box::new(move |totals| time(totals.self_ns).filter(|_| totals.calls > 0)));
    add(
        "share",
        Box::new(move |totals| {
            Some(100.0 * totals.total_ns as f64 / whole)
                .filter(|_| totals.calls > 0 && !no_share.contains(&std::ptr::from_ref(totals)))
                .map(|share| (share, format!("{share:.1}%")))
        }),
    );
    add("FLOP/s", Box::new(move |totals| per_second(totals, totals.flops())));
    add("B/s", Box::new(move |totals| per_second(totals, totals.bytes())));
    add("GPU", Box::new(move |totals| gpu(totals, "ns", &|sum| Some(sum.ns))));
    add(
        "waiting",
        Box::new(move |totals| gpu(totals, "ns", &|sum| profile.wait_ns(sum).filter(|&ns| ns > 0))),
    );
    add("launches", Box::new(move |totals| gpu(totals, "", &|sum| Some(sum.launches(0)))));
    add(
        "copied",
        Box::new(move |totals| {
            gpu(totals, "B", &|sum| sum.bytes_copied().filter(|&bytes| bytes > 0))
                .filter(|(bytes, _)| *bytes > 0.0)
        }),
    );
    if profile.job().is_some() {
        add("rank mean", Box::new(move |totals| time(totals.spread()?.mean_ns)));
        add("rank max", Box::new(move |totals| time(totals.spread()?.max_ns)));
        add("slowest", Box::new(move |totals| count(totals.spread()?.slowest)));
    }
    for counter in shown {
        let cell = move |totals: &Totals| {
            let figure = if std::ptr::eq(totals, profile.outside_totals()) {
                counter.outside()?.ok()?
            } else {
                let Ok(figure) = counter.value(totals) else {
                    return (totals.calls > 0).then(|| (f64::NAN, "n/a".into()));
                };
                figure
            };
            let shared = figure.shared.filter(|_| {
                figure.basis == crate::model::Basis::Shared && counter.kind().0 == Kind::Cumulative
            });
            let shared = shared
                .map(|shared| format!(" + {} shared", amount(shared, counter.unit)))
                .unwrap_or_default();
            Some((figure.total.to_f64(), amount(figure.total, counter.unit) + &shared))
        };
        add(counter.name, Box::new(cell));
    }
    columns
}

/// The longest rows that fit, each with its ancestors, in the tree's order.
fn fitting<'a>(rows: &[Row<'a>], describe: impl Fn(&Row<'a>) -> Value) -> Vec<Value> {
    let (mut parents, mut path) = (Vec::new(), Vec::new());
    for (index, row) in rows.iter().enumerate() {
        path.truncate(row.depth);
        parents.push(path.last().copied());
        path.push(index);
    }
    let mut by_weight: Vec<_> = (0..rows.len()).collect();
    by_weight.sort_by_key(|&index| Reverse(rows[index].weight));
    let (mut kept, mut bytes) = (std::collections::BTreeMap::new(), 0);
    for index in by_weight {
        let line = std::iter::successors(Some(index), |&index| parents[index])
            .take_while(|index| !kept.contains_key(index));
        let new: Vec<_> = line.map(|index| (index, describe(&rows[index]))).collect();
        bytes += new.iter().map(|(_, row)| escaped(row).len()).sum::<usize>();
        if bytes > ROW_BYTES {
            break;
        }
        kept.extend(new);
    }
    kept.into_values().collect()
}

fn charts(profile: &Profile) -> Vec<Value> {
    let mut by_column = IndexMap::<_, Vec<_>>::new();
    let accounts = profile.accounts.iter().filter(|account| !account.chart.values.is_empty());
    accounts.for_each(|account| by_column.entry(account.column).or_default().push(account));
    let has_hosts = profile.processes.windows(2).any(|pair| pair[0].host != pair[1].host);
    let chart = |(column, accounts): (usize, Vec<&crate::model::Account>)| {
        let (key, column) = profile.columns.get_index(column)?;
        let first = accounts.iter().map(|account| account.chart.start_ns).min()?;
        let lines = accounts.iter().take(DEVICES_PER_CHART).map(|account| {
            let host = if has_hosts { format!(" on {}", account.host) } else { String::new() };
            let (name, chart) = (short(&format!("{}{host}", account.device)), &account.chart);
            json!({"name": name, "start": chart.start_ns - first, "step": chart.step_ns, "values": chart.values.iter().take(240).collect::<Vec<_>>()})
        });
        let omitted = accounts.len().saturating_sub(DEVICES_PER_CHART);
        Some(
            json!({"name": short(&key.name), "unit": short(&column.unit), "isRate": column.kind != Kind::Gauge, "lines": Vec::from_iter(lines), "omitted": omitted}),
        )
    };
    by_column.into_iter().take(CHARTS).filter_map(chart).collect()
}

/// Each cell is the longest time among its ranks.
fn heat_map(profile: &Profile, rows: &[Row<'_>]) -> Option<Value> {
    let job = profile.job()?;
    let per_column = (job.expected as usize).div_ceil(HEAT_COLUMNS);
    let mut longest: Vec<_> =
        (0..rows.len()).filter(|&index| !rows[index].totals.ranks.is_empty()).collect();
    longest.sort_by_key(|&index| Reverse(rows[index].weight));
    longest.truncate(HEAT_ROWS);
    longest.sort_unstable();
    let line = |index: usize| {
        let mut cells = vec![None; (job.expected as usize).div_ceil(per_column)];
        for &(rank, ns) in &rows[index].totals.ranks {
            cells
                .get_mut(rank as usize / per_column)
                .into_iter()
                .for_each(|cell| *cell = Some(ns).max(*cell));
        }
        json!({"name": short(&rows[index].label.name), "depth": rows[index].depth, "cells": cells})
    };
    Some(
        json!({"ranks": job.expected, "perColumn": per_column, "rows": Vec::from_iter(longest.into_iter().map(line))}),
    )
}

/// JSON that cannot end the element that holds it.
fn escaped(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

pub(super) fn write(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let (all, shown) = (profile.rows(), profile.shown());
    let rows: Vec<_> = all.iter().copied().filter(|row| row.is_range()).collect();
    let mut columns = columns(profile, &shown);
    columns.retain(|(_, cell)| {
        rows.iter()
            .map(|row| row.totals)
            .chain([profile.outside_totals()])
            .any(|totals| cell(totals).is_some_and(|(number, _)| !number.is_nan()))
    });
    let entry = |name: &str, domain: &str, depth: usize, weight: u64, totals: &Totals| {
        let kernels = totals.gpu.iter().flat_map(|gpu| profile.gpu.top_kernels(&gpu.own, 3));
        let kernels = kernels.map(|(name, tally)| {
            format!(
                "{}, {}× {}",
                duration(tally.ns),
                tally.count,
                short(&profile.gpu.demangled(name))
            )
        });
        let cells: Vec<_> = columns.iter().map(|(_, cell)| cell(totals)).collect();
        let gpu = totals.gpu.as_ref().map_or(0, |gpu| gpu.all.ns);
        json!([short(name), short(domain), depth, weight, gpu, cells, Vec::from_iter(kernels)])
    };
    let mut entries = fitting(&rows, |row| {
        entry(&row.label.name, &row.label.domain, row.depth, row.weight, row.totals)
    });
    let omitted = rows.len() - entries.len();
    entries.extend(
        super::has_outside(profile, &shown)
            .then(|| entry(super::OUTSIDE, "", 0, 0, profile.outside_totals())),
    );

    let mut notes = notes::all(profile, &shown, &all);
    notes.splice(
        0..0,
        (omitted > 0)
            .then(|| format!("The {omitted} shortest paths are left out; the JSON has them all.")),
    );
    let programs: indexmap::IndexSet<_> = profile
        .processes
        .iter()
        .map(|process| &*process.program)
        .filter(|name| !name.is_empty())
        .collect();
    let calls = rows.iter().fold(0u64, |sum, row| sum.saturating_add(row.totals.calls));
    let gpu_ns = rows
        .iter()
        .filter(|row| row.depth == 0)
        .filter_map(|row| row.totals.gpu.as_ref())
        .fold(0u64, |sum, gpu| sum.saturating_add(gpu.all.ns));
    let bound = if profile.gpu.gaps.is_empty() && !profile.has_untimed_work() { "" } else { "≥" };
    let figures = [
        Some((duration(profile.whole_ns()), "in ranges")),
        profile.gpu.is_traced.then(|| (format!("{bound}{}", duration(gpu_ns)), "on the GPU")),
        Some((amount(Number::Integer(calls.into()), ""), "calls")),
        Some((
            profile.processes.len().to_string(),
            if profile.processes.len() == 1 { "process" } else { "processes" },
        )),
    ];
    let data = json!({
        "title": short(&Vec::from_iter(programs.into_iter().take(3)).join(", ")),
        "figures": Vec::from_iter(figures.into_iter().flatten()),
        "columns": Vec::from_iter(columns.iter().map(|(name, _)| name)),
        "rows": entries,
        "charts": charts(profile),
        "heat": heat_map(profile, &rows),
        "notes": Vec::from_iter(notes.iter().take(NOTES).map(|note| short(note))),
    });
    let page = include_str!("page.html")
        .replace("/*STYLE*/", include_str!("page.css"))
        .replace("/*SCRIPT*/", include_str!("page.js"));
    let (before, after) = page.split_once("/*DATA*/").unwrap_or_default();
    write!(output, "{before}{}{after}", escaped(&data))
}
