//! The runtime where markers work: this library's side of the collector's table.

mod captured;
// What this copy does in a process that has no collector, and no `librangemark.so`.
#[cfg_attr(feature = "std", path = "embedded.rs")]
#[cfg_attr(not(feature = "std"), path = "forwarding/mod.rs")]
mod fallback;
mod formatted;
mod function_name;
mod future;
pub(crate) mod join;
mod launch;
pub(crate) mod made;
pub(crate) mod markers;
mod path;
mod preserve;
mod protocol;
mod request;
mod slot;
#[cfg(feature = "layer")]
pub(crate) mod spans;
mod started;
mod switch;
mod tree;
pub(crate) mod window;

pub(crate) use launch::{Ticket, launch};
pub(crate) use markers::{SiteCache, Token, begin, begin_with, end, flush, is_on, mark};
pub(crate) use path::Path;
pub(crate) use started::{Handle, start};
pub(crate) use switch::Switch;
pub(crate) use tree::capture;
pub(crate) use window::{start_recording, stop_recording};

// What `protocol` is built on.
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use rangemark_abi::{field::Text, table::Table};

#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($site:expr) => {{
        static __RANGEMARK_SITE: $crate::__private::Site = $site;
        &__RANGEMARK_SITE
    }};
}

pub(crate) mod exports {
    pub use super::future::Instrumented;
}
