//! Telling the vendors' runtimes, and a program's own markers, to call our shared libraries.

use crate::isolate::silently;
use crate::say;
use anyhow::{Context, Result, ensure};
use rangemark_backends::VENDORS;
pub(crate) use rangemark_backends::installation::shared;
use rangemark_backends::installation::{beside, variable};
use rangemark_backends::vendor::Request;
use rangemark_sys::env::parse_switch;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

pub(crate) fn arrange_for_gpus(command: &mut Command, is_asked: bool, counters: &[String]) {
    let is_set = variable("RANGEMARK_GPU").and_then(|value| parse_switch(value.as_encoded_bytes()));
    let wants_work = is_asked || is_set == Some(true);
    let request = Request { wants_work, counters, try_probe: |probe| silently("", probe) };
    for vendor in VENDORS {
        (vendor.variables)(&request).map_or_else(say, |variables| _ = command.envs(variables));
    }
}

/// One of our libraries that `option` has to preload. Cargo allows no hyphen in the name of what it builds.
fn preloaded(option: &str, name: &str) -> Result<PathBuf> {
    let path = beside(name).or_else(|| beside(&name.replace('-', "_"))).with_context(|| {
        format!(
            "{option} needs {name} beside librangemark.so; install both with `make install`, or set RANGEMARK_LIBRARY"
        )
    })?;
    ensure!(
        !path.as_os_str().as_encoded_bytes().iter().any(|byte| b" :;".contains(byte)),
        "{option} cannot preload {}: the loader splits a path at spaces and colons, and Kokkos at semicolons; \
         install rangemark elsewhere",
        path.display()
    );
    Ok(path)
}

/// The variables that bring a program's own roctx, NVTX and Kokkos calls, and its calls of MPI, to our libraries.
pub(crate) fn preloading(
    has_foreign: bool,
    has_mpi: bool,
) -> Result<Vec<(&'static str, OsString)>> {
    // We set each tool's first variable. Kokkos has read its first since 3.7, and warns of the second, the old name.
    const TOOLS: [(&str, &[&str]); 2] = [
        ("NVTX", &["NVTX_INJECTION64_PATH"]),
        ("Kokkos", &["KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"]),
    ];
    let foreign =
        has_foreign.then(|| preloaded("--foreign", "librangemark-preload.so")).transpose()?;
    let mpi = has_mpi.then(|| preloaded("--mpi", "librangemark_mpi.so")).transpose()?;
    let before_others = |name, first: Vec<OsString>| {
        (name, Vec::from_iter(first.into_iter().chain(variable(name))).join(":".as_ref()))
    };
    let libraries = Vec::from_iter(foreign.iter().chain(&mpi).map(OsString::from));
    if libraries.is_empty() {
        return Ok(Vec::new());
    }
    let mut variables = vec![
        before_others("LD_PRELOAD", libraries),
        // AddressSanitizer ends a program in which any library comes before its own.
        before_others("ASAN_OPTIONS", vec!["verify_asan_link_order=0".into()]),
    ];
    let Some(preload) = foreign else { return Ok(variables) };
    for (owner, names) in TOOLS {
        match names
            .iter()
            .find_map(|name| Some((name, variable(name).filter(|tool| *tool != preload)?)))
        {
            Some((name, tool)) => say(format_args!(
                "{owner} calls are not recorded: {owner} takes one tool, and {name} names {}",
                tool.display()
            )),
            None => variables.push((names[0], preload.clone().into())),
        }
    }
    Ok(variables)
}
