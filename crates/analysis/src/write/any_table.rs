//! Any analysis's table, for a terminal.

use super::layout::Sheet;
use super::terminal::LEAST_TREE_WIDTH;
use super::{columns, printable};
use crate::table::{Cell, Placement, Table};
use std::io::{self, Write};

/// The most rows shown of a table that was not asked for by itself.
const BESIDE_OTHERS: usize = 16;

/// Writes a table without the columns that are blank. Fields stand after a row's name, where they can wrap.
pub(super) fn write(table: &Table, output: &mut dyn Write) -> io::Result<()> {
    if table.rows.is_empty() {
        return writeln!(output, "{}", table.if_empty);
    }
    let most = if table.placement == Placement::Alone { usize::MAX } else { BESIDE_OTHERS };
    let (rows, rest) = table.rows.split_at(most.min(table.rows.len()));
    let (mut names, mut all) =
        (Vec::from_iter(rows.iter().map(|(name, _)| printable(name))), Vec::new());
    for column in table.columns() {
        let cells = rows.iter().map(|(_, cells)| &cells[column.place]);
        let texts = Vec::from_iter(cells.clone().map(|cell| columns::text(cell, column.unit)));
        if cells.clone().any(|cell| matches!(cell, Cell::Fields(_))) {
            let both = names.iter_mut().zip(texts).filter(|(_, fields)| !fields.is_empty());
            both.for_each(|(name, fields)| *name += &format!(" ({fields})"));
        } else if texts.iter().any(|text| !text.is_empty()) {
            all.push([column.heading.into()].into_iter().chain(texts).collect());
        }
    }
    let names = names.into_iter().map(Into::into).collect();
    Sheet { heading: table.subject, names, least_width: LEAST_TREE_WIDTH, columns: all }
        .write(output)?;
    if rest.is_empty() { Ok(()) } else { writeln!(output, "the JSON has {} more", rest.len()) }
}
