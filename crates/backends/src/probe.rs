//! What this machine has of the vendors' software. Each probe may start a driver, or crash in one,
//! so it is for a process of its own.

use crate::cupti::driver::Driver;
use crate::rocprofiler::{definitions, sdk::Sdk};
use anyhow::{Result, anyhow, ensure};

fn listed(names: impl IntoIterator<Item = String>, device: &str) -> Result<String> {
    let mut counts = indexmap::IndexMap::<_, usize>::new();
    names.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
    ensure!(!counts.is_empty(), "there is no {device}");
    Ok(Vec::from_iter(counts.iter().map(|(name, count)| format!("{count} × {name}"))).join(", "))
}

/// NVIDIA's devices, and the driver's version of CUDA.
pub fn cuda() -> Result<String> {
    let driver = Driver::load()?;
    driver.start()?;
    let (devices, version) =
        (driver.devices().into_iter().map(|device| device.name), driver.version());
    Ok(format!(
        "{}, CUDA {}.{}",
        listed(devices, "NVIDIA GPU")?,
        version / 1000,
        version % 1000 / 10
    ))
}

/// The file of CUPTI.
pub fn cupti() -> Result<String> {
    Ok(Driver::cupti_path(Driver::load().ok().as_ref())?.display().to_string())
}

/// The chip whose metrics CUPTI would measure.
pub fn cupti_profiler() -> Result<String> {
    let driver = Driver::load()?;
    driver.start()?;
    driver.first_chip()
}

/// The devices that NVML would sample.
pub fn nvml() -> Result<String> {
    let devices = crate::nvml::devices().map_err(|reason| anyhow!(reason))?;
    listed(devices.into_iter().map(|(uuid, device)| device.name().unwrap_or(uuid)), "NVIDIA GPU")
}

/// The file of rocprofiler-sdk.
pub fn rocprofiler() -> Result<String> {
    Ok(Sdk::load()?.path.display().to_string())
}

/// AMD's devices.
pub fn rocm() -> Result<String> {
    let agents = Sdk::load()?.agents().into_iter().filter(|agent| agent.is_usable);
    listed(agents.map(|agent| format!("{} ({})", agent.product, agent.architecture)), "AMD GPU")
}

/// Whether this process has `CAP_PERFMON`, or `CAP_SYS_ADMIN`, which includes it.
pub fn may_monitor() -> bool {
    const CAP_SYS_ADMIN: u64 = 1 << 21;
    const CAP_PERFMON: u64 = 1 << 38;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let set = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    set.unwrap_or(0) & (CAP_SYS_ADMIN | CAP_PERFMON) != 0
}

/// The file of ROCm's counter definitions.
pub fn definitions() -> Result<String> {
    Ok(definitions::installed()?.display().to_string())
}

/// The version of GPUPerfAPI's counter library.
pub fn gpa() -> Result<String> {
    crate::gpa::version()
}

/// The file of an OpenCL loader that takes layers.
pub fn opencl_loader() -> Result<String> {
    Ok(crate::opencl::loader::with_layers()?.display().to_string())
}

/// OpenCL's devices.
pub fn opencl() -> Result<String> {
    listed(crate::opencl::loader::devices()?, "OpenCL device")
}
