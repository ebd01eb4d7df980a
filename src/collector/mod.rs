//! The collector: takes markers through its C [`table`] and delivers each to the sinks and the recorder.
//!
//! After a thread's first marker nothing here uses the heap, and a marker that interrupts another on
//! its thread is dropped and counted. That makes markers safe in allocators and signal handlers.

pub(crate) mod absent;
mod entry_points;
mod fold;
mod lifecycle;
pub(crate) mod names;
mod outputs;
mod quick;
mod ranges;
mod slots;
mod stack;
mod started;
pub(crate) mod table;
mod thread;
mod vendors;

pub(crate) use entry_points::TABLE;
pub(crate) use outputs::settings;
pub(crate) use thread::{here, ignoring_markers};
