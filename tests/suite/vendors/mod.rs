//! The vendors' files, in and out.

mod cases;
mod chrome;
mod databases;
mod export;
mod pytorch;
mod real;
mod rocprofv3;
mod training;

use crate::harness::{Report, skip};
use std::path::PathBuf;

/// The folder of files that rocprofv3 wrote.
fn public_files() -> Option<PathBuf> {
    let data = std::env::var_os("RANGEMARK_TEST_DATA");
    data.is_none().then(|| skip("RANGEMARK_TEST_DATA is not set"));
    Some(PathBuf::from(data?).join("rocprofv3"))
}

/// The folder of traces from real GPU runs.
pub fn real_files() -> Option<PathBuf> {
    Some(public_files()?.with_file_name("real"))
}

/// Each row's path, calls, total, self and GPU time.
pub fn times(report: &Report) -> Vec<String> {
    let line = |row: crate::harness::Row<'_>| {
        let numbers = ["calls", "total_ns", "self_ns", "gpu_ns"].map(|key| row.0[key].to_string());
        format!("{} {}", row.path(), numbers.join(" "))
    };
    report.rows().map(line).collect()
}
