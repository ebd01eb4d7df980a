//! Sampled counters over time, the ranks side by side, and the roofline.

use super::{Pool, longest};
use crate::Profile;
use crate::analyses::samples::Account;
use crate::event::Number;
use crate::names::Kind;
use crate::profile::{Roofline, Row};
use crate::table::{Cell, Unit};
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value, json};

const CHARTS: usize = 24;
const DEVICES: usize = 8;
const POINTS: usize = 240;
const HEAT_ROWS: usize = 24;
/// More ranks than this share columns.
const HEAT_COLUMNS: usize = 512;
/// With more ranks than this, the ranks that work the most and the least are shown.
const RANK_BARS: usize = 32;
const ROOFLINE_POINTS: usize = 24;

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
    let (mut low, mut high, mut end_ns, mut lines) = (f64::MAX, f64::MIN, 1, Vec::new());
    for Account { device, host, chart, .. } in accounts.iter().take(DEVICES) {
        let points = chart.values.iter().take(POINTS).zip(0u64..).map(|(value, step)| {
            let ns = (chart.start_ns - first)
                .saturating_add(chart.step_ns.saturating_mul(2 * step + 1) / 2);
            let value = value.map(f64::from).filter(|value| value.is_finite());
            (low, high) = value.map_or((low, high), |value| (low.min(value), high.max(value)));
            end_ns = end_ns.max(ns);
            json!([pool.time(ns), value.map_or(0, |value| level(value, pool))])
        });
        let points = Value::from_iter(points);
        let name = if has_hosts { format!("{device} on {host}") } else { device.clone() };
        lines.push(json!({"name": pool.name(&name), "points": points}));
    }
    let extremes = Some([low, high]).filter(|_| low <= high)?;
    // A level that moves little, such as the memory in use, would be a flat line on an axis from zero.
    let (low, high) = match high - low {
        range if column.kind == Kind::Gauge && range > 0.0 && range < low => {
            let step = round_up(range.max(high / 50.0)) / 2.0;
            let low = (low / step).floor() * step;
            (low, low + 2.0 * step * ((high - low) / (2.0 * step)).ceil())
        }
        _ => (0.0 - round_up(-low.min(0.0)), if high > 0.0 { round_up(high) } else { 1.0 }),
    };
    let more = match accounts.len() {
        ..=DEVICES => String::new(),
        all => format!(", of {DEVICES} of {all} devices"),
    };
    let rate = if column.kind == Kind::Gauge { "" } else { " per second" };
    Some(json!({
        "name": pool.name(&format!("{}{rate}{more}", key.name)),
        "levels": ([low, low.midpoint(high), high].map(|value| level(value, pool))),
        "times": ([0, end_ns / 2, end_ns].map(|ns| pool.time(ns))),
        "extremes": extremes.map(|value| level(value, pool)),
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

/// Each cell is the longest time among its ranks, and that time over the median of all.
pub(super) fn heat_map(
    profile: &Profile,
    rows: &[(usize, Row<'_>)],
    pool: &mut Pool,
) -> Option<Value> {
    let job = profile.job().filter(|job| job.count > 1)?;
    let present =
        profile.coverage.processes.iter().filter_map(|process| process.rank).sorted().dedup();
    let present =
        (job.count <= HEAT_COLUMNS.min(job.expected as usize / 2)).then(|| Vec::from_iter(present));
    let ranks = present.as_ref().map_or(job.expected as usize, Vec::len);
    let per_column = ranks.div_ceil(HEAT_COLUMNS);
    let strip = |(place, row): &(usize, Row<'_>)| {
        let median = row.totals.ranks.median_ns()?;
        let mut times = vec![None; ranks.div_ceil(per_column)];
        for &(rank, ns) in &row.totals.ranks.0 {
            let place =
                present.as_ref().map_or(rank as usize, |all| all.partition_point(|&it| it < rank));
            times
                .get_mut(place / per_column)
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
    (!strips.is_empty()).then(
        || json!({"ranks": ranks, "present": present, "per_column": per_column, "strips": strips}),
    )
}

/// Each rank's time outside waiting, and in waiting.
pub(super) fn ranks(profile: &Profile, pool: &mut Pool) -> Option<Value> {
    let (all, late) =
        (&profile.analyses.balance.ranks, profile.late_rank().ok().map(|late| late.rank));
    let by_work = all.iter().sorted_by_key(|(_, times)| times.work_ns()).enumerate();
    let is_at_an_end = |place: usize| place.min(all.len() - 1 - place) < RANK_BARS / 2;
    let shown = by_work.filter(|(place, (rank, _))| is_at_an_end(*place) || Some(**rank) == late);
    let shown = shown.map(|(_, rank)| rank).sorted_by_key(|(rank, _)| **rank);
    let bars = shown
        .map(|(rank, times)| json!([rank, pool.time(times.work_ns()), pool.time(times.wait_ns)]));
    let bars = Value::from_iter(bars);
    let verdict = crate::write::notes::balance(profile).map_or(0, |text| pool.name(&text));
    (all.len() > 1)
        .then(|| json!({"count": all.len(), "late": late, "bars": bars, "verdict": verdict}))
}

/// The longest ranges that have an intensity and a rate, and the roofs that they are held against.
pub(super) fn roofline(rows: &[(usize, Row<'_>)], pool: &mut Pool) -> Option<Value> {
    let placed = rows.iter().filter_map(|(place, row)| {
        let roofline = Roofline::of(&row.subject())
            .filter(|its| its.intensity > 0.0 && its.rate > Some(0.0))?;
        Some((*place, row.weight, roofline))
    });
    let (placed, mut roofs) = (Vec::from_iter(placed), indexmap::IndexSet::new());
    let point = |(place, _, its): &(usize, u64, Roofline)| {
        let mut cell = |number, unit| pool.cell(&Cell::float(number), unit);
        let point = json!([
            place,
            cell(Some(its.intensity), Unit::Of("")),
            cell(its.rate, Unit::PerSecond),
            cell(its.share(), Unit::Fraction)
        ]);
        roofs.extend(its.peaks.as_ref().map(|peaks| {
            let [flops, bytes] = [peaks.flops, peaks.bytes]
                .map(|rate| pool.cell(&Cell::float(Some(rate)), Unit::PerSecond));
            [flops, bytes, pool.name(&peaks.origin)]
        }));
        point
    };
    let places = longest(&placed, ROOFLINE_POINTS, |(_, weight, _)| *weight).into_iter();
    let points = Vec::from_iter(places.map(|place| &placed[place]).map(point));
    (!points.is_empty()).then(|| json!({"points": points, "roofs": roofs}))
}
