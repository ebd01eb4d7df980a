//! AMD Instinct: rocprofiler-sdk of ROCm 6.4 and 7, and ROCm's counter definitions.

mod agents;
mod backend;
mod counters;
pub(crate) mod definitions;
mod dispatch;
mod kinds;
pub(crate) mod opencl;
mod passes;
mod records;
mod sampling;
mod sdk;
mod sys;
mod tool;
mod vendor;
mod yaml;

pub(crate) use backend::check;
pub(crate) use definitions::Definitions;
pub(crate) use vendor::VENDOR;

use backend::{Devices, Dispatches, Rocm};

/// The backends for counters of each dispatch, and of the whole device.
const PER_DISPATCH: &str = "rocprofiler";
const PER_DEVICE: &str = "rocprofiler_device";
