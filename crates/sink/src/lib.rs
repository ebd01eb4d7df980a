//! The vendors' marker interfaces. Each is found at run time, and absent on most machines.

#![allow(missing_docs, reason = "most items are named after the vendors' calls")]

mod label;
pub mod nvtx;
pub mod roctx;
mod sinks;

pub use label::{Label, Message, Scratch, c_parts};
pub use sinks::{Ids, Owed, Pushed, Sinks};
