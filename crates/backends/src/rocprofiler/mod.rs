//! AMD Instinct: rocprofiler-sdk of ROCm 6.4 and 7, and ROCm's counter definitions.

mod agents;
mod backend;
mod counters;
pub(crate) mod definitions;
mod dispatch;
mod kinds;
mod passes;
mod records;
mod sampling;
pub(crate) mod sdk;
mod sys;
pub(crate) mod tool;
mod yaml;

pub(crate) use backend::{Devices, Dispatches, Rocm, check};
pub(crate) use definitions::Definitions;

/// The backends for counters of each dispatch, and of the whole device.
const PER_DISPATCH: &str = "rocprofiler";
const PER_DEVICE: &str = "rocprofiler_device";
