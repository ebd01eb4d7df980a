//! A training step is whole: its backward pass, its modules, its memory and its flops.

use super::cases::with;
use crate::GPU_DOMAIN;
use crate::gpu::{Device, Machine};
use crate::harness::{Shell, sleep_ms, subject};
use crate::questions::{launched, listed, operator, trace};
use rangemark::range;
use serde_json::{Value, json};

const NODE: &str = "autograd::engine::evaluate_function: MmBackward0";

/// Steps 5 to 7 on thread 7, whose backward passes run on thread 8. Step N's kernels take N and 2N µs.
fn steps() -> Vec<Value> {
    let step = |number: u64| {
        let (start, us) = (1000 * number, number as f64);
        let range = |name: &str, thread, offset: u64, us| {
            operator(name, thread, (start + offset) as f64, us)
        };
        let flow = |phase, thread, offset: u64| json!({"ph": phase, "cat": "fwdbwd", "id": number, "pid": 7, "tid": thread, "ts": start + offset});
        let memory = json!({"ph": "i", "cat": "cpu_instant_event", "name": "[memory]", "pid": 7, "tid": 8, "ts": start + 315,
            "args": {"Device Type": 1, "Device Id": 0, "Total Allocated": 100 - number}});
        let [call, kernel] = launched("backward", start + 320, 2.0 * us);
        let module =
            with(range("nn.Module: Linear_3", 7, 5, 50.0), json!({"cat": "python_function"}));
        let ranges = [
            range(&format!("ProfilerStep#{number}"), 7, 0, 900.0),
            range("aten::mm", 7, 10, 20.0),
            range("loss", 7, 200, 600.0),
        ];
        let theirs = [
            range(NODE, 8, 300, 100.0),
            range("MmBackward0", 8, 310, 50.0),
            with(call, json!({"tid": 8})),
            kernel,
        ];
        [
            &ranges[..],
            &theirs,
            &launched("forward", start + 15, us),
            &[flow("s", 7, 10), flow("f", 8, 310), memory, module],
        ]
        .concat()
    };
    (5..8).flat_map(step).collect()
}

fn shell() -> Shell {
    let shell = Shell::new();
    shell.write("a.json", trace(steps()));
    shell
}

#[test]
fn steps_are_one_path_with_their_backward_pass_which_is_also_its_forward_operators() {
    let shell = shell();
    let report = shell.report("a.json --depth 3");
    let node = format!("ProfilerStep/loss/{NODE} 3 36000 0");
    let expected = [
        "ProfilerStep 3 54000 36000",
        "ProfilerStep/loss 3 36000 0",
        &node,
        "ProfilerStep/aten::mm 3 18000 36000",
    ];
    assert_eq!(listed(&report.0["ranges"], "calls gpu_ns gpu/backward_ns"), expected);
    let outermost = |options: &str, keys| {
        listed(&shell.report(&format!("--depth 1 {options}")).0["ranges"], keys)
    };
    assert_eq!(
        outermost("a.json --by step", "by/step gpu_ns"),
        [5, 6, 7].map(|step| format!("ProfilerStep {step} {}", 3000 * step))
    );
    assert_eq!(
        outermost("a.json --skip 1", "calls gpu_ns gpu/backward_ns"),
        ["ProfilerStep 2 39000 26000"]
    );
    assert_eq!(outermost("a.json --raw-names", "calls").len(), 3);
    shell.output("rangemark export a.json --format rocprofv3 -o csv");
    assert_eq!(outermost("csv", "calls gpu_ns"), ["ProfilerStep 3 54000"]);
    // Before autograd's thread began, the caller was in `loss`. It was again after each pass but the last.
    assert_eq!(
        report.row("ProfilerStep/loss").0["gpu"]["idle_self_ns"],
        3 * 100_000 + 467_000 + 469_000
    );
}

#[test]
fn a_thread_with_no_ranges_is_autograds_by_its_name_or_by_launching_only_within_backward() {
    let shell = Shell::new();
    let name = json!({"ph": "M", "name": "thread_name", "pid": 7, "tid": 8, "args": {"name": "thread 8 (pt_autograd_0)"}});
    for (range, name, ns) in
        [("loss", Some(name), 5000), ("backward", None, 5000), ("loss", None, 0)]
    {
        let [call, kernel] = launched("gemm", 10, 5.0);
        shell.write(
            "a.json",
            trace(
                [operator(range, 7, 0.0, 50.0), with(call, json!({"tid": 8})), kernel]
                    .into_iter()
                    .chain(name),
            ),
        );
        assert_eq!(shell.report("a.json").row(range).number("gpu_ns"), ns);
    }
}

#[test]
fn modules_are_ranges_when_asked_for_and_memory_has_its_peak_and_where_that_was() {
    let shell = shell();
    let report = shell.report("a.json --modules --by module");
    assert_eq!(
        listed(&report.0["ranges"], "by/module gpu_ns")
            .iter()
            .filter(|row| *row == "ProfilerStep/Linear \"Linear_3\" 18000")
            .count(),
        1
    );
    let peak = |bytes| [format!("ProfilerStep/loss/{NODE}/MmBackward0 \"cuda:0\" {bytes}")];
    assert_eq!(listed(&shell.report("a.json").0["memory"], "device peak_bytes"), peak(95));
    assert_eq!(listed(&shell.report("a.json --skip 1").0["memory"], "device peak_bytes"), peak(94));
    shell.output("rangemark export a.json --format totals -o a.rmt");
    assert_eq!(listed(&shell.report("a.rmt").0["memory"], "device peak_bytes"), peak(95));
    assert!(shell.error("rangemark report golden.rmk --modules").contains("with_stack=True"));
}

