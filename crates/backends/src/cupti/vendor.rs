//! How CUDA's driver is brought to us, and what `doctor` checks of NVIDIA's software.

use super::driver::Driver;
use super::{Cuda, Metrics};
use crate::Place;
use crate::installation::{shared, variable};
use crate::vendor::{Check, Request, Variables, Vendor, listed, may_monitor};
use anyhow::{Result, bail, ensure};
use rangemark_sys::boundary::guarded;
use std::ffi::c_int;

const INJECTION: &str = "CUDA_INJECTION64_PATH";

#[rustfmt::skip]
pub(crate) const VENDOR: Vendor = Vendor {
    runtime: Some(&Cuda),
    in_host: &[&Metrics(Place::Host)],
    in_command: &[&Metrics(Place::Command)],
    variables,
    checks: &[
        Check { name: "NVIDIA GPU", probe: devices, gives: "everything of NVIDIA's below", next_step: "run on a node with a GPU; in a container, pass it in with --gpus" },
        Check { name: "CUPTI", probe: library, gives: "run --gpu, and counters --device GH100", next_step: "`pip install nvidia-cuda-cupti`, or set RANGEMARK_CUPTI_LIBRARY" },
        Check { name: "CUPTI is free", probe: no_other_profiler, gives: "run --gpu", next_step: "run outside the other profiler, or unset CUDA_INJECTION64_PATH" },
        Check { name: "NVIDIA counters", probe: counters, gives: "cupti: counters", next_step: "with a GPU and CUPTI, run as root or load the driver with NVreg_RestrictProfilingToAdminUsers=0" },
    ],
};

/// The driver calls this in the library that `CUDA_INJECTION64_PATH` names. The driver takes 1 for success.
// SAFETY: the name is the one that the driver looks for.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    guarded(|| crate::join().then(super::tracer::inject));
    1
}

/// A process on a machine with no NVIDIA device should find that out and say so.
fn variables(request: &Request<'_>) -> Result<Variables> {
    let injects = (request.wants_work || request.counts("cupti:"))
        && variable(INJECTION).is_none()
        && (request.try_probe)(devices).is_ok();
    Ok(shared().filter(|_| injects).map(|path| (INJECTION, path.into())).into_iter().collect())
}

/// Lists the devices, with the driver's version of CUDA.
fn devices() -> Result<String> {
    let driver = Driver::load()?;
    driver.start()?;
    let (names, version) =
        (driver.devices().into_iter().map(|device| device.name), driver.version());
    Ok(format!("{}, CUDA {}.{}", listed(names, "NVIDIA GPU")?, version / 1000, version % 1000 / 10))
}

fn library() -> Result<String> {
    Ok(Driver::cupti_path(Driver::load().ok().as_ref())?.display().to_string())
}

/// The chip whose metrics CUPTI would measure.
fn counters() -> Result<String> {
    let driver = Driver::load()?;
    driver.start()?;
    let chip = driver.first_chip()?;
    let parameters = std::fs::read_to_string("/proc/driver/nvidia/params").unwrap_or_default();
    let is_restricted = parameters.lines().any(|line| line == "RmProfilingAdminOnly: 1");
    ensure!(!is_restricted || may_monitor(), "the driver keeps them to administrators");
    Ok(chip)
}

fn no_other_profiler() -> Result<String> {
    match variable(INJECTION) {
        Some(path) if Some(path.clone().into()) != shared() => {
            bail!("{} is injected", path.display())
        }
        _ => Ok("no other profiler is injected".into()),
    }
}
