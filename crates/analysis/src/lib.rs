//! The inside of the `rangemark` command. Readers give events, analyses consume them, findings are
//! drawn from the results, and writers render the results and findings.
//!
//! Programs should use the command's JSON; this crate's Rust interface may change in any release.

mod analyses;
mod coverage;
mod diff;
mod event;
mod export;
mod feed;
mod findings;
mod names;
mod profile;
mod read;
mod saved;
mod select;
mod table;
mod write;

#[doc(hidden)]
pub use {
    diff::{Asked, Diff, Judge, Threshold, Verdict},
    export::{Export, export},
    profile::{Definition, GivenPeaks, Listing, Profile, View},
    read::{Options, is_input, read, read_runs},
    saved::VERSION as TOTALS_VERSION,
    select::{Filter, Naming, Rename, Selection},
    write::{Format, printable, replace_file},
};

/// The item at `index`, after growing the list to reach that index.
#[inline(always)]
fn slot<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    #[cold]
    fn grow<T: Default>(list: &mut Vec<T>, length: usize) {
        list.resize_with(length, T::default);
    }
    if list.len() <= index {
        grow(list, index + 1);
    }
    &mut list[index]
}

/// Adds without overflow, since any number may come from a damaged file.
#[inline(always)]
fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

/// The median. With an even number of values, the mean of the middle two.
fn median(values: impl Iterator<Item = u64>) -> Option<u64> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    let last = values.len().checked_sub(1)?;
    Some(values[last / 2].midpoint(values[last.div_ceil(2)]))
}
