//! The report for a terminal: the view's table, and under it the kernels, the notes and the findings.

use super::layout::{Name, Sheet, WIDTH};
use super::units::printable;
use super::{any_table, columns, kernels, notes, pruning};
use crate::Profile;
use crate::profile::{Listing, Metric, Row, Subject, retained};
use crate::table::Placement;
use std::io::{self, Write};

/// How many findings a table ends with.
const FINDINGS: usize = 3;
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
        if row.totals.marks > 0 {
            let first = if row.is_range() { first.replace('└', "├") } else { first.clone() };
            let name = Name { indents: [first, below.clone()], text: format!("{text} (mark)") };
            lines.push((name, Err(row.totals.marks)));
        }
        if row.is_range() {
            lines.push((Name { indents: [first, below.clone()], text }, Ok(row.subject())));
        }
        if let (Some(key), parts @ [(Some(_), _), ..]) = (&profile.names.by, &row.parts()[..]) {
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

/// The rows as a sheet, with the row for what no range caused, if there is one.
fn sheet(
    profile: &Profile,
    rows: &[Row<'_>],
    outside: Option<Subject<'_>>,
    chosen: &[&Metric<'_>],
) -> Sheet {
    let outside = outside.map(|subject| (super::OUTSIDE.to_owned().into(), Ok(subject)));
    let (names, contents): (Vec<_>, Vec<_>) =
        lines(profile, rows).into_iter().chain(outside).unzip();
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
    Sheet {
        heading: "range",
        names,
        least_width: LEAST_TREE_WIDTH,
        columns: chosen.iter().map(column).collect(),
    }
}

/// Writes the table of ranges, and gives the notes on its cells.
fn write_ranges(
    profile: &Profile,
    rows: &[Row<'_>],
    output: &mut dyn Write,
) -> io::Result<Vec<String>> {
    let shown = profile.shown();
    let outside = super::has_outside(profile, &shown).then(|| Subject::outside(profile));
    if rows.is_empty() && outside.is_none() {
        let has_any = !profile.all_rows().is_empty();
        let cause =
            if has_any { "No range passes the filters." } else { "No ranges were recorded." };
        return writeln!(output, "{cause}").map(|()| Vec::new());
    }
    let each = rows.iter().filter(|row| row.is_range()).flat_map(|row| {
        let parts = row.parts().into_iter().filter(|_| profile.names.by.is_some());
        [row.subject()].into_iter().chain(parts.map(|(_, part)| part))
    });
    let (subjects, all) = (Vec::from_iter(each.chain(outside)), Metric::all(&shown));
    let mut chosen = columns::chosen(profile, profile.listing(), &all, &subjects);
    // Marks alone have a count to show too.
    chosen.extend(all.first().filter(|_| subjects.is_empty() && chosen.is_empty()));
    if pruning::applies(profile, rows.len()) {
        let candidates = Vec::from_iter(rows.iter().map(|row| (row.subject(), row.depth == 0)));
        let kept = std::cell::Cell::new(Vec::new());
        output.write_all(&pruning::pruned(profile, &candidates, &chosen, |is_kept, text| {
            let (rows, mut chosen) = (retained(rows, |place| is_kept[place]), chosen.clone());
            loop {
                let sheet = sheet(profile, &rows, outside, &chosen);
                if sheet.is_one_table() || !columns::spare_one(profile, &mut chosen) {
                    kept.set(chosen);
                    return sheet.write(text).map(|()| rows.len());
                }
            }
        })?)?;
        chosen = kept.take();
    } else {
        sheet(profile, rows, outside, &chosen).write(output)?;
    }
    Ok(notes::on_cells(&shown, &chosen, &subjects))
}

fn write_tables(profile: &Profile, placement: Placement, output: &mut dyn Write) -> io::Result<()> {
    let tables = profile.analyses.tables(profile);
    let shown =
        tables.iter().filter(|table| table.placement == placement && !table.rows.is_empty());
    for (place, table) in shown.enumerate() {
        if place > 0 || placement == Placement::Below {
            writeln!(output)?;
        }
        any_table::write(table, output)?;
    }
    Ok(())
}

fn write_findings(profile: &Profile, most: usize, output: &mut dyn Write) -> io::Result<()> {
    let findings = profile.findings();
    if findings.is_empty() {
        return writeln!(output, "No finding: nothing that the input shows takes 5% of the time.");
    }
    let more = findings.len().checked_sub(most).filter(|&more| more > 0);
    let more = more.map(|more| format!(" (`report --why` has {more} more)")).unwrap_or_default();
    writeln!(output, "Where the time goes{more}:")?;
    for (finding, number) in findings.iter().take(most).zip(1..) {
        let number = format!("{number}. ");
        let indent = " ".repeat(number.len());
        let wrapping =
            textwrap::Options::new(WIDTH).initial_indent(&number).subsequent_indent(&indent);
        let wrapping = wrapping.word_splitter(textwrap::WordSplitter::NoHyphenation);
        writeln!(output, "{}", textwrap::fill(&printable(&finding.text), wrapping))?;
    }
    Ok(())
}

/// `report --why`.
fn write_why(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let mut head = Vec::new();
    write_tables(profile, Placement::Why, &mut head)?;
    let reason = profile.budget.as_ref().err().filter(|_| profile.coverage.is_traced);
    let reason = reason.map(|reason| printable(&format!("the devices have no budget: {reason}")));
    write_notes(&[Vec::from_iter(reason), notes::warnings(profile)].concat(), &mut head)?;
    if !head.is_empty() {
        output.write_all(head.trim_ascii_start()).and_then(|()| writeln!(output))?;
    }
    write_findings(profile, usize::MAX, output)
}

pub(super) fn write(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    if profile.view.listing == Listing::Why {
        return write_why(profile, output);
    }
    if let Some(table) = profile.lone_table() {
        any_table::write(&table, output)?;
        let more = match profile.lists_single_calls() {
            true => notes::all(profile, &profile.rows(), Vec::new()),
            false => Vec::from_iter(notes::missing_ranks(profile)),
        };
        return write_notes(&[table.notes, more].concat(), output);
    }
    let rows = profile.rows();
    let on_cells = if profile.lists_kernels() {
        kernels::write_table(profile, output)?
    } else {
        let on_cells = write_ranges(profile, &rows, output)?;
        kernels::write_sections(profile, &rows, output).map(|()| on_cells)?
    };
    write_tables(profile, Placement::Below, output)?;
    write_notes(&notes::all(profile, &rows, on_cells), output)?;
    if profile.has_ended_calls() || profile.own_sums().any(|own| own.ns > 0 || own.mpi_ns > 0) {
        writeln!(output).and_then(|()| write_findings(profile, FINDINGS, output))?;
    }
    Ok(())
}

fn write_notes(notes: &[String], output: &mut dyn Write) -> io::Result<()> {
    if !notes.is_empty() {
        writeln!(output)?;
    }
    let wrapping = textwrap::Options::new(WIDTH).subsequent_indent("  ");
    notes.iter().try_for_each(|note| writeln!(output, "{}", textwrap::fill(note, &wrapping)))
}
