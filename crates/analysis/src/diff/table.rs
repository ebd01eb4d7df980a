//! A comparison as text: for a terminal, and as Markdown for a pull request.

use super::explain::Quote;
use super::sample::{Sample, change, difference, percent};
use super::{Change, Diff};
use crate::event::Number;
use crate::table::{Cell, NS, Unit};
use crate::write::{Sheet, WIDTH, cell_text, printable, quantity, shortened};
use itertools::Itertools;
use std::io::{self, Write};

const KERNEL_WIDTH: usize = 50;
const LEAST_NAME_WIDTH: usize = 24;
/// More rows than this are shown only where they fail, or are asked for.
const ROWS: usize = 25;

pub(super) fn signed(change: Option<f64>) -> String {
    change.map(|percent| format!("{percent:+.1}%")).unwrap_or_default()
}

pub(super) fn signed_quantity(cell: &Cell, unit: Unit<'_>) -> String {
    let Some(value) = cell.number().map(Number::to_f64) else { return String::new() };
    let (bound, sign) =
        (if cell.exact().is_some() { "" } else { "≥" }, if value < 0.0 { "-" } else { "+" });
    format!("{bound}{sign}{}", quantity(Number::Float(value.abs()), unit))
}

/// Within a code span nothing is a link, a mention or markup.
fn code(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) =
        ("`".repeat(longest + 1), if longest > 0 || text.trim() != text { " " } else { "" });
    let text = if text.is_empty() { "\"\"".into() } else { printable(text) };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// A table's heading, its rows' names, and its columns with their headings first.
type Cells = (&'static str, Vec<String>, Vec<Vec<String>>);

fn column<T>(heading: &str, rows: &[T], cell: impl Fn(&T) -> String) -> Vec<String> {
    [heading.into()].into_iter().chain(rows.iter().map(cell)).collect()
}

impl Change {
    pub(super) fn calls(&self) -> String {
        self.sides()
            .into_iter()
            .filter_map(|side| Some(side?.calls?.to_string()))
            .dedup()
            .join(" → ")
    }

    pub(super) fn verdict(&self) -> &'static str {
        match () {
            () if self.fails && self.cause.is_some() => "FAILS",
            () if self.fails => "by a child",
            () if self.cause.is_some() => "the cause",
            () if self.undecided => "undecided",
            () => "",
        }
    }

    pub(super) fn counter(&self, name: &str) -> Option<f64> {
        let [before, after] = self.sides().map(|side| *side?.counters.get(name)?);
        percent([before?, after?])
    }
}

impl Diff {
    /// The counters whose change has a column.
    pub(super) fn counters(&self) -> Vec<&String> {
        let counters = self.ranges.iter().find_map(|change| change.after.as_ref());
        let counters = counters.into_iter().flat_map(|side| side.counters.keys());
        counters.filter(|name| **name != self.metric).collect()
    }

    /// Whether GPU time has columns beside the metric's.
    pub(super) fn shows_gpu(&self) -> bool {
        let has_time = |row: &Change| row.gpu().iter().flatten().any(|it| it.median.to_f64() > 0.0);
        !self.has_column && !self.by_kernel && self.ranges.iter().any(has_time)
    }

    /// What the metric's columns are of, in a word.
    pub(super) fn metric_label(&self) -> &str {
        match () {
            () if self.has_column => &self.metric,
            () if self.by_kernel => "GPU",
            () => "host",
        }
    }

    fn whole_cells(&self) -> Cells {
        let (rows, time) = (&self.whole, |side| cell_text(&Sample::cell(side), NS));
        let columns = vec![
            column("before", rows, |row| time(row.before)),
            column("after", rows, |row| time(row.after)),
            column("change", rows, |row| signed(change(row.sides()))),
        ];
        ("whole", rows.iter().map(|row| row.label.into()).collect(), columns)
    }

