//! What AMD's real libroctx64 receives, and how it is found.

use crate::harness::{Workshop, double, fetched, program, roctx, subject};
use crate::names::{deliver, table};
use crate::{GPU_DOMAIN, OTHER_DOMAIN};
use rangemark::{mark, range, start};
use rangemark_abi::table::Action;

#[test]
fn it_receives_the_exact_sequence_with_or_without_a_recording() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        let first = start!(GPU_DOMAIN, "upload"; bytes = 8);
        let second = start!(OTHER_DOMAIN, "upload {}", 1 + 1);
        for row in 0..2 {
            let _row = range!(GPU_DOMAIN, "row {row}");
            assert_eq!(roctx::depth(), Some(2));
        }
        std::thread::spawn(move || drop(second)).join().unwrap();
        mark!(GPU_DOMAIN, "converged");
        drop(first);
    });
    let Some(subject) = subject.with_roctx() else { return };
    let expected = [
        "push solve",
        "start upload",
        "start upload 2",
        "push row 0",
        "pop",
        "push row 1",
        "pop",
        "stop 2",
        "mark converged",
        "stop 1",
        "pop",
    ];
    for outcome in [subject.on().run(), subject.recorded().run()] {
        assert_eq!((outcome.printed("roctx"), outcome.stderr.as_str()), (expected.into(), ""));
    }
}

#[test]
fn what_began_is_ended_whatever_the_switch_says_by_then() {
    let subject = subject(|| {
        let (began_on, started_on) = (range!(GPU_DOMAIN, "on"), start!(GPU_DOMAIN, "on"));
        GPU_DOMAIN.disable();
        let (began_off, started_off) = (range!(GPU_DOMAIN, "off"), start!(GPU_DOMAIN, "off"));
        drop((began_on, started_on));
        GPU_DOMAIN.enable();
        drop((began_off, started_off));
        assert_eq!(roctx::depth(), Some(0));
    });
    let Some(subject) = subject.with_roctx() else { return };
    let outcome = subject.recorded().run();
    assert_eq!(outcome.printed("roctx"), ["push on", "start on", "pop", "stop 1"]);
    assert_eq!(outcome.report().calls(), ["on 1", "on/on 1"]);
}

#[test]
fn a_range_that_ends_out_of_order_is_popped_with_the_one_inside_it() {
    let subject = subject(|| {
        let [a, b, c] = ["a", "b", "c"].map(|name| range!(GPU_DOMAIN, "{name}"));
        drop((a, b));
        assert_eq!(roctx::depth(), Some(3));
        drop(c);
        assert_eq!(roctx::depth(), Some(0));
    });
    let Some(subject) = subject.with_roctx() else { return };
    assert_eq!(
        subject.on().run().printed("roctx"),
        ["push a", "push b", "push c", "pop", "pop", "pop"]
    );
}

#[test]
fn stray_ends_and_open_ranges_are_counted_and_send_no_extra_pop() {
    let subject = subject(|| {
        let outer = range!(GPU_DOMAIN, "outer");
        // Guards cannot end twice, so this goes through the table as a C caller would.
        let [token, handle] =
            [Action::Begin, Action::Start].map(|action| deliver(action, Some(b"twice")));
        // SAFETY: a collector takes any number as a handle.
        let stop = |handle| unsafe { (table().markers.stop)(handle) };
        std::thread::spawn(move || (table().markers.end)(token)).join().unwrap();
        for _ in 0..2 {
            (table().markers.end)(token);
            stop(handle);
        }
        stop(u64::MAX);
        drop(outer);
        std::mem::forget((range!(GPU_DOMAIN, "never ends"), start!(GPU_DOMAIN, "never stops")));
        drop(range!(GPU_DOMAIN, "inside"));
    });
    let Some(subject) = subject.with_roctx() else { return };
    let outcome = subject.recorded().run();
    let expected = [
        "push outer",
        "push twice",
        "start twice",
        "pop",
        "stop 1",
        "pop",
        "push never ends",
        "start never stops",
        "push inside",
        "pop",
    ];
    assert_eq!(outcome.printed("roctx"), expected);
    let report = outcome.report();
    assert_eq!(
        report.calls(),
        [
            "never ends 0+1",
            "never ends/inside 1",
            "never ends/never stops 0+1",
            "outer 1",
            "outer/twice 1",
            "outer/twice/twice 1"
        ]
    );
    assert_eq!(report.0["anomalies"], serde_json::json!({"end_without_begin": 4}));
}

