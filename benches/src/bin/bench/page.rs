//! The size of the page, and how fast it answers in Chromium.

use crate::report::rangemark;
use crate::tables::lowest;
use crate::timing::{Figures, repository, scratch, succeed, verdict};
use anyhow::Result;
use std::fmt::Write;
use std::process::Command;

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

pub fn table() -> Result<()> {
    println!("\n## The page\n");
    let directory = scratch()?;
    let [recorded, trace, page] =
        ["out", "trace.csv", "page.html"].map(|name| directory.path().join(name));
    let write = |input| {
        succeed(rangemark().args(["report", "--format", "html", "-o"]).args([&page, input]))?;
        anyhow::Ok(page.metadata()?.len())
    };
    succeed(&mut crate::scale::solver(&recorded, 10_000_000))?;
    let bytes = write(&recorded)?;
    verdict(
        "the page for 10 million ranges under 1 MB",
        format!("{} kB", bytes / 1000),
        bytes < 1_000_000,
    );

    std::fs::write(&trace, many_paths()?)?;
    let megabytes = write(&trace)? as f64 / 1e6;
    let seen = lowest(5, || {
        let mut node = Command::new("node");
        let output = succeed(node.arg(repository().join("tests/viewers/large.mjs")).arg(&page))?;
        let seen: serde_json::Map<_, _> = serde_json::from_slice(&output.stdout)?;
        Ok(Figures::from_iter(
            seen.into_iter().filter_map(|(name, value)| Some((name, value.as_f64()?))),
        ))
    })?;
    let [rows, paint, key] = ["rows", "paint", "key"].map(|name| seen[name]);
    verdict(
        "all of 20,000 paths in reach",
        format!("{rows}, in {megabytes:.1} MB"),
        rows == PATHS as f64,
    );
    verdict("their first paint in under 1 s", format!("{paint:.0} ms"), paint < 1000.0);
    verdict(
        "the slowest of eight keys in the filter answered in under 100 ms",
        format!("{key:.0} ms"),
        key < 100.0,
    );
    Ok(())
}
