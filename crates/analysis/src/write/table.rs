//! The report as a table of at most 100 columns.
//!
//! Long names wrap and are never cut. Columns that do not fit go into a further table below.

use super::notes;
use super::units::{amount, duration, printable, rate};
use crate::Profile;
use crate::model::{Basis, Figure, GpuSum, Number, Row, Shown, Totals, Work};
use comfy_table::{CellAlignment, ColumnConstraint, Table, Width, presets};
use std::io::{self, Write};
use textwrap::core::display_width;

pub(super) const WIDTH: usize = 100;
const GAP: usize = 2;
/// The tree gives way to more columns until it is this narrow.
const LEAST_TREE_WIDTH: usize = 36;
/// Deeper rows are not indented further, and show their depth.
const MOST_INDENTS: usize = 10;

/// Laying out a row takes two kilobytes, so a long table is written in parts.
const ROWS_AT_ONCE: usize = 1000;

/// One line of the tree.
struct Line<'a> {
    /// What stands before its first line of text, and before any further ones.
    indents: [String; 2],
    text: String,
    content: Content<'a>,
    whole_ns: Option<u64>,
}

enum Content<'a> {
    Range(&'a Totals),
    Marks(u64),
    Outside,
}

struct Column {
    /// The heading first.
    cells: Vec<String>,
}

impl Column {
    /// None if no range has a value for it.
    fn new(
        heading: &str,
        lines: &[Line<'_>],
        missing: &str,
        cell: impl Fn(&Totals) -> Option<String>,
    ) -> Option<Self> {
        let (column, has_value) = Self::filled(heading, lines, missing, cell);
        has_value.then_some(column)
    }

    /// Says too whether any range has a value.
    fn filled(
        heading: &str,
        lines: &[Line<'_>],
        missing: &str,
        cell: impl Fn(&Totals) -> Option<String>,
    ) -> (Self, bool) {
        let mut has_value = false;
        let cells = lines.iter().map(|line| match line.content {
            Content::Range(totals) if totals.calls > 0 => {
                cell(totals).inspect(|_| has_value = true).unwrap_or_else(|| missing.into())
            }
            _ => String::new(),
        });
        let cells = [printable(heading)].into_iter().chain(cells).collect();
        (Self { cells }, has_value)
    }

    fn width(&self) -> usize {
        GAP + self.cells.iter().map(|cell| display_width(cell)).max().unwrap_or(0)
    }
}

fn lines<'a>(profile: &Profile, rows: &[Row<'a>]) -> Vec<Line<'a>> {
    let has_domains = rows.iter().any(|row| row.label.domain != rows[0].label.domain);
    // For each open depth, whether a sibling is still to come.
    let mut rails: Vec<bool> = Vec::new();
    let mut lines = Vec::new();
    for row in rows {
        rails.truncate(row.depth);
        rails.push(!row.is_last_child);
        let rail = |&goes_on: &bool| if goes_on { "│ " } else { "  " };
        let shown = &rails[1..rails.len().min(MOST_INDENTS + 1)];
        let below: String = shown.iter().map(rail).collect();
        let mut first: String = shown.iter().rev().skip(1).rev().map(rail).collect();
        first.extend(shown.last().map(|&goes_on| if goes_on { "├ " } else { "└ " }));

        let mut text =
            if row.label.name.is_empty() { "\"\"".into() } else { printable(&row.label.name) };
        if row.depth > MOST_INDENTS {
            text = format!("({}) {text}", row.depth);
        }
        if has_domains && row.parent_domain() != Some(&row.label.domain) {
            text += &format!(" [{}]", printable(&row.label.domain));
        }
        if row.marks > 0 {
            let first = if row.is_range() { first.replace('└', "├") } else { first.clone() };
            lines.push(Line {
                indents: [first, below.clone()],
                text: format!("{text} (mark)"),
                content: Content::Marks(row.marks),
                whole_ns: None,
            });
        }
        if row.is_range() {
            lines.push(Line {
                indents: [first, below.clone()],
                text,
                content: Content::Range(row.totals),
                whole_ns: row.whole_ns,
            });
        }
        if let (Some(key), parts @ [(Some(_), _), ..]) = (&profile.by, &row.parts()[..]) {
            let indent = below + rail(&row.has_children);
            lines.extend(parts.iter().map(|&(value, totals)| Line {
                indents: [indent.clone(), indent.clone()],
                text: printable(
                    &value.map_or_else(|| format!("no {key}"), |value| format!("{key} = {value}")),
                ),
                content: Content::Range(totals),
                whole_ns: row.whole_ns,
            }));
        }
    }
    lines
}

