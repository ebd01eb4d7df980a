//! The collector: takes markers through its C [`TABLE`], and delivers each to the sinks and the recorder.
//!
//! After a thread's first marker nothing on a marker's way uses the heap, and a marker that interrupts
//! another on its thread is dropped and counted. That makes markers safe in allocators and signal handlers.
//!
//! This crate's Rust interface may change in any release.

// A module uses only those above it, which a test checks.
mod tallies;

mod epoch;

mod lease;

mod reentrancy;

mod names;

mod shapes;

mod recorder;

pub mod counters;

mod outputs;

mod background;
pub mod devices;

mod sampler;

mod relatives;

mod window;

mod threads;

mod attach;

pub use attach::attend;
pub use threads::TABLE;

#[cfg(test)]
#[path = "../../../tests/unit/variable_mutations.rs"]
mod variable_mutations;

#[cfg(test)]
#[global_allocator]
static ALLOCATOR: fuzz::Capped = fuzz::Capped;
