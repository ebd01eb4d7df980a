//! The size of the page, and how fast it answers in Chromium.

use crate::report::rangemark;
use crate::timing::{group, median, repository, scratch, succeed, verdict};
use anyhow::Result;
use rangemark::{launch, range};
use rangemark_benches::GPU_DOMAIN;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const PATHS: u64 = 20_000;

/// As rocprofv3 would write them: 200 ranges with 99 children each, all called three times.
fn many_paths() -> Result<String> {
    let mut rows = String::from(
        "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n",
    );
    for call in 0..3 * PATHS {
        let (path, start) = (call % PATHS, 1_000_000 * call);
        let ns = if path % 100 == 0 { 99_990_000 } else { 1000 + call * 7919 % 900_000 };
        writeln!(rows, "MARKER_CORE_API,range {path},1,1,{},{start},{}", call + 1, start + ns)?;
    }
    Ok(rows)
}

/// A step has nine ranges, and launches one kernel.
pub fn record_steps(ranges: u64) {
    for step in 0..ranges / 10 {
        let _step = range!(GPU_DOMAIN, "step");
        (0..8).for_each(|_| drop(range!(GPU_DOMAIN, "prepare")));
        let _apply = range!(GPU_DOMAIN, "apply");
        launch!(GPU_DOMAIN, "spmv").finish(400 * step, 400 * step + 100 + step % 50);
    }
}

/// Gives its rows.
fn measure(name: &str, input: &Path, page: &Path) -> Result<f64> {
    let start = Instant::now();
    succeed(rangemark().args(["report", "--format", "html", "-o"]).args([page, input]))?;
    let (seconds, megabytes) = (start.elapsed().as_secs_f64(), page.metadata()?.len() as f64 / 1e6);
    let runs = (0..5).map(|_| {
        let output = succeed(
            Command::new("node").arg(repository().join("tests/viewers/large.mjs")).arg(page),
        )?;
        Ok(serde_json::from_slice(&output.stdout)?)
    });
    let runs: Vec<serde_json::Value> = runs.collect::<Result<_>>()?;
    let [rows, paint, key, zoom] = ["rows", "paint", "key", "zoom"]
        .map(|name| median(runs.iter().filter_map(|run| run[name].as_f64())));
    println!("- The page of {name} has {megabytes:.2} MB, and takes {seconds:.1} s to write");
    verdict("its first paint in under 1 s", format!("{paint:.0} ms"), paint < 1000.0);
    verdict(
        "the slowest key in the filter and the slowest zoom in under 100 ms",
        format!("{key:.0} ms and {zoom:.0} ms"),
        key.max(zoom) < 100.0,
    );
    Ok(rows)
}

pub fn table() -> Result<()> {
    println!("\n## The page\n");
    let directory = scratch()?;
    let [recorded, trace, page] =
        ["out", "trace.csv", "page.html"].map(|name| directory.path().join(name));
    let mut steps = group("steps");
    steps.arg("10000000").env("BENCH_ROCTX", "1").env("RANGEMARK_OUTPUT", &recorded);
    succeed(steps.env("RANGEMARK_TRACE_LIMIT", "1T"))?;
    measure("10 million ranges and 1 million kernels", &recorded, &page)?;
    let bytes = page.metadata()?.len();
    verdict("that page under 3 MB", format!("{} kB", bytes / 1000), bytes < 3_000_000);

    std::fs::write(&trace, many_paths()?)?;
    let rows = measure("20,000 paths", &trace, &page)?;
    verdict("all of its paths in reach", rows.to_string(), rows == PATHS as f64);
    Ok(())
}
