//! Inputs on which a plausible number would be a wrong one.

use crate::GPU_DOMAIN;
use crate::harness::bytes::*;
use crate::harness::{Report, Shell, sleep_ms, steps, subject, written};
use rangemark::{launch, range, start};
use rangemark_analysis::Format;
use serde_json::json;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[test]
fn the_calls_of_a_running_process_never_fall() {
    let subject = subject(|| {
        let (is_done, mut before) = (AtomicBool::new(false), 0);
        let directory = std::env::var("RANGEMARK_OUTPUT").unwrap();
        steps(1);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    steps(100);
                }
            });
            let reports = std::env::var("REPORTS").unwrap().parse().unwrap();
            let fall = (0..reports).find_map(|_: u32| {
                let report = Report::read(directory.as_ref(), None);
                let calls = report.rows().map(|row| row.number("calls")).sum::<u64>();
                let earlier = std::mem::replace(&mut before, calls);
                (calls < earlier).then_some((earlier, calls))
            });
            is_done.store(true, Relaxed);
            assert_eq!(fall, None);
        });
    });
    for (limit, reports) in [("0", "1500"), ("1M", "6")] {
        subject.recorded().env("RANGEMARK_TRACE_LIMIT", limit).env("REPORTS", reports).run();
    }
}

fn recording(version: u32, blocks: &[Vec<u8>]) -> Vec<u8> {
    file(version, 1, &[words(&[0]), sized(b"node"), sized(b"solve")], blocks)
}

#[test]
fn a_live_chunk_that_is_reused_during_the_read_is_found_at_the_files_end() {
    let (shell, call) = (Shell::new(), [begin(0, SOLVE), end(2)].concat());
    let live =
        |sequence| chunk(0, sequence, 10 * u64::from(sequence), &[call.clone(), call.clone()]);
    shell.write("live.rmk", recording(2, &[live(0)]));
    let (path, later) = (shell.path("live.rmk"), recording(2, &[live(1), live(0)]));
    // The reader tells its progress just before it loads a chunk.
    let reuse = move |_, _| std::fs::write(&path, &later).unwrap();
    let options = rangemark_analysis::Options {
        progress: Some(std::sync::Arc::new(reuse)),
        ..Default::default()
    };
    let mut output = Vec::new();
    let profile = rangemark_analysis::read(&[shell.path("live.rmk")], options).unwrap();
    profile.write(Format::Json, &mut output).unwrap();
    assert_eq!(Report(serde_json::from_slice(&output).unwrap()).calls(), ["solve 2"]);
}

#[test]
fn a_range_that_outlasts_its_parent_has_no_share() {
    let outcome = subject(|| {
        let first = range!(GPU_DOMAIN, "first");
        let _second = range!(GPU_DOMAIN, "second");
        drop(first);
        sleep_ms(200);
    });
    let outcome = outcome.recorded().run();
    for format in [Format::Table, Format::Html] {
        let text = written(&outcome.recordings(), None, format);
        let shares = text.split(['"', ' ', '\n']).filter_map(|word| word.strip_suffix('%'));
        let shares =
            shares.filter(|share| share.contains('.')).filter_map(|share| share.parse().ok());
        assert_eq!(shares.fold(0.0, f64::max), 100.0, "{text}");
        assert!(text.contains("share: unavailable"), "{text}");
    }
}

fn nsys_export(shell: &Shell, changes: &str) {
    let database = rusqlite::Connection::open(shell.path("a.sqlite")).unwrap();
    database.execute_batch(include_str!("../fixtures/seeds/nsys.sql")).unwrap();
    database.execute_batch(changes).unwrap();
}

#[test]
fn a_start_stop_range_says_why_it_has_no_gpu_work_and_its_parent_is_complete() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        let _upload = start!(GPU_DOMAIN, "upload");
        launch!(GPU_DOMAIN, "saxpy").finish(100, 600);
    });
    let shell = Shell::new();
    nsys_export(&shell, "");
    let ours = ["1T", "0"].map(|limit| subject.env("RANGEMARK_TRACE_LIMIT", limit).report());
    for report in ours.iter().chain([&shell.report("a.sqlite")]) {
        let [solve, upload] = ["solve", "solve/upload"].map(|path| &report.row(path).0["gpu"]);
        assert!(solve["complete"] == true && upload["complete"] == false, "{solve} {upload}");
        assert!(upload["reason"].as_str().unwrap().contains("start/stop"));
    }
    assert!(
        shell.output("rangemark report a.sqlite").contains("start/stop ranges are lower bounds")
    );
}

#[test]
fn nsys_payloads_are_fields_and_migrations_are_named() {
    let shell = Shell::new();
    let columns = ["uint64", "int64", "double", "uint32", "int32", "float"]
        .map(|kind| format!("ALTER TABLE NVTX_EVENTS ADD {kind}Value;"));
    let rows = "UPDATE NVTX_EVENTS SET uint64Value = -1 WHERE start = 100;
                UPDATE NVTX_EVENTS SET doubleValue = 0.5 WHERE start = 115;
                INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (11, 64, 117440512, 0, 270, 279, 0, 7);";
    nsys_export(&shell, &(columns.concat() + rows));
    let report = shell.report("a.sqlite --by payload");
    let parts = report.rows().filter(|row| row.path() == "solve/spmv");
    let parts = Vec::from_iter(parts.map(|row| json!([row.0["by"]["payload"], row.0["gpu_ns"]])));
    assert_eq!(json!(parts), json!([[0.5, 15], [u64::MAX, 100]]));
    assert_eq!(report.0["anomalies"], json!({"migration": 1}));
    assert!(report.0["outside"]["gpu_ns"] == 9 && report.row("solve").0["gpu"]["complete"] == true);
}

