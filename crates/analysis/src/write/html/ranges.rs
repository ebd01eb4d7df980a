//! The page's tables of ranges, kernels, single calls and the runtimes' calls.

use super::details::Details;
use super::{Column, Entry, MAX_ROWS, Pool, Table, longest};
use crate::Profile;
use crate::model::{Kernel, Listing, Metric, Row, Subject, Tally, Unit};
use crate::write::{OUTSIDE, columns, has_outside, printable, slowest};
use serde_json::json;

/// Of one range, under `--by`.
pub(super) const MAX_PARTS: usize = 500;

/// A table, and what the rest of the page needs to know of its rows.
pub(super) struct Listed<'a> {
    pub(super) table: Table,
    /// Each range with its place in the table.
    pub(super) ranges: Vec<(usize, Row<'a>)>,
    pub(super) outside: Option<usize>,
    pub(super) left_out: usize,
}

fn described(listing: Listing, metrics: &[Metric<'_>], rows: &[Subject<'_>]) -> Vec<Column> {
    let chosen = rows.first().map(|row| columns::chosen(row.profile, listing, metrics, rows));
    let column = |metric: &Metric<'_>| Column {
        counter: metric.counter().map(printable),
        shown: chosen.iter().flatten().position(|other| std::ptr::eq(*other, metric)),
        ..Column::new(&metric.name, &metric.heading, metric.json)
    };
    metrics.iter().map(column).collect()
}

fn cells(metrics: &[Metric<'_>], row: &Subject<'_>, pool: &mut Pool) -> Vec<usize> {
    metrics.iter().map(|metric| pool.cell(&metric.measured(row), metric.unit)).collect()
}

/// The longest rows that a page takes, with their ancestors.
fn fitting<'a>(rows: &[Row<'a>]) -> Vec<Row<'a>> {
    let (mut places, mut kept) = (longest(rows, MAX_ROWS, |row| row.weight), Vec::<Row<'a>>::new());
    for (place, row) in rows.iter().enumerate().rev() {
        let is_long = places.pop_if(|last| *last == place).is_some();
        kept.extend(
            (is_long || kept.last().is_some_and(|next| next.depth > row.depth)).then_some(row),
        );
    }
    kept.reverse();
    kept
}

pub(super) fn of_ranges<'a>(
    listing: Listing,
    all: &[Row<'a>],
    metrics: &[Metric<'_>],
    details: &Details<'a>,
    pool: &mut Pool,
) -> Listed<'a> {
    let (profile, rows) = (details.profile, fitting(all));
    let (mut entries, mut subjects, mut ranges) = (Vec::new(), Vec::new(), Vec::new());
    let (mut path, mut left_out, mut room) = (Vec::new(), all.len() - rows.len(), MAX_ROWS);
    for row in rows {
        path.truncate(row.depth);
        let (name, domain) = (pool.name(&row.label.name), pool.name(&row.label.domain));
        let named = || Entry { name, domain, parent: path.last().copied(), ..Entry::default() };
        if row.marks > 0 {
            // The first column is that of the calls.
            let cells = vec![pool.integer(row.marks, Unit::Count)];
            entries.push(Entry { kind: "mark", cells, ..named() });
        }
        if !row.is_range() {
            continue;
        }
        let (subject, place) = (row.subject(), entries.len());
        let mut entry = Entry { cells: cells(metrics, &subject, pool), ..named() };
        details.of_range(&row, listing, &mut entry, pool);
        entries.push(entry);
        path.push(place);
        subjects.push(subject);
        ranges.push((place, row));
        if let (Some(key), parts @ [(Some(_), _), ..]) = (&profile.by, &row.parts()[..]) {
            let kept = longest(parts, MAX_PARTS.min(room), |(_, part)| part.totals.total_ns);
            (left_out, room) = (left_out + parts.len() - kept.len(), room - kept.len());
            for (value, part) in kept.into_iter().map(|place| parts[place]) {
                let (name, cells) =
                    (pool.name(&columns::part(key, value)), cells(metrics, &part, pool));
                let mut entry =
                    Entry { name, parent: Some(place), kind: "part", cells, ..Entry::default() };
                details.of_subject(&part, &mut entry, pool);
                entries.push(entry);
            }
        }
    }
    let outside = has_outside(profile, &profile.shown()).then(|| {
        let subject = Subject::outside(profile);
        let (name, cells) = (pool.name(OUTSIDE), cells(metrics, &subject, pool));
        let mut entry = Entry { name, kind: "outside", cells, ..Entry::default() };
        details.of_subject(&subject, &mut entry, pool);
        entries.push(entry);
        subjects.push(subject);
        entries.len() - 1
    });
    let mut columns = described(listing, metrics, &subjects);
    columns[0].shown = columns[0].shown.or(subjects.is_empty().then_some(0));
    let table = Table { columns, rows: entries }.without_blank_columns();
    Listed { table, ranges, outside, left_out }
}

pub(super) fn of_kernels(kernels: &[Kernel], details: &Details<'_>, pool: &mut Pool) -> Table {
    let shown = details.profile.shown();
    let metrics = Metric::of_kernels(&shown);
    let subjects = Vec::from_iter(kernels.iter().map(|kernel| kernel.subject(details.profile)));
    let entry = |(kernel, subject): (&Kernel, &Subject<'_>)| Entry {
        name: pool.name(&details.short[&kernel.name]),
        kind: "kernel",
        cells: cells(&metrics, subject, pool),
        details: [("full", json!(pool.name(&kernel.name)))].into(),
        ..Entry::default()
    };
    let rows = kernels.iter().zip(&subjects).map(entry).collect();
    Table { columns: described(Listing::Kernels, &metrics, &subjects), rows }
        .without_blank_columns()
}

/// A single call's cells: its numbers, and then its fields.
pub(super) fn call_cells(call: &slowest::Entry<'_>, pool: &mut Pool) -> Vec<usize> {
    let fields = pool.labelled(None, &call.listed_fields());
    let numbers = slowest::NUMBERS.into_iter().zip(call.numbers());
    let numbers =
        numbers.map(|(name, number)| number.map_or(0, |n| pool.integer(n, slowest::unit(name))));
    numbers.chain([fields]).collect()
}

pub(super) fn of_calls(profile: &Profile, pool: &mut Pool) -> Table {
    let entry = |call: &slowest::Entry<'_>| Entry {
        name: pool.name(&call.path.join(" / ")),
        kind: "call",
        cells: call_cells(call, pool),
        ..Entry::default()
    };
    let column = |name| Column::new(name, name.trim_end_matches("_ns"), name);
    let columns = slowest::NUMBERS.into_iter().chain(["fields"]).map(column).collect();
    let calls = slowest::entries(profile).unwrap_or_default();
    Table { columns, rows: calls.iter().take(MAX_ROWS).map(entry).collect() }
        .without_blank_columns()
}

pub(super) fn of_runtime(profile: &Profile, pool: &mut Pool) -> Table {
    let entry = |(name, Tally { count, ns })| Entry {
        name: pool.name(&profile.gpu.names[name as usize]),
        kind: "call",
        cells: vec![pool.integer(count, Unit::Count), pool.time(ns)],
        ..Entry::default()
    };
    let rows =
        profile.gpu.ranked(&profile.gpu.calls).into_iter().take(MAX_ROWS).map(entry).collect();
    let columns = [("calls", "calls"), ("total_ns", "total")];
    Table { columns: columns.map(|(name, heading)| Column::new(name, heading, name)).into(), rows }
}
