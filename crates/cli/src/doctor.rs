//! `rangemark doctor`.

use crate::counters::{Format, print};
use crate::isolate::silently;
use crate::libraries;
use anyhow::{Context, Result, anyhow, bail, ensure};
use rangemark_backends::probe;
use rangemark_collector::counters::{Kind, Registry};
use rangemark_sink::roctx::path as roctx_path;
use rangemark_sys::library::Library;
use serde::Serialize;
use std::{env, fs};

/// Say what this machine has, what each part makes possible, and how to get what is missing
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What to write
    #[arg(long, default_value = "table")]
    format: Format,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    found: bool,
    /// What was found, or why nothing was.
    detail: String,
    gives: &'static str,
    next_step: Option<&'static str>,
}

type Probe = fn() -> Result<String>;

/// Each with its name, what it gives, and the next step without it.
#[rustfmt::skip]
const CHECKS: [(Probe, [&str; 3]); 18] = [
    (shared_library, ["librangemark.so", "recording C libraries, and all GPU backends", "`make install`, or set RANGEMARK_LIBRARY"]),
    (roctx, ["roctx", "ranges in rocprofv3", "install ROCm, or set RANGEMARK_ROCTX_LIBRARY"]),
    (nsys, ["nsys", "ranges in Nsight Systems", "install Nsight Systems, and put nsys on PATH"]),
    (probe::cuda, ["NVIDIA GPU", "everything of NVIDIA's below", "run on a node with a GPU; in a container, pass it in with --gpus"]),
    (probe::cupti, ["CUPTI", "run --gpu, and counters --device GH100", "`pip install nvidia-cuda-cupti`, or set RANGEMARK_CUPTI_LIBRARY"]),
    (nvidia_counters, ["NVIDIA counters", "cupti: counters", "with a GPU and CUPTI, run as root or load the driver with NVreg_RestrictProfilingToAdminUsers=0"]),
    (probe::nvml, ["NVML", "nvml: counters", "install NVIDIA's driver; in a container, add the utility capability"]),
    (probe::rocprofiler, ["rocprofiler-sdk", "run --gpu, and rocprofiler: counters", "install it from ROCm 6.4 or 7, or set ROCM_PATH"]),
    (amd_gpu, ["AMD GPU", "everything of rocprofiler-sdk's", "join the render group; in a container, pass in /dev/kfd and /dev/dri"]),
    (perfmon, ["CAP_PERFMON", "rocprofiler_device: counters from a device that is locked for them", "run as root, or grant the capability; in a container, --cap-add PERFMON"]),
    (probe::opencl_loader, ["OpenCL loader", "run --gpu, through a layer", "install ocl-icd 2.3 or later, and put it first on the loader's path"]),
    (probe::opencl, ["OpenCL device", "run --gpu for OpenCL programs", "install the device's OpenCL driver, or PoCL for the CPU"]),
    (probe::definitions, ["ROCm's definitions", "counters --device gfx90a, and planning passes", "set ROCM_PATH, or name a copy with --defs"]),
    (probe::gpa, ["GPUPerfAPI", "counters --device gpa:0x744C", "get a release of GPUPerfAPI, and set RANGEMARK_GPA_LIBRARY"]),
    (|| counter("cpu:instructions"), ["perf", "cpu:cycles and the other hardware counters", "set kernel.perf_event_paranoid to 2 or less, on a machine that is not virtual"]),
    (|| counter("system:energy"), ["RAPL", "system:energy", "make /sys/class/powercap/*/energy_uj readable, on a machine that is not virtual"]),
    (plug_ins, ["plug-ins", "their own counters", "correct RANGEMARK_BACKENDS"]),
    (no_other_profiler, ["CUPTI is free", "run --gpu", "run outside the other profiler, or unset CUDA_INJECTION64_PATH"]),
];

fn shared_library() -> Result<String> {
    let path = libraries::shared().context("it is not beside this command")?;
    Library::open(path.as_os_str().as_encoded_bytes()).map_err(|why| anyhow!(why))?;
    Ok(path.display().to_string())
}

