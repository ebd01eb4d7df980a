//! The page's tables of ranges and kernels, and any analysis's table.

use super::details::Details;
use super::{Column, Entry, MAX_ROWS, Pool, Table, longest};
use crate::Profile;
use crate::profile::{Kernel, Listing, Metric, Row, Subject, retained};
use crate::table::{self, Cell, Unit};
use crate::write::{OUTSIDE, columns, has_outside, printable};
use serde_json::json;

/// The most parts of one range, under `--by`.
pub(super) const MAX_PARTS: usize = 500;

/// A table, and what the rest of the page needs to know of its rows.
pub(super) struct Listed<'a> {
    pub(super) table: Table,
    /// Each range with its place in the table.
    pub(super) ranges: Vec<(usize, Row<'a>)>,
    pub(super) outside: Option<usize>,
    pub(super) left_out: usize,
}

/// The page shows the tree's and the flat list's shares side by side.
fn heading<'a>(listing: Listing, metric: &'a Metric<'_>) -> &'a str {
    if listing == Listing::Flat && metric.name == "share" { "self share" } else { &metric.heading }
}

fn described(listing: Listing, metrics: &[Metric<'_>], rows: &[Subject<'_>]) -> Vec<Column> {
    let chosen = rows.first().map(|row| columns::chosen(row.profile, listing, metrics, rows));
    let column = |metric: &Metric<'_>| Column {
        counter: metric.counter().map(printable),
        shown: chosen.iter().flatten().position(|other| std::ptr::eq(*other, metric)),
        blank: metric.why_blank(),
        ..Column::new(&metric.name, heading(listing, metric), metric.json)
    };
    metrics.iter().map(column).collect()
}

fn cells(metrics: &[Metric<'_>], row: &Subject<'_>, pool: &mut Pool) -> Vec<usize> {
    metrics
        .iter()
        .map(|metric| pool.with_symbol(&metric.measured(row), metric.unit, metric.symbol()))
        .collect()
}

/// The longest rows that a page takes, with their ancestors.
fn fitting<'a>(rows: &[Row<'a>]) -> Vec<Row<'a>> {
    let places = longest(rows, MAX_ROWS, |row| row.weight);
    retained(rows, |place| places.binary_search(&place).is_ok())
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
        if row.totals.marks > 0 {
            // The first column is that of the calls.
            let cells = vec![pool.integer(row.totals.marks, Unit::Count)];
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
        if let (Some(key), parts @ [(Some(_), _), ..]) = (&profile.names.by, &row.parts()[..]) {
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

/// A row's cells in the columns that a person is shown.
pub(super) fn table_cells(table: &table::Table, cells: &[Cell], pool: &mut Pool) -> Vec<usize> {
    table.columns().map(|column| pool.cell(&cells[column.place], column.unit)).collect()
}

/// A row that has a path leads to that path's row in `tree`.
pub(super) fn of_table(
    table: &table::Table,
    tree: &Listed<'_>,
    profile: &Profile,
    pool: &mut Pool,
) -> Table {
    let paths = &profile.names.tree;
    let range = |path: &[String]| {
        let mut ranges = tree.ranges.iter().filter(|(_, row)| row.depth + 1 == path.len());
        ranges.find(|(_, row)| {
            paths
                .lineage(row.node)
                .zip(path.iter().rev())
                .all(|(node, name)| *paths.label_of(node).name == **name)
        })
    };
    let entry = |(name, cells): &(String, Vec<Cell>)| {
        let range = cells
            .iter()
            .find_map(|cell| if let Cell::Path(path) = cell { range(path) } else { None });
        Entry {
            name: pool.name(name),
            domain: range.map_or(0, |(_, row)| pool.name(&row.label.domain)),
            kind: "call",
            cells: table_cells(table, cells, pool),
            details: range.map(|(place, _)| ("range", json!(place))).into_iter().collect(),
            ..Entry::default()
        }
    };
    let column =
        |its: table::Column| Column::new(its.key, &its.heading.replace('\n', " "), its.key);
    let rows = table.rows.iter().take(MAX_ROWS).map(entry).collect();
    Table { columns: table.columns().map(column).collect(), rows }.without_blank_columns()
}
