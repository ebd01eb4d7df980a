//! The report as CSV, for spreadsheets: one row per path, and an empty cell for what is unknown.

use crate::Profile;
use crate::event::Value;
use crate::profile::{Group, Listing, Metric, Subject};
use crate::table::{Cell, Table};
use itertools::Itertools;
use std::io::{self, Write};

type Writer<'a> = csv::Writer<&'a mut dyn Write>;

/// Keeps users' text as text: a spreadsheet would run `=1+1`, and many readers stop at a NUL.
fn text(text: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{}", if is_formula { "'" } else { "" }, text.replace('\0', "\\0"))
}

fn number(number: Option<impl ToString>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

fn cell(cell: &Cell) -> String {
    match cell {
        Cell::Text(words) => text(words),
        Cell::Flag(flag) => flag.to_string(),
        Cell::Path(names) => text(&names.join(" / ")),
        Cell::Ranks(ranks) => ranks.iter().join(" "),
        Cell::Size(size) => size.iter().join(" "),
        Cell::Fields(_) => serde_json::to_string(cell).unwrap_or_default(),
        other => number(other.number()),
    }
}

fn write_table(table: &Table, output: &mut Writer<'_>) -> csv::Result<()> {
    output.write_record(table.plain_keys())?;
    table.rows.iter().try_for_each(|(_, cells)| output.write_record(cells.iter().map(cell)))
}

/// The columns that were asked for, or else all that the JSON has and the input can give.
fn chosen<'a>(profile: &Profile, all: &'a [Metric<'a>]) -> Vec<&'a Metric<'a>> {
    if !profile.view.columns.is_empty() {
        return profile
            .view
            .columns
            .iter()
            .filter_map(|name| Metric::find(all, name).ok())
            .collect();
    }
    let is_job = profile.job().is_some();
    let applies = |metric: &&Metric<'_>| match metric.group {
        Group::Gpu => profile.coverage.is_traced,
        Group::Mpi => profile.coverage.has_mpi,
        Group::Ranks => is_job,
        Group::Counter => true,
        Group::Range | Group::Calls => !metric.json.is_empty(),
    };
    all.iter().filter(applies).collect()
}

fn write_row(
    output: &mut Writer<'_>,
    names: Vec<String>,
    metrics: &[&Metric<'_>],
    row: Option<&Subject<'_>>,
) -> csv::Result<()> {
    let cell = |metric: &&Metric<'_>| {
        row.map_or_else(|| text(&metric.name), |row| cell(&metric.cell(row)))
    };
    output.write_record(names.into_iter().chain(metrics.iter().map(cell)))
}

fn write_kernels(profile: &Profile, output: &mut Writer<'_>) -> csv::Result<()> {
    let shown = profile.shown();
    let all = Metric::of_kernels(&shown);
    let metrics = chosen(profile, &all);
    write_row(output, vec!["name".into()], &metrics, None)?;
    profile.kernels().iter().try_for_each(|kernel| {
        write_row(output, vec![text(&kernel.name)], &metrics, Some(&kernel.subject(profile)))
    })
}

fn write_ranges(profile: &Profile, output: &mut Writer<'_>) -> csv::Result<()> {
    let shown = profile.shown();
    let all = Metric::all(&shown);
    let metrics = chosen(profile, &all);
    let mut header: Vec<_> = ["path", "name", "domain", "depth"].map(String::from).into();
    header.extend(profile.names.by.as_ref().map(|key| format!("by {key}")));
    let mut outside = vec![String::new(); header.len()];
    write_row(output, header, &metrics, None)?;
    for row in profile.rows().iter().filter(|row| row.is_match && row.is_range()) {
        for (value, part) in row.parts() {
            let (path, label) = (row.path().join(" / "), row.label);
            let mut names =
                vec![text(&path), text(&label.name), text(&label.domain), row.depth.to_string()];
            names.extend(profile.names.by.as_ref().map(|_| match value {
                Some(Value::Text(value)) => text(value),
                other => number(other),
            }));
            write_row(output, names, &metrics, Some(&part))?;
        }
    }
    if super::has_outside(profile, &shown) {
        outside[1] = super::OUTSIDE.into();
        write_row(output, outside, &metrics, Some(&Subject::outside(profile)))?;
    }
    Ok(())
}

pub(super) fn write(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let output = &mut csv::Writer::from_writer(output);
    let written = match (profile.lone_table(), profile.view.listing) {
        (Some(table), _) => write_table(&table, output),
        (_, Listing::Why) => write_table(&profile.findings_table(), output),
        (_, Listing::Kernels) => write_kernels(profile, output),
        _ => write_ranges(profile, output),
    };
    written.map_err(|error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    })?;
    output.flush()
}
