//! The OpenCL layer, on the real loader, PoCL and CLBlast.

use super::{Machine, messages};
use crate::harness::{Outcome, Report, Row, STRICT, Shell, Subject, Workshop, fetched, program};
use crate::viewers::perfetto::{FLOWS, ask};
use crate::why::{budgets, findings};
use serde_json::{Value, json};

/// With `tests/c/opencl.c` built.
fn workshop() -> Option<Workshop> {
    fetched("opencl/include").and(fetched("opencl-clients/old-loader"))?;
    let (workshop, library) = (Workshop::new(), program("librangemark.so").display());
    workshop.sh(&format!(
        "ln -s {library} librangemark.so.0
         cc {STRICT} $C/opencl.c -o opencl ./librangemark.so.0 -Wl,-rpath,$PWD -lclblast -lOpenCL -ldl -pthread"
    ));
    Some(workshop)
}

/// On PoCL, whatever other drivers the machine has.
fn on_pocl(workshop: &Workshop, line: &str) -> Subject {
    workshop.subject(&format!("timeout 300 {line}")).env("OCL_ICD_VENDORS", "pocl.icd")
}

/// Under `run --gpu`. `$DIR` is the workshop.
fn traced(workshop: &Workshop, line: &str) -> Subject {
    let line = line.replace("$DIR", workshop.path("").to_str().unwrap());
    Machine(Vec::new()).run(&on_pocl(workshop, &line).in_its_own_directory(), "--gpu")
}

/// The nanoseconds that the program read from a range's events.
fn own_ns(outcome: &Outcome, name: &str) -> u64 {
    outcome.printed(name)[0].parse().unwrap()
}

fn gpu<const N: usize>(row: Row<'_>, keys: [&str; N]) -> Value {
    keys.map(|key| row.0["gpu"][key].clone()).to_vec().into()
}

#[test]
fn each_range_around_clblast_has_its_events_time_and_one_that_waits_has_only_its_wait() {
    let Some(workshop) = workshop() else { return };
    let outcome = traced(&workshop, "$DIR/opencl blas").run();
    let report = outcome.report();
    assert_eq!((messages(&outcome), &report.0["anomalies"]), (vec![], &json!({})));
    for (name, kernel) in [("axpy", "Xaxpy"), ("gemv", "Xgemv")] {
        let (row, ns) = (report.row(name), own_ns(&outcome, name));
        assert_eq!(
            gpu(row, ["kernel_ns", "launches", "wait_ns", "complete"]),
            json!([ns, 100, 0, true])
        );
        assert_eq!(row.number("gpu_ns"), ns);
        assert!(row.0["gpu"]["kernels"][0]["name"].as_str().unwrap().starts_with(kernel));
    }
    let (axpy, wait) = (report.row("axpy"), report.row("wait"));
    let rate = axpy.0["flops"]["gpu_per_second"].as_f64().unwrap();
    assert_eq!(rate, 100.0 * 8192.0 * 1e9 / axpy.number("gpu_ns") as f64);
    let waited = wait.0["gpu"]["wait_ns"].as_u64().unwrap();
    assert!((50_000_000..wait.number("total_ns") / 1000 * 1001).contains(&waited), "{waited}");
    assert_eq!(wait.number("gpu_ns"), 0);
    let [device] = &report.0["gpus"].as_array().unwrap()[..] else {
        panic!("{}", report.0["gpus"])
    };
    let busy = own_ns(&outcome, "axpy") + own_ns(&outcome, "gemv");
    assert_eq!([&device["vendor"], &device["busy_ns"]], [&json!("opencl"), &json!(busy)]);
    assert!(Row(device).number("span_ns") >= busy);
}

