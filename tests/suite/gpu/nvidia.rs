//! CUPTI's activity and its range profiler.

use super::{Device, Machine, messages};
use crate::GPU_DOMAIN;
use crate::harness::{Workshop, fetched, program, subject};
use rangemark::range;
use serde_json::json;

const READ: &str = "cupti:dram__bytes_read.sum";

fn machines() -> impl Iterator<Item = Machine> {
    [12, 13].into_iter().filter_map(Machine::nvidia)
}

#[test]
fn memsets_and_graphs_count_and_captured_or_failed_launches_do_not() {
    let subject = subject(|| {
        drop(range!(GPU_DOMAIN, "before the driver"));
        let (device, _others) = (Device::start(), range!(GPU_DOMAIN, "others"));
        device.call("sim_others");
    });
    for machine in machines() {
        // The driver calls us, or we attach at the first marker.
        let by_hand = machine.with(&subject).recorded().env("RANGEMARK_GPU", "on");
        for subject in [
            machine.run(&subject, "--gpu"),
            by_hand.env("RANGEMARK_LIBRARY", program("librangemark.so")),
        ] {
            let report = subject.run().report();
            let gpu = &report.row("others").0["gpu"];
            assert_eq!(
                [&gpu["self_ns"], &gpu["launches"], &gpu["bytes_copied"], &gpu["complete"]],
                [&json!(3005), &json!(3), &json!(0), &json!(true)]
            );
        }
        let report = machine.run(&subject, &format!("--counters {READ}")).run().report();
        let others = report.row("others");
        assert_eq!((others.exact(READ), others.number("gpu_ns")), ((3000, 3000), 3005));
        assert!(others.0["gpu"]["complete"] == true && others.0["gpu"]["launches"] == 3);
    }
}

#[test]
fn contexts_take_turns_at_the_profiler_and_a_graph_past_its_room_is_a_lower_bound() {
    let subject = subject(|| {
        let device = Device::start();
        for ns in [1, 20, 300, 4000] {
            let _solve = range!(GPU_DOMAIN, "solve");
            device.kernel(c"dot", ns);
            device.kernel(c"dot", ns);
            device.call("sim_switch_context");
        }
        let _graph = range!(GPU_DOMAIN, "graph");
        device.get::<extern "C" fn(u64)>("sim_graph")(1030);
    });
    let Some(machine) = Machine::nvidia(13) else { return };
    let report = machine.run(&subject, &format!("--counters {READ}")).run().report();
    assert_eq!(report.row("solve").exact(READ), (8642, 8642));
    let graph = report.row("graph");
    assert!(graph.number("gpu_ns") == 1_024_000 && graph.0["gpu"]["complete"] == false);
    assert!(graph.unavailable(READ).contains("were not measured"));
}

#[test]
fn a_batch_counts_as_its_copies_and_another_profilers_buffer_is_not_freed() {
    let subject = subject(|| {
        let (device, _batch) = (Device::start(), range!(GPU_DOMAIN, "batch"));
        device.call("sim_batch");
        device.call("sim_foreign_buffer");
    });
    for (machine, limit) in machines().zip(["0", "1M"]) {
        let report =
            machine.run(&subject, "--gpu").env("RANGEMARK_TRACE_LIMIT", limit).run().report();
        let gpu = &report.row("batch").0["gpu"];
        assert_eq!([&gpu["copies"], &gpu["bytes_copied"], &gpu["copy_ns"]], [3, 300, 50]);
    }
}

#[test]
fn graphs_and_copies_whose_records_another_profiler_took_are_lower_bounds() {
    let subject = subject(|| {
        let device = Device::start();
        let graph = range!(GPU_DOMAIN, "graph");
        device.get::<extern "C" fn(u64)>("sim_graph")(3);
        drop(graph);
        let _copy = range!(GPU_DOMAIN, "copy");
        device.copy(64);
    });
    let Some(machine) = Machine::nvidia(13) else { return };
    let outcome = machine.run(&subject, "--gpu").env("SIM", "stolen").run();
    assert!(matches!(messages(&outcome)[..], [only] if only.contains("has taken it")));
    let report = outcome.report();
    for (path, count) in [("graph", "launches"), ("copy", "copies")] {
        let gpu = &report.row(path).0["gpu"];
        assert!(gpu["complete"] == false && gpu[count] == 1, "{gpu}");
    }
}

