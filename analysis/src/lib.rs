//! The inside of the `rangemark` command: readers, one model, and writers.
//!
//! Every reader adds calls to one `Profile`, a tree of paths, and every writer shows that tree.
//! Programs should use the command's JSON; this crate's Rust interface may change in any release.

mod model;
mod read;
mod write;

#[doc(hidden)]
pub use {
    model::Definition, model::Profile, read::is_recording, read::read, write::Format,
    write::printable,
};