/// A range that never ended has its GPU work too.
fn gpu_columns(profile: &Profile, lines: &[Line<'_>]) -> [Option<Column>; 4] {
    let column = |heading: &str, number: &dyn Fn(&GpuSum) -> u64, unit: &str| {
        let totals = lines.iter().map(|line| match line.content {
            Content::Range(totals) => Some(totals),
            Content::Outside => Some(profile.outside_totals()),
            Content::Marks(_) => None,
        });
        let numbers: Vec<_> = totals
            .map(|totals| {
                totals.map(|totals| (totals, totals.gpu.as_ref().map_or(0, |gpu| number(&gpu.all))))
            })
            .collect();
        let cell = |&(totals, number): &(&Totals, u64)| {
            format!(
                "{}{}",
                if profile.is_gpu_complete(totals) { "" } else { "≥" },
                amount(Number::Integer(number.into()), unit)
            )
        };
        let cells = numbers.iter().map(|number| number.as_ref().map(cell).unwrap_or_default());
        let is_shown = ["GPU", "launches"].contains(&heading)
            || numbers.iter().flatten().any(|&(_, number)| number > 0);
        (profile.gpu.is_traced && is_shown)
            .then(|| Column { cells: [heading.into()].into_iter().chain(cells).collect() })
    };
    [
        column("GPU", &|sum| sum.ns, "ns"),
        column("waiting", &|sum| profile.wait_ns(sum).unwrap_or(0), "ns"),
        column("launches", &|sum| sum.launches(0), ""),
        column("copied", &|sum| sum.bytes_copied().unwrap_or(0), "B"),
    ]
}

fn columns(profile: &Profile, shown: &[Shown<'_>], lines: &[Line<'_>]) -> Vec<Column> {
    let counts = |heading: &str, cell: &dyn Fn(&Content<'_>) -> Option<u64>| {
        let cells = lines
            .iter()
            .map(|line| cell(&line.content).map(|count| count.to_string()).unwrap_or_default());
        Some(Column { cells: [heading.into()].into_iter().chain(cells).collect() })
            .filter(|column| column.cells[1..].iter().any(|cell| !cell.is_empty()))
    };
    let share = |line: &Line<'_>| match (&line.content, line.whole_ns) {
        (Content::Range(totals), Some(whole)) if totals.calls > 0 => {
            format!("{:.1}%", 100.0 * totals.total_ns as f64 / whole.max(1) as f64)
        }
        (Content::Range(totals), None) if totals.calls > 0 => "n/a".into(),
        _ => String::new(),
    };
    let per_second = |totals: &Totals, work: Option<Work>| match work?.total() {
        Some(_) => profile.shown_rate(totals, work?).map(rate),
        None => Some("n/a".into()),
    };
    let mut columns = vec![
        counts("calls", &|content| match *content {
            Content::Range(totals) => Some(totals.calls),
            Content::Marks(count) => Some(count),
            Content::Outside => None,
        }),
        counts("open", &|content| match content {
            Content::Range(totals) if totals.open > 0 => Some(totals.open),
            _ => None,
        }),
        Column::new("total", lines, "", |totals| Some(duration(totals.total_ns))),
        Column::new("self", lines, "", |totals| Some(duration(totals.self_ns))),
        Some(Column {
            cells: ["share".into()].into_iter().chain(lines.iter().map(share)).collect(),
        })
        .filter(|column| column.cells[1..].iter().any(|cell| !cell.is_empty())),
        Column::new("FLOP/s", lines, "", |totals| per_second(totals, totals.flops())),
        Column::new("B/s", lines, "", |totals| per_second(totals, totals.bytes())),
    ];
    columns.extend(gpu_columns(profile, lines));
    if profile.job().is_some() {
        columns.extend([
            Column::new("rank min", lines, "", |totals| Some(duration(totals.spread()?.min_ns))),
            Column::new("mean", lines, "", |totals| Some(duration(totals.spread()?.mean_ns))),
            Column::new("max", lines, "", |totals| Some(duration(totals.spread()?.max_ns))),
            Column::new("slowest", lines, "", |totals| Some(totals.spread()?.slowest.to_string())),
        ]);
    }
    for counter in shown {
        let total = |figure: Figure| amount(figure.total, counter.unit);
        let mut column =
            Column::new(counter.name, lines, "n/a", |totals| counter.value(totals).ok().map(total));
        if let Some(outside) = counter.outside() {
            let cells = &mut column
                .get_or_insert_with(|| Column::filled(counter.name, lines, "n/a", |_| None).0)
                .cells;
            cells[lines.len()] = outside.map_or("n/a".into(), total);
        }
        let shared = Column::new(&format!("{} shared", counter.name), lines, "", |totals| {
            let figure =
                counter.value(totals).ok().filter(|figure| figure.basis == Basis::Shared)?;
            Some(amount(figure.shared?, counter.unit))
        });
        columns.extend([column, shared]);
    }
    columns.into_iter().flatten().collect()
}

