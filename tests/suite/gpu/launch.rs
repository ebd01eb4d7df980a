//! Kernels that a library times itself.

use super::{Device, Machine};
use crate::GPU_DOMAIN;
use crate::harness::{STRICT, Workshop, installed, subject};
use rangemark::{launch, range};
use serde_json::json;

#[test]
fn a_launch_is_a_kernel_of_its_range_and_one_that_never_finishes_makes_a_lower_bound() {
    let subject = subject(|| {
        let solve = range!(GPU_DOMAIN, "solve"; flops = 12_000);
        let [a, b] = [1, 2].map(|width| launch!(GPU_DOMAIN, "saxpy{width}"));
        drop(solve);
        let other = range!(GPU_DOMAIN, "other");
        std::thread::spawn(move || (b.finish(2000, 6000), a.finish(1000, 3000))).join().unwrap();
        drop(other);
        drop((range!(GPU_DOMAIN, "dropped"), launch!(GPU_DOMAIN, "lost")));
        let backwards = range!(GPU_DOMAIN, "backwards");
        launch!(GPU_DOMAIN, "lost").finish(9, 8);
        drop(backwards);
        let _forgotten = range!(GPU_DOMAIN, "forgotten");
        std::mem::forget(launch!(GPU_DOMAIN, "lost"));
    });
    for limit in ["", "0"] {
        let report = subject.env("RANGEMARK_TRACE_LIMIT", limit).report();
        let rows =
            report.rows().map(|row| json!([row.path(), row.0["gpu_ns"], row.0["gpu"]["complete"]]));
        let mut rows = Vec::from_iter(rows.map(|row| row.to_string()));
        rows.sort();
        let expected = r#"["backwards",0,false] ["dropped",0,false] ["forgotten",0,false] ["other",0,true] ["solve",6000,true]"#;
        assert_eq!(rows.join(" "), expected);
        let solve = report.row("solve").0;
        assert_eq!(solve["gpu"]["kernels"][0]["name"], "saxpy2");
        assert_eq!(
            [&solve["flops"]["gpu_per_second"], &solve["gpu"]["wait_ns"]],
            [&json!(2e9), &json!(null)]
        );
        if limit.is_empty() {
            let device = &report.0["gpus"][0];
            assert_eq!(
                json!([device["vendor"], device["busy_ns"], device["span_ns"]]),
                json!(["mylib", 5000, 5000])
            );
        }
    }
    assert_eq!(subject.run().stderr, "");
}

#[test]
fn each_named_device_has_its_own_clock_and_budget_and_needs_no_runtime() {
    let subject = subject(|| {
        const HOUR: u64 = 3_600_000_000_000;
        let since = std::time::Instant::now();
        for _ in 0..2 {
            for (device, offset) in [("left", 0), ("right", HOUR)] {
                let (_step, work) = (range!(GPU_DOMAIN, "step"), launch!(GPU_DOMAIN, "saxpy"));
                let start = offset + since.elapsed().as_nanos() as u64;
                work.finish_on(device, start, start + 1000);
            }
            let _load = range!(GPU_DOMAIN, "load");
            crate::harness::sleep_ms(200);
        }
    });
    for gpu in ["0", "1"] {
        let report = subject.env("RANGEMARK_GPU", gpu).recorded().run().report();
        let devices = report.0["gpus"].as_array().unwrap();
        let busy = Vec::from_iter(devices.iter().map(|one| json!([one["name"], one["busy_ns"]])));
        assert_eq!(busy, [json!(["left", 2000]), json!(["right", 2000])]);
        let spans = Vec::from_iter(devices.iter().map(|one| one["span_ns"].as_u64().unwrap()));
        assert!(spans.iter().all(|ns| (200_000_000..60_000_000_000).contains(ns)), "{spans:?}");
        assert_eq!(report.row("step").0["gpu"]["complete"], true);
        let idle = report.row("load").0["gpu"]["idle_ns"].as_u64().unwrap();
        assert!(idle > 380_000_000, "{idle}");
    }
}

#[test]
fn a_kernel_that_its_runtime_reports_too_counts_once() {
    let subject = subject(|| {
        let device = Device::start();
        let both = range!(GPU_DOMAIN, "both");
        let work = launch!(GPU_DOMAIN, "dot");
        device.kernel(c"dot", 100);
        work.finish(0, 120);
        drop(both);
        let _alone = range!(GPU_DOMAIN, "alone");
        launch!(GPU_DOMAIN, "shader").finish(0, 7);
    });
    for limit in ["", "0"] {
        let report = Machine::amd(7)
            .run(&subject, "--gpu")
            .env("RANGEMARK_TRACE_LIMIT", limit)
            .run()
            .report();
        assert_eq!(["both", "alone"].map(|path| report.row(path).number("gpu_ns")), [100, 7]);
        assert_eq!(report.0["anomalies"], json!({"repeated_launch": 1}));
    }
}

#[test]
fn the_header_does_the_same_and_a_second_finish_is_ignored() {
    let source = r#"
        #include <rangemark.h>
        RANGEMARK_DEFINE_DOMAIN(app, "APP_ROCTX");
        int main(void) {
          int evaluated = 0;
          rangemark_launch work, none = RANGEMARK_LAUNCH(app, "never");
          rangemark_range solve = RANGEMARK_BEGIN(app, "solve");
          (void)none;
          work = RANGEMARK_LAUNCH(app, "saxpy");
          RANGEMARK_END(solve);
          RANGEMARK_FINISH_ON(work, "adapter 0", 1000, (evaluated++, 3500));
          RANGEMARK_FINISH(work, 0, 9);
          return evaluated != app_state_roctx();
        }
"#;
    let workshop = Workshop::new();
    std::fs::write(workshop.path("main.c"), source).unwrap();
    let compilers = ["gcc -std=c99", "clang -std=c99", "g++ -x c++ -std=c++11", "clang++ -x c++"];
    for compiler in compilers.into_iter().filter(|compiler| installed(compiler)) {
        workshop.sh(&format!("{compiler} {STRICT} -DRANGEMARK_OFF main.c -o off; ./off; {compiler} {STRICT} main.c -o on -ldl; ./on"));
        let report = workshop.with_library("./on").report();
        let (solve, outside) = (report.row("solve").0, &report.0["outside"]["gpu"]);
        assert_eq!(
            json!([
                solve["gpu_ns"],
                solve["gpu"]["launches"],
                solve["gpu"]["complete"],
                outside["complete"]
            ]),
            json!([2500, 1, true, false])
        );
        assert_eq!(report.0["gpus"][0]["name"], "adapter 0");
    }
}
