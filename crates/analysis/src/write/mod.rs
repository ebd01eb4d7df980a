//! From a profile to a report. `docs/reports.md` describes each format.

mod any_table;
mod columns;
mod csv;
mod file;
pub(crate) mod html;
mod json;
mod json_row;
mod kernels;
mod layout;
mod notes;
mod pruning;
mod short_names;
mod terminal;
mod units;

pub(crate) use columns::text as cell_text;
pub use file::replace_file;
pub(crate) use file::{Draft, cannot_write};
pub(crate) use json::Streamed;
pub(crate) use layout::{Sheet, WIDTH};
pub(crate) use short_names::shortened;
pub use units::printable;
pub(crate) use units::{duration, listed, quantity};

use crate::Profile;
use crate::table::{Placement, Table};
use std::io::{self, Write};

/// The name of the row for what no range caused.
const OUTSIDE: &str = "(outside any range)";

fn has_outside(profile: &Profile, shown: &[crate::profile::Shown<'_>]) -> bool {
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
    /// The table that was asked for in place of the ranges, if there is one.
    fn lone_table(&self) -> Option<Table> {
        self.analyses.tables(self).into_iter().find(|table| table.placement == Placement::Alone)
    }

    /// Writes the report.
    pub fn write(&self, format: Format, output: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Table => terminal::write(self, output),
            Format::Json => json::write(self, output),
            Format::Html => html::write(self, output),
            Format::Csv => csv::write(self, output),
        }?;
        output.flush()
    }

    /// How many processes the profile's times are of.
    pub fn process_count(&self) -> usize {
        let first = self.coverage.processes.iter().map(|process| process.pass).min();
        self.coverage.processes.iter().filter(|process| Some(process.pass) == first).count()
    }

    /// What a reader of the totals has to know and a CSV file has no place for.
    pub fn warnings(&self) -> Vec<String> {
        notes::warnings(self).into_iter().chain(self.analyses.stacks.staleness()).collect()
    }
}
