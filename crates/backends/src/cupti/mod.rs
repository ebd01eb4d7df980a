//! NVIDIA's CUPTI: the catalogue, GPU work, and metrics for each kernel.

mod activity;
mod backend;
mod calls;
mod chip;
pub(crate) mod driver;
mod host;
pub(crate) mod image;
mod kinds;
mod library;
mod measuring;
mod metrics;
mod profiler;
mod sys;
pub(crate) mod tracer;
mod tracing_sys;

pub(crate) use backend::{Cuda, Metrics};
pub(crate) use chip::Chip;

const NAME: &str = "cupti";
