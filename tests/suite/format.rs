//! The recording format: files built from `docs/format.md` without the recorder.

use crate::harness::bytes::*;
use crate::harness::{Report, holds};
use serde_json::json;
use tempfile::NamedTempFile;

fn counted(faults: u64) -> Vec<u8> {
    extended(0, 3, &words(&[faults]))
}

/// A whole recording with one counter.
fn recording(version: u32, blocks: &[Vec<u8>]) -> NamedTempFile {
    let process =
        [words(&[4]), sized(b"node"), sized(b"solve"), words(&[0, 0]), b"added later".into()];
    let blocks = [&[counter("cpu:page_faults", 0)], blocks].concat();
    let named = NamedTempFile::new().unwrap();
    std::fs::write(&named, file(version, 4242, &process, &blocks)).unwrap();
    named
}

#[test]
fn a_file_built_from_the_description_gives_exact_numbers_and_unknown_kinds_are_skipped() {
    let records = [
        [counted(9), begin(0, SOLVE)].concat(),
        [counted(2), begin(20, SPMV), counted(7), end(200)].concat(),
        extended(40, 1000, b"a later release's record"),
        [counted(0), begin(0, SPMV), counted(0), end(10_000_000_000)].concat(),
        [counted(3), end(60)].concat(),
    ];
    let file = recording(1, &[block(170, b"a later release's block"), chunk(0, 0, 100, &records)]);
    let counters =
        |total, own| json!({"cpu:page_faults": {"total": total, "self": own, "basis": "exact"}});
    let expected = json!({
        "ranges": [
            {"path": ["solve"], "domain": "mylib", "calls": 1, "open": 0, "total_ns": 5_000_000_160u64, "self_ns": 60,
             "min_ns": 5_000_000_160u64, "max_ns": 5_000_000_160u64, "gpu_ns": 0, "counters": counters(12, 5)},
            {"path": ["solve", "spmv"], "domain": "mylib", "calls": 2, "open": 0, "total_ns": 5_000_000_100u64, "self_ns": 5_000_000_100u64,
             "min_ns": 100, "max_ns": 5_000_000_000u64, "gpu_ns": 0, "counters": counters(7, 7)},
        ],
        "marks": [],
        "processes": [{"pid": 4242, "rank": 3, "complete": true, "host": "node", "program": "solve"}],
        "dropped": 0,
        "anomalies": {},
    });
    let report = Report::read(file.path(), None).0;
    assert!(holds(&report, &expected), "{report:#}");
}

#[test]
fn duplicate_chunks_count_once_and_a_thread_stops_at_its_first_gap() {
    let call = |site| [begin(0, site), end(2)].concat();
    let chunks = [
        chunk(0, 1, 10, &[call(SOLVE)]),
        chunk(0, 0, 0, &[call(SOLVE)]),
        chunk(0, 0, 0, &[call(SOLVE), call(SOLVE)]),
        chunk(1, 0, 0, &[call(SPMV), begin(0, SPMV)]),
        chunk(1, 2, 20, &[end(2), call(SPMV)]),
    ];
    let report = Report::read(recording(1, &chunks).path(), None);
    assert_eq!(
        (report.calls(), report.completeness()),
        (vec!["solve 3".into(), "spmv 1+1".into()], vec![false])
    );
}

#[test]
fn a_later_version_is_refused_by_name() {
    let error = rangemark_analysis::read(&[recording(3, &[]).path().into()], Default::default())
        .err()
        .unwrap();
    assert!(format!("{error:#}").ends_with(
        "it has format version 3, and this release reads up to version 2; upgrade rangemark"
    ));
}
