//! `RANGEMARK_TRACE_LIMIT`. That totals are the same on either side of it is in `model`.

use crate::GPU_DOMAIN;
use crate::gpu::{Device, Machine};
use crate::harness::{
    Report, Subject, block_on, can_unshare, sleep_ms, steps, subject, written, yield_once,
};
use crate::plugins::{with_sim, work};
use rangemark::{GpuLayer, mark, range, start};
use rangemark_analysis::{Export, Format, Options, export};
use serde_json::json;
use std::time::Instant;
use tracing::Instrument;
use tracing_subscriber::prelude::*;

const LIMIT: &str = "RANGEMARK_TRACE_LIMIT";

/// Enough to pass a limit of 200K.
fn fill() {
    steps(100_000);
}

fn at_both_limits(subject: &Subject) -> [Subject; 2] {
    ["0", "200K"].map(|limit| subject.env(LIMIT, limit))
}

fn timeline_end(report: &Report) -> Option<u64> {
    report.0["processes"][0]["timeline_end_ns"].as_u64()
}

#[test]
fn the_file_stops_growing_and_the_report_says_where_the_timeline_ends() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        steps(2_000_000);
        (0..300).for_each(|_| std::thread::spawn(|| steps(10)).join().unwrap());
    });
    let outcome = subject.env(LIMIT, "1M").recorded().run();
    let (report, bytes) = (outcome.report(), outcome.recording().metadata().unwrap().len());
    assert!((1 << 20..(1 << 20) + (512 << 10)).contains(&bytes), "{bytes}");
    assert_eq!(report.calls(), ["solve 1", "solve/step 2000000", "step 3000"]);
    assert_eq!((report.completeness(), &*outcome.stderr), (vec![true], ""));
    assert!((1..report.row("solve").number("total_ns")).contains(&timeline_end(&report).unwrap()));
    let table = written(&outcome.recordings(), None, Format::Table);
    assert!(table.contains("the timeline ends after ") && table.contains(LIMIT), "{table}");

    let by = Options { by: Some("nnz".into()), ..Options::default() };
    let error = rangemark_analysis::read(&[outcome.recordings()], by).err().unwrap();
    assert!(error.to_string().contains(LIMIT), "{error}");

    let directory = outcome.directory().join("csv");
    export(&[outcome.recordings()], Options::default(), Export::Rocprofv3, &directory).unwrap();
    let exported = Report::read(&directory, None);
    let steps: u64 = exported.rows().map(|row| row.number("calls")).sum();
    assert!((100_000..600_000).contains(&steps), "{steps}");

    let totals = outcome.directory().join("node.rmt");
    export(&[outcome.recordings()], Options::default(), Export::Totals, &totals).unwrap();
    assert_eq!(Report::read(&totals, None), report);
}

#[test]
fn times_are_those_that_the_program_saw() {
    let subject = subject(|| {
        mark!(GPU_DOMAIN, "first");
        let solve = range!(GPU_DOMAIN, "solve");
        fill();
        for ms in [30, 10, 20] {
            let outside = Instant::now();
            let guards = (start!(GPU_DOMAIN, "upload"), range!(GPU_DOMAIN, "wait"));
            let inside = Instant::now();
            sleep_ms(ms);
            let inside = inside.elapsed();
            drop(guards);
            println!("bounds: {} {}", inside.as_nanos(), outside.elapsed().as_nanos());
        }
        drop(solve);
    });
    for subject in at_both_limits(&subject) {
        let outcome = subject.recorded().run();
        let bounds =
            outcome.printed("bounds").into_iter().map(|line| line.split_once(' ').unwrap());
        let (low, high): (Vec<f64>, Vec<f64>) = bounds
            .map(|(low, high)| (low.parse::<f64>().unwrap(), high.parse::<f64>().unwrap()))
            .unzip();
        let report = outcome.report();
        type Combine = fn(f64, f64) -> f64;
        let ways: [(_, Combine); 3] =
            [("total_ns", |a, b| a + b), ("min_ns", f64::min), ("max_ns", f64::max)];
        for (key, combine) in ways {
            let [low, high] = [&low, &high].map(|all| all.iter().copied().reduce(combine).unwrap());
            for path in ["solve/wait", "solve/upload"] {
                let ns = report.row(path).number(key) as f64;
                assert!(
                    (low * 0.999..high * 1.001).contains(&ns),
                    "{path} {key} {low} {ns} {high}"
                );
            }
        }
        let [own, all] = ["self_ns", "total_ns"].map(|key| report.row("solve").number(key));
        let children = ["solve/step", "solve/wait"].map(|path| report.row(path).number("total_ns"));
        assert!((own + children[0] + children[1]).abs_diff(all) < all / 10_000, "{report:?}");
    }
}

