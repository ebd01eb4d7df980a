//! How OpenCL's loader is brought to us, and what `doctor` checks of it.

use super::layer::OpenCl;
use super::loader;
use crate::installation::{shared, variable};
use crate::vendor::{Check, Request, Variables, Vendor, listed};
use anyhow::{Result, anyhow};
use std::env;

#[rustfmt::skip]
pub(crate) const VENDOR: Vendor = Vendor {
    runtime: Some(&OpenCl),
    variables,
    checks: &[
        Check { name: "OpenCL loader", probe: || Ok(loader::with_layers()?.display().to_string()), gives: "run --gpu, through a layer", next_step: "install ocl-icd 2.3 or later, and put it first on the loader's path" },
        Check { name: "OpenCL device", probe: || listed(loader::devices()?, "OpenCL device"), gives: "run --gpu for OpenCL programs", next_step: "install the device's OpenCL driver, or PoCL for the CPU" },
    ],
    ..Vendor::NOTHING
};

fn variables(request: &Request<'_>) -> Result<Variables> {
    let is_wanted =
        request.wants_work || request.counts("cupti:") || request.counts("rocprofiler:");
    let Some(layer) = shared().filter(|_| is_wanted) else { return Ok(Vec::new()) };
    // The first layer is the nearest to the driver, so the others see the program's own calls.
    let list = variable("OPENCL_LAYERS");
    let others = list.iter().flat_map(env::split_paths).filter(|other| *other != layer);
    let layers = env::join_paths([layer.clone()].into_iter().chain(others));
    let layers = layers
        .map_err(|_| anyhow!("OpenCL cannot load {}, whose path has a colon", layer.display()));
    Ok(vec![("OPENCL_LAYERS", layers?)])
}