fn roctx() -> Result<String> {
    Ok(roctx_path().context("no roctx library loads")?.display().to_string())
}

fn nsys() -> Result<String> {
    let path = env::var_os("PATH").unwrap_or_default();
    let found =
        env::split_paths(&path).map(|folder| folder.join("nsys")).find(|file| file.is_file());
    Ok(found.context("it is not on PATH")?.display().to_string())
}

fn nvidia_counters() -> Result<String> {
    let chip = probe::cupti_profiler()?;
    let parameters = fs::read_to_string("/proc/driver/nvidia/params").unwrap_or_default();
    let is_restricted = parameters.lines().any(|line| line == "RmProfilingAdminOnly: 1");
    ensure!(!is_restricted || probe::may_monitor(), "the driver keeps them to administrators");
    Ok(chip)
}

fn perfmon() -> Result<String> {
    ensure!(probe::may_monitor(), "this process does not have it");
    Ok("this process has it".into())
}

fn amd_gpu() -> Result<String> {
    if let Err(error) = fs::OpenOptions::new().read(true).write(true).open("/dev/kfd")
        && error.kind() != std::io::ErrorKind::NotFound
    {
        bail!("cannot open /dev/kfd: {error}");
    }
    let devices = probe::rocm().map_err(|error| match fs::exists("/dev/kfd") {
        Ok(true) => error,
        _ => anyhow!("there is no /dev/kfd"),
    })?;
    libraries::beside("librangemark_rocm.so")
        .context("librangemark_rocm.so is not beside librangemark.so")?;
    Ok(devices)
}

/// Reads it once.
fn counter(name: &str) -> Result<String> {
    let (backend, counter) = Registry::load().find(name).map_err(|why| anyhow!(why))?;
    let readers = match counter.kind {
        Kind::Thread => backend.open_thread(&[counter]).map(|reader| vec![reader]),
        _ => backend
            .open_devices(&[counter])
            .map(|all| all.into_iter().map(|device| device.reader).collect()),
    };
    let mut failure = None;
    for mut reader in readers.map_err(|why| anyhow!(why))? {
        reader.read(&mut |_, value| {
            failure = value.err().map(ToString::to_string).or(failure.take())
        });
    }
    failure.map_or(Ok(format!("{name} counts")), |why| Err(anyhow!(why)))
}

fn plug_ins() -> Result<String> {
    let Registry { backends, problems } = Registry::load();
    ensure!(problems.is_empty(), "{}", problems.join(", and "));
    let names: Vec<_> = backends
        .iter()
        .map(|backend| backend.name())
        .filter(|name| !["cpu", "system"].contains(name))
        .collect();
    Ok(if names.is_empty() { "none is named".into() } else { names.join(", ") })
}

fn no_other_profiler() -> Result<String> {
    match env::var_os("CUDA_INJECTION64_PATH").filter(|path| !path.is_empty()) {
        Some(path) if Some(path.clone().into()) != libraries::shared() => {
            bail!("{} is injected", path.display())
        }
        _ => Ok("no other profiler is injected".into()),
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let checks = CHECKS.map(|(probe, [name, gives, next_step])| {
        let result = silently("its library crashed", probe);
        // An error's own advice, after its semicolon, would repeat the next step.
        let cause =
            |error: anyhow::Error| error.to_string().split("; ").next().unwrap_or_default().into();
        let (found, detail) = (result.is_ok(), result.unwrap_or_else(cause));
        Check { name, found, detail, gives, next_step: (!found).then_some(next_step) }
    });
    let rows = checks.iter().flat_map(|check| {
        let state = if check.found { "yes" } else { "no" };
        let more = [("gives", Some(check.gives)), ("next", check.next_step)].into_iter();
        let more = more.filter_map(|(label, text)| Some(["", label, text?]));
        [[check.name, state, &check.detail]]
            .into_iter()
            .chain(more)
            .map(|row| row.map(String::from).into())
    });
    crate::to_stdout(|output| match arguments.format {
        Format::Table => writeln!(output, "{}", print::table(rows).trim_fmt()),
        Format::Json => writeln!(output, "{:#}", serde_json::json!({ "checks": checks })),
    })
}