fn wides(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| sized(&number.to_le_bytes())).collect()
}

fn name(kind: u64, parent: u64, site: u64, text: &str) -> Vec<u8> {
    block(5, &[words(&[kind, parent, site]), sized(text.as_bytes())].concat())
}

/// `solve` launches two kernels on this runtime, of which one has the counter `x:n`, and `spmv` one.
fn with_kernels(runtime: u64, counters: &[Vec<u8>]) -> Vec<u8> {
    let names =
        [name(3, 0, SOLVE, ""), name(3, 0, SPMV, ""), name(4, 0, 0, "dot"), name(4, 0, 0, "x:n")];
    let kernel = |path: u64, id| {
        extended(0, 11, &wides(&[path + 1, 77, 5, runtime, 0, 6, 100 * id, 41, 0, 0, id, 0]))
    };
    let value = extended(0, 12, &wides(&[5, 77, 5, runtime, 1, 0, 7, 3f64.to_bits()]));
    let work = chunk_of_kind(16, 1, 0, 0, &[kernel(4, 1), kernel(4, 2), kernel(5, 3), value]);
    let calls = chunk(0, 0, 0, &[begin(0, SOLVE), end(20), begin(0, SPMV), end(20)]);
    recording(1, &[counters, &names, &[work, calls]].concat())
}

#[test]
fn work_of_an_unknown_runtime_is_counted() {
    let shell = Shell::new();
    shell.write("a.rmk", with_kernels(9, &[]));
    let report = shell.report("a.rmk");
    assert_eq!(report.row("solve").number("gpu_ns"), 80);
    assert_eq!(report.0["gpus"][0]["vendor"], "runtime 9");
}

#[test]
fn a_counter_of_matching_kernels_covers_those_and_says_so() {
    let shell = Shell::new();
    let with_detail = |kind, text: &[u8]| {
        block(4, &[sized(b""), sized(b"x:n"), words(&[kind]), sized(text)].concat())
    };
    let blocks = [counter("x:n", 4), with_detail(7, b"^dot"), with_detail(3, b"busy")];
    (1..=3)
        .for_each(|count| shell.write(&format!("{count}.rmk"), with_kernels(0, &blocks[..count])));
    shell.output("rangemark export 2.rmk --format totals -o 2.rmt");
    for file in ["2.rmk", "2.rmt"] {
        let report = shell.report(&format!("{file} --derive 'twice = 2 * x:n'"));
        let [solve, spmv] = ["solve", "spmv"].map(|path| &report.row(path).0["counters"]);
        assert_eq!(
            solve["x:n"],
            json!({"total": 3, "self": 3, "all_threads": 3, "basis": "exact", "kernels": "^dot"})
        );
        assert!(solve["twice"]["total"] == 6.0 && solve["twice"]["kernels"] == "^dot");
        assert_eq!(spmv["x:n"]["total"], 0);
    }
    for format in ["table", "csv"] {
        let text = shell.output(&format!("rangemark report 2.rmk --format {format}"));
        assert!(text.contains("kernels that match ^dot"), "{text}");
    }
    assert!(shell.report("1.rmk").row("solve").unavailable("x:n").contains("not measured"));
    assert_eq!(shell.report("3.rmk").row("solve").unavailable("x:n"), "busy");
}

#[test]
fn flops_that_are_not_finite_are_null_with_a_reason() {
    let outcome = subject(|| {
        for flops in [1.0, f64::NAN] {
            drop(range!(GPU_DOMAIN, "nan"; flops));
        }
        drop(range!(GPU_DOMAIN, "inf"; flops = f64::INFINITY));
    });
    let outcome = outcome.recorded().run();
    for row in outcome.report().rows() {
        let flops = &row.0["flops"];
        assert!(flops["total"].is_null() && flops["reason"].is_string(), "{flops}");
    }
    for format in ["table", "csv", "html"] {
        let line =
            format!("rangemark report {} --format {format} 2>&1", outcome.recordings().display());
        let text = Shell::new().output(&line);
        assert!(text.contains("a call gave NaN or infinity") && !text.contains(",NaN"), "{text}");
    }
}

#[test]
fn processes_that_left_without_exit_get_one_note() {
    let shell = Shell::new();
    for pid in 1..=9 {
        let process = [words(&[0]), sized(b"node"), sized(b"worker")];
        let mut bytes = file(2, pid, &process, &[chunk(0, 0, 0, &[begin(0, SOLVE), end(2)])]);
        bytes[20] = 0;
        shell.write(&format!("pool/{pid}.rmk"), bytes);
    }
    let table = shell.output("rangemark report pool");
    assert!(table.matches("incomplete").count() == 1 && table.contains("9 recordings"), "{table}");
    assert!(table.contains("_exit") && !table.contains("kill"), "{table}");
}