#[test]
fn kernels_copies_fills_and_maps_are_charged_on_both_kinds_of_queue_and_past_the_limit() {
    let Some(workshop) = workshop() else { return };
    for (is_out_of_order, limit) in [(0, ""), (1, ""), (0, "0")] {
        let subject = traced(&workshop, &format!("$DIR/opencl commands {is_out_of_order}"));
        let outcome = subject.env("RANGEMARK_TRACE_LIMIT", limit).run();
        let [kernels, copies, memory] =
            ["kernels", "copies", "memory"].map(|name| own_ns(&outcome, name));
        let (report, keys) = (
            outcome.report(),
            ["kernel_ns", "copy_ns", "launches", "copies", "bytes_copied", "complete"],
        );
        let bytes = 16384 + 1000 + 16 * 4 * 2;
        assert_eq!(gpu(report.row("all/kernels"), keys), json!([kernels, 0, 10, 0, 0, true]));
        assert_eq!(gpu(report.row("all/copies"), keys), json!([0, copies, 0, 3, bytes, true]));
        assert_eq!(gpu(report.row("all/memory"), keys), json!([0, memory, 0, 0, 0, true]));
        assert_eq!(report.row("all").number("gpu_ns"), kernels + copies + memory);
        let waits = ["all/kernels", "all/copies", "all/memory"]
            .map(|path| report.row(path).0["gpu"]["wait_ns"] != 0);
        assert_eq!(waits, [false, true, true]);
        assert_eq!(report.0["gpus"][0]["complete"] == true, limit.is_empty());
    }
}

#[test]
fn a_range_that_sleeps_between_launches_is_the_first_finding() {
    let Some(workshop) = workshop() else { return };
    let report = traced(&workshop, "$DIR/opencl sleepy").run().report();
    let (first, sleep) = (&findings(&report)[0], report.row("solve/read input"));
    assert_eq!(
        [&first["kind"], &first["path"]],
        [&json!("idle_host"), &sleep.0["path"]],
        "{first}"
    );
    assert!(
        first["text"].as_str().unwrap().contains("read input (")
            && first["source"].as_str().unwrap().contains("opencl.c:"),
        "{first}"
    );
    let idle = Row(&sleep.0["gpu"]).number("idle_ns");
    assert!(
        idle.abs_diff(sleep.number("total_ns")) < idle / 100 && idle <= budgets(&report)[0][4],
        "{}",
        sleep.0
    );
    let mut calls = report.0["runtime_calls"].as_array().unwrap().iter();
    assert!(calls.any(|call| call["name"] == "clBuildProgram" && call["calls"] == 1));
}

#[test]
fn a_timeline_that_reaches_its_limit_keeps_every_launch_in_the_totals() {
    let Some(workshop) = workshop() else { return };
    let outcome =
        traced(&workshop, "$DIR/opencl many 20000").env("RANGEMARK_TRACE_LIMIT", "400K").run();
    let report = outcome.report();
    assert_eq!(gpu(report.row("step"), ["launches", "complete"]), json!([20000, true]));
    assert!(report.0["processes"][0]["timeline_end_ns"].is_u64());
    let device = &report.0["gpus"][0];
    assert!(device["idle_ns"].is_null() && report.row("step").0["gpu"]["idle_ns"].is_null());
    assert!(device["reason"].as_str().unwrap().contains("RANGEMARK_TRACE_LIMIT"), "{device}");
}

#[test]
fn the_program_sees_the_same_properties_events_references_and_errors() {
    let Some(workshop) = workshop() else { return };
    let (bare, layered) = (
        on_pocl(&workshop, "./opencl observe").run(),
        traced(&workshop, "$DIR/opencl observe").run(),
    );
    assert_eq!(bare.printed("profiling"), ["-7", "-7", "-7", "0"]);
    assert_eq!(layered.stdout, bare.stdout);
    assert_eq!(
        gpu(layered.report().row("print_queue"), ["launches", "complete"]),
        json!([8, true])
    );
}

#[test]
fn after_sigkill_or_an_early_exit_finished_work_is_there_and_the_rest_is_a_lower_bound() {
    let Some(workshop) = workshop() else { return };
    for signal in [libc::SIGKILL, 0] {
        let outcome = traced(&workshop, &format!("$DIR/opencl leave {signal}")).run_to_any_end();
        let (report, keys) = (outcome.report(), ["kernel_ns", "complete"]);
        assert_eq!(
            gpu(report.row("finished"), keys),
            json!([own_ns(&outcome, "finished"), signal == 0])
        );
        assert_eq!(gpu(report.row("stuck"), keys), json!([0, false]));
    }
}

