//! Catalogue entries, plans and images as tables for a terminal.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};
use rangemark_analysis::printable;
use rangemark_backends::Image;
use rangemark_backends::catalogue::{Entry, Plan};

const WIDTH: u16 = 100;
/// The last column wraps, but not to less than this.
const LEAST_TEXT_WIDTH: u16 = 40;

/// Only the last column wraps, so that names can be copied.
pub(crate) fn table(rows: impl IntoIterator<Item = Vec<String>>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.add_rows(
        rows.into_iter().map(|row| Vec::from_iter(row.iter().map(|cell| printable(cell)))),
    );
    let mut fixed = table.column_max_content_widths();
    fixed.pop();
    table.set_width(
        WIDTH.max(fixed.iter().fold(LEAST_TEXT_WIDTH, |sum, width| sum.saturating_add(width + 2))),
    );
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, if index < fixed.len() { 2 } else { 0 }));
        if index < fixed.len() {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    table
}

pub(super) fn list(entries: &[Entry]) -> String {
    let row = |entry: &Entry| {
        let group = entry.group.clone().unwrap_or_default();
        vec![entry.name.clone(), group, entry.description.replace('\n', " ")]
    };
    let heading = ["name", "group", "description"].map(String::from).into();
    table([heading].into_iter().chain(entries.iter().map(row))).trim_fmt()
}

pub(super) fn show(entries: &[Entry]) -> String {
    let one = |entry: &Entry| {
        let list = |items: &Option<Vec<String>>| items.as_ref().map(|items| items.join(" "));
        let facts = [
            ("name", Some(entry.name.clone())),
            ("backend", Some(entry.backend.clone())),
            ("index", Some(entry.index.to_string())),
            ("group", entry.group.clone()),
            ("description", Some(entry.description.replace('\n', " "))),
            ("data type", entry.data_type.clone()),
            ("usage", entry.usage.clone()),
            ("unit", entry.unit.clone()),
            ("UUID", entry.uuid.clone()),
            ("sample type", entry.sample_type.clone()),
            ("definition", entry.expression.clone()),
            ("inputs", list(&entry.inputs)),
            ("endings", list(&entry.submetrics)),
        ];
        table(facts.into_iter().filter_map(|(key, value)| Some(vec![key.into(), value?])))
            .trim_fmt()
    };
    entries.iter().map(one).collect::<Vec<_>>().join("\n\n")
}

pub(super) fn plan(plan: &Plan) -> String {
    let count = format!("{} pass{}", plan.pass_count, if plan.pass_count == 1 { "" } else { "es" });
    let Some(passes) = &plan.passes else { return count };
    let rows =
        passes.iter().zip(1..).map(|(pass, number)| vec![format!("pass {number}"), pass.join(" ")]);
    format!("{count}\n{}", table(rows).trim_fmt())
}

pub(super) fn image(image: &Image) -> String {
    let plural = if image.range_count == 1 { "" } else { "s" };
    let title = format!("{} range{plural} on {}", image.range_count, printable(&image.chip));
    let Some(first) = image.ranges.first() else { return title };
    let heading = ["index", "name", "leaf"]
        .map(String::from)
        .into_iter()
        .chain(first.metrics.keys().cloned());
    let rows = image.ranges.iter().map(|range| {
        let values = range
            .metrics
            .values()
            .map(|value| value.map_or("n/a".into(), |value| value.to_string()));
        [range.index.to_string(), range.name.clone(), range.leaf.clone()]
            .into_iter()
            .chain(values)
            .collect()
    });
    let mut table = table([heading.collect()].into_iter().chain(rows));
    table.set_content_arrangement(ContentArrangement::Disabled);
    table
        .column_iter_mut()
        .skip(3)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    format!("{title}\n{}", table.trim_fmt())
}