#[test]
fn an_operator_has_flops_from_its_shapes_and_no_parent_of_one_without_has_a_rate() {
    let product = |start: u64, element: &str, kernel| {
        let args = json!({"Input Dims": [[10, 20], [20, 30]], "Input type": [element, element]});
        let mm = with(operator("aten::mm", 7, start as f64 + 1.0, 10.0), json!({"args": args}));
        [&[operator(kernel, 7, start as f64, 40.0), mm][..], &launched(kernel, start + 2, 1.0)]
            .concat()
    };
    let mut events = [
        product(0, "c10::Half", "half"),
        product(100, "float", "sgemm"),
        product(200, "float", "gemm_tf32"),
        product(300, "double", "mixed"),
    ]
    .concat();
    events.extend(launched("gelu", 320, 1.0));
    let shell = Shell::new();
    shell.write(
        "a.json",
        json!({"deviceProperties": [{"id": 0, "name": "NVIDIA H200"}], "traceEvents": events})
            .to_string(),
    );
    let report = shell.report("a.json");
    for (path, bytes, peak) in [
        ("half", 2, "fp16"),
        ("sgemm", 4, "fp32"),
        ("gemm_tf32", 4, "tf32"),
        ("mixed/aten::mm", 8, "fp64_matrix"),
    ] {
        let row = report.row(path).0;
        let found = json!([
            row["flops"]["gpu_per_second"],
            row["bytes"]["total"],
            row["roofline"]["peaks"]["type"]
        ]);
        assert_eq!(found, json!([1.2e10, 1100 * bytes, peak]), "{path}");
    }
    let mixed = report.row("mixed").0;
    let found = ["per_second", "gpu_per_second", "complete"].map(|key| &mixed["flops"][key]);
    assert_eq!((json!(found), &mixed["roofline"]), (json!([null, null, false]), &Value::Null));
}

#[test]
fn a_recording_has_autograds_thread_within_the_callers_range_and_a_blocking_copy_as_waiting() {
    let subject = subject(|| {
        let device = &Device::start();
        for _ in 0..3 {
            let _step = range!(GPU_DOMAIN, "step");
            device.kernel(c"forward", 100);
            let _loss = range!(GPU_DOMAIN, "loss");
            let pass = || {
                sleep_ms(5);
                device.kernel(c"unmarked", 20);
                let _node = range!(GPU_DOMAIN, "node");
                device.kernel(c"marked", 3);
            };
            std::thread::scope(|scope| {
                std::thread::Builder::new()
                    .name("pt_autograd_0".into())
                    .spawn_scoped(scope, pass)
                    .unwrap();
            });
        }
        let _item = range!(GPU_DOMAIN, "item");
        device.kernel(c"long", 50_000_000);
        device.call("sim_copy_to_pageable");
    });
    for machine in Machine::all() {
        let report = machine.run(&subject, "--gpu").run().report();
        let rows = ["step", "step/loss", "step/loss/node"].map(|path| report.row(path));
        assert_eq!(
            rows.map(|row| [row.number("calls"), row.number("gpu_ns")]),
            [[3, 369], [3, 69], [3, 9]]
        );
        let time = |path, key: &str| report.row(path).0["gpu"][key].as_u64().unwrap_or(0);
        assert!(
            time("step/loss", "idle_self_ns") > 14_000_000 && time("item", "wait_ns") > 1_000_000,
            "{}",
            report.0
        );
    }
    let past_limit =
        Machine::amd(7).run(&subject, "--gpu").env("RANGEMARK_TRACE_LIMIT", "0").run().report();
    assert_eq!(past_limit.row("step").0["gpu"]["complete"], false);
}

#[test]
fn skipping_a_step_takes_its_backward_passs_calls_and_nothing_of_a_later_step() {
    let evaluation =
        [&[operator("eval", 7, 7850.0, 20.0)][..], &launched("loss", 7855, 1.0)].concat();
    let shell = Shell::new();
    shell.write("a.json", trace([steps(), evaluation].concat()));
    let report = shell.report("a.json --skip 1");
    assert_eq!(report.row("ProfilerStep/eval").number("gpu_ns"), 1000);
    assert_eq!(report.0["runtime_calls"][0]["calls"], 5);
}

#[test]
fn recomputing_a_checkpoint_is_not_the_backward_pass_of_the_operator_that_needed_it() {
    let again = with(
        operator("aten::conv", 8, 5330.0, 10.0),
        json!({"args": {"Sequence number": 9, "Fwd thread id": 0}}),
    );
    let [call, kernel] = launched("conv", 5335, 500.0);
    let shell = Shell::new();
    shell.write(
        "a.json",
        trace([steps(), vec![again, with(call, json!({"tid": 8})), kernel]].concat()),
    );
    let step = shell.report("a.json --depth 1");
    assert_eq!(listed(&step.0["ranges"], "gpu_ns gpu/backward_ns"), ["ProfilerStep 554000 36000"]);
}

#[test]
fn a_gap_inside_a_slow_launch_is_not_blamed_on_another_queue() {
    let [call, kernel] = launched("first use", 20, 5.0);
    let slow = [with(call, json!({"dur": 9000})), with(kernel, json!({"ts": 9025}))];
    let shell = Shell::new();
    shell.write("a.json", trace([launched("warm", 0, 5.0), slow].concat()));
    let text = shell.report("a.json").0["findings"][0]["text"].to_string();
    assert!(text.contains("LaunchKernel itself took 9.0"), "{text}");
}