#[test]
fn a_matching_kernel_in_a_graph_leaves_the_counter_unavailable() {
    let subject = subject(|| {
        let (device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        device.get::<extern "C" fn(u64)>("sim_graph")(3);
        device.kernel(c"dot", 7);
    });
    let Some(machine) = Machine::nvidia(13) else { return };
    let report = |pattern| {
        machine.run(&subject, &format!("--counters {READ} --kernel {pattern}")).run().report()
    };
    let (apart, within) = (report("dot"), report("dot|node"));
    assert_eq!(
        (apart.row("solve").exact(READ), apart.row("solve").number("gpu_ns")),
        ((7, 7), 3007)
    );
    assert!(within.row("solve").unavailable(READ).contains("ran in a graph"));
}

#[test]
fn a_kernel_that_is_unfinished_unreported_or_after_a_fatal_error_is_not_taken_for_zero() {
    let subject = subject(|| {
        let device = Device::start();
        let first = range!(GPU_DOMAIN, "first");
        device.kernel(c"short", 100);
        device.call("sim_wait");
        rangemark::flush();
        drop(first);
        let _second = range!(GPU_DOMAIN, "second");
        if std::env::var("SIM").unwrap() == "dying" {
            device.call("sim_die");
        }
        device.kernel(c"long", 100_000_000_000);
    });
    for machine in machines() {
        for (mode, first, count) in
            [("unfinished", (100, true), 0), ("stolen", (0, false), 1), ("dying", (100, false), 1)]
        {
            let outcome = machine.run(&subject, "--gpu").env("SIM", mode).run();
            let report = outcome.report();
            let state = |path| {
                (report.row(path).number("gpu_ns"), report.row(path).0["gpu"]["complete"] == true)
            };
            assert_eq!(
                (state("first"), state("second"), messages(&outcome).len()),
                (first, (0, false), count),
                "{mode}"
            );
        }
    }
}

#[test]
fn another_profiler_keeps_cupti_and_the_markers() {
    let subject = subject(|| {
        let (_solve, device) = (range!(GPU_DOMAIN, "solve"), Device::start());
        device.kernel(c"dot", 100);
    });
    let (Some(machine), Some(subject)) = (Machine::nvidia(13), subject.with_roctx()) else {
        return;
    };
    for (name, value) in [("SIM", "held"), ("CUDA_INJECTION64_PATH", "/another/profiler.so")] {
        let outcome = machine.run(&subject, "--gpu").env(name, value).run();
        assert_eq!(
            messages(&outcome),
            ["GPU work is not recorded: another profiler holds CUPTI, and gets the markers"]
        );
        assert_eq!(outcome.printed("roctx"), ["push solve", "pop"]);
        assert!(outcome.report().row("solve").0["gpu_ns"].is_null());
    }
}

#[test]
fn metrics_add_up_and_percentages_come_from_their_summed_parts() {
    let subject = subject(|| {
        let device = Device::start();
        device.kernel(c"early", 9);
        let _solve = range!(GPU_DOMAIN, "solve");
        device.kernel(c"dot", 5);
        drop(range!(GPU_DOMAIN, "idle"));
        let _spmv = range!(GPU_DOMAIN, "spmv");
        device.kernel(c"spmv", 7);
    });
    const WRITTEN: &str = "cupti:dram__bytes_write.sum";
    let [percent, rate] =
        [".pct_of_peak_sustained_elapsed", ".per_second"].map(|ending| format!("{READ}{ending}"));
    for machine in machines() {
        let all = machine.run(&subject, &format!("--counters {READ},{WRITTEN},{percent},{rate},cupti:dram__bytes_read.max,cupti:dram__byte_read.sum"));
        let outcome = all.run();
        let report = outcome.report();
        let (solve, spmv) = (report.row("solve"), report.row("solve/spmv"));
        assert_eq!(
            [solve.exact(READ), spmv.exact(READ), report.row("solve/idle").exact(READ)],
            [(12, 5), (7, 7), (0, 0)]
        );
        assert_eq!(
            (&report.0["outside"]["counters"][READ]["total"], solve.number("gpu_ns")),
            (&json!(9), 12)
        );
        assert_eq!(
            (solve.sampled(&percent, "exact")[0], solve.sampled(&rate, "exact")[0]),
            (0.6, 1e9)
        );
        assert_eq!(
            (spmv.exact("cupti:dram__bytes_read.max"), solve.exact(WRITTEN)),
            ((7, 7), (0, 0))
        );
        assert!(solve.unavailable("cupti:dram__bytes_read.max").contains("does not add up"));
        assert!(
            solve
                .unavailable("cupti:dram__byte_read.sum")
                .contains("did you mean dram__bytes_read.sum?")
        );
        assert_eq!(messages(&outcome).len(), 1);

        // Kernels are still timed when the profiler is refused, or fails on the second.
        let subject = machine.run(&subject, &format!("--counters {READ},{percent}"));
        for (mode, reason, ns) in [
            ("denied", "denied: cuptiRangeProfilerEnable gave error 35", 12),
            ("failing", "unsupported: ", 7),
        ] {
            let outcome = subject.env("SIM", mode).run();
            let report = outcome.report();
            assert_eq!((messages(&outcome).len(), report.row("solve").number("gpu_ns")), (1, ns));
            assert!(
                [READ, &percent]
                    .iter()
                    .all(|name| report.row("solve").unavailable(name).starts_with(reason))
            );
        }
    }
}

#[test]
fn metrics_that_need_several_passes_take_replay() {
    let subject = subject(|| {
        let (device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        device.kernel(c"dot", 40);
    });
    let Some(machine) = Machine::nvidia(13) else { return };
    let throughput = "cupti:sm__throughput.avg.pct_of_peak_sustained_elapsed";
    let several = ["alu", "fma", "fp64", "lsu", "xu"]
        .map(|pipe| format!("cupti:sm__inst_executed_pipe_{pipe}.sum"))
        .to_vec();
    for (names, least_runs) in [(vec![throughput.to_owned()], 1), (several, 2)] {
        let counters = format!("--counters {}", names.join(","));
        let refused = machine.run(&subject, &counters).run_to_any_end();
        assert!(
            refused.stdout.is_empty() && refused.message().contains("passes; add --replay"),
            "{}",
            refused.stderr
        );
        let report = machine.run(&subject, &format!("--replay {counters}")).run().report();
        assert!(names.iter().all(|name| report.row("solve").exact(name) == (40, 40)));
        assert!(
            report.completeness().len() >= least_runs && report.row("solve").number("gpu_ns") == 40
        );
    }
}

#[test]
fn plan_counts_the_pass_that_a_kernels_duration_takes_as_run_does() {
    const METRIC: &str = "sm__sass_thread_inst_executed_op_dfma_pred_on.sum";
    let Some(machine) = Machine::nvidia(13) else { return };
    let workshop = Workshop::new();
    let line = format!(
        "{} counters plan --device GH100 --format json {METRIC}",
        program("rangemark").display()
    );
    let plan: serde_json::Value =
        serde_json::from_str(&machine.with(&workshop.subject(&line)).run().stdout).unwrap();
    let refused = machine
        .run(&workshop.subject("true"), &format!("--counters cupti:{METRIC}"))
        .run_to_any_end();
    assert!(plan["pass_count"] == 2 && refused.message().contains("need 2 passes"), "{plan}");
}

#[test]
fn with_the_real_libraries_and_no_device_the_program_ends_with_one_message() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        // SAFETY: the library is NVIDIA's, and the type is the header's.
        let code = unsafe {
            libloading::Library::new("libcuda.so.1")
                .unwrap()
                .get::<extern "C" fn(u32) -> u32>("cuInit")
                .unwrap()(0)
        };
        println!("cuInit: {code}");
    });
    if std::path::Path::new("/proc/driver/nvidia").exists() {
        return crate::harness::skip("this machine has a device");
    }
    for release in [12, 13] {
        let cupti = fetched(&format!("cupti/{release}/lib/libcupti.so.{release}"));
        let (Some(cupti), Some(driver)) = (cupti, fetched("nvidia-driver/lib")) else { return };
        let machine =
            Machine(vec![("LD_LIBRARY_PATH", driver), ("RANGEMARK_CUPTI_LIBRARY", cupti)]);
        for (options, cause) in [
            ("--gpu", "cuInit gave error 100 (no CUDA-capable device is detected)"),
            ("--counters nvml:energy", "driver is not loaded"),
            ("--gpu --counters nvml:energy,cupti:dram__bytes_read.sum", "no NVIDIA GPU"),
        ] {
            let outcome = machine.run(&subject, options).run();
            let [message] = messages(&outcome)[..] else { panic!("{}", outcome.stderr) };
            assert!(message.contains(cause) && outcome.printed("cuInit") == ["100"], "{message}");
            let report = outcome.report();
            let solve = report.row("solve");
            assert!(
                solve.0["counters"]
                    .as_object()
                    .unwrap()
                    .keys()
                    .all(|name| !solve.unavailable(name).is_empty())
            );
            assert_eq!(solve.0["gpu_ns"].is_null(), options.contains("--gpu"));
        }
    }
}

#[test]
fn a_graph_that_loops_is_a_lower_bound_and_callbacks_that_fail_are_said() {
    let subject = subject(|| {
        let (device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        device.call("sim_loop");
        device.call("sim_wait");
    });
    let Some(machine) = Machine::nvidia(13) else { return };
    let run = machine.run(&subject, "--gpu");
    let report = run.run().report();
    let gpu = &report.row("solve").0["gpu"];
    assert!(
        gpu["complete"] == false && gpu["reason"].to_string().contains("conditional node"),
        "{gpu}"
    );
    let outcome = run.env("SIM", "deaf").run();
    assert!(
        matches!(messages(&outcome)[..], [only] if only.contains("cuptiEnableCallback")),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_chip_that_is_newer_than_cupti_is_measured_by_its_own_list_of_counters() {
    let subject = subject(|| {
        let (device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        device.kernel(c"dot", 100);
    });
    let (Some(machine), name) = (Machine::nvidia(13), "cupti:dram__bytes_read.sum") else { return };
    let run = machine.run(&subject, &format!("--counters {name}"));
    let [known, new] =
        ["", "new_chip"].map(|mode| run.env("SIM", mode).run().report().row("solve").exact(name));
    assert!(known == new && new.0 > 0);
}
