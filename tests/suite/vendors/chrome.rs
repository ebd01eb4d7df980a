//! Chrome traces that real tracers write, against sums made from their events.

use crate::harness::{Report, Shell, fetched, subject};
use crate::questions::listed;
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[test]
fn viztracer_onnx_runtime_and_jax_have_the_calls_and_times_of_their_events() {
    let (Some(python), shell) = (fetched("tracers/python/bin/python"), Shell::new()) else {
        return;
    };
    for (tool, name) in [
        ("viztracer", "builtins.sum"),
        ("onnxruntime", "model_run/SequentialExecutor::Execute/relu_kernel_time"),
        ("jax", "step"),
    ] {
        let path = shell.output(&format!(
            "timeout 300 {} $ROOT/tests/python/tracers.py {tool}",
            python.display()
        ));
        let trace: Value =
            serde_json::from_str(&shell.output(&format!("gzip -dcf {path}"))).unwrap();
        let events = trace.as_array().or(trace["traceEvents"].as_array()).unwrap();
        let (mut expected, mut found) =
            (BTreeMap::<_, [u64; 2]>::new(), BTreeMap::<_, [u64; 2]>::new());
        for event in events.iter().filter(|event| event["ph"] == "X") {
            let [calls, ns] = expected.entry(event["name"].as_str().unwrap()).or_default();
            (*calls, *ns) =
                (*calls + 1, *ns + (event["dur"].as_f64().unwrap() * 1e3).round() as u64);
        }
        // JAX's folder has the trace twice.
        let report = shell.report(if tool == "jax" { "jax" } else { path.trim() });
        for row in report.rows() {
            let [calls, ns] = found
                .entry(row.0["path"].as_array().unwrap().last().unwrap().as_str().unwrap())
                .or_default();
            (*calls, *ns) = (*calls + row.number("calls"), *ns + row.number("total_ns"));
        }
        assert!(found.keys().eq(expected.keys()), "{tool}: {found:?}");
        for ((name, [calls, ns]), [its_calls, its_ns]) in expected.iter().zip(found.values()) {
            assert!(calls == its_calls && ns.abs_diff(*its_ns) <= 1000 * calls, "{tool}: {name}");
        }
        assert!(
            report.rows().any(|row| row.path().ends_with(name) && row.number("calls") == 5),
            "{tool}"
        );
    }
    assert!(shell.output("cat viztracer.json").contains("SECRET"));
    let page = shell.output("rangemark report viztracer.json --format html; rangemark report viztracer.json --slowest 99");
    assert!(!page.contains("SECRET"));
}

#[test]
fn tracing_chrome_has_the_same_tree_by_thread_and_as_async_events_and_when_it_is_cut() {
    let subject = subject(|| {
        use tracing_chrome::{ChromeLayerBuilder, TraceStyle};
        use tracing_subscriber::prelude::*;
        for (file, style) in
            [("threaded.json", TraceStyle::Threaded), ("async.json", TraceStyle::Async)]
        {
            let (layer, _flush) =
                ChromeLayerBuilder::new().file(file).trace_style(style).include_args(true).build();
            tracing::subscriber::with_default(tracing_subscriber::registry().with(layer), || {
                let _solve = tracing::info_span!(target: "app", "solve").entered();
                for size in [1, 1, 2] {
                    let _spmv = tracing::info_span!(target: "app", "spmv", size).entered();
                    std::thread::sleep(std::time::Duration::from_micros(100));
                }
            });
        }
    });
    let (outcome, shell) = (subject.run(), Shell::new());
    for file in ["threaded.json", "async.json"].map(|name| outcome.directory().join(name)) {
        let report = Report::read(&file, None);
        assert_eq!(
            listed(&report.0["ranges"], "calls domain"),
            ["solve 1 \"app\"", "solve/spmv 3 \"app\""]
        );
        assert_eq!(
            Report::read(&file, Some("size")).calls(),
            ["solve 1", "solve/spmv 1", "solve/spmv 2"]
        );
        let text = std::fs::read_to_string(&file).unwrap();
        let last = text.rfind("\n{").unwrap();
        for (length, anomalies) in [(last, json!({})), (last + 9, json!({"unreadable_event": 1}))] {
            shell.write("cut.json", &text[..length]);
            let cut = shell.report("cut.json");
            assert_eq!(
                (cut.calls(), &cut.0["anomalies"]),
                (vec!["solve 0+1".into(), "solve/spmv 3".into()], &anomalies)
            );
        }
    }
}

#[test]
fn async_events_of_different_ids_do_not_nest_and_other_phases_are_counted() {
    let event = |phase, name, id, ts| json!({"ph": phase, "name": name, "id": id, "pid": "app", "tid": "io 1", "ts": ts, "args": {"flops": 8, "bytes": {}}});
    let events = [
        event("b", "get", "0x1", 0),
        event("b", "put", "0x2", 1),
        event("e", "put", "0x2", 2),
        event("e", "get", "0x1", 4),
        event("C", "queue", "", 4),
        event("E", "", "", 5),
    ];
    let shell = Shell::new();
    shell.write("a.json", json!(events).to_string());
    let report = shell.report("a.json");
    assert_eq!(listed(&report.0["ranges"], "total_ns flops/total"), ["get 4000 8", "put 1000 8"]);
    assert_eq!(report.0["anomalies"], json!({"end_without_begin": 1, "unknown_event": 1}));
}

#[test]
fn a_trace_keeps_its_ranges_whatever_their_categories_arguments_and_processes() {
    let trace = r#"[{"ph":"X","name":"main NaN","cat":"app","pid":1,"tid":1,"ts":0,"dur":9,"args":{"loss":NaN,"max":[-Infinity]}},
        {"ph":"X","name":"add","cat":"Operator","pid":1,"tid":1,"ts":1,"dur":2},
        {"ph":"b","name":"call","id":5,"pid":1,"ts":1},{"ph":"e","name":"call","id":5,"pid":2,"ts":4}]"#;
    let shell = Shell::new();
    shell.write("a.json", trace);
    let report = shell.report("a.json");
    assert_eq!(
        listed(&report.0["ranges"], "total_ns"),
        ["main NaN 9000", "main NaN/add 2000", "call 3000"]
    );
    assert_eq!(report.0["anomalies"], json!({}));

    shell.write("b.json", trace.replace(r#""ts":"#, r#""ts":100"#));
    assert!(!shell.output("rangemark report a.json b.json --why").contains("No range was open"));
}

#[test]
fn a_value_just_past_the_limit_is_refused() {
    let shell = Shell::new();
    shell.write("a.json", format!(r#"{{"traceEvents":[{{"name":"{}"}}]}}"#, "a".repeat(65 << 20)));
    let error = shell.error("rangemark report a.json");
    assert!(
        error.contains("a.json: at byte 16") && error.contains("longer than 64 MiB"),
        "{error}"
    );
}
