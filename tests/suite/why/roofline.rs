//! How far a range is from its roof, and rates that would mislead.

use crate::GPU_DOMAIN;
use crate::harness::{Shell, Subject, fetched, subject};
use rangemark::{launch, range};
use serde_json::json;

#[test]
fn a_range_is_bound_by_the_lower_roof_and_a_parent_takes_its_descendants_work() {
    let outcome = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        let axpy = range!(GPU_DOMAIN, "axpy"; flops = 2000, bytes = 8000);
        launch!(GPU_DOMAIN, "axpy").finish(0, 16_000);
        drop(axpy);
        let _gemm = range!(GPU_DOMAIN, "gemm"; flops = 400_000, bytes = 2000);
        launch!(GPU_DOMAIN, "gemm").finish(16_000, 66_000);
    })
    .recorded()
    .run();
    let (shell, folder) = (Shell::new(), outcome.recordings().display().to_string());
    let report = shell.report(&format!("{folder} --peak flops=10G,bytes=1G"));
    let roofline = |path| {
        ["intensity", "bound", "share"].map(|key| report.row(path).0["roofline"][key].clone())
    };
    assert_eq!(roofline("solve/axpy"), [json!(0.25), json!("memory"), json!(0.5)]);
    assert_eq!(roofline("solve/gemm"), [json!(200.0), json!("compute"), json!(0.8)]);
    let solve = report.row("solve").0;
    assert_eq!(
        [&solve["flops"]["total"], &solve["roofline"]["intensity"]],
        [&json!(402_000), &json!(40.2)]
    );
    assert_eq!(solve["flops"]["gpu_per_second"], 402_000.0 * 1e9 / 66_000.0);
    assert_eq!(solve["roofline"]["peaks"]["origin"], "--peak");

    let without = shell.report(&folder);
    assert_eq!(without.row("solve/axpy").0["roofline"], json!({"intensity": 0.25}));
    let (status, _, message) = shell.run(&format!("rangemark report {folder} --peak flops=fast"));
    assert!(status == 2 && message.contains("fast"), "{message}");
}

#[test]
fn a_process_with_a_gpus_library_that_is_not_traced_has_no_rate() {
    let subject = subject(|| {
        // SAFETY: the loader has no initializer that could harm this process.
        std::mem::forget(
            std::env::var_os("LOAD").map(|name| unsafe { libloading::Library::new(name) }.unwrap()),
        );
        let _product = range!(GPU_DOMAIN, "product"; flops = 1_000_000_000, bytes = 8);
    });
    let table = |subject: Subject| {
        let outcome = subject.recorded().run();
        let line =
            format!("rangemark report {} --columns flop_rate", outcome.recordings().display());
        Shell::new().output(&line)
    };
    assert!(!table(subject.clone()).contains("n/a"));
    let Some(_) = fetched("opencl/include") else { return };
    let table = table(subject.env("LOAD", "libOpenCL.so.1"));
    assert!(
        table.contains("product     n/a") && table.contains("OpenCL was not traced"),
        "{table}"
    );
}
