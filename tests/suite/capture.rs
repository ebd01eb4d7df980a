//! `rangemark::testing::capture`. Most of these run in the test's own process, side by side.

use crate::harness::{block_on, poll_once, subject, yield_once};
use crate::{GPU_DOMAIN, OTHER_DOMAIN};
use rangemark::testing::{Row, capture};
use rangemark::{Context, instrument_gpu, mark, range, start};
use std::sync::Barrier;

fn calls(rows: &[Row]) -> Vec<String> {
    let line = |row: &Row| match row.open {
        0 => format!("{} {}", row.path.join("/"), row.calls),
        open => format!("{} {}+{open}", row.path.join("/"), row.calls),
    };
    rows.iter().map(line).collect()
}

#[instrument_gpu]
fn solve(iterations: u32) -> u32 {
    for round in 0..iterations {
        let _spmv = range!(GPU_DOMAIN, "spmv"; round);
        drop(range!(OTHER_DOMAIN, level = 3, "tile {}", round % 2));
    }
    mark!(GPU_DOMAIN, "converged");
    drop(range!(GPU_DOMAIN, "after"));
    iterations
}

#[test]
fn the_rows_are_the_tree_in_the_order_of_first_calls_with_every_domain_and_level() {
    let rows = capture(|| solve(3));
    let solve = "suite::capture::solve";
    let expected = [" 1", "/spmv 3", "/spmv/tile 0 2", "/spmv/tile 1 1", "/after 1"];
    assert_eq!(calls(&rows), expected.map(|rest| format!("{solve}{rest}")));
    assert_eq!(rows[1].path, [solve, "spmv"]);
    assert_eq!([&rows[1].domain, &rows[2].domain], ["mylib", "other"]);
    assert!(!GPU_DOMAIN.is_enabled() && capture(|| ()).is_empty());
}

#[test]
fn captures_that_run_at_once_see_only_their_own_ranges_and_toggles() {
    let barrier = Barrier::new(5);
    std::thread::scope(|scope| {
        let barrier = &barrier;
        for number in 0..4 {
            scope.spawn(move || {
                let rows = capture(|| {
                    for round in 0..200 {
                        if round % 4 == number {
                            GPU_DOMAIN.disable()
                        } else {
                            GPU_DOMAIN.enable()
                        }
                        barrier.wait();
                        drop(range!(GPU_DOMAIN, "test {number}"));
                    }
                });
                assert_eq!(calls(&rows), [format!("test {number} 150")]);
            });
        }
        let mut evaluated = 0;
        for _ in 0..200 {
            barrier.wait();
            drop(range!(GPU_DOMAIN, "outside"; count = { evaluated += 1; evaluated }));
        }
        assert_eq!(evaluated, 0);
    });
}

#[test]
fn contexts_started_ranges_and_futures_follow_the_recordings_rules() {
    #[instrument_gpu(name = "wait")]
    async fn wait() {
        yield_once().await;
        let _poll = range!(GPU_DOMAIN, "poll");
    }
    fn program() {
        let outer = range!(GPU_DOMAIN, "outer");
        let (upload, context) = (start!(GPU_DOMAIN, "upload"), Context::current());
        let mut moved = Box::pin(wait());
        assert!(poll_once(moved.as_mut()).is_pending());
        let inner = range!(GPU_DOMAIN, "inner");
        drop(outer);
        drop(range!(GPU_DOMAIN, "late"));
        std::thread::spawn(move || {
            block_on(moved);
            let _inside = context.enter();
            drop((upload, range!(GPU_DOMAIN, "worker")));
        })
        .join()
        .unwrap();
        drop(inner);
        std::mem::forget(range!(GPU_DOMAIN, "never ends"));
    }
    #[allow(clippy::redundant_closure, reason = "the closure's type names the test")]
    let recorded = subject(|| program()).report().calls();
    let mut captured = calls(&capture(program));
    captured.sort();
    assert_eq!(captured, Vec::from_iter(recorded.into_iter().filter(|line| line != "inner 0")));
    assert_eq!(captured.len(), 8);
    assert!(!GPU_DOMAIN.is_enabled());
}

#[test]
fn a_panic_a_nested_capture_and_a_guard_that_escapes_leave_later_captures_clean() {
    let mut escaped = None;
    let rows = capture(|| {
        let _outer = range!(GPU_DOMAIN, "outer");
        let fail = || {
            let _fails = range!(GPU_DOMAIN, "fails");
            std::panic::resume_unwind(Box::new(()));
        };
        assert!(std::panic::catch_unwind(|| capture(fail)).is_err());
        let inner = capture(|| escaped = Some((range!(GPU_DOMAIN, "a"), start!(GPU_DOMAIN, "b"))));
        assert_eq!(calls(&inner), ["a 0+1", "a/b 0+1"]);
        drop(range!(GPU_DOMAIN, "after"));
        drop(escaped.take());
    });
    assert_eq!(calls(&rows), ["outer 1", "outer/after 1"]);
}

#[test]
fn nothing_that_is_captured_goes_elsewhere_and_the_rest_of_the_process_is_as_before() {
    let subject = subject(|| {
        let step = || drop(range!(GPU_DOMAIN, "step"));
        let before = range!(GPU_DOMAIN, "before");
        step();
        assert_eq!(capture(|| (step(), solve(1), start!(GPU_DOMAIN, "upload"))).len(), 6);
        step();
        drop((range!(GPU_DOMAIN, level = 2, "too deep"), before));
        GPU_DOMAIN.disable();
        step();
        assert_eq!(calls(&capture(step)), ["step 1"]);
        GPU_DOMAIN.enable();
        drop(range!(OTHER_DOMAIN, "first used later"));
    });
    let outcome = subject.with_roctx().unwrap_or(subject).recorded().run();
    let report = outcome.report();
    assert_eq!(report.calls(), ["before 1", "before/step 2", "first used later 1"]);
    assert!(report.marks().is_empty() && [0, 8].contains(&outcome.printed("roctx").len()));
}

#[test]
fn a_capture_alone_makes_no_file_and_prints_nothing() {
    let subject = subject(|| assert_eq!(capture(|| solve(2)).len(), 5));
    for subject in [subject.recorded(), subject.on(), subject] {
        let outcome = subject.run();
        assert_eq!((&*outcome.stderr, outcome.directory().read_dir().unwrap().count()), ("", 0));
    }
}
