//! What holds on both vendors.

use super::{Device, Machine, messages};
use crate::GPU_DOMAIN;
use crate::harness::{Report, block_on, sleep_ms, subject, written, yield_once};
use rangemark::{Context, instrument_gpu, range};
use rangemark_analysis::Format;
use serde_json::json;

const MS: u64 = 1_000_000;

#[test]
fn work_goes_to_the_range_that_launched_it_and_none_to_one_that_waits() {
    let subject = subject(|| {
        let device = Device::start();
        device.kernel(c"early", 9);
        let _solve = range!(GPU_DOMAIN, "solve");
        let a = range!(GPU_DOMAIN, "a");
        device.kernel(c"_Z4spmvIdEvPKT_i", 100 * MS);
        device.copy(4096);
        let context = Context::current();
        drop(a);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let _inside = context.enter();
                (0..2500).for_each(|_| device.kernel(c"dot", 2));
            });
        });
        device.kernel(c"dot", 5);
        let _b = range!(GPU_DOMAIN, "b");
        device.call("sim_wait");
    });
    for machine in Machine::all() {
        let outcome = machine.run(&subject, "--gpu").run();
        let (report, a) = (outcome.report(), 100 * MS + 50 + 5000);
        assert_eq!((messages(&outcome), report.completeness()), (vec![], vec![true]));
        assert_eq!(
            ["solve", "solve/a", "solve/b"].map(|path| report.row(path).number("gpu_ns")),
            [a + 5, a, 0]
        );
        let kernels = json!([
            {"name": "void spmv<double>(double const*, int)", "launches": 1, "gpu_ns": 100 * MS, "self_ns": 0},
            {"name": "dot", "launches": 2501, "gpu_ns": 5005, "self_ns": 5},
        ]);
        let waited = report.row("solve").0["gpu"]["wait_ns"].as_u64().unwrap();
        let b = report.row("solve/b");
        assert!(
            (1..=b.number("total_ns") / 1000 * 1001)
                .contains(&b.0["gpu"]["wait_ns"].as_u64().unwrap()),
            "{b:?}"
        );
        let [idle, own_idle] =
            ["idle_ns", "idle_self_ns"].map(|key| &report.row("solve").0["gpu"][key]);
        assert_eq!(
            report.row("solve").0["gpu"],
            json!({"backward_ns": null, "idle_ns": idle, "idle_self_ns": own_idle, "self_ns": 5, "kernel_ns": a + 5 - 50, "copy_ns": 50, "wait_ns": waited, "launches": 2502, "copies": 1, "bytes_copied": 4096, "kernels": kernels, "complete": true})
        );
        assert_eq!(
            (&report.0["outside"]["gpu_ns"], &report.0["anomalies"]),
            (&json!(9), &json!({}))
        );
        assert!(report.0["agents"].to_string().contains("Simulated"));
        for expected in
            ["(outside any range)", "Kernels of solve / a\n    100 ms         1×  void spmv<"]
        {
            assert!(outcome.stderr.contains(expected), "{}", outcome.stderr);
        }
        let csv = written(&outcome.recordings(), None, Format::Csv);
        assert!(csv.contains(&format!(",{a},{a},2501,1,4096,true,{},50,", a - 50)), "{csv}");
    }
}

#[test]
fn a_field_splits_gpu_time_and_a_future_keeps_its_launches() {
    #[instrument_gpu(name = "gemm", fields(n))]
    async fn gemm(device: &Device, n: u64) {
        device.kernel(c"gemm", n);
        yield_once().await;
        let _tile = range!(GPU_DOMAIN, "tile");
        device.kernel(c"tile", 1);
    }
    let subject = subject(|| {
        let device = Device::start();
        [100, 7000, 100].into_iter().for_each(|n| block_on(gemm(&device, n)));
    });
    for machine in Machine::all() {
        let report = Report::read(&machine.run(&subject, "--gpu").run().recordings(), Some("n"));
        let rows = report
            .rows()
            .map(|row| format!("{} {} {}", row.path(), row.0["by"]["n"], row.0["gpu_ns"]));
        assert_eq!(Vec::from_iter(rows), ["gemm 100 202", "gemm 7000 7001", "gemm/tile null 3"]);
    }
}

