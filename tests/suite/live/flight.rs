//! `RANGEMARK_TRACE_KEEP=last`.

use crate::GPU_DOMAIN;
use crate::harness::{Shell, subject};
use crate::survival::{kill_after, number_from, progress};
use rangemark::{mark, range};
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::Ordering::SeqCst;

const LIMIT: u64 = 400 << 10;

/// Round `index` has this many steps, and each of them that many bytes.
fn size(index: u64) -> u64 {
    index % 7 + 1
}

fn round(index: u64) {
    let _round = range!(GPU_DOMAIN, "round");
    (0..size(index)).for_each(|_| drop(range!(GPU_DOMAIN, "step"; bytes = size(index))));
    mark!(GPU_DOMAIN, "done");
}

/// The steps of the first `rounds` rounds, and their bytes.
fn model(rounds: u64) -> [u64; 2] {
    [1, 2].map(|power| (0..rounds).map(|index| size(index).pow(power)).sum())
}

#[test]
fn the_file_stays_within_the_limit_with_exact_totals_and_the_latest_calls() {
    const ROUNDS: u64 = 60_000;
    let outcome = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        drop(range!(GPU_DOMAIN, "early"));
        (0..ROUNDS).for_each(round);
        let _last = range!(GPU_DOMAIN, "late");
        round(0);
    })
    .recorded()
    .env("RANGEMARK_TRACE_KEEP", "last")
    .env("RANGEMARK_TRACE_LIMIT", LIMIT.to_string())
    .run();
    let (report, [steps, bytes]) = (outcome.report(), model(ROUNDS));
    assert!(outcome.recording().metadata().unwrap().len() <= LIMIT);
    let step = report.row("solve/round/step");
    assert_eq!((step.number("calls"), &step.0["bytes"]["total"]), (steps, &bytes.into()));
    assert_eq!(report.marks(), ["solve/late/round/done 1", "solve/round/done 60000"]);
    assert_eq!(report.row("solve/early").number("calls"), 1);
    assert!(report.0["processes"][0]["timeline_start_ns"].as_u64() > Some(0));

    let (shell, file) = (Shell::new(), outcome.recording());
    let calls = shell.json(&format!("rangemark report {} --slowest 1000000", file.display()));
    let calls = Vec::from_iter(
        calls["slowest"].as_array().unwrap().iter().map(|call| crate::harness::Row(call).path()),
    );
    let count = |path: &str| calls.iter().filter(|call| *call == path).count() as u64;
    assert_eq!(["solve", "solve/early", "solve/late/round/step"].map(count), [1, 0, 1]);
    assert!((10_000..steps).contains(&count("solve/round/step")), "{}", calls.len());
    shell.output(&format!("rangemark export {} --format perfetto -o trace", file.display()));
    assert!(shell.path("trace").metadata().unwrap().len() > 100_000);
}

#[test]
fn killed_at_any_moment_it_gives_the_models_totals() {
    let subject = subject(|| {
        let [ended, ..] = progress();
        let _solve = range!(GPU_DOMAIN, "solve");
        for index in 0.. {
            round(index);
            ended.store(index + 1, SeqCst);
            (index == number_from("ROUNDS")).then(|| kill_after(number_from("DELAY_NS")));
        }
    })
    .recorded()
    .env("RANGEMARK_TRACE_KEEP", "last")
    .env("RANGEMARK_TRACE_LIMIT", LIMIT.to_string());
    let shell = Shell::new();
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let subject = subject.env("ROUNDS", random.u64(..15_000).to_string());
        let outcome =
            subject.env("DELAY_NS", random.u64(1..5_000_000).to_string()).run_to_any_end();
        assert_eq!((outcome.status.signal(), &*outcome.stderr), (Some(libc::SIGKILL), ""));
        assert!(outcome.recording().metadata().unwrap().len() <= LIMIT, "seed {seed}");
        let progress = std::fs::read(outcome.directory().join("progress")).unwrap();
        let (ended, report) = (u64::from_le_bytes(progress.as_chunks().0[0]), outcome.report());
        let (rounds, step) =
            (report.row("solve/round").number("calls"), report.row("solve/round/step"));
        // The round that was under way has had some of its steps.
        let ([steps, bytes], calls) = (model(rounds), step.number("calls"));
        assert!(
            (ended..=ended + 1).contains(&rounds)
                && (steps..=steps + size(rounds)).contains(&calls),
            "seed {seed}"
        );
        assert_eq!(step.0["bytes"]["total"], bytes + (calls - steps) * size(rounds), "seed {seed}");
        assert_eq!(
            (report.row("solve").number("open"), &report.0["anomalies"]),
            (1, &serde_json::json!({}))
        );
        let slowest =
            shell.json(&format!("rangemark report {} --slowest 1", outcome.recording().display()));
        assert_eq!(slowest["slowest"][0]["path"][0], "solve", "seed {seed}");
    }
}

#[test]
fn another_value_gets_one_warning_and_the_default() {
    let outcome = subject(|| round(2)).recorded().env("RANGEMARK_TRACE_KEEP", "latest").run();
    assert!(outcome.message().contains("RANGEMARK_TRACE_KEEP"));
    assert!(outcome.report().0["processes"][0]["timeline_start_ns"].is_null());
}
