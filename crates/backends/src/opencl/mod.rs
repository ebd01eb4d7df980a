//! OpenCL, as a layer of the ICD loader: it reaches every vendor's driver, and needs none of their tools.
//!
//! It turns profiling on in each queue, and reads each command's times once its event has completed. The
//! program sees the properties, events, reference counts and errors that it would without the layer.

mod commands;
mod events;
mod extensions;
mod kinds;
mod layer;
mod loader;
mod programs;
mod queues;
mod sys;
mod vendor;

pub(crate) use vendor::VENDOR;

const NAME: &str = "opencl";
