//! AMD Instinct: ROCm's counter definitions, and the passes that they need.

mod definitions;
mod passes;
mod yaml;

pub(crate) use definitions::Definitions;