#[test]
fn diff_perfetto_and_rocprofv3s_csv_have_the_same_device_time() {
    let Some(workshop) = workshop() else { return };
    let outcome = traced(&workshop, "$DIR/opencl commands 1").run();
    let (report, shell, directory) = (outcome.report(), Shell::new(), outcome.recordings());
    let exported = shell.output(&format!(
        "rangemark export {0} --format rocprofv3 -o csv && rangemark report --format json csv",
        directory.display()
    ));
    let exported = Report(serde_json::from_str(&exported).unwrap());
    for path in ["all/copies", "all/memory"] {
        assert_eq!(exported.row(path).0["gpu_ns"], report.row(path).0["gpu_ns"], "{path}");
        assert_eq!(
            exported.row(path).0["gpu"]["wait_ns"],
            report.row(path).0["gpu"]["wait_ns"],
            "{path}"
        );
    }
    let diff = shell.output(&format!("rangemark diff --format json {} csv", directory.display()));
    assert!(diff.contains(&format!("\"gpu_ns\": {}", own_ns(&outcome, "copies"))), "{diff}");

    let by_kind = format!("{FLOWS} GROUP BY b.category ORDER BY b.category");
    let queries = [
        ("b.category, count(*)", &*by_kind),
        ("sum(b.dur), min(b.ts - a.ts) >= 0", FLOWS),
        ("name", "stats WHERE severity != 'info' AND value > 0"),
    ];
    let Some(answers) = ask(&outcome, queries) else { return };
    let kinds = json!([["copy", 3], ["fill", 1], ["kernel", 10], ["map", 2]]);
    assert_eq!(answers, [kinds, json!([[report.row("all").0["gpu_ns"], 1]]), json!([])]);
}

#[test]
fn with_no_platform_or_an_old_loader_the_program_runs_and_gets_one_message() {
    let (Some(workshop), Some(old)) = (workshop(), fetched("opencl-clients/old-loader")) else {
        return;
    };
    let subject = traced(&workshop, "$DIR/opencl commands");
    let old =
        subject.env("LD_LIBRARY_PATH", old).env("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd");
    let none = subject.env("OCL_ICD_VENDORS", workshop.path(""));
    for (subject, printed, cause) in
        [(none, "platforms", "no OpenCL device was used"), (old, "kernels", "too old for layers")]
    {
        let outcome = subject.run();
        assert_eq!(outcome.printed(printed).len(), 1);
        assert!(
            matches!(messages(&outcome)[..], [one] if one.contains(cause)),
            "{}",
            outcome.stderr
        );
        let report = outcome.report();
        assert!(
            report.row("start").0["gpu_ns"].is_null()
                && report.row("start").0["gpu"]["complete"] == false
        );
    }
}

#[test]
fn run_keeps_other_layers_and_a_program_with_no_markers_shows_its_kernels() {
    let Some(workshop) = workshop() else { return };
    let layers = format!("/nowhere/other.so:{}", program("librangemark.so").display());
    let outcome = traced(&workshop, "printenv OPENCL_LAYERS").env("OPENCL_LAYERS", layers).run();
    assert!(outcome.stdout.ends_with("/librangemark.so:/nowhere/other.so\n"), "{}", outcome.stdout);
    let report = traced(&workshop, "clpeak --kernel-latency").run().report();
    assert!(report.0["outside"]["gpu"]["launches"].as_u64().unwrap() > 1000, "{}", report.0);
}

#[test]
fn the_current_loader_in_pyopencls_wheel_takes_the_layer() {
    let (Some(workshop), Some(python)) = (workshop(), fetched("pyopencl/python/bin/python")) else {
        return;
    };
    let script = crate::harness::repository().join("tests/python/on_opencl.py");
    let subject = traced(&workshop, &format!("{} {}", python.display(), script.display()));
    let outcome = subject
        .env("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd")
        .env("PYOPENCL_NO_CACHE", "1")
        .run();
    assert_eq!(
        (outcome.status.code(), messages(&outcome)),
        (Some(0), vec![]),
        "{}",
        outcome.stderr
    );
    let work = gpu(Row(&outcome.report().0["outside"]), ["launches", "kernel_ns", "complete"]);
    assert_eq!(work, json!([5, own_ns(&outcome, "fill"), true]));
}

