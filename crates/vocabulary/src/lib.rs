//! Names from outside that the collector and the readers must understand alike.

pub mod calls;
pub mod exchanges;
#[cfg(feature = "demangle")]
pub mod kernels;
pub mod launcher;
mod spelling;

pub use spelling::{is_same_name, suggestion};

/// Whether a thread of this name is one on which PyTorch runs backward passes.
pub fn is_autograd_thread(name: &str) -> bool {
    name.starts_with("pt_autograd_")
}
