//! The runtime where markers work: this library's side of the collector's table.

mod captured;
// What this copy does in a process that has no collector, and no `librangemark.so`.
#[cfg_attr(feature = "std", path = "embedded.rs")]
#[cfg_attr(not(feature = "std"), path = "forwarding/mod.rs")]
pub(crate) mod fallback;
mod formatted;
mod function_name;
mod future;
mod guards;
pub(crate) mod join;
#[cfg(feature = "std")]
pub(crate) mod made;
mod markers;
mod preserve;
mod request;
mod route;
pub(crate) mod slot;
#[cfg(feature = "layer")]
pub(crate) mod spans;
mod switch;
pub(crate) mod window;

pub(crate) use captured::capture;
pub(crate) use guards::{Handle, Path, Ticket, Token};
pub(crate) use markers::{
    Description, begin, begin_with, end, flush, is_on, launch, launch_in, mark, start,
};
pub(crate) use switch::Switch;
pub(crate) use window::{start_recording, stop_recording};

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
