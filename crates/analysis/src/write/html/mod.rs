//! The report as one page that needs no network. Its size does not grow with the number of calls.
//!
//! Users' text is only ever in the data, which the script shows as text.

use super::units::{amount, duration, printable};
use super::{columns, notes};
use crate::Profile;
use crate::model::{Kind, Metric, Number, Row, Subject};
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

fn short(name: &str) -> String {
    let name = printable(name);
    name.char_indices()
        .nth(NAME_CHARS)
        .map_or(name.clone(), |(end, _)| format!("{}…", &name[..end]))
}

/// A number to sort by, if there is one, and its text. None is an empty cell.
fn cell(metric: &Metric<'_>, row: &Subject<'_>) -> Option<(Option<f64>, String)> {
    let cell = metric.measured(row);
    let text = Some(short(&columns::text(metric, &cell))).filter(|text| !text.is_empty())?;
    Some((cell.number().map(Number::to_f64), text))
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
        (0..rows.len()).filter(|&index| !rows[index].totals.ranks.0.is_empty()).collect();
    longest.sort_by_key(|&index| Reverse(rows[index].weight));
    longest.truncate(HEAT_ROWS);
    longest.sort_unstable();
    let line = |index: usize| {
        let mut cells = vec![None; (job.expected as usize).div_ceil(per_column)];
        for &(rank, ns) in &rows[index].totals.ranks.0 {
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
    let (metrics, outside) = (Metric::all(&shown), Subject::outside(profile));
    let subjects = Vec::from_iter(rows.iter().map(Row::subject).chain([outside]));
    let columns = columns::chosen(profile, &metrics, &subjects);
    let entry = |name: &str, domain: &str, depth: usize, weight: u64, row: &Subject<'_>| {
        let totals = row.totals;
        let kernels = totals.gpu.iter().flat_map(|gpu| profile.gpu.top_kernels(&gpu.own, 3));
        let kernels = kernels.map(|(name, tally)| {
            format!(
                "{}, {}× {}",
                duration(tally.ns),
                tally.count,
                short(&profile.gpu.demangled(name))
            )
        });
        let cells: Vec<_> = columns.iter().map(|metric| cell(metric, row)).collect();
        let gpu = totals.gpu.as_ref().map_or(0, |gpu| gpu.all.ns);
        json!([short(name), short(domain), depth, weight, gpu, cells, Vec::from_iter(kernels)])
    };
    let mut entries = fitting(&rows, |row| {
        entry(&row.label.name, &row.label.domain, row.depth, row.weight, &row.subject())
    });
    let omitted = rows.len() - entries.len();
    entries.extend(
        super::has_outside(profile, &shown).then(|| entry(super::OUTSIDE, "", 0, 0, &outside)),
    );

    let mut notes = notes::all(profile, &all, notes::on_cells(&shown, &columns, &subjects));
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
    let gpu_ns = profile.all_gpu_ns();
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
        "columns": Vec::from_iter(columns.iter().map(|metric| short(&metric.heading))),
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
