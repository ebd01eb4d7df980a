//! The runtime where markers work: this library's side of the collector's table.

mod captured;
mod formatted;
mod function_name;
mod future;
mod join;
mod markers;
mod path;
mod preserve;
mod protocol;
mod slot;
#[cfg(feature = "layer")]
pub(crate) mod spans;
mod started;
mod switch;
mod tree;

pub(crate) use markers::{SiteCache, Token, begin, begin_with, end, flush, is_on, mark};
pub(crate) use path::Path;
pub(crate) use started::{Handle, start};
pub(crate) use switch::Switch;
pub(crate) use tree::capture;

// What `protocol` is built on.
use crate::{collector::table::Table, marker::field::Text};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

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
    pub use crate::collector::table::{Event, FOREIGN, INNERMOST, Name as TableName, Table};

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
            boundary::bytes, boundary::guarded, env::names_domain, env::parse_switch, env::path,
            heap::for_good, library::Library, library::pin, signals::blocked,
        };
        pub use crate::sink::roctx::{FILE_NAMES as ROCTX_FILE_NAMES, path as roctx_path};
    }

    /// NVTX's ABI, for the library that is its tool.
    pub mod nvtx {
        pub use crate::sink::nvtx::sys::*;
    }
}
