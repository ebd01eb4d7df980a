//! Files from real GPU runs, against values that were computed without rangemark.

use crate::harness::Report;
use serde_json::{Value, json};

fn real(name: &str) -> Option<Report> {
    Some(Report::read(&super::public_files()?.with_file_name("real").join(name), None))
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