fn render(lines: &[Line<'_>], columns: &[Column], output: &mut dyn Write) -> io::Result<()> {
    let room = WIDTH.saturating_sub(columns.iter().map(Column::width).sum()).max(LEAST_TREE_WIDTH);
    let wrapped = lines.iter().map(|Line { indents: [first, further], text, .. }| {
        let further = format!("{further}  ");
        textwrap::fill(
            text,
            textwrap::Options::new(room).initial_indent(first).subsequent_indent(&further),
        )
    });
    let tree: Vec<_> = ["range".into()].into_iter().chain(wrapped).collect();
    let tree_width = tree.iter().flat_map(|cell| cell.lines()).map(display_width).max();
    let widths: Vec<_> = tree_width.into_iter().chain(columns.iter().map(Column::width)).collect();

    for start in (0..tree.len()).step_by(ROWS_AT_ONCE) {
        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        for (index, name) in tree.iter().enumerate().skip(start).take(ROWS_AT_ONCE) {
            table.add_row(
                [name].into_iter().chain(columns.iter().map(|column| &column.cells[index])),
            );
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

pub(super) fn write(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let (rows, counters) = (profile.rows(), profile.shown());
    let mut lines = lines(profile, &rows);
    if super::has_outside(profile, &counters) {
        let (indents, text) = (Default::default(), super::OUTSIDE.into());
        lines.push(Line { indents, text, content: Content::Outside, whole_ns: None });
    }
    let columns = columns(profile, &counters, &lines);
    let widest_line =
        lines.iter().map(|line| display_width(&line.indents[0]) + display_width(&line.text)).max();
    let room = WIDTH - widest_line.unwrap_or(0).clamp("range".len(), LEAST_TREE_WIDTH);

    let mut rest = &columns[..];
    while !rest.is_empty() {
        let fitting = (1..=rest.len())
            .rfind(|&count| rest[..count].iter().map(Column::width).sum::<usize>() <= room);
        let shown;
        (shown, rest) = rest.split_at(fitting.unwrap_or(1));
        render(&lines, shown, output)?;
        if !rest.is_empty() {
            writeln!(output)?;
        }
    }
    if lines.is_empty() {
        let has_any = !profile.all_rows().is_empty();
        writeln!(
            output,
            "{}",
            if has_any { "No range passes the filters." } else { "No ranges were recorded." }
        )?;
    }
    super::kernels::write(profile, &rows, output)?;
    let notes = notes::all(profile, &counters, &rows);
    if !notes.is_empty() {
        writeln!(output)?;
    }
    let wrapping = textwrap::Options::new(WIDTH).subsequent_indent("  ");
    notes.iter().try_for_each(|note| writeln!(output, "{}", textwrap::fill(note, &wrapping)))
}
