//! Files from real GPU runs, against values that were computed without rangemark.

use crate::harness::{Report, Shell};
use serde_json::{Value, json};

fn real(name: &str) -> Option<Report> {
    Some(Report::read(&super::real_files()?.join(name), None))
}

/// The sum over the outermost ranges and what lies outside them.
fn whole(report: &Report, pointer: &str) -> u64 {
    let outermost = report.rows().filter(|row| row.0["path"][1].is_null()).map(|row| row.0);
    outermost
        .chain([&report.0["outside"]])
        .map(|row| row.pointer(pointer).unwrap().as_u64().unwrap())
        .sum()
}

fn devices(report: &Report) -> Value {
    let all = report.0["gpus"].as_array().unwrap().iter();
    all.map(|device| json!([device["number"], device["busy_ns"], device["span_ns"]])).collect()
}

#[test]
fn each_device_has_its_busy_time_and_span_and_the_parts_add_up() {
    let (Some(pytorch), Some(cloverleaf)) =
        (real("pytorch-nsys/before.sqlite"), real("cloverleaf"))
    else {
        return;
    };
    assert_eq!(whole(&pytorch, "/gpu_ns"), 541_106_145);
    assert_eq!(whole(&pytorch, "/gpu/kernel_ns") + whole(&pytorch, "/gpu/copy_ns"), 541_106_145);
    assert_eq!(
        devices(&pytorch),
        json!([[0, 273_817_787, 299_848_812], [1, 267_275_916, 298_661_551]])
    );
    // Some launches are missing from it, which costs the ranges their work and the devices nothing.
    assert_eq!(pytorch.0["gpus"][0]["complete"], true);
    assert!(pytorch.rows().all(|row| row.0["gpu"]["complete"] == false));
    assert_eq!(whole(&cloverleaf, "/gpu/kernel_ns"), 294_404_540);
    assert_eq!(devices(&cloverleaf), json!([[0, 303_795_463, 342_407_810]]));
}

#[test]
fn a_call_of_the_runtime_counts_once_though_its_backtrace_repeats_it() {
    let Some(saxpy) = real("saxpy-mpi") else { return };
    let calls = saxpy.0["runtime_calls"].as_array().unwrap().iter();
    assert_eq!(calls.map(|call| call["total_ns"].as_u64().unwrap()).sum::<u64>(), 703_104_119);
    assert_eq!(saxpy.row("saxpy").number("gpu_ns"), 88_573_480);
}

#[test]
fn two_runs_of_counters_in_one_folder_give_the_counters_of_both() {
    let Some(llama) = real("llama-counters") else { return };
    let counter = |name: &str| &llama.0["outside"]["counters"][format!("rocprofiler:{name}")];
    assert_eq!(counter("GRBM_GUI_ACTIVE")["total"], 1_295_813);
    assert_eq!(counter("FETCH_SIZE")["total"], 42_346.687_5);
    assert_eq!(counter("L2CacheHit")["basis"], "unavailable");
    assert_eq!(llama.0["outside"]["gpu"]["launches"], 34);
}

fn asked(arguments: &str) -> Option<Value> {
    let folder = super::real_files()?;
    Some(Shell::new().json(&format!("cd {} && rangemark {arguments}", folder.display())))
}

#[test]
fn pytorch_under_nsys_has_common_paths_once_its_numbers_are_out() {
    let Some(diff) = asked("diff pytorch-nsys/before.sqlite pytorch-nsys/after.sqlite") else {
        return;
    };
    let paths = diff["ranges"].as_array().unwrap();
    assert_eq!(
        ["kept", "vanished"]
            .map(|status| paths.iter().filter(|one| one["status"] == status).count()),
        [216, 277 - 216]
    );
    assert_eq!(whole(&real("pytorch-nsys/after.sqlite").unwrap(), "/gpu_ns"), 494_109_503);
}

#[test]
fn a_trace_with_no_ranges_lists_every_kernel_with_its_counters() {
    let Some(cloverleaf) = real("cloverleaf") else { return };
    let kernels = cloverleaf.0["kernels"].as_array().unwrap();
    let sum = |key: &str| kernels.iter().map(|one| one[key].as_u64().unwrap()).sum::<u64>();
    assert_eq!((kernels.len(), sum("launches"), sum("gpu_ns")), (102, 1312, 294_404_540));
    assert!(kernels[0]["gpu_ns"] == 19_404_589 && kernels[0]["launches"] == 10);
    assert_eq!(whole(&real("llama-decode").unwrap(), "/gpu_ns"), 1_857_381);

    let llama = real("llama-counters").unwrap();
    for (name, expected) in [("GRBM_GUI_ACTIVE", 1_295_813.0), ("FETCH_SIZE", 42_346.687_5)] {
        let each = llama.0["kernels"].as_array().unwrap().iter();
        let each = each.map(|one| one["counters"][format!("rocprofiler:{name}")]["total"].as_f64());
        assert_eq!(each.sum::<Option<f64>>(), Some(expected));
    }
}

#[test]
fn pytorchs_own_traces_agree_with_tracelens() {
    for (file, kernels, busy, span, launchers) in [
        ("bert/h100.json.gz", 60, 309_437, 3_907_825, &[("aten::addmm", 197_598)][..]),
        (
            "bert/mi300.json.gz",
            60,
            390_748,
            3_495_976,
            &[("aten::addmm", 174_130), ("aten::_flash_attention_forward", 113_656)],
        ),
        ("sglang-graphs", 555, 9_772_926, 473_749_943, &[("step[DECODE bs=32]", 9_661_811)]),
    ] {
        let Some(flat) = asked(&format!("report {file} --flat")).map(Report) else { return };
        assert_eq!(whole(&real(file).unwrap(), "/gpu/launches"), kernels, "{file}");
        assert_eq!(
            json!(devices(&flat)[0].as_array().unwrap()[1..]),
            json!([busy, span]),
            "{file}"
        );
        for (name, ns) in launchers {
            assert_eq!(flat.row(name).0["gpu"]["self_ns"], *ns, "{file}");
        }
        assert!(file != "bert/h100.json.gz" || flat.row("aten::addmm").number("calls") == 26);
    }
    assert_eq!(whole(&real("sglang-graphs").unwrap(), "/gpu_ns"), 9_778_614);
}
