//! Very many ranges, and very many threads.

use super::{finish, steps, survivor, whole_calls};
use crate::GPU_DOMAIN;
use crate::harness::subject;
use rangemark::{range, start};

/// The KiB that are resident and that are mapped, and the number of descriptors.
///
/// Pages of files count only as mapped: the program's own code comes in as it runs.
fn holdings() -> [u64; 3] {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kib = |key| {
        let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        line.trim_end_matches("kB").trim().parse().unwrap()
    };
    [kib("RssAnon:"), kib("VmSize:"), std::fs::read_dir("/proc/self/fd").unwrap().count() as u64]
}

/// Does `work` a hundred times. The last 99 may cost 512 KiB between them.
fn repeat_in_flat_memory(work: impl Fn()) {
    work();
    let before = holdings();
    (1..100).for_each(|_| work());
    let after = holdings();
    let is_flat = after[0] < before[0] + 512 && after[1] < before[1] + 512;
    assert!(is_flat && after[2] == before[2], "{before:?} grew to {after:?}");
}

#[test]
fn ten_million_ranges_take_flat_memory_and_are_all_counted() {
    let subject = subject(|| {
        repeat_in_flat_memory(|| {
            let _batch = range!(GPU_DOMAIN, "batch");
            steps(100_000);
        });
        finish();
    });
    let outcome = survivor(&subject.recorded());
    let report = outcome.report();
    assert_eq!(outcome.stderr, "");
    assert_eq!(whole_calls(&report), ["batch 100", "batch/step 10000000"]);
    let (batch, step) = (report.row("batch"), report.row("batch/step"));
    assert_eq!(batch.number("total_ns"), batch.number("self_ns") + step.number("total_ns"));
}

#[test]
fn ten_thousand_short_threads_take_flat_memory_and_are_all_counted() {
    let subject = subject(|| {
        let task = || {
            let _task = (start!(GPU_DOMAIN, "upload"), range!(GPU_DOMAIN, "task"));
            steps(2);
        };
        // One at a time, so that the C library's own stacks and arenas do not grow by chance.
        repeat_in_flat_memory(|| (0..100).for_each(|_| std::thread::spawn(task).join().unwrap()));
        finish();
    });
    for counters in ["", "cpu:time,cpu:page_faults"] {
        let outcome = survivor(&subject.counting(counters));
        assert_eq!(outcome.stderr, "");
        assert_eq!(
            whole_calls(&outcome.report()),
            ["task 10000", "task/step 20000", "upload 10000"]
        );
        let bytes = outcome.recording().metadata().unwrap().len();
        assert!(bytes < 10_000 * 512, "{bytes} bytes: a thread that has exited keeps its chunk");
    }
}