#[test]
fn a_push_that_returns_minus_one_is_still_popped_once() {
    let subject = subject(|| drop((start!(GPU_DOMAIN, "upload"), range!(GPU_DOMAIN, "solve"))));
    let directory = tempfile::tempdir().unwrap();
    let refusing = double("roctx.c", directory.path().join("refusing.so"));
    let outcome = subject.on().env("RANGEMARK_ROCTX_LIBRARY", refusing).run();
    assert_eq!(outcome.printed("double"), ["start upload", "push solve", "stop", "pop"]);
}

#[test]
fn of_two_libraries_the_preloaded_one_gets_the_ranges() {
    let subject = subject(|| drop(range!(GPU_DOMAIN, "solve")));
    let Some(real) = fetched("roctx/libroctx64.so.4") else { return };
    let rocm = tempfile::tempdir().unwrap();
    let lib = rocm.path().join("lib");
    std::fs::create_dir(&lib).unwrap();
    let sdk = double("roctx.c", lib.join("librocprofiler-sdk-roctx.so.1"));
    let both = std::env::join_paths([&lib, real.parent().unwrap()]).unwrap();
    let subject = subject.on().env(roctx::WATCHED, &real);
    let receivers = |subject: crate::harness::Subject| {
        let outcome = subject.run();
        ["roctx", "double"].map(|receiver| outcome.printed(receiver).len())
    };

    let with_both = subject.env("LD_LIBRARY_PATH", both);
    assert_eq!(receivers(with_both.env("LD_PRELOAD", &real)), [2, 0]);
    assert_eq!(receivers(with_both.env("LD_PRELOAD", &sdk)), [0, 2]);
    assert_eq!(
        receivers(with_both.env("LD_PRELOAD", &sdk).env("RANGEMARK_ROCTX_LIBRARY", &real)),
        [2, 0]
    );
    assert_eq!(receivers(with_both), [0, 2], "with neither preloaded, the SDK's comes first");
    assert_eq!(receivers(subject.env("ROCM_PATH", rocm.path())), [0, 2]);
}

#[test]
fn a_wrong_path_gets_one_message_and_the_recording_goes_on() {
    let subject = subject(|| (0..3).for_each(|_| drop(range!(GPU_DOMAIN, "solve")))).recorded();
    for variable in ["RANGEMARK_ROCTX_LIBRARY", "NVTX_INJECTION64_PATH"] {
        for (path, cause) in [("/no/such.so", "No such file"), ("libc.so.6", "does not export")] {
            let outcome = subject.env(variable, path).run();
            assert!(
                outcome.message().contains(variable) && outcome.message().contains(cause),
                "{}",
                outcome.stderr
            );
            assert_eq!(outcome.report().calls(), ["solve 3"]);
        }
    }
}

#[test]
fn the_example_solver_shows_up_with_one_variable() {
    let workshop = Workshop::new();
    let Some(solve) = workshop.traced(workshop.subject("--grid 4").under(&[program("solve")]))
    else {
        return;
    };
    assert_eq!(solve.run().printed("roctx").len(), 0);
    let calls = solve.env("MYLIB_ROCTX", "1").run().printed("roctx").join(",");
    assert!(
        calls.starts_with(
            "push mylib::csr::Csr::poisson,push compress,pop,pop,push spmv,pop,push solve,"
        ),
        "{calls}"
    );
    assert!(calls.ends_with("mark converged,pop"));
    assert_eq!(calls.matches("push ").count(), calls.matches(",pop").count());
}
