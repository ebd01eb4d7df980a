//! Sampled counters over time, and the ranks side by side.

use super::{Pool, longest};
use crate::Profile;
use crate::analyses::samples::Account;
use crate::event::Number;
use crate::names::Kind;
use crate::profile::Row;
use crate::table::{Cell, Unit};
use indexmap::IndexMap;
use serde_json::{Value, json};

const CHARTS: usize = 24;
const DEVICES: usize = 8;
const POINTS: usize = 240;
const HEAT_ROWS: usize = 24;
/// More ranks than this share columns.
const HEAT_COLUMNS: usize = 512;

/// An end for an axis, whose half is a round number too.
fn round_up(value: f64) -> f64 {
    let power = 10f64.powf(value.log10().floor());
    let ends = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0].map(|step| step * power);
    ends.into_iter().find(|&end| end >= value).unwrap_or(value)
}

fn chart(profile: &Profile, accounts: &[&Account], pool: &mut Pool) -> Option<Value> {
    let (key, column) = profile.names.columns.get_index(accounts.first()?.column)?;
    let has_hosts = profile.coverage.processes.windows(2).any(|pair| pair[0].host != pair[1].host);
    let first = accounts.iter().map(|account| account.chart.start_ns).min()?;
    let level = |value: f64, pool: &mut Pool| {
        pool.cell(&Cell::Exact(Number::Float(value)), Unit::Of(&column.unit))
    };
    let (mut low, mut high, mut end_ns, mut lines) = (0f64, 0f64, 1, Vec::new());
    for Account { device, host, chart, .. } in accounts.iter().take(DEVICES) {
        let points = chart.values.iter().take(POINTS).zip(0u64..).map(|(value, step)| {
            let ns = (chart.start_ns - first)
                .saturating_add(chart.step_ns.saturating_mul(2 * step + 1) / 2);
            let value = value.map(f64::from).filter(|value| value.is_finite());
            (low, high) = (low.min(value.unwrap_or(0.0)), high.max(value.unwrap_or(0.0)));
            end_ns = end_ns.max(ns);
            json!([pool.time(ns), value.map_or(0, |value| level(value, pool))])
        });
        let points = Value::from_iter(points);
        let name = if has_hosts { format!("{device} on {host}") } else { device.clone() };
        lines.push(json!({"name": pool.name(&name), "points": points}));
    }
    let (low, high) = (0.0 - round_up(-low), if low == high { 1.0 } else { round_up(high) });
    let more = match accounts.len() {
        ..=DEVICES => String::new(),
        all => format!(", of {DEVICES} of {all} devices"),
    };
    let rate = if column.kind == Kind::Gauge { "" } else { " per second" };
    Some(json!({
        "name": pool.name(&format!("{}{rate}{more}", key.name)),
        "levels": ([low, low.midpoint(high), high].map(|value| level(value, pool))),
        "times": ([0, end_ns / 2, end_ns].map(|ns| pool.time(ns))),
        "lines": lines,
    }))
}

pub(super) fn over_time(profile: &Profile, pool: &mut Pool) -> Vec<Value> {
    let mut by_column = IndexMap::<_, Vec<_>>::new();
    let accounts =
        profile.analyses.samples.accounts.iter().filter(|account| !account.chart.values.is_empty());
    accounts.for_each(|account| by_column.entry(account.column).or_default().push(account));
    by_column.values().take(CHARTS).filter_map(|accounts| chart(profile, accounts, pool)).collect()
}

/// Each cell is the longest time among its ranks, and that over the median of all.
pub(super) fn heat_map(
    profile: &Profile,
    rows: &[(usize, Row<'_>)],
    pool: &mut Pool,
) -> Option<Value> {
    let job = profile.job()?;
    let per_column = (job.expected as usize).div_ceil(HEAT_COLUMNS);
    let strip = |(place, row): &(usize, Row<'_>)| {
        let median = row.totals.ranks.median_ns()?;
        let mut times = vec![None; (job.expected as usize).div_ceil(per_column)];
        for &(rank, ns) in &row.totals.ranks.0 {
            times
                .get_mut(rank as usize / per_column)
                .into_iter()
                .for_each(|time| *time = Some(ns).max(*time));
        }
        let cell = |ns: u64, pool: &mut Pool| {
            let ratio = if ns == median { 1.0 } else { ns as f64 / median.max(1) as f64 };
            [pool.time(ns), pool.labelled(Some(Number::Float(ratio)), &format!("{ratio:.2}×"))]
        };
        let cells =
            Vec::from_iter(times.into_iter().map(|ns| ns.map_or([0; 2], |ns| cell(ns, pool))));
        Some(json!({"row": place, "median": pool.time(median), "cells": cells}))
    };
    let places = longest(rows, HEAT_ROWS, |(_, row)| row.weight).into_iter();
    let strips = Vec::from_iter(places.map(|place| &rows[place]).filter_map(strip));
    (!strips.is_empty())
        .then(|| json!({"ranks": job.expected, "per_column": per_column, "strips": strips}))
}
