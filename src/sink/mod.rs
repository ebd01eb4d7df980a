//! The vendors' marker interfaces. Each is found at run time, and absent on most machines.

pub(crate) mod nvtx;
pub(crate) mod roctx;