#[test]
fn after_sigkill_the_totals_are_exact_and_open_ranges_are_shown() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        fill();
        let _open = (start!(GPU_DOMAIN, "upload"), range!(GPU_DOMAIN, "late"));
        for _ in 0..7 {
            let _spmv = range!(GPU_DOMAIN, "spmv"; flops = u64::MAX, bytes = 0.5);
            work(3);
        }
        // SAFETY: the call has no precondition.
        unsafe { libc::raise(libc::SIGKILL) };
    });
    for subject in at_both_limits(&with_sim(&subject, "sim:a")) {
        let outcome = subject.run_to_any_end();
        let report = outcome.report();
        assert_eq!(
            report.calls(),
            [
                "solve 0+1",
                "solve/late 0+1",
                "solve/late/spmv 7",
                "solve/step 100000",
                "solve/upload 0+1"
            ]
        );
        let spmv = report.row("solve/late/spmv");
        assert_eq!((spmv.exact("sim:a"), &spmv.0["bytes"]["total"]), ((21, 21), &json!(3.5)));
        let json = written(&outcome.recordings(), None, Format::Json);
        assert!(json.contains(&(7 * u128::from(u64::MAX)).to_string()), "{json}");
        assert_eq!(report.completeness(), [false]);
    }
}

#[test]
fn a_field_that_comes_late_is_summed_whenever_its_range_began() {
    let subject = subject(|| {
        tracing_subscriber::registry().with(GpuLayer::new()).init();
        let span = || tracing::info_span!(target: "app", "save", bytes = 1).entered();
        let before = span();
        fill();
        before.record("bytes", 100);
        drop(before);
        span().record("bytes", 20);
        block_on(yield_once().instrument(tracing::info_span!(target: "app", "poll", flops = 4)));
    });
    let whole = subject.report();
    for report in at_both_limits(&subject).map(|subject| subject.report()) {
        assert_eq!(report.calls(), whole.calls());
        assert_eq!(report.row("save").0["bytes"]["total"], 120);
        assert_eq!(report.row("poll").0["flops"]["total"], whole.row("poll").0["flops"]["total"]);
    }
}

#[test]
fn samples_end_with_the_timeline_and_a_counter_that_fails_later_says_why() {
    let subject = subject(|| {
        let early = range!(GPU_DOMAIN, "early");
        sleep_ms(50);
        drop(early);
        rangemark::flush();
        let _across = range!(GPU_DOMAIN, "across");
        fill();
        let _late = range!(GPU_DOMAIN, "late");
        sleep_ms(50);
    });
    let report = with_sim(&subject, "sim:micros").env(LIMIT, "300K").report();
    let [micros, ..] = report.row("early").sampled("sim:micros", "sampled");
    assert!((micros * 1e3 / report.row("early").number("total_ns") as f64 - 1.0).abs() < 0.05);
    for path in ["across", "across/late"] {
        assert!(report.row(path).unavailable("sim:micros").contains(LIMIT), "{path}");
    }
    let [[delta, parts @ ..]] = report.devices("sim:micros")[..] else { panic!("{report:?}") };
    assert_eq!(delta, parts.iter().sum::<u64>());

    let failing = with_sim(&subject, "sim:a").env(LIMIT, "0").env("SIM", "fail_to_read").run();
    let report = failing.report();
    assert_eq!(report.row("early").exact("sim:a"), (0, 0));
    assert!(report.row("across/step").unavailable("sim:a").contains("fell off the bus"));
}

