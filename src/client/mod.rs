//! The runtime where markers work: this library's side of the collector's table.

mod function_name;
mod future;
mod join;
mod markers;
mod preserve;
mod slot;
#[cfg(feature = "layer")]
pub(crate) mod spans;
mod switch;

pub(crate) use markers::{
    Handle, Path, SiteCache, Token, begin, begin_with, end, flush, is_on, mark, start,
};
pub(crate) use switch::Switch;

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
    pub use super::join::{own_table, table, table_if_any};
    pub use super::markers::{level, look_up};
    pub use crate::collector::table::{Event, INNERMOST, Table};

    /// The interface that the vendors' backends implement.
    pub mod backend {
        pub use crate::backend::*;
    }

    /// What they record of a GPU's work.
    pub mod gpu {
        pub use crate::gpu::*;
    }

    /// What they need of the system, as guests.
    pub mod os {
        pub use crate::os::{
            env::parse_switch, env::path, heap::for_good, library::Library, signals::blocked,
        };
        pub use crate::sink::roctx::path as roctx_path;
    }
}
