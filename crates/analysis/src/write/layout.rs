//! Laying out a table in 100 columns.
//!
//! Long names wrap and are never cut. Columns that do not fit go into a further table below.

use comfy_table::{CellAlignment, ColumnConstraint, Table, Width, presets};
use std::io::{self, Write};
use textwrap::core::display_width;

pub(crate) const WIDTH: usize = 100;
const GAP: usize = 2;
/// Laying out a row takes two kilobytes, so a long table is written in parts.
const ROWS_AT_ONCE: usize = 1000;

/// What a row is of.
#[derive(Default)]
pub(crate) struct Name {
    /// What stands before the name's first line of text, and before any further lines.
    pub(super) indents: [String; 2],
    pub(super) text: String,
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// A column's cells, the heading first.
pub(crate) type Column = Vec<String>;

fn width(column: &Column) -> usize {
    GAP + column.iter().flat_map(|cell| cell.lines()).map(display_width).max().unwrap_or(0)
}

pub(crate) struct Sheet {
    pub(crate) heading: &'static str,
    pub(crate) names: Vec<Name>,
    /// The names give way to more columns until they are this narrow.
    pub(crate) least_width: usize,
    pub(crate) columns: Vec<Column>,
}

impl Sheet {
    fn render(&self, columns: &[Column], output: &mut dyn Write) -> io::Result<()> {
        let room = WIDTH.saturating_sub(columns.iter().map(width).sum()).max(self.least_width);
        let wrapped = self.names.iter().map(|Name { indents: [first, further], text }| {
            let further = format!("{further}  ");
            textwrap::fill(
                text,
                textwrap::Options::new(room).initial_indent(first).subsequent_indent(&further),
            )
        });
        let names: Vec<_> = [self.heading.into()].into_iter().chain(wrapped).collect();
        let names_width = names.iter().flat_map(|cell| cell.lines()).map(display_width).max();
        let widths: Vec<_> = names_width.into_iter().chain(columns.iter().map(width)).collect();

        for start in (0..names.len()).step_by(ROWS_AT_ONCE) {
            let mut table = Table::new();
            table.load_style(presets::NOTHING);
            for (index, name) in names.iter().enumerate().skip(start).take(ROWS_AT_ONCE) {
                table
                    .add_row([name].into_iter().chain(columns.iter().map(|column| &column[index])));
            }
            for (index, column) in table.column_iter_mut().enumerate() {
                column.set_padding((0, 0));
                column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(
                    widths[index] as u16,
                )));
                column.set_cell_alignment(if index == 0 {
                    CellAlignment::Left
                } else {
                    CellAlignment::Right
                });
            }
            writeln!(output, "{}", table.trim_fmt())?;
        }
        Ok(())
    }

    /// What the names leave of a line.
    fn room(&self) -> usize {
        let widest = self
            .names
            .iter()
            .map(|name| display_width(&name.indents[0]) + display_width(&name.text));
        WIDTH - widest.max().unwrap_or(0).clamp(self.heading.len(), self.least_width)
    }

    pub(super) fn is_one_table(&self) -> bool {
        self.columns.iter().map(width).sum::<usize>() <= self.room()
    }

    pub(crate) fn write(&self, output: &mut dyn Write) -> io::Result<()> {
        let (room, mut rest) = (self.room(), &self.columns[..]);
        loop {
            let fitting = (1..=rest.len())
                .rfind(|&count| rest[..count].iter().map(width).sum::<usize>() <= room);
            let shown;
            (shown, rest) = rest.split_at(fitting.unwrap_or(rest.len().min(1)));
            self.render(shown, output)?;
            if rest.is_empty() {
                return Ok(());
            }
            writeln!(output)?;
        }
    }
}
