//! Traces of PyTorch's profiler as they really come: merged, damaged, and from other devices.

use crate::harness::{Report, Shell};
use crate::questions::{launched, listed, operator, trace};
use serde_json::{Value, json};

fn report(events: impl IntoIterator<Item = Value>) -> Report {
    let shell = Shell::new();
    shell.write("a.json", trace(events));
    shell.report("a.json")
}

pub fn with(mut event: Value, members: Value) -> Value {
    event.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    event
}

fn gpu(report: &Report) -> Vec<String> {
    listed(&report.0["ranges"], "gpu_ns gpu/complete")
}

#[test]
fn a_launch_at_the_instant_that_an_operator_ends_is_its_parents() {
    let ranges = [operator("layer", 7, 0.0, 50.0), operator("aten::empty", 7, 10.0, 4.0)];
    let report = report(ranges.into_iter().chain(launched("custom", 14, 200.0)));
    assert_eq!(gpu(&report), ["layer 200000 true", "layer/aten::empty 0 true"]);
}

#[test]
fn times_since_1970_keep_their_nanoseconds_and_rounding_breaks_no_nesting() {
    let shell = Shell::new();
    let spans =
        [("outer", "100.620", "30.080"), ("inner", "100.880", "29.821"), ("next", "130.699", "5")];
    let spans = spans.map(|(name, ts, dur)| {
        format!(r#"{{"ph":"X","cat":"cpu_op","name":"{name}","pid":7,"tid":7,"ts":1700000000000{ts},"dur":{dur}}}"#)
    });
    shell.write("a.json", format!("[{}]", spans.join(",")));
    assert_eq!(
        listed(&shell.report("a.json").0["ranges"], "self_ns"),
        ["outer 260", "outer/inner 29820", "next 5000"]
    );
}

#[test]
fn work_from_before_the_trace_leaves_the_ranges_exact_and_other_work_without_a_launch_does_not() {
    for (start, anomaly, is_exact) in [(5, "earlier_launch", true), (30, "unknown_launch", false)] {
        let [_, orphan] = launched("orphan", start, 1.0);
        let report = report(
            [operator("step", 7, 0.0, 50.0), orphan].into_iter().chain(launched("gemm", 20, 5.0)),
        );
        assert_eq!(gpu(&report), [format!("step 5000 {is_exact}")]);
        assert_eq!(
            [&report.0["anomalies"], &report.0["outside"]["gpu_ns"]],
            [&json!({anomaly: 1}), &json!(1000)]
        );
    }
}

#[test]
fn an_impossible_time_is_left_out_counted_and_makes_a_lower_bound() {
    const NOW: u64 = 1_700_000_000_000_000;
    for times in [
        json!({"ts": 0, "dur": 0}),
        json!({"ts": 5}),
        json!({"dur": 7_400_000_000_000_000u64}),
        json!({"dur": 3_000_000}),
    ] {
        let [call, bad] = launched("bad", NOW + 40, 1.0);
        let good = [launched("a", NOW + 10, 20.0), launched("b", NOW + 61, 29.0)].concat();
        let report = report(
            [operator("step", 7, NOW as f64, 100.0), call, with(bad, times.clone())]
                .into_iter()
                .chain(good),
        );
        assert_eq!(gpu(&report), ["step 49000 false"], "{times}");
        assert_eq!(
            [&report.0["gpus"][0]["span_ns"], &report.0["anomalies"]],
            [&json!(80_000), &json!({"impossible_time": 1})]
        );
    }
    // The branches of one graph do overlap.
    let [call, long] = launched("branch", 10, 3e6);
    let short = with(long.clone(), json!({"ts": 20, "dur": 5}));
    assert_eq!(report([call, long, short]).0["anomalies"], json!({}));
}

#[test]
fn a_copy_that_is_called_async_and_blocks_is_waiting_and_so_is_freeing() {
    let call = |name, start: u64, us: u64| {
        with(launched("", start, 0.0)[0].clone(), json!({"name": name, "dur": us}))
    };
    let ranges = [
        operator("queued", 7, 0.0, 50.0),
        operator("item", 7, 100.0, 99_500.0),
        operator("free", 7, 100_000.0, 500.0),
    ];
    let calls = [
        call("cudaMemcpyAsync", 1, 9),
        call("cudaMemcpyAsync", 101, 99_000),
        call("hipFree", 100_200, 7),
    ];
    let report = report(ranges.into_iter().chain(calls).chain(launched("gemm", 20, 5.0)));
    assert_eq!(
        ["queued", "item", "free"].map(|path| report.row(path).0["gpu"]["wait_ns"].clone()),
        [0, 99_000_000, 7000]
    );
}

#[test]
fn processes_with_equal_correlation_ids_keep_their_work_and_a_merged_file_counts_once() {
    let stage = |rank: u64, pid: &dyn Fn(u64) -> Value| {
        let [call, kernel] = launched("gemm", 10, 50.0 * (rank + 1) as f64);
        let range = operator(&format!("stage{rank}"), 7, 0.0, 100.0);
        let kernel = with(
            kernel,
            json!({"pid": pid(rank), "args": {"correlation": 11, "device": rank, "stream": 7}}),
        );
        [
            with(range, json!({"pid": pid(10 + rank)})),
            with(call, json!({"pid": pid(10 + rank)})),
            kernel,
        ]
    };
    let (shell, expected) = (Shell::new(), ["stage0 50000 true", "stage1 100000 true"]);
    let merged = [0, 1].map(|rank| stage(rank, &|pid| json!(format!("[TP0{rank}] {pid}"))));
    shell.write("serve/merged-run.trace.json", trace(merged.concat()));
    assert_eq!(shell.report("serve").0["ranks"]["count"], 2);
    let parts = [0, 1].map(|rank| stage(rank, &|pid| json!(pid)));
    for (rank, part) in parts.iter().enumerate() {
        ["serve", "vllm"].iter().for_each(|folder| {
            shell.write(&format!("{folder}/run-TP-{rank}.trace.json"), trace(part.clone()))
        });
    }
    shell.write(
        "vllm/frontend.json",
        trace([with(operator("loop", 9, 0.0, 5.0), json!({"cat": "python_function"}))]),
    );
    for (folder, anomalies) in
        [("serve", json!({"duplicate_recording": 2})), ("vllm", json!({"empty_trace": 1}))]
    {
        let report = shell.report(folder);
        assert_eq!(
            (gpu(&report), &report.0["anomalies"]),
            (expected.map(Into::into).into(), &anomalies)
        );
    }
    assert!(shell.error("rangemark report vllm/frontend.json").contains("no range, operator"));

    // With no labels, another launch shows whose device each is.
    let telling = [0, 1].map(|rank| {
        let [call, kernel] = launched("fill", 200 + rank, 1.0);
        [
            with(call, json!({"pid": 10 + rank})),
            with(kernel, json!({"args": {"correlation": 201 + rank, "device": rank}})),
        ]
    });
    assert_eq!(gpu(&report([parts.concat(), telling.concat()].concat())), expected);
}

#[test]
fn an_event_that_is_no_json_is_left_out_and_counted_wherever_it_stands() {
    let shell = Shell::new();
    let [call, kernel] = launched("gemm", 10, 50.0);
    let broken = |category| {
        with(operator("BROKEN", 7, 1.0, 90.0), json!({"cat": category, "args": {"list": [1]}}))
    };
    for name in [
        r"pkg\layers\__init__.py(7): run",
        "lib = make(\"a\", \"b\")\n(1): <module>",
        "odd \" quote }",
    ] {
        for (category, is_exact) in [("python_function", true), ("kernel", false)] {
            let events = [
                operator("step", 7, 0.0, 100.0),
                broken(category),
                call.clone(),
                kernel.clone(),
                broken(category),
            ];
            shell.write("a.json", trace(events).replace("BROKEN", name));
            let report = shell.report("a.json");
            assert_eq!(gpu(&report), [format!("step 50000 {is_exact}")], "{name}");
            assert_eq!(report.0["anomalies"], json!({"unreadable_event": 2}));
        }
    }
    shell.write("a.json", r#"{"traceEvents": [{"ph": "X", "cat": "cpu_op", "name": "a\q" ] ] }"#);
    assert!(
        shell
            .error("rangemark report a.json")
            .contains("a.json: at byte 17 of the JSON: invalid escape")
    );
}

#[test]
fn intels_launches_are_read_and_events_of_an_unknown_kind_are_counted() {
    let [call, kernel] = launched("gemm", 10, 50.0);
    let call = with(call, json!({"cat": "xpu_runtime", "name": "urEnqueueKernelLaunch"}));
    let unknown = with(operator("new", 7, 1.0, 2.0), json!({"cat": "quantum_op"}));
    let report =
        report([unknown.clone(), operator("aten::mm", 7, 0.0, 20.0), call, kernel, unknown]);
    assert_eq!(gpu(&report), ["aten::mm 50000 true"]);
    assert_eq!(
        [&report.0["gpus"][0]["vendor"], &report.0["anomalies"]],
        [&json!("intel"), &json!({"unknown_event": 2})]
    );
}

#[test]
fn what_is_broken_or_past_a_limit_is_refused_in_little_memory_with_the_name_the_place_and_the_cause()
 {
    let shell = Shell::new();
    let event = operator("a", 7, 0.0, 1.0);
    for (making, cause) in [
        (
            format!("yes '{event},' | head -c 90000000 | gzip -1"),
            "unpacks to over 100 times its size",
        ),
        (
            "yes '{\"ph\": \"X\", \"ts\": \"soon\"},' | head -n 3000; echo '{}]}'".into(),
            "most events cannot be read",
        ),
        (format!("yes '{event},' | head -c 3000000"), "cut short"),
    ] {
        let start = if making.contains("gzip") { "| gzip" } else { "" };
        shell.output(&format!("(echo '{{\"traceEvents\": [' {start}; {making}) >bad.json"));
        let message = shell.error("ulimit -v 500000; rangemark report bad.json");
        assert!(message.contains("bad.json: at byte ") && message.contains(cause), "{message}");
    }
    let joined = shell.error("cat golden.rmk golden.rmk >all.rmk; rangemark report all.rmk");
    assert!(
        joined.contains("all.rmk: at byte ") && joined.contains("another recording begins"),
        "{joined}"
    );
}

#[test]
fn a_deep_recursion_compares_in_memory_that_is_linear_in_its_paths() {
    let shell = Shell::new();
    let level = |depth: u32| {
        let start = 10.0 * f64::from(depth);
        let leaves = (1..4).map(move |leaf| {
            operator(&format!("leaf {leaf}"), 7, start + f64::from(2 * leaf), 1.0)
        });
        leaves.chain([operator("recurse", 7, start, 100_000.0 - 2.0 * start)])
    };
    shell.write("deep.json", trace((0..2000).flat_map(level)));
    assert_eq!(
        shell
            .output("ulimit -v 400000; rangemark diff deep.json deep.json --all | grep -c ' +0 ns'")
            .trim(),
        "8000"
    );
}
