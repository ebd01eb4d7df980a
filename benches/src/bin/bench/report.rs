//! The size of a recording, and the time and memory of its report.

use crate::timing::{
    figures, group, publish, repeat, repository, scratch, verdict, wall, warm_free_memory,
};
use anyhow::{Result, ensure};
use rangemark::range;
use rangemark_benches::{GPU_DOMAIN, RANGEMARK, UNMARKED};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const RANGES: u64 = 10_000_000;

/// Ranges nested as a solver's are, with no work in them: the hardest case for the report.
pub fn record(ranges: u64) -> Duration {
    wall(|| {
        for _ in 0..ranges / 5 {
            let _iteration = range!(GPU_DOMAIN, "iteration");
            repeat(RANGEMARK.leaf, 2);
            let _spmv = range!(GPU_DOMAIN, "spmv");
            let _pack = range!(GPU_DOMAIN, "pack");
            repeat(UNMARKED.leaf, 1);
        }
    })
}

/// Publishes a command's seconds and peak memory. Called in a small process of its own, since a
/// child's peak starts at its parent's.
pub fn time(command: &mut Command) -> Result<()> {
    let start = std::time::Instant::now();
    let (pid, mut status) = (command.spawn()?.id(), 0);
    // SAFETY: all-zero is a valid `rusage`, the pointers are to live locals, and the child is ours.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(pid as libc::pid_t, &mut status, 0, &mut usage);
        usage
    };
    publish("seconds", start.elapsed().as_secs_f64());
    let [user, system] =
        [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
    publish("user", user);
    publish("cpu", user + system);
    publish("megabytes", usage.ru_maxrss as f64 * 1024.0 / 1e6);
    ensure!(status == 0, "{command:?} failed");
    Ok(())
}

pub fn rangemark() -> Command {
    Command::new(repository().join("target/release/rangemark"))
}

pub fn measure(directory: &Path, ranges: u64) -> Result<()> {
    let output = directory.join("report.json");
    time(rangemark().args(["report", "--format", "json", "-o"]).args([&output, directory]))?;
    let report: serde_json::Value = serde_json::from_slice(&std::fs::read(output)?)?;
    let calls: u64 = report["ranges"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|row| row["calls"].as_u64())
        .sum();
    ensure!(calls == ranges, "the report has {calls} calls");
    Ok(())
}

pub fn table() -> Result<()> {
    let (mut recording, mut reporting, mut megabytes, mut bytes) =
        (f64::MAX, f64::MAX, 0.0f64, 0.0f64);
    for _ in 0..5 {
        warm_free_memory();
        let directory = scratch()?;
        let recorded = figures(
            group("solver")
                .arg(RANGES.to_string())
                .env("BENCH_ROCTX", "1")
                .env("RANGEMARK_OUTPUT", directory.path()),
        )?;
        let size: std::io::Result<u64> =
            directory.path().read_dir()?.map(|file| Ok(file?.metadata()?.len())).sum();
        let report = figures(group("report").arg(directory.path()).arg(RANGES.to_string()))?;
        let (seconds, resident) = (report["seconds"], report["megabytes"]);
        (recording, reporting) = (recording.min(recorded["seconds"]), reporting.min(seconds));
        (megabytes, bytes) = (megabytes.max(resident), bytes.max(size? as f64 / RANGES as f64));
    }
    println!("\n## Ten million ranges\n");
    verdict("at most 10 bytes per range", format!("{bytes:.1}"), bytes <= 10.0);
    let measured =
        format!("{reporting:.2} s against {recording:.2}: {:.2}×", reporting / recording);
    verdict(
        "the report in at most 2× the time of recording",
        measured,
        reporting <= 2.0 * recording,
    );
    verdict("the report in under 100 MB", format!("{megabytes:.1} MB"), megabytes < 100.0);
    Ok(())
}
