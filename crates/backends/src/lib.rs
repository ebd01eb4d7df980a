//! The vendors' libraries, one folder each, all found at run time. To add one, write its folder
//! with a [`Vendor`], and a line in the list below.
//!
//! Only `librangemark.so` and the command link this crate, so it upgrades without rebuilding anyone's
//! library. Its Rust interface may change in any release.

#[macro_use]
mod abi;
pub mod catalogue;
pub mod installation;
mod kernel_filter;
mod kineto;
mod launches;
mod per_kernel;
mod search;
pub mod vendor;

pub use cupti::image::{Image, ImageRange, decode};

use rangemark_collector::counters::{self, Backend};
use rangemark_collector::devices::{self, Runtime};
use std::sync::{LazyLock, OnceLock};
use vendor::Vendor;

macro_rules! vendors {
    ($($folder:ident,)*) => {
        $(mod $folder;)*

        /// What each folder supplies.
        pub const VENDORS: &[Vendor] = &[$($folder::VENDOR,)*];
    };
}

vendors! {
    cupti,
    nvml,
    rocprofiler,
    opencl,
    gpa,
}

/// Whose process a backend is in. Only in the command's own may it start a driver to ask it things.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Host,
    Command,
}

static JOIN: OnceLock<fn() -> bool> = OnceLock::new();

/// Makes the backends known to the collector in `librangemark.so`. `join` is for a runtime that calls
/// us before any marker: it starts the collector, and says whether that is this library's.
pub fn register(join: fn() -> bool) {
    static RUNTIMES: LazyLock<&[&dyn Runtime]> =
        LazyLock::new(|| Vec::from_iter(VENDORS.iter().filter_map(|vendor| vendor.runtime)).leak());
    static IN_HOST: LazyLock<&[&dyn Backend]> = LazyLock::new(|| backends(|vendor| vendor.in_host));
    JOIN.get_or_init(|| join);
    counters::register(&IN_HOST);
    devices::register(&RUNTIMES);
}

fn join() -> bool {
    JOIN.get().is_some_and(|join| join())
}

static IN_COMMAND: LazyLock<&[&dyn Backend]> =
    LazyLock::new(|| backends(|vendor| vendor.in_command));

fn backends(of: fn(&Vendor) -> &'static [&'static dyn Backend]) -> &'static [&'static dyn Backend] {
    Vec::from_iter(VENDORS.iter().flat_map(of).copied()).leak()
}

#[cfg(test)]
#[global_allocator]
static ALLOCATOR: fuzz::Capped = fuzz::Capped;
