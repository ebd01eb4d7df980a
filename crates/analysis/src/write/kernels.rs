//! Kernels in the table: all of them in a list, or each range's longest under the tree.

use super::layout::{Sheet, WIDTH};
use super::short_names::shortened;
use super::units::{duration, printable};
use super::{columns, notes};
use crate::Profile;
use crate::model::{Listing, Metric, NameId, Row, Subject, Tally};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::io::{self, Write};

const RANGES: usize = 10;
const KERNELS: usize = 3;
const CALLS: usize = 5;
/// What a line has left for a name, in a section and in the list. The JSON has all of it.
const SECTION_WIDTH: usize = 76;
const LIST_WIDTH: usize = 62;

/// The short name of each of the profile's kernels, by its whole one.
pub(super) fn short_names(profile: &Profile, width: usize) -> HashMap<String, String> {
    shortened(profile.all_kernels().into_iter().map(|kernel| kernel.name), width)
}

/// Gives the notes on its cells.
pub(super) fn write_table(profile: &Profile, output: &mut dyn Write) -> io::Result<Vec<String>> {
    let (kernels, shown) = (profile.kernels(), profile.shown());
    if kernels.is_empty() {
        let cause = match profile.all_kernels().is_empty() {
            true => "No kernels were recorded. To trace them, use `rangemark run --gpu`.",
            false => "No kernel passes the filters.",
        };
        return writeln!(output, "{cause}").map(|()| Vec::new());
    }
    let (short, all) = (short_names(profile, LIST_WIDTH), Metric::of_kernels(&shown));
    let mut names = Vec::from_iter(kernels.iter().map(|kernel| short[&kernel.name].clone().into()));
    let mut subjects = Vec::from_iter(kernels.iter().map(|kernel| kernel.subject(profile)));
    let is_everything = profile.view.listing != Listing::Kernels;
    if is_everything {
        names.push("(all GPU work, with any copies)".to_owned().into());
        subjects.push(Subject::outside(profile));
    }
    let chosen = columns::chosen(profile, Listing::Kernels, &all, &subjects);
    let column = |metric: &&Metric<'_>| {
        let mut cells = columns::filled(metric, subjects.iter().map(Some));
        // A counter's name goes below its backend's, so that more fit beside these long names.
        cells[0] = cells[0].replacen(':', ":\n", 1);
        cells
    };
    let columns = chosen.iter().map(column).collect();
    Sheet { heading: "kernel", names, least_width: LIST_WIDTH, columns }.write(output)?;
    if is_everything && !profile.gpu.calls.is_empty() {
        writeln!(output)?;
        runtime_calls(profile, output)?;
    }
    Ok(notes::on_cells(&shown, &chosen, &subjects))
}

fn section(
    title: &str,
    top: &[(NameId, Tally)],
    name: impl Fn(NameId) -> String,
    output: &mut dyn Write,
) -> io::Result<()> {
    writeln!(output, "{}", textwrap::fill(&printable(title), WIDTH))?;
    top.iter().try_for_each(|&(id, Tally { count, ns })| {
        writeln!(output, "{:>10}{count:>10}×  {}", duration(ns), name(id))
    })
}

fn runtime_calls(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let top = Vec::from_iter(profile.gpu.ranked(&profile.gpu.calls).into_iter().take(CALLS));
    let short = shortened(top.iter().map(|&(id, _)| profile.gpu.demangled(id)), SECTION_WIDTH);
    section("Calls of the runtime", &top, |id| short[&profile.gpu.demangled(id)].clone(), output)
}

/// What the ranges with the most work of their own launched, and the runtimes' longest calls.
pub(super) fn write_sections(
    profile: &Profile,
    rows: &[Row<'_>],
    output: &mut dyn Write,
) -> io::Result<()> {
    let ranges = rows.iter().filter(|row| row.is_match).map(|row| (Some(row), row.totals));
    let outside = profile.filter.within.is_empty().then(|| (None, profile.outside_totals()));
    let all =
        ranges.chain(outside).filter_map(|(row, totals)| Some((row, &totals.gpu.as_ref()?.own)));
    let mut launchers = Vec::from_iter(all.filter(|(_, own)| own.ns > 0 || own.launches(0) > 0));
    let more = launchers.len().saturating_sub(RANGES);
    if more > 0 {
        launchers.sort_by_key(|(_, own)| Reverse(own.ns));
        launchers.truncate(RANGES);
    }
    if !launchers.is_empty() || !profile.gpu.calls.is_empty() {
        writeln!(output)?;
    }
    let short = short_names(profile, SECTION_WIDTH);
    for (row, own) in launchers {
        let title = row.map_or("Kernels outside any range".into(), |row| {
            format!("Kernels of {}", row.path().join(" / "))
        });
        let name = |id| short[&profile.gpu.demangled(id)].clone();
        section(&title, &profile.gpu.top_kernels(own, KERNELS), name, output)?;
        if let [_, copy_ns @ (1..)] = own.kernel_and_copy_ns() {
            writeln!(output, "{:>10}{:13}(copies, fills and maps)", duration(copy_ns), "")?;
        }
    }
    if more > 0 {
        writeln!(output, "{more} more ranges launched less; --kernels lists every kernel")?;
    }
    if profile.gpu.calls.is_empty() { Ok(()) } else { runtime_calls(profile, output) }
}
