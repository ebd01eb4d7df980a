//! The inside of the `rangemark` command: readers, one model, and writers.
//!
//! Every reader adds calls to one `Profile`, a tree of paths. Reports show that tree, and exports
//! take the events as they pass. Programs should use the command's JSON; this crate's Rust interface
//! may change in any release.

mod diff;
mod export;
mod model;
mod read;
mod write;

#[doc(hidden)]
pub use {
    diff::{Diff, Threshold},
    export::{Export, export},
    model::{Definition, Filter, Listing, Naming, Profile, Rename, Selection, View},
    read::{Options, is_input, read, read_runs},
    write::{Format, printable, replace_file},
};
