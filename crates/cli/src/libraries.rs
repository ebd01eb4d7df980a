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
use std::process::Command;

pub(crate) fn arrange_for_gpus(command: &mut Command, is_asked: bool, counters: &[String]) {
    let is_set = variable("RANGEMARK_GPU").and_then(|value| parse_switch(value.as_encoded_bytes()));
    let wants_work = is_asked || is_set == Some(true);
    let request = Request { wants_work, counters, try_probe: |probe| silently("", probe) };
    for vendor in VENDORS {
        (vendor.variables)(&request).map_or_else(say, |variables| _ = command.envs(variables));
    }
}

/// The variables that bring a program's own roctx, NVTX and Kokkos calls to `librangemark-preload.so`.
pub(crate) fn foreign_variables() -> Result<Vec<(&'static str, OsString)>> {
    // We set the first of each. Kokkos has read it since 3.7, and warns of the second, its old name.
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
            None => variables.push((names[0], preload.clone().into())),
        }
    }
    Ok(variables)
}
