//! The part of the table that names each range's longest kernels, and the runtimes' longest calls.

use super::units::{duration, printable};
use crate::Profile;
use crate::model::{NameId, Row, Tally};
use std::io::{self, Write};

const KERNELS: usize = 3;
const CALLS: usize = 5;
/// What a line has left for a name. The JSON has all of it.
const NAME_WIDTH: usize = 76;

fn section(
    profile: &Profile,
    title: &str,
    top: &[(NameId, Tally)],
    copy_ns: u64,
    output: &mut dyn Write,
) -> io::Result<()> {
    writeln!(output, "{}", textwrap::fill(&printable(title), super::table::WIDTH))?;
    for &(name, Tally { count, ns }) in top {
        let mut name = printable(&profile.gpu.demangled(name));
        if textwrap::core::display_width(&name) > NAME_WIDTH {
            let start = textwrap::core::Word::from(&name).break_apart(NAME_WIDTH - 1).next();
            name = format!("{}…", start.map_or("", |start| start.word));
        }
        writeln!(output, "{:>10}{count:>10}×  {name}", duration(ns))?;
    }
    if copy_ns > 0 {
        writeln!(output, "{:>10}{:13}(copies, fills and maps)", duration(copy_ns), "")?;
    }
    Ok(())
}

pub(super) fn write(profile: &Profile, rows: &[Row<'_>], output: &mut dyn Write) -> io::Result<()> {
    let launchers = rows.iter().filter(|row| row.is_match && row.totals.gpu.is_some());
    let launchers =
        launchers.map(|row| (format!("Kernels of {}", row.path().join(" / ")), row.totals));
    let mut sections = Vec::new();
    for (title, totals) in
        launchers.chain([("Kernels outside any range".into(), profile.outside_totals())])
    {
        sections.extend(totals.gpu.as_ref().map(|gpu| {
            (title, profile.gpu.top_kernels(&gpu.own, KERNELS), gpu.own.kernel_and_copy_ns()[1])
        }));
    }
    let calls = profile.gpu.ranked(&profile.gpu.calls).into_iter().take(CALLS);
    sections.push(("Calls of the runtime".into(), calls.collect(), 0));
    sections.retain(|(_, top, copy_ns)| !top.is_empty() || *copy_ns > 0);
    if !sections.is_empty() {
        writeln!(output)?;
    }
    sections
        .iter()
        .try_for_each(|(title, top, copy_ns)| section(profile, title, top, *copy_ns, output))
}