    /// The cells of the table of ranges, and how many rows are left out.
    fn range_cells(&self, quote: Quote) -> (Cells, usize) {
        let most = if self.shows_all { usize::MAX } else { ROWS };
        let rows = self
            .ranges
            .iter()
            .enumerate()
            .filter(|(place, row)| *place < most || row.cause.is_some());
        let (rows, unit) = (&Vec::from_iter(rows.map(|(_, row)| row)), self.unit.unit());
        let kernels = shortened(
            rows.iter().filter(|_| self.by_kernel).map(|row| self.name(row)),
            KERNEL_WIDTH,
        );
        let name = |row: &&Change| match self.by_kernel {
            true => quote(&kernels[&self.name(row)]),
            false => quote(&abridged(&self.tree().path(row.node))),
        };
        let text = |side, unit| cell_text(&Sample::cell(side), unit);
        let (has_gpu, is_tree) = (self.shows_gpu(), !self.has_column && self.metric == "total_ns");
        let own = |row: &&Change, place| {
            signed_quantity(&Cell::Exact(Number::Float(row.own_change(place))), NS)
        };
        let mut columns = vec![
            column("", rows, |row| row.verdict().into()),
            column(if self.by_kernel { "launches" } else { "calls" }, rows, |row| row.calls()),
            // Beside the GPU's columns there is no room for the time before.
            column("before", rows, |row| text(row.metrics()[0].filter(|_| !has_gpu), unit)),
            column(if has_gpu { "host after" } else { "after" }, rows, |row| {
                text(row.metrics()[1], unit)
            }),
            column("change", rows, |row| {
                if row.status == "kept" {
                    signed(row.metric_change_percent)
                } else {
                    row.status.into()
                }
            }),
        ];
        if has_gpu {
            columns.extend([
                column("GPU before", rows, |row| text(row.gpu()[0], NS)),
                column("after", rows, |row| text(row.gpu()[1], NS)),
                column("difference", rows, |row| signed_quantity(&difference(row.gpu()), NS)),
            ]);
        } else if is_tree {
            columns.push(column("in itself", rows, |row| own(row, 0)));
        }
        let counters = self.counters().into_iter();
        columns.extend(
            counters.map(|name| column(&quote(name), rows, |row| signed(row.counter(name)))),
        );
        columns.retain(|column| column[1..].iter().any(|cell| !cell.is_empty()));
        let heading = if self.by_kernel { "kernel" } else { "range" };
        ((heading, rows.iter().map(name).collect(), columns), self.ranges.len() - rows.len())
    }

    pub(super) fn footnote(&self, left_out: usize, quote: Quote) -> String {
        let (before, after, name) = (self.runs.before, self.runs.after, quote(&self.metric));
        let figures = match before.max(after) {
            1 => format!("The figures are of {name}."),
            _ => format!("Medians of {name}; runs: {before} before, {after} after."),
        };
        match left_out {
            0 => figures,
            _ => format!(
                "{figures} {left_out} rows with smaller changes are left out; --all shows them."
            ),
        }
    }

    /// Writes the text for a terminal.
    pub fn write_table(&self, output: &mut dyn Write) -> io::Result<()> {
        let write = |(heading, names, columns): Cells, output: &mut dyn Write| {
            let names = names.into_iter().map(Into::into).collect();
            Sheet { heading, names, least_width: LEAST_NAME_WIDTH, columns }.write(output)?;
            writeln!(output)
        };
        write(self.whole_cells(), output)?;
        let (cells, left_out) = self.range_cells(printable);
        write(cells, output)?;
        writeln!(output, "{}\n", self.footnote(left_out, printable))?;
        let wrapping = textwrap::Options::new(WIDTH).subsequent_indent("  ");
        let wrapping = wrapping.word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.sentences(printable)
            .iter()
            .try_for_each(|it| writeln!(output, "{}", textwrap::fill(it, &wrapping)))
    }

    /// Writes GitHub's Markdown, with what its reader has to know of the inputs.
    pub fn write_markdown(&self, warnings: &[String], output: &mut dyn Write) -> io::Result<()> {
        let write = |(heading, names, columns): Cells, output: &mut dyn Write| {
            for (place, name) in [heading.into()].into_iter().chain(names).enumerate() {
                let cells = [&name].into_iter().chain(columns.iter().map(|column| &column[place]));
                // A table's cell ends at a bar even within a code span.
                writeln!(output, "| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))?;
                if place == 0 {
                    writeln!(output, "|:--{}|", "|--:".repeat(columns.len()))?;
                }
            }
            writeln!(output)
        };
        self.sentences(code).iter().try_for_each(|sentence| writeln!(output, "- {sentence}"))?;
        warnings.iter().try_for_each(|warning| writeln!(output, "- Note: {}", code(warning)))?;
        writeln!(output)?;
        write(self.whole_cells(), output)?;
        let (cells, left_out) = self.range_cells(code);
        write(cells, output)?;
        writeln!(output, "{}", self.footnote(left_out, code))
    }
}

/// Abridges a long path. A deep recursion's rows would otherwise grow with the square of its depth.
pub(super) fn abridged(path: &[&str]) -> String {
    const ENDS: usize = 8;
    match path.len().saturating_sub(2 * ENDS) {
        0 | 1 => path.join(" / "),
        more => {
            let [first, last] = [&path[..ENDS], &path[ENDS + more..]].map(|end| end.join(" / "));
            format!("{first} / ({more} more) / {last}")
        }
    }
}
