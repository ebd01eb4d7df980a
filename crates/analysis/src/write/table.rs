//! The report for a terminal: the view's table, and under it the kernels and the notes.

use super::layout::{Name, Sheet, WIDTH};
use super::units::printable;
use super::{columns, kernels, notes, slowest, stacks};
use crate::Profile;
use crate::model::{Metric, Row, Subject};
use std::io::{self, Write};

/// The tree gives way to more columns until it is this narrow.
pub(super) const LEAST_TREE_WIDTH: usize = 36;
/// Deeper rows are not indented further, and show their depth.
const MOST_INDENTS: usize = 10;

/// One line of the tree: a range's or a part's numbers, or how many marks there were.
type Line<'a> = (Name, Result<Subject<'a>, u64>);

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
            let name = Name { indents: [first, below.clone()], text: format!("{text} (mark)") };
            lines.push((name, Err(row.marks)));
        }
        if row.is_range() {
            lines.push((Name { indents: [first, below.clone()], text }, Ok(row.subject())));
        }
        if let (Some(key), parts @ [(Some(_), _), ..]) = (&profile.by, &row.parts()[..]) {
            let indent = below + rail(&row.has_children);
            lines.extend(parts.iter().map(|&(value, part)| {
                let text = columns::part(key, value);
                (
                    Name { indents: [indent.clone(), indent.clone()], text: printable(&text) },
                    Ok(part),
                )
            }));
        }
    }
    lines
}

/// Gives the notes on its cells.
fn write_ranges(
    profile: &Profile,
    rows: &[Row<'_>],
    output: &mut dyn Write,
) -> io::Result<Vec<String>> {
    let (mut lines, shown) = (lines(profile, rows), profile.shown());
    if super::has_outside(profile, &shown) {
        lines.push((super::OUTSIDE.to_owned().into(), Ok(Subject::outside(profile))));
    }
    if lines.is_empty() {
        let has_any = !profile.all_rows().is_empty();
        let cause =
            if has_any { "No range passes the filters." } else { "No ranges were recorded." };
        return writeln!(output, "{cause}").map(|()| Vec::new());
    }
    let (names, contents): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
    let (subjects, all) = (Vec::from_iter(contents.iter().flatten().copied()), Metric::all(&shown));
    let mut chosen = columns::chosen(profile, profile.listing(), &all, &subjects);
    // Marks alone have a count to show too.
    chosen.extend(all.first().filter(|_| subjects.is_empty() && chosen.is_empty()));
    let column = |metric: &&Metric<'_>| {
        let mut cells = columns::filled(metric, contents.iter().map(|line| line.as_ref().ok()));
        for (cell, line) in cells[1..].iter_mut().zip(&contents).filter(|_| metric.name == "calls")
        {
            if let Err(marks) = line {
                *cell = marks.to_string();
            }
        }
        cells
    };
    let columns = chosen.iter().map(column).collect();
    Sheet { heading: "range", names, least_width: LEAST_TREE_WIDTH, columns }.write(output)?;
    Ok(notes::on_cells(&shown, &chosen, &subjects))
}

pub(super) fn write(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    if profile.stacks.is_some() {
        let own = stacks::write_table(profile, output)?;
        return write_notes(&[own, Vec::from_iter(notes::missing_ranks(profile))].concat(), output);
    }
    let rows = profile.rows();
    let on_cells = if profile.slowest.is_some() {
        slowest::write_table(profile, output).map(|()| Vec::new())?
    } else if profile.lists_kernels() {
        kernels::write_table(profile, output)?
    } else {
        let on_cells = write_ranges(profile, &rows, output)?;
        kernels::write_sections(profile, &rows, output).map(|()| on_cells)?
    };
    write_notes(&notes::all(profile, &rows, on_cells), output)
}

fn write_notes(notes: &[String], output: &mut dyn Write) -> io::Result<()> {
    if !notes.is_empty() {
        writeln!(output)?;
    }
    let wrapping = textwrap::Options::new(WIDTH).subsequent_indent("  ");
    notes.iter().try_for_each(|note| writeln!(output, "{}", textwrap::fill(note, &wrapping)))
}
