//! What the tests of several crates share.

mod c_header;
mod fetched;

pub use c_header::assert_agrees;
pub use fetched::{fetched, miss, repository, skip};

/// What each C expression is in the rocprofiler-sdk of ROCm 6 or 7.
pub fn rocprofiler_layouts(release: usize) -> std::collections::BTreeMap<String, u64> {
    let table = include_str!("../../fixtures/rocprofiler_layouts.tsv");
    let rows = table
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| Vec::from_iter(line.split('\t')));
    rows.map(|row| (row[2].into(), row[release - 6].parse().unwrap())).collect()
}
