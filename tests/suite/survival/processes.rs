//! A host that forks while its threads record, or becomes another program.

use super::{finish, limit_time, steps, sum, survivor, whole_calls};
use crate::GPU_DOMAIN;
use crate::harness::{Report, subject};
use rangemark::{range, start};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const FORKS: usize = 100;

/// Takes each of the collector's locks: for a new name, a started range, a new thread and a chunk.
fn churn(is_done: &AtomicBool) -> u64 {
    let mut rounds = 0;
    while !is_done.load(Relaxed) && rounds < 3000 {
        drop((range!(GPU_DOMAIN, "round {rounds}"), start!(GPU_DOMAIN, "upload")));
        std::thread::spawn(|| steps(10)).join().unwrap();
        steps(10);
        rounds += 1;
    }
    rounds
}

fn fork_and_wait(number: usize) {
    // SAFETY: the child runs only markers and leaves, and the pointer is to a live local.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            limit_time();
            drop((range!(GPU_DOMAIN, "child {number}"), start!(GPU_DOMAIN, "download")));
            libc::exit(0);
        }
        let mut status = -1;
        assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
    }
}

#[test]
fn each_child_forked_while_threads_record_has_its_own_file_and_only_its_own_calls() {
    let subject = subject(|| {
        limit_time();
        let (solve, is_done) = (range!(GPU_DOMAIN, "solve"), AtomicBool::new(false));
        let rounds: u64 = std::thread::scope(|scope| {
            let threads = [(); 2].map(|()| scope.spawn(|| churn(&is_done)));
            (0..FORKS).for_each(fork_and_wait);
            is_done.store(true, Relaxed);
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        });
        drop(solve);
        println!("rounds: {rounds}");
        finish();
    });
    for counters in ["", "cpu:page_faults,system:cpu_time"] {
        let outcome = survivor(&subject.counting(counters));
        assert_eq!(outcome.stderr, "");
        let rounds: u64 = outcome.printed("rounds")[0].parse().unwrap();
        let mut children = Vec::new();
        for file in outcome.recordings().read_dir().unwrap() {
            let report = Report::read(&file.unwrap().path(), None);
            let mut calls = whole_calls(&report);
            if sum(&report, "solve", "calls") == 0 {
                calls.retain(|line| line != "solve 0");
                children.push(calls);
            } else {
                let counts = ["solve", "upload", "step", "download"];
                assert_eq!(
                    counts.map(|name| sum(&report, name, "calls")),
                    [1, rounds, 20 * rounds, 0]
                );
            }
        }
        let of_child =
            |n| vec![format!("solve/child {n} 1"), format!("solve/child {n}/download 1")];
        let mut expected = Vec::from_iter((0..FORKS).map(of_child));
        children.sort();
        expected.sort();
        assert_eq!(children, expected);
    }
}

/// What a program inherits: its descriptors, and its signals that are blocked or ignored.
fn inheritance() -> String {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    let masks =
        status.lines().filter(|line| line.starts_with("SigBlk") || line.starts_with("SigIgn"));
    let descriptors = std::fs::read_dir("/proc/self/fd").unwrap().count();
    format!("{descriptors} {}", String::from_iter(masks))
}

#[test]
fn after_exec_the_old_file_reads_and_the_new_program_inherits_nothing_of_ours() {
    let subject = subject(|| {
        if std::env::var_os("IS_SECOND").is_some() {
            println!("inherited: {}", inheritance());
            drop(range!(GPU_DOMAIN, "second"));
            return finish();
        }
        let _first = range!(GPU_DOMAIN, "first");
        steps(30_000);
        let mut again = Command::new(std::env::current_exe().unwrap());
        panic!("{}", again.args(std::env::args_os().skip(1)).env("IS_SECOND", "1").exec());
    });
    let (off, on) = (survivor(&subject), survivor(&subject.counting("cpu:time,system:cpu_time")));
    assert_eq!((on.printed("inherited"), &*on.stderr), (off.printed("inherited"), ""));
    let report = on.report();
    assert_eq!(report.calls(), ["first 0+1", "first/step 30000", "second 1"]);
    let [one, other] = &report.0["processes"].as_array().unwrap()[..] else { panic!("{report:?}") };
    assert!(one["pid"] == other["pid"] && one["complete"] != other["complete"]);
}
