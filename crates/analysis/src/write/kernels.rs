//! Kernels in the table: all of them in a list, or each range's longest under the tree.

use super::layout::{Sheet, WIDTH};
use super::short_names::shortened;
use super::units::{duration, printable};
use super::{columns, notes, pruning};
use crate::Profile;
use crate::analyses::totals::{Tally, ranked};
use crate::names::NameId;
use crate::profile::{Listing, Metric, Row, Subject};
use foldhash::HashMap;
use std::cmp::Reverse;
use std::io::{self, Write};

const RANGES: usize = 10;
const KERNELS: usize = 3;
const CALLS: usize = 5;
/// What a line has left for a name, in a section and in the list. The JSON has the whole name.
const SECTION_WIDTH: usize = 76;
const LIST_WIDTH: usize = 46;
/// The most lines of all the ranges' sections under a long table.
const MOST_LINES: usize = 30;

/// The short name of each of the profile's kernels, by its whole name.
pub(super) fn short_names(profile: &Profile, width: usize) -> HashMap<String, String> {
    shortened(profile.all_kernels().into_iter().map(|kernel| kernel.name), width)
}

/// Writes the table of kernels, and gives the notes on its cells.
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
    let is_everything = profile.view.listing != Listing::Kernels;
    let outside =
        is_everything.then(|| ("(all GPU work, with any copies)", Subject::outside(profile)));
    let each = kernels.iter().map(|kernel| (&*short[&kernel.name], kernel.subject(profile)));
    let rows = Vec::from_iter(each.chain(outside));
    let subjects = Vec::from_iter(rows.iter().map(|&(_, subject)| subject));
    let chosen = columns::chosen(profile, Listing::Kernels, &all, &subjects);
    let render = |is_kept: &[bool], output: &mut dyn Write| {
        let kept = rows.iter().enumerate().filter(|&(place, _)| is_kept.get(place) != Some(&false));
        let (names, kept): (Vec<_>, Vec<_>) =
            kept.map(|(_, &(name, row))| (name.to_owned().into(), row)).unzip();
        let column = |metric: &&Metric<'_>| {
            let mut cells = columns::filled(metric, kept.iter().map(Some));
            // A counter's name goes below its backend's name, so that more columns fit beside the kernels' long names.
            cells[0] = cells[0].replacen(':', ":\n", 1);
            cells
        };
        let columns = chosen.iter().map(column).collect();
        let sheet = Sheet { heading: "kernel", names, least_width: LIST_WIDTH, columns };
        sheet.write(output).map(|()| kept.len() - usize::from(is_everything))
    };
    // Each kernel has a line in each of the tables that its columns take.
    if pruning::applies(profile, kernels.len() * chosen.len().div_ceil(5)) {
        let candidates =
            Vec::from_iter(subjects[..kernels.len()].iter().map(|&kernel| (kernel, true)));
        output.write_all(&pruning::pruned(profile, &candidates, &chosen, |is_kept, text| {
            render(is_kept, text)
        })?)?;
    } else {
        render(&[], output)?;
    }
    if is_everything && !profile.analyses.runtime_calls.0.is_empty() {
        writeln!(output)?;
        runtime_calls(profile, output)?;
    }
    Ok(notes::on_means(&shown)
        .into_iter()
        .chain(notes::on_cells(&shown, &chosen, &subjects))
        .collect())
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
    let top = Vec::from_iter(
        ranked(&profile.names, &profile.analyses.runtime_calls.0).into_iter().take(CALLS),
    );
    let short = shortened(top.iter().map(|&(id, _)| profile.names.demangled(id)), SECTION_WIDTH);
    section("Calls of the runtime", &top, |id| short[&profile.names.demangled(id)].clone(), output)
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
    let (all, is_long) = (launchers.len(), pruning::applies(profile, rows.len()));
    if all > RANGES || is_long {
        launchers.sort_by_key(|(_, own)| Reverse(own.ns));
        launchers.truncate(RANGES);
    }
    if !launchers.is_empty() || !profile.analyses.runtime_calls.0.is_empty() {
        writeln!(output)?;
    }
    let (short, mut more, mut lines) = (short_names(profile, SECTION_WIDTH), all, 0);
    for (row, own) in launchers {
        let title = row.map_or("Kernels outside any range".into(), |row| {
            format!("Kernels of {}", row.path().join(" / "))
        });
        let (name, mut text) = (|id| short[&profile.names.demangled(id)].clone(), Vec::new());
        section(&title, &own.top_kernels(&profile.names, KERNELS), name, &mut text)?;
        if let [_, copy_ns @ (1..)] = own.kernel_and_copy_ns() {
            writeln!(text, "{:>10}{:13}(copies, fills and maps)", duration(copy_ns), "")?;
        }
        lines += text.iter().filter(|&&byte| byte == b'\n').count();
        if is_long && lines > MOST_LINES && more < all {
            break;
        }
        output.write_all(&text)?;
        more -= 1;
    }
    if more > 0 {
        writeln!(output, "{more} more ranges launched less; --kernels lists every kernel")?;
    }
    if profile.analyses.runtime_calls.0.is_empty() {
        Ok(())
    } else {
        runtime_calls(profile, output)
    }
}