#[test]
fn gpu_work_and_its_counters_stay_exact() {
    let subject = subject(|| {
        let device = Device::start();
        device.kernel(c"early", 9);
        let _solve = range!(GPU_DOMAIN, "solve");
        for _ in 0..2 {
            let _spmv = range!(GPU_DOMAIN, "spmv");
            (0..500).for_each(|ns| device.kernel(c"spmv", 100 + ns));
            device.copy(4096);
            fill();
        }
        device.kernel(c"dot", 5);
    });
    let of_gpu = |subject: &Subject| {
        let report = subject.run().report();
        assert_eq!((report.completeness(), &report.0["anomalies"]), (vec![true], &json!({})));
        let rows = ["solve", "solve/spmv"].map(|path| report.row(path).0);
        let rows = rows.into_iter().chain([&report.0["outside"]]);
        let parts = rows.map(|row| {
            let mut parts = ["gpu_ns", "gpu", "counters"].map(|key| row[key].clone());
            // A wait takes real time.
            if let Some(wait) = parts[1].get_mut("wait_ns") {
                *wait = (*wait != 0).into();
            }
            // Sums have no gaps.
            parts[1]
                .as_object_mut()
                .into_iter()
                .for_each(|gpu| gpu.retain(|key, _| !key.starts_with("idle")));
            parts
        });
        (Vec::from_iter(parts), timeline_end(&report).is_some())
    };
    let counted = [
        (Machine::nvidia(13), "--gpu"),
        (Machine::nvidia(13), "--counters cupti:dram__bytes_read.sum"),
        (Some(Machine::amd(7)), "--gpu --counters rocprofiler:L2CacheHit"),
    ];
    for (machine, options) in counted {
        let Some(subject) = machine.map(|machine| machine.run(&subject, options)) else { continue };
        let (whole, false) = of_gpu(&subject) else { panic!("the default limit was reached") };
        for subject in at_both_limits(&subject) {
            assert_eq!(of_gpu(&subject), (whole.clone(), true), "{options}");
        }
    }
}

#[test]
fn a_forked_child_has_a_limit_and_totals_of_its_own() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        fill();
        // SAFETY: the child runs only markers and leaves, and the pointer is to a live local.
        unsafe {
            if libc::fork() == 0 {
                fill();
                libc::exit(0);
            }
            libc::wait(&mut 0);
        }
        steps(5);
    });
    for subject in at_both_limits(&subject) {
        let report = subject.recorded().run().report();
        assert_eq!(report.calls(), ["solve 1", "solve/step 200005"]);
        assert_eq!(report.completeness(), [true; 2]);
    }
}

#[test]
fn a_file_system_that_is_not_mapped_gets_the_totals_at_flush_and_exit() {
    let subject = subject(|| {
        extern "C" fn at_exit() {
            steps(2);
        }
        // SAFETY: the handler stays loaded. It runs after ours, which the first marker registers.
        unsafe { libc::atexit(at_exit) };
        fill();
        if std::env::var_os("IS_KILLED").is_some() {
            rangemark::flush();
            // SAFETY: the call has no precondition.
            unsafe { libc::raise(libc::SIGKILL) };
        }
    });
    if !can_unshare("-rm") {
        return;
    }
    let script = "mkdir disk; mount -t ramfs none disk; \"$@\" || true; cp -r disk out";
    let subject = subject.under(&["unshare", "-rm", "sh", "-ec", script, "sh"]);
    for subject in at_both_limits(&subject.on().env("RANGEMARK_OUTPUT", "disk")) {
        assert_eq!(subject.run().report().calls(), ["step 100002"]);
        assert_eq!(subject.env("IS_KILLED", "1").run().report().calls(), ["step 100000"]);
    }
}

#[test]
fn a_value_that_is_no_size_gets_one_message_and_the_default() {
    let outcome = subject(|| steps(100_000)).env(LIMIT, "1,5G").recorded().run();
    assert!(outcome.message().contains("RANGEMARK_TRACE_LIMIT=\"1,5G\" is not a size"));
    assert_eq!(timeline_end(&outcome.report()), None);
}
