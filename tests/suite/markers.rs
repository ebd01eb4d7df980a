//! What ranges, marks and contexts leave in a recording.

use crate::harness::{sleep_ms, subject};
use crate::{GPU_DOMAIN, OTHER_DOMAIN};
use rangemark::{Context, instrument_gpu, mark, range, start};
use std::time::Instant;

const MS: u64 = 1_000_000;

#[test]
fn nested_ranges_have_the_times_that_the_program_saw() {
    let outcome = subject(|| {
        drop(range!(GPU_DOMAIN, "first use"));
        let outside = Instant::now();
        let solve = range!(GPU_DOMAIN, "solve");
        let inside = Instant::now();
        for ms in [10, 30] {
            let _spmv = range!(GPU_DOMAIN, "spmv");
            sleep_ms(ms);
        }
        mark!(GPU_DOMAIN, "converged");
        sleep_ms(5);
        let inside = inside.elapsed();
        drop(solve);
        println!("ns: {}\nns: {}", inside.as_nanos(), outside.elapsed().as_nanos());
    })
    .recorded()
    .run();
    let report = outcome.report();
    assert_eq!(report.calls(), ["first use 1", "solve 1", "solve/spmv 2"]);
    assert_eq!(report.marks(), ["solve/converged 1"]);

    let (solve, spmv) = (report.row("solve"), report.row("solve/spmv"));
    let [inside, outside] = [0, 1].map(|line| outcome.printed("ns")[line].parse::<u64>().unwrap());
    assert!(
        (inside * 999 / 1000..=outside * 1001 / 1000).contains(&solve.number("total_ns")),
        "{inside} {outside} {solve:?}"
    );
    assert_eq!(solve.number("self_ns"), solve.number("total_ns") - spmv.number("total_ns"));
    assert_eq!(spmv.number("min_ns") + spmv.number("max_ns"), spmv.number("total_ns"));
    assert!(spmv.number("min_ns") >= 10 * MS && spmv.number("max_ns") >= 30 * MS);
}

#[test]
fn guards_that_drop_out_of_order_keep_their_times_and_later_paths() {
    let report = subject(|| {
        let a = range!(GPU_DOMAIN, "a");
        sleep_ms(10);
        let b = range!(GPU_DOMAIN, "b");
        sleep_ms(10);
        drop(a);
        drop(range!(GPU_DOMAIN, "between"));
        drop(start!(GPU_DOMAIN, "started"));
        sleep_ms(200);
        drop(b);
        drop(range!(GPU_DOMAIN, "after"));
    })
    .report();
    assert_eq!(report.calls(), ["a 1", "a/b 1", "after 1", "b 0", "b/between 1", "b/started 1"]);
    let (a, b) = (report.row("a"), report.row("a/b"));
    assert!(
        a.number("self_ns") >= 10 * MS && a.number("total_ns") - a.number("self_ns") >= 10 * MS
    );
    // `b` outlasts the part that the two share by the last sleep.
    assert!(b.number("total_ns") - (a.number("total_ns") - a.number("self_ns")) >= 200 * MS);
    assert_eq!(
        b.number("self_ns"),
        b.number("total_ns") - report.row("b/between").number("total_ns")
    );
}

#[test]
fn reassigning_a_guard_in_a_loop_does_not_nest_without_end() {
    let report = subject(|| {
        let mut step = range!(GPU_DOMAIN, "step");
        for _ in 0..10_000 {
            drop(std::mem::replace(&mut step, range!(GPU_DOMAIN, "step")));
        }
    })
    .report();
    assert_eq!(report.calls(), ["step 1", "step/step 10000"]);
}

#[test]
fn a_started_range_is_a_child_and_no_parent_and_claims_no_thread_counter() {
    let outcome = subject(|| {
        let solve = range!(GPU_DOMAIN, "solve");
        let upload = start!(GPU_DOMAIN, "upload"; bytes = 4096);
        drop(range!(GPU_DOMAIN, "later"));
        drop(solve);
        std::thread::spawn(move || {
            sleep_ms(10);
            drop(upload);
        })
        .join()
        .unwrap();
    })
    .counting("cpu:page_faults")
    .run();
    let report = outcome.report();
    assert_eq!(report.calls(), ["solve 1", "solve/later 1", "solve/upload 1"]);
    let (solve, upload) = (report.row("solve"), report.row("solve/upload"));
    assert_eq!(
        solve.number("self_ns"),
        solve.number("total_ns") - report.row("solve/later").number("total_ns")
    );
    assert!(upload.number("total_ns") >= 10 * MS && upload.0["bytes"]["total"] == 4096);
    assert!(upload.unavailable("cpu:page_faults").contains("start/stop"));
}

#[test]
fn many_started_ranges_can_be_open_and_stop_elsewhere() {
    let report = subject(|| {
        for _ in 0..3 {
            let open: Vec<_> = (0..5000).map(|_| start!(GPU_DOMAIN, "upload")).collect();
            std::thread::spawn(move || drop(open)).join().unwrap();
        }
    })
    .report();
    assert_eq!(report.calls(), ["upload 15000"]);
    assert_eq!(report.0["anomalies"], serde_json::json!({}));
}

