//! The vendors' libraries, one folder each, all found at run time.
//!
//! Only `librangemark.so` and the command link this crate, so it upgrades without rebuilding anyone's
//! library. Its Rust interface may change in any release.

pub mod catalogue;
mod cupti;
mod gpa;
mod rocprofiler;
mod search;

pub use cupti::image::{Image, ImageRange, decode};

#[cfg(test)]
#[path = "../../tests/unit/c_header.rs"]
mod c_header;
#[cfg(test)]
#[path = "../../tests/suite/harness/fetched.rs"]
mod fetched;
