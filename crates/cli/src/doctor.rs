//! `rangemark doctor`.

use crate::counters::{Format, print};
use crate::isolate::silently;
use crate::libraries;
use anyhow::{Context, Result, anyhow, ensure};
use rangemark_backends::VENDORS;
use rangemark_backends::vendor::Check;
use rangemark_collector::counters::{Kind, Registry};
use rangemark_sink::roctx::path as roctx_path;
use serde::Serialize;
use std::env;

/// Say what this machine has, what each part makes possible, and how to get what is missing
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What to write
    #[arg(long, default_value = "table")]
    format: Format,
}

#[derive(Serialize)]
struct Outcome {
    name: &'static str,
    found: bool,
    /// What was found, or why nothing was.
    detail: String,
    gives: &'static str,
    next_step: Option<&'static str>,
}

#[rustfmt::skip]
const BEFORE_VENDORS: [Check; 3] = [
    Check { name: "librangemark.so", probe: shared_library, gives: "recording C libraries, and all GPU backends", next_step: "`make install`, or set RANGEMARK_LIBRARY" },
    Check { name: "roctx", probe: roctx, gives: "ranges in rocprofv3", next_step: "install ROCm, or set RANGEMARK_ROCTX_LIBRARY" },
    Check { name: "nsys", probe: nsys, gives: "ranges in Nsight Systems", next_step: "install Nsight Systems, and put nsys on PATH" },
];

#[rustfmt::skip]
const AFTER_VENDORS: [Check; 3] = [
    Check { name: "perf", probe: || counter("cpu:instructions"), gives: "cpu:cycles and the other hardware counters", next_step: "set kernel.perf_event_paranoid to 2 or less, on a machine that is not virtual" },
    Check { name: "RAPL", probe: || counter("system:energy"), gives: "system:energy", next_step: "make /sys/class/powercap/*/energy_uj readable, on a machine that is not virtual" },
    Check { name: "plug-ins", probe: plug_ins, gives: "their own counters", next_step: "correct RANGEMARK_BACKENDS" },
];

fn shared_library() -> Result<String> {
    let path = libraries::shared().context("it is not beside this command")?;
    // SAFETY: the library's constructors are our own, and the library is never unloaded.
    std::mem::forget(unsafe { libloading::Library::new(&path) }?);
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

/// Reads the counter once.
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

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let of_vendors = VENDORS.iter().flat_map(|vendor| vendor.checks);
    let all = BEFORE_VENDORS.iter().chain(of_vendors).chain(&AFTER_VENDORS);
    let checks = Vec::from_iter(all.map(|&Check { name, probe, gives, next_step }| {
        let result = silently("its library crashed", probe);
        // An error's own advice, after its semicolon, would repeat the next step.
        let cause =
            |error: anyhow::Error| error.to_string().split("; ").next().unwrap_or_default().into();
        let (found, detail) = (result.is_ok(), result.unwrap_or_else(cause));
        Outcome { name, found, detail, gives, next_step: (!found).then_some(next_step) }
    }));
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
