//! How rocprofiler-sdk is brought to us, and what `doctor` checks of AMD's software.

use super::sdk::{Sdk, in_wheel};
use super::{Devices, Dispatches, Rocm};
use crate::Place;
use crate::installation::{beside, variable};
use crate::vendor::{Check, Request, Variables, Vendor, listed, may_monitor};
use anyhow::{Context, Result, anyhow, bail, ensure};
use rangemark_sys::boundary::guarded;
use std::ffi::c_void;
use std::fs;

const TOOL: &str = "librangemark_rocm.so";
const ROCTX: &str = "RANGEMARK_ROCTX_LIBRARY";

#[rustfmt::skip]
pub(crate) const VENDOR: Vendor = Vendor {
    runtime: Some(&Rocm),
    in_host: &[&Dispatches(Place::Host), &Devices(Place::Host)],
    in_command: &[&Dispatches(Place::Command), &Devices(Place::Command)],
    variables,
    checks: &[
        Check { name: "rocprofiler-sdk", probe: library, gives: "run --gpu, and rocprofiler: counters", next_step: "install it from ROCm 6.4 to 10, or set ROCM_PATH" },
        Check { name: "AMD GPU", probe: usable_devices, gives: "everything of rocprofiler-sdk's", next_step: "join the render group; in a container, pass in /dev/kfd and /dev/dri" },
        Check { name: "CAP_PERFMON", probe: perfmon, gives: "rocprofiler_device: counters from a device that is locked for them", next_step: "run as root, or grant the capability; in a container, --cap-add PERFMON" },
        Check { name: "ROCm's definitions", probe: definitions, gives: "counters --device gfx90a, and planning passes", next_step: "set ROCM_PATH, or name a copy with --defs" },
    ],
};

/// For `librangemark_rocm.so`.
// SAFETY: the name has the library's own prefix.
#[unsafe(no_mangle)]
extern "C" fn rangemark_rocprofiler_configure(version: u32, text: *const c_void) -> *const c_void {
    guarded(|| super::tool::configure(version, text))
}

/// Only where there is an SDK with a device: ROCm aborts a program that names a tool and has no SDK.
fn variables(request: &Request<'_>) -> Result<Variables> {
    let tool = beside(TOOL).filter(|_| {
        (request.wants_work || request.counts("rocprofiler"))
            && (request.try_probe)(devices).is_ok()
    });
    let Some(tool) = tool else { return Ok(Vec::new()) };
    // The SDK skips the last of several unless a colon follows it.
    let others = variable("ROCP_TOOL_LIBRARIES").map(|others| [":".into(), others, ":".into()]);
    let list = [tool.into()].into_iter().chain(others.into_iter().flatten()).collect();
    // A program's own copy of rocprofiler-register, as in PyTorch's wheels, looks for the SDK
    // only on the loader's path and beside itself, and aborts if it finds none.
    let sdk =
        (request.try_probe)(library).map(|path| ("ROCPROFILER_REGISTER_LIBRARY", path.into()));
    // The system's roctx would bring the system's SDK in beside the wheel's.
    let roctx = in_wheel("librocprofiler-sdk-roctx.so*").filter(|_| variable(ROCTX).is_none());
    let roctx = roctx.map(|path| (ROCTX, path.into()));
    Ok([("ROCP_TOOL_LIBRARIES", list)].into_iter().chain(sdk).chain(roctx).collect())
}

fn library() -> Result<String> {
    Ok(Sdk::load()?.path.display().to_string())
}

pub(super) fn devices() -> Result<String> {
    let agents = Sdk::load()?.agents().into_iter().filter(|agent| agent.is_usable);
    listed(agents.map(|agent| format!("{} ({})", agent.product, agent.architecture)), "AMD GPU")
}

fn usable_devices() -> Result<String> {
    if let Err(error) = fs::OpenOptions::new().read(true).write(true).open("/dev/kfd")
        && error.kind() != std::io::ErrorKind::NotFound
    {
        bail!("cannot open /dev/kfd: {error}");
    }
    let devices = devices().map_err(|error| match fs::exists("/dev/kfd") {
        Ok(true) => error,
        _ => anyhow!("there is no /dev/kfd"),
    })?;
    beside(TOOL).context("librangemark_rocm.so is not beside librangemark.so").map(|_| devices)
}

fn perfmon() -> Result<String> {
    ensure!(may_monitor(), "this process does not have it");
    Ok("this process has it".into())
}

fn definitions() -> Result<String> {
    Ok(super::definitions::installed()?.display().to_string())
}
