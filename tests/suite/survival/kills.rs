//! SIGKILL at any instruction: while the file is created, a chunk is copied, or a thread exits.

use super::{dropped, number_from, sum};
use crate::GPU_DOMAIN;
use crate::harness::subject;
use rangemark::{range, start};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::{mem, ptr};

/// Each is used by one thread at a time.
const NAMES: [&str; 4] = ["plain", "with text", "started", "short thread"];

/// For each name, how many of its ranges have ended. It is in a file, which outlives the process.
pub fn progress() -> &'static [AtomicU64; NAMES.len()] {
    let mut options = std::fs::File::options();
    let file = options.read(true).write(true).create_new(true).open("progress").unwrap();
    file.set_len(4096).unwrap();
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the page is fresh, all zeros, and never unmapped.
    unsafe {
        let page = libc::mmap(ptr::null_mut(), 4096, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        assert_ne!(page, libc::MAP_FAILED);
        &*page.cast()
    }
}

/// The kernel's timer interrupts a thread anywhere, where a sender would have to be scheduled.
pub fn kill_after(ns: u64) {
    // SAFETY: all-zero is a valid event, timer and setting, and every pointer is to a live local.
    unsafe {
        let (mut event, mut timer, mut when): (libc::sigevent, _, libc::itimerspec) = mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGKILL);
        when.it_value.tv_nsec = ns as _;
        assert_eq!(libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer), 0);
        assert_eq!(libc::timer_settime(timer, 0, &when, ptr::null_mut()), 0);
    }
}

fn forever(ended: &'static AtomicU64, one_range: fn()) {
    std::thread::spawn(move || {
        loop {
            one_range();
            ended.fetch_add(1, SeqCst);
        }
    });
}

#[test]
fn after_each_of_200_kills_the_recording_has_the_ranges_that_had_ended() {
    let subject = subject(|| {
        let [plain, with_text, started, short] = progress();
        let arm = || kill_after(number_from("DELAY_NS"));
        let is_early = number_from("IS_EARLY") == 1;
        is_early.then(arm);
        forever(plain, || drop(range!(GPU_DOMAIN, "plain")));
        // A chunk holds 16 of these, so this thread spends its time copying chunks.
        forever(with_text, || drop(range!(GPU_DOMAIN, "with text"; text = &*"x".repeat(4000))));
        forever(started, || drop(start!(GPU_DOMAIN, "started")));
        forever(short, || {
            std::thread::spawn(|| drop(range!(GPU_DOMAIN, "short thread"))).join().unwrap();
        });
        if !is_early {
            while with_text.load(SeqCst) == 0 {
                std::thread::yield_now();
            }
            arm();
        }
        loop {
            std::thread::park();
        }
    })
    .recorded();

    let mut with_ranges = 0;
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let longest = 100_000 << random.u32(0..8);
        let limit = ["1T", "0", "400K"][seed as usize % 3];
        let subject = subject
            .env("RANGEMARK_TRACE_LIMIT", limit)
            .env("DELAY_NS", random.u64(1..longest).to_string());
        let outcome = subject.env("IS_EARLY", (seed % 2).to_string()).run_to_any_end();
        assert_eq!((outcome.status.signal(), &*outcome.stderr), (Some(libc::SIGKILL), ""));

        let progress = std::fs::read(outcome.directory().join("progress")).unwrap();
        let ended = progress.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
        if outcome.recordings().read_dir().map_or(0, Iterator::count) == 0 {
            assert_eq!(ended.sum::<u64>(), 0, "seed {seed} left no file");
            continue;
        }
        let report = outcome.report();
        assert_eq!(
            (report.completeness(), dropped(&report), &report.0["anomalies"]),
            (vec![false], 0, &serde_json::json!({})),
            "seed {seed}"
        );
        for (name, ended) in NAMES.into_iter().zip(ended) {
            // One more may have begun, or have ended without being published yet.
            let [calls, open] = ["calls", "open"].map(|key| sum(&report, name, key));
            assert!(
                ended <= calls && calls + open <= ended + 1,
                "seed {seed}: {ended} of {name:?} had ended, and the report has {calls}+{open}"
            );
        }
        with_ranges += u32::from(report.rows().count() > 0);
    }
    assert!(with_ranges >= 100);
}
