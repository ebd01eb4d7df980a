//! The vendors' marker interfaces. Each is found at run time, and absent on most machines.

#![allow(missing_docs, reason = "most items are named after the vendors' calls")]

mod label;
pub mod nvtx;
pub mod roctx;
mod sinks;

pub use label::{Label, Message, Scratch, c_parts};
pub use sinks::{Ids, Owed, Pushed, Sinks};

/// The hint for a domain that is on in a process with no sink and no recording.
pub fn say_that_nothing_listens(domain: &[u8]) {
    rangemark_sys::message::warn_once!(
        "ranges of \"{}\" are on, but nothing listens; use `rangemark run`, rocprofv3 or nsys, or set \
         RANGEMARK_OUTPUT to a directory",
        rangemark_sys::text::Shown(domain)
    );
}
