//! NVIDIA's CUPTI.

mod chip;
mod host;
pub(crate) mod image;
mod library;
mod sys;

pub(crate) use chip::Chip;