#[test]
fn exit_does_not_wait_for_work_that_the_program_did_not_wait_for() {
    let Some(workshop) = workshop() else { return };
    workshop.sh(&format!("cc {STRICT} $C/opencl_exit.c -o leaves -lOpenCL"));
    let outcome = traced(&workshop, "$DIR/leaves").run();
    assert_eq!(outcome.status.code(), Some(0), "{}", outcome.stderr);
    let report = outcome.report();
    assert_eq!(gpu(Row(&report.0["outside"]), ["launches", "complete"]), json!([61, false]));
    assert!(Row(&report.0["outside"]).number("gpu_ns") > 0);
}

#[test]
fn the_manuals_investigation_finds_the_range_that_keeps_the_device_idle() {
    let Some(_) = fetched("opencl/include") else { return };
    let shell = Shell::new();
    shell.output("cc -O2 -I$ROOT/ffi/include $ROOT/examples/c/heat.c -o heat -lOpenCL -lm -ldl");
    let run = |period| {
        shell.output(&format!("OCL_ICD_VENDORS=pocl.icd timeout 300 rangemark run --gpu -o {period} -- ./heat {period}"))
    };
    assert_eq!(run(1), run(50));
    let report = shell.report("1");
    let idle = report.0["findings"].as_array().unwrap().iter().find(|it| it["kind"] == "idle_host");
    assert_eq!(idle.unwrap()["path"], json!(["solve", "step", "residual"]));
    assert_eq!(shell.report("50").row("solve/step/residual").number("calls"), 6);
}

#[test]
fn sycls_kernels_and_copies_of_unified_memory_have_their_events_times() {
    let (Some(workshop), Some(root)) = (workshop(), fetched("sycl/python")) else { return };
    let script = crate::harness::repository().join("tests/python/on_sycl.py");
    let subject = traced(&workshop, &format!("{}/bin/python {}", root.display(), script.display()));
    let subject = subject.env("OCL_ICD_VENDORS", "/nowhere");
    let outcome = subject.env("OCL_ICD_FILENAMES", root.join("lib/libintelocl.so")).run();
    assert_eq!(
        gpu(
            Row(&outcome.report().0["outside"]),
            ["launches", "kernel_ns", "copies", "copy_ns", "bytes_copied", "complete"]
        ),
        json!([5, own_ns(&outcome, "fill"), 4, own_ns(&outcome, "copy"), 4 << 20, true]),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_command_buffer_has_its_events_time() {
    let Some(workshop) = workshop() else { return };
    workshop.sh(&format!("cc {STRICT} $C/opencl_buffered.c -o buffered -lOpenCL"));
    let outcome = traced(&workshop, "$DIR/buffered").run();
    let work = gpu(Row(&outcome.report().0["outside"]), ["launches", "kernel_ns", "complete"]);
    assert_eq!(work, json!([3, own_ns(&outcome, "replay"), true]));
}

#[test]
fn on_rocm_a_kernel_counts_once_and_has_its_counters_in_its_range() {
    let Some(workshop) = workshop() else { return };
    let (below, layer) =
        (crate::harness::plugin("tests/doubles/rocm_opencl.c", ""), program("librangemark.so"));
    let (program, name) = (workshop.path("opencl"), "rocprofiler:GRBM_COUNT");
    let line = format!(
        "env OPENCL_LAYERS={}:{} {} blas",
        below.display(),
        layer.display(),
        program.display()
    );
    let subject = on_pocl(&workshop, &line).in_its_own_directory();
    let outcome = Machine::amd(7).run(&subject, &format!("--counters {name}")).run();
    let report = outcome.report();
    assert_eq!(
        gpu(report.row("axpy"), ["launches", "kernel_ns"]),
        json!([100, own_ns(&outcome, "axpy")])
    );
    assert_eq!(report.row("axpy").exact(name), (4000, 4000));
    assert!(report.0["outside"]["gpu"]["launches"].as_u64().unwrap_or(0) < 100);
}