#[test]
fn dropped_records_are_counted_and_make_the_totals_lower_bounds() {
    let subject = subject(|| {
        let (device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        (0..10).for_each(|_| device.kernel(c"dot", 100));
    });
    for machine in Machine::all() {
        let outcome = machine
            .run(&subject, "--gpu --derive busy=gpu_ns/total_ns")
            .env("SIM", "dropping")
            .run();
        let report = outcome.report();
        assert_eq!(
            (&report.0["dropped"], &report.0["anomalies"]),
            (&json!(5), &json!({"dropped_gpu_record": 5}))
        );
        assert_eq!(
            (report.row("solve").number("gpu_ns"), &report.row("solve").0["gpu"]["complete"]),
            (500, &json!(false))
        );
        assert!(
            outcome.stderr.contains("≥500 ns") && outcome.stderr.contains("busy: unavailable"),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn what_was_flushed_survives_sigkill_and_a_forked_child_repeats_none_of_it() {
    let subject = subject(|| {
        let device = Device::start();
        let solve = range!(GPU_DOMAIN, "solve");
        device.kernel(c"dot", 100);
        // SAFETY: the child only marks a range, and exits.
        unsafe {
            if libc::fork() == 0 {
                drop(range!(GPU_DOMAIN, "child"));
                libc::exit(0);
            }
            libc::wait(&mut 0);
            rangemark::flush();
            device.kernel(c"lost", 0);
            drop(solve);
            libc::raise(libc::SIGKILL);
        }
    });
    for machine in Machine::all() {
        let report = machine.run(&subject, "--gpu").run_to_any_end().report();
        assert_eq!(report.calls(), ["solve 1", "solve/child 1"]);
        let solve = report.row("solve");
        assert_eq!(
            (solve.number("gpu_ns"), &solve.0["gpu"]["reason"]),
            (100, &json!("a recording is incomplete"))
        );
    }
}

#[test]
fn finished_work_reaches_the_file_with_no_flush_before_an_exit_that_runs_no_handlers() {
    let subject = subject(|| {
        let (device, solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        device.kernel(c"dot", 100);
        drop(solve);
        sleep_ms(1500);
        // SAFETY: the process ends.
        unsafe { libc::_exit(0) };
    });
    for machine in Machine::nvidia(13).into_iter().chain([Machine::amd(7)]) {
        assert_eq!(
            machine.run(&subject, "--gpu").run().report().row("solve").number("gpu_ns"),
            100
        );
    }
}

#[test]
fn counters_cover_the_kernels_that_match_and_the_others_are_timed() {
    let subject = subject(|| {
        let (device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        for _ in 0..2 {
            device.kernel(c"_Z4spmvIdEvPKT_i", 100);
            let _dot = range!(GPU_DOMAIN, "dot");
            device.kernel(c"dot", 7);
        }
    });
    let nvidia = Machine::nvidia(13).map(|machine| (machine, "cupti:dram__bytes_read.sum"));
    for (machine, counter) in
        nvidia.into_iter().chain([(Machine::amd(7), "rocprofiler:GRBM_COUNT")])
    {
        let outcome =
            machine.run(&subject, &format!("--counters {counter} --kernel spmv<double>")).run();
        let report = outcome.report();
        let (solve, dot) = (report.row("solve"), report.row("solve/dot"));
        assert_eq!([solve.exact(counter), dot.exact(counter)], [(200, 200), (0, 0)]);
        assert_eq!((solve.number("gpu_ns"), &solve.0["gpu"]["complete"]), (214, &json!(true)));
        assert_eq!(solve.0["counters"][counter]["kernels"], "spmv<double>");
        assert!(outcome.stderr.contains("kernels that match spmv<double>"), "{}", outcome.stderr);
    }
}

#[test]
fn a_communication_kernel_is_timed_and_measured_only_when_it_is_named() {
    let subject = subject(|| {
        let device = Device::start();
        for (name, kernel) in [("reduce", c"_Z23ncclDevKernel_AllReducev"), ("dot", c"dot")] {
            let _range = range!(GPU_DOMAIN, "{name}");
            device.kernel(kernel, 100);
        }
    });
    let nvidia = Machine::nvidia(13).map(|machine| (machine, "cupti:dram__bytes_read.sum"));
    for (machine, counter) in
        nvidia.into_iter().chain([(Machine::amd(7), "rocprofiler:GRBM_COUNT")])
    {
        let report = machine.run(&subject, &format!("--counters {counter}")).run().report();
        assert_eq!(
            (report.row("dot").exact(counter), report.row("reduce").number("gpu_ns")),
            ((100, 100), 100)
        );
        assert!(report.row("reduce").unavailable(counter).contains("measured"), "{}", report.0);
        let named =
            machine.run(&subject, &format!("--counters {counter} --kernel nccl")).run().report();
        assert_eq!(named.row("reduce").exact(counter), (100, 100));
    }
}

#[test]
fn nothing_is_traced_unless_it_is_asked_for() {
    let subject = subject(|| {
        let (device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        device.kernel(c"dot", 100);
    });
    for machine in Machine::all() {
        let report = machine.run(&subject, "").run().report();
        assert!(
            report.row("solve").number("gpu_ns") == 0 && report.row("solve").0["gpu"].is_null()
        );
    }
    let outcome = subject.env("RANGEMARK_GPU", "1");
    let outcome = Machine::amd(7).with(&outcome).recorded().run();
    assert!(outcome.message().contains("it takes librangemark.so"), "{}", outcome.stderr);
    assert!(outcome.report().row("solve").0["gpu_ns"].is_null());
}
