//! Golden recordings, and the tests that write those of a new format version.

use super::frozen;
use crate::gpu::{DRIVER, Device, Machine};
use crate::harness::{
    Outcome, Report, block_on, holds, plugin, sleep_ms, subject, touch_pages, yield_once,
};
use crate::{GPU_DOMAIN, OTHER_DOMAIN};
use rangemark::{Context, instrument_gpu, mark, range, start};
use rangemark_analysis::{Export, Options, TOTALS_VERSION, export};
use rangemark_format::VERSION;
use std::path::{Path, PathBuf};

fn report_of(file: &Path) -> Report {
    let name = file.file_name().unwrap().to_string_lossy();
    let has_fields = !name.contains("folded") && !name.contains("totals");
    Report::read(file, has_fields.then_some("nnz"))
}

#[test]
fn each_golden_file_reads_whole_and_gives_its_report() {
    let files = frozen("recordings").read_dir().unwrap().map(|file| file.unwrap().path());
    let files = Vec::from_iter(files.filter(|file| file.extension().unwrap() != "json"));
    assert!(files.len() >= 7 && files.contains(&path("", "rmk")), "{files:?}");
    for file in files {
        let expected = std::fs::read(file.with_extension("json")).unwrap();
        let report = report_of(&file);
        assert!(report.completeness().iter().all(|&is_complete| is_complete), "{file:?}");
        let mut expected: serde_json::Value = serde_json::from_slice(&expected).unwrap();
        // The first release called a start/stop range's GPU time complete, which it cannot know.
        for row in expected["ranges"].as_array_mut().unwrap() {
            if row["path"][1] == "upload"
                && row["gpu"].is_object()
                && !file.ends_with("v1-totals.rmt")
            {
                row["gpu"]["complete"] = false.into();
            }
        }
        assert!(holds(&report.0, &expected), "{file:?}: {:#}", report.0);
    }
}

fn path(suffix: &str, extension: &str) -> PathBuf {
    frozen(&format!("recordings/v{VERSION}{suffix}.{extension}"))
}

/// Writes a golden file and its report, unless this version has it.
fn keep(file: &Path, write: impl FnOnce()) {
    if !file.exists() {
        write();
        let mut report = report_of(file);
        assert!(report.rows().count() > 0);
        // Findings are advice, which a later release may better.
        report.0.as_object_mut().unwrap().remove("findings");
        std::fs::write(file.with_extension("json"), format!("{:#}\n", report.0)).unwrap();
    }
}

fn keep_recording(suffix: &str, outcome: Outcome) {
    let file = path(suffix, "rmk");
    keep(&file, || _ = std::fs::copy(outcome.recording(), &file).unwrap());
}

/// Every kind of marker, in a timeline and in rows of totals.
#[test]
#[ignore = "writes the golden files of a new format version"]
fn write_the_golden_files_of_markers() {
    #[instrument_gpu(name = "wait")]
    async fn wait() {
        yield_once().await;
        let _poll = range!(GPU_DOMAIN, "poll");
    }
    let subject = subject(|| {
        use tracing_subscriber::prelude::*;
        tracing_subscriber::registry().with(rangemark::GpuLayer::new()).init();
        let solve = range!(GPU_DOMAIN, "solve"; kind = "cg", exact = true, offset = -1);
        let upload = start!(GPU_DOMAIN, "upload"; bytes = 4096);
        for nnz in [100, 100, 2000] {
            let _spmv = range!(GPU_DOMAIN, "spmv"; nnz, flops = 2.0 * f64::from(nnz));
            touch_pages(7);
        }
        let context = Context::current();
        std::thread::spawn(move || {
            drop((upload, context.enter(), range!(OTHER_DOMAIN, "block {}", 1 + 1)))
        })
        .join()
        .unwrap();
        block_on(wait());
        tracing::info_span!(target: "app", "save", bytes = 0).entered().record("bytes", 512);
        mark!(GPU_DOMAIN, "converged");
        drop(solve);
        std::mem::forget(range!(GPU_DOMAIN, "never ends"));
    })
    .counting("cpu:time,cpu:page_faults,cpu:misspelt");
    keep_recording("", subject.run());
    keep_recording("-folded", subject.env("RANGEMARK_TRACE_LIMIT", "0").run());
    keep_recording("-folded-last", subject.env("RANGEMARK_TRACE_KEEP", "last").run());
}

#[test]
#[ignore = "writes the golden files of a new format version"]
fn write_the_golden_files_of_devices() {
    let subject = subject(|| {
        let device = std::env::var_os(DRIVER).map(|_| Device::start());
        let _solve = range!(GPU_DOMAIN, "solve"; kind = "cg");
        let upload = start!(GPU_DOMAIN, "upload"; bytes = 4096);
        for nnz in [100, 2000] {
            let _spmv = range!(GPU_DOMAIN, "spmv"; nnz, flops = 2 * nnz);
            match &device {
                Some(device) => device.kernel(c"_Z4spmvIfEvPT_i", nnz),
                None => sleep_ms(12),
            }
        }
        device.inspect(|device| device.copy(4096));
        let work = move || (range!(GPU_DOMAIN, "worker"), upload, rangemark::flush()).2;
        std::thread::spawn(work).join().unwrap();
    });
    let options = "--gpu --counters rocprofiler:L2CacheHit,rocprofiler:Occupancy";
    let amd = Machine::amd(7).run(&subject, options);
    keep_recording("-amd", amd.run());
    keep_recording("-amd-folded", amd.env("RANGEMARK_TRACE_LIMIT", "0").run());
    let rank = |rank| subject.env("RANK", rank).env("WORLD_SIZE", "4");
    keep_recording("-nvidia", Machine::nvidia(13).unwrap().run(&rank("1"), "--gpu").run());
    let sampled = rank("2").counting("sim:wrapping,sim:level,sim:b").env("RANGEMARK_PASS", "1");
    let sampled = sampled.env("RANGEMARK_BACKENDS", plugin("tests/doubles/device.c", ""));
    keep_recording("-sampled", sampled.env("RANGEMARK_SAMPLE_PERIOD", "1ms").run());

    let totals = frozen(&format!("recordings/v{TOTALS_VERSION}-totals.rmt"));
    let all = ["-amd", "-nvidia", "-sampled"].map(|suffix| path(suffix, "rmk"));
    keep(&totals, || drop(export(&all, Options::default(), Export::Totals, &totals).unwrap()));
}
