//! CUPTI's activity and its range profiler.

use super::{Device, Machine, messages};
use crate::GPU_DOMAIN;
use crate::harness::{fetched, program, subject};
use rangemark::range;
use serde_json::json;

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
        let outcome = machine.run(&subject, "--counters cupti:dram__bytes_read.sum").run();
        let line = outcome.stderr.lines().find(|line| line.starts_with("others")).unwrap();
        assert_eq!(line.matches('≥').count(), 2, "its time and its launches: {line}");
        assert_eq!(
            outcome.report().row("others").0["gpu"]["complete"],
            false,
            "the profiler cannot see into a graph"
        );
    }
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
            [("unfinished", (100, true), 0), ("stolen", (0, false), 0), ("dying", (100, false), 1)]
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
    const READ: &str = "cupti:dram__bytes_read.sum";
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
