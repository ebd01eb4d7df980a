//! NVIDIA's CUPTI: the catalogue, GPU work, and metrics for each kernel.

mod activity;
mod backend;
mod calls;
mod chip;
mod driver;
mod host;
pub(crate) mod image;
mod kinds;
mod library;
mod measuring;
mod metrics;
mod profiler;
mod sys;
mod tracer;
mod tracing_sys;
mod vendor;

pub(crate) use chip::Chip;
pub(crate) use vendor::VENDOR;

use backend::{Cuda, Metrics};

const NAME: &str = "cupti";
