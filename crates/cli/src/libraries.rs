//! Our own shared libraries, and telling the vendors' runtimes to call them.

use crate::isolate::silently;
use crate::say;
use anyhow::{Context, Result, ensure};
use rangemark_backends::probe;
use rangemark_sys::env::parse_switch;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// `RANGEMARK_LIBRARY`, or the `librangemark.so` that was built or installed with this command.
pub(crate) fn shared() -> Option<PathBuf> {
    variable("RANGEMARK_LIBRARY").map(Into::into).or_else(|| {
        let command = env::current_exe().ok()?;
        let places = ["librangemark.so", "../lib/librangemark.so.0", "../lib64/librangemark.so.0"];
        places.iter().find_map(|place| command.with_file_name(place).canonicalize().ok())
    })
}

/// Another library of ours, which stands beside that one.
pub(crate) fn beside(name: &str) -> Option<PathBuf> {
    shared()?.with_file_name(name).canonicalize().ok()
}

/// Has each vendor's runtime call us as it starts, so that no work comes before we are there.
///
/// Only where this machine has the vendor's means: ROCm aborts a program that names a tool and has
/// no SDK, and a process with no NVIDIA device should find that out and say so.
pub(crate) fn arrange_for_gpus(command: &mut Command, is_asked: bool, counters: &[String]) {
    let has = |prefix| counters.iter().any(|name| name.to_lowercase().starts_with(prefix));
    let is_asked = is_asked
        || variable("RANGEMARK_GPU")
            .is_some_and(|value| parse_switch(value.as_encoded_bytes()) == Some(true));
    if (is_asked || has("cupti:"))
        && variable("CUDA_INJECTION64_PATH").is_none()
        && silently("", probe::cuda).is_ok()
    {
        command.envs(shared().map(|path| ("CUDA_INJECTION64_PATH", path)));
    }
    if let Some(layer) = shared().filter(|_| is_asked || has("cupti:") || has("rocprofiler:")) {
        // The first layer is the nearest to the driver, so the others see the program's own calls.
        let others = variable("OPENCL_LAYERS")
            .into_iter()
            .flat_map(|list| Vec::from_iter(env::split_paths(&list)));
        let others = others.filter(|other| *other != layer);
        match env::join_paths([layer.clone()].into_iter().chain(others)) {
            Ok(layers) => _ = command.env("OPENCL_LAYERS", layers),
            Err(_) => {
                say(format_args!("OpenCL cannot load {}, whose path has a colon", layer.display()))
            }
        }
    }
    if (is_asked || has("rocprofiler"))
        && let Some(tool) = beside("librangemark_rocm.so")
        && silently("", probe::rocm).is_ok()
    {
        // The SDK skips the last of several unless a colon follows it.
        let others = variable("ROCP_TOOL_LIBRARIES").map(|others| [":".into(), others, ":".into()]);
        let list: OsString =
            [tool.into()].into_iter().chain(others.into_iter().flatten()).collect();
        command.env("ROCP_TOOL_LIBRARIES", list);
        // A program's own copy of rocprofiler-register, as in PyTorch's wheels, looks for the SDK
        // only on the loader's path and beside itself, and aborts if it finds none.
        let sdk = silently("", probe::rocprofiler).ok();
        command.envs(sdk.map(|path| ("ROCPROFILER_REGISTER_LIBRARY", path)));
    }
}

/// The variables that bring a program's own roctx, NVTX and Kokkos calls to `librangemark-preload.so`.
pub(crate) fn foreign_variables() -> Result<Vec<(&'static str, OsString)>> {
    // Kokkos has read the first of its two since 3.7, and ends a program in which they differ.
    const TOOLS: [(&str, &[&str]); 2] = [
        ("NVTX", &["NVTX_INJECTION64_PATH"]),
        ("Kokkos", &["KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"]),
    ];
    // Cargo allows no hyphen in the name of what it builds.
    let preload = beside("librangemark-preload.so").or_else(|| beside("librangemark_preload.so"));
    let preload = preload.context(
        "--foreign needs librangemark-preload.so beside librangemark.so; \
         install both with `make install`, or set RANGEMARK_LIBRARY",
    )?;
    ensure!(
        !preload.as_os_str().as_encoded_bytes().iter().any(|byte| b" :;".contains(byte)),
        "--foreign cannot preload {}: the loader splits a path at spaces and colons, and Kokkos at semicolons; \
         install rangemark elsewhere",
        preload.display()
    );
    let before_others = |name, first: OsString| {
        let others = variable(name).into_iter().flat_map(|others| [":".into(), others]);
        (name, [first].into_iter().chain(others).collect())
    };
    let mut variables = vec![
        before_others("LD_PRELOAD", preload.clone().into()),
        // AddressSanitizer ends a program in which any library comes before its own.
        before_others("ASAN_OPTIONS", "verify_asan_link_order=0".into()),
    ];
    for (owner, names) in TOOLS {
        match names
            .iter()
            .find_map(|name| Some((name, variable(name).filter(|tool| *tool != preload)?)))
        {
            Some((name, tool)) => say(format_args!(
                "{owner} calls are not recorded: {owner} takes one tool, and {name} names {}",
                tool.display()
            )),
            None => variables.extend(names.iter().map(|&name| (name, preload.clone().into()))),
        }
    }
    Ok(variables)
}
