//! The vendors' libraries, one folder each, all found at run time.
//!
//! Only `librangemark.so` and the command link this crate, so it upgrades without rebuilding anyone's
//! library. Its Rust interface may change in any release.

#[macro_use]
mod abi;
pub mod catalogue;
mod cupti;
mod gpa;
mod kernel_filter;
mod launches;
mod nvml;
mod opencl;
mod per_kernel;
pub mod probe;
mod rocprofiler;
mod search;

pub use cupti::image::{Image, ImageRange, decode};
pub use cupti::tracer::inject;
pub use opencl::layer::{init_layer, layer_info};
pub use rocprofiler::tool::configure;

use rangemark_collector::counters::{self, Backend};
use rangemark_collector::devices::{self, Runtime};

/// Whose process a backend is in. Only in the command's own may it start a driver to ask it things.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Host,
    Command,
}

macro_rules! vendors {
    ($place:expr) => {
        &[
            &cupti::Metrics($place),
            &nvml::Nvml,
            &rocprofiler::Dispatches($place),
            &rocprofiler::Devices($place),
        ]
    };
}

/// Makes the backends known to the collector in `librangemark.so`.
pub fn register() {
    counters::register(&IN_HOST);
    devices::register(&RUNTIMES);
}

static RUNTIMES: &[&dyn Runtime] = &[&cupti::Cuda, &rocprofiler::Rocm, &opencl::OpenCl];
static IN_HOST: &[&dyn Backend] = vendors!(Place::Host);
static IN_COMMAND: &[&dyn Backend] = vendors!(Place::Command);

#[cfg(test)]
#[global_allocator]
static ALLOCATOR: fuzz::Capped = fuzz::Capped;
