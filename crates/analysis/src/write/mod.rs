//! From a profile to a report. `docs/reports.md` describes each format.

mod columns;
mod csv;
mod file;
pub(crate) mod html;
mod json;
mod json_row;
mod kernels;
mod layout;
mod notes;
mod short_names;
mod slowest;
mod stacks;
mod table;
mod units;

pub use file::replace_file;
pub(crate) use file::{Draft, cannot_write};
pub(crate) use short_names::shortened;
pub use units::printable;
pub(crate) use units::quantity;

use crate::Profile;
use std::io::{self, Write};

/// The name of the row for what no range caused.
const OUTSIDE: &str = "(outside any range)";

fn has_outside(profile: &Profile, shown: &[crate::model::Shown<'_>]) -> bool {
    profile.filter.within.is_empty()
        && (profile.outside_totals().gpu.is_some()
            || shown.iter().any(|counter| counter.outside().is_some()))
}

/// The formats of `rangemark report`.
#[derive(Clone, Copy, Debug)]
pub enum Format {
    /// For a terminal of 100 columns.
    Table,
    /// For programs.
    Json,
    /// For spreadsheets.
    Csv,
    /// For a browser.
    Html,
}

impl Profile {
    /// Writes the report.
    pub fn write(&self, format: Format, output: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Table => table::write(self, output),
            Format::Json => json::write(self, output),
            Format::Html => html::write(self, output),
            Format::Csv => csv::write(self, output),
        }?;
        output.flush()
    }

    /// How many processes its times are of.
    pub fn process_count(&self) -> usize {
        let first = self.processes.iter().map(|process| process.pass).min();
        self.processes.iter().filter(|process| Some(process.pass) == first).count()
    }

    /// What a reader of the totals has to know and a CSV file has no place for.
    pub fn warnings(&self) -> Vec<String> {
        notes::warnings(self).into_iter().chain(stacks::staleness(self)).collect()
    }
}
