//! Names from outside that the collector and the readers must understand alike.

pub mod calls;
#[cfg(feature = "demangle")]
pub mod kernels;
pub mod launcher;
mod spelling;

pub use spelling::{is_same_name, suggestion};