#[test]
fn a_context_lends_its_path_and_only_children_on_the_same_thread_reduce_self_time() {
    let report = subject(|| {
        let solve = range!(GPU_DOMAIN, "solve");
        let context = Context::current();
        let work = || {
            let _worker = range!(GPU_DOMAIN, "worker");
            let inside = context.enter();
            drop(range!(GPU_DOMAIN, "elsewhere"));
            drop(inside);
            drop(range!(GPU_DOMAIN, "own"));
        };
        std::thread::scope(|scope| drop([scope.spawn(work), scope.spawn(work)]));
        {
            let _inside = context.enter();
            let _here = range!(GPU_DOMAIN, "here");
        }
        drop(solve);
        let _inside = context.enter();
        drop(range!(GPU_DOMAIN, "afterwards"));
    })
    .report();
    assert_eq!(
        report.calls(),
        [
            "solve 1",
            "solve/afterwards 1",
            "solve/elsewhere 2",
            "solve/here 1",
            "worker 2",
            "worker/own 2"
        ]
    );
    for (parent, child) in [("solve", "solve/here"), ("worker", "worker/own")] {
        let parent = report.row(parent);
        assert_eq!(
            parent.number("self_ns"),
            parent.number("total_ns") - report.row(child).number("total_ns")
        );
    }
}

#[test]
fn equal_names_in_different_domains_are_different_rows() {
    let report = subject(|| {
        drop(range!(GPU_DOMAIN, "gemm"));
        drop(range!(GPU_DOMAIN, "{}", String::from("gemm")));
        drop(range!(OTHER_DOMAIN, "gemm"));
    })
    .report();
    let mut rows: Vec<_> =
        report.rows().map(|row| (row.0["domain"].as_str().unwrap(), row.number("calls"))).collect();
    rows.sort();
    assert_eq!(rows, [("mylib", 2), ("other", 1)]);
}

#[test]
fn arguments_are_evaluated_once_when_on_and_never_when_off() {
    fn effect() -> u32 {
        println!("effect: 1");
        1
    }
    #[instrument_gpu(fields(n = effect()))]
    fn marked() {}
    #[instrument_gpu(fields(n = effect()))]
    async fn awaited() {}
    let subject = subject(|| {
        for _ in 0..2 {
            let _formatted = range!(GPU_DOMAIN, "{}", effect());
            let _fields = range!(GPU_DOMAIN, "fields"; n = effect());
            let _started = start!(GPU_DOMAIN, "started"; n = effect());
            let _too_fine = range!(GPU_DOMAIN, level = 2, "{}", effect(); n = effect());
            mark!(GPU_DOMAIN, "{}", effect());
            marked();
            crate::harness::block_on(awaited());
        }
    });
    assert_eq!(subject.run().printed("effect").len(), 0);
    assert_eq!(subject.recorded().run().printed("effect").len(), 12);
}

#[test]
fn every_form_of_format_string_gives_its_name() {
    let report = subject(|| {
        let (rows, site, gate) = (3, 4, 5.5);
        mark!(GPU_DOMAIN, "a {rows} {site}");
        mark!(GPU_DOMAIN, "b {} {:03}", rows, site,);
        mark!(GPU_DOMAIN, "c {x} {y}", x = rows, y = gate; gate, r#type = "text", ok = true,);
        mark!(crate::GPU_DOMAIN, level = 1, "d {{braces}}");
        mark!(GPU_DOMAIN, "e {}", std::cmp::max::<i32>(rows, site); rows);
    })
    .report();
    assert_eq!(report.marks(), ["a 3 4 1", "b 3 004 1", "c 3 5.5 1", "d {braces} 1", "e 4 1"]);
}

#[test]
fn threads_and_full_chunks_add_up_exactly() {
    let outcome = subject(|| {
        let work = || {
            let _thread = range!(GPU_DOMAIN, "thread");
            (0..50_000).for_each(|_| drop(range!(GPU_DOMAIN, "step")));
        };
        std::thread::scope(|scope| drop([(); 4].map(|()| scope.spawn(work))));
        (0..300)
            .for_each(|_| std::thread::spawn(|| drop(range!(GPU_DOMAIN, "short"))).join().unwrap());
    })
    .recorded()
    .run();
    assert_eq!(outcome.report().calls(), ["short 300", "thread 4", "thread/step 200000"]);
    // Exited threads' chunks are used again: one each would take 20 MB.
    assert!(outcome.recording().metadata().unwrap().len() < 10 * 200_000 + 5 * 70_000);
}

#[test]
fn ranges_past_the_deepest_are_dropped_and_counted() {
    let report = subject(|| {
        let open: Vec<_> = (0..4100).map(|_| range!(GPU_DOMAIN, "r")).collect();
        open.into_iter().rev().for_each(drop);
        drop(range!(GPU_DOMAIN, "after"));
    });
    let outcome = report.recorded().run();
    let line = format!("rangemark report {} --all", outcome.recordings().display());
    let table = crate::harness::Shell::new().output(&line);
    assert!(
        table.contains("(4095) r") && !table.contains("(4096) r") && table.contains("\nafter"),
        "{table}"
    );
    assert!(table.contains("\nmarkers dropped: 4\n"));
}
