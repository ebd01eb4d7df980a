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
    // Some of its work was launched before it began, which costs no range anything.
    assert_eq!(pytorch.0["anomalies"], json!({"earlier_launch": 31}));
    assert!(pytorch.rows().all(|row| row.0["gpu"]["complete"] == true));
    assert_eq!(whole(&cloverleaf, "/gpu/kernel_ns"), 294_404_540);
    // The process calls it device 0.
    assert_eq!(devices(&cloverleaf), json!([[3, 303_795_463, 342_407_810]]));
}

#[test]
fn a_call_of_the_runtime_counts_once_though_its_backtrace_repeats_it() {
    let Some(saxpy) = real("saxpy-mpi") else { return };
    let calls = saxpy.0["runtime_calls"].as_array().unwrap().iter();
    let calls = calls.filter(|call| !call["name"].as_str().unwrap().starts_with("MPI_"));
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
fn a_comparison_says_how_gpu_time_changed_and_in_which_operators_whatever_is_shown() {
    let Some(diff) =
        asked("diff pytorch-nsys/before.sqlite pytorch-nsys/after.sqlite --flat --top 2")
    else {
        return;
    };
    let opening = "GPU time fell from 541 ms to 494 ms (-8.7%), most in work outside any range (-17.8 ms), \
                   flash_attn::_flash_attn_forward (-15.8 ms)";
    assert!(diff["summary"].to_string().contains(opening), "{}", diff["summary"]);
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

fn flat(arguments: &str, name: &str) -> Value {
    Report(asked(&format!("report {arguments} --flat")).unwrap()).row(name).0.clone()
}

#[test]
fn a_training_step_has_all_its_work_and_an_operator_its_backward_pass() {
    let Some(ddp) = asked("report ddp --by step --depth 1") else { return };
    let steps =
        ddp["ranges"].as_array().unwrap().iter().map(|step| step["gpu_ns"].as_u64().unwrap());
    assert_eq!(
        (steps.clone().next(), steps.clone().count(), steps.sum::<u64>()),
        (Some(51_381_015), 3, 165_185_838)
    );
    assert_eq!(flat("ddp", "aten::convolution")["gpu"]["backward_ns"], 39_529_069);
    assert_eq!(flat("epoch-times", "aten::mul")["gpu"]["self_ns"], 2_550_196);
    assert_eq!(whole(&real("epoch-times").unwrap(), "/gpu_ns"), 472_454_441);
    let experts = flat("modules --modules", "FusedMoE");
    assert_eq!([&experts["calls"], &experts["gpu_ns"]], [36, 7_669_907]);

    let copies = real("blocking-copies").unwrap();
    // The rest is in `cudaStreamSynchronize`, and in a `cudaDeviceSynchronize` after the last step.
    assert_eq!(whole(&copies, "/gpu/wait_ns"), 761_017_000 + 158_183_000);
    assert_eq!(copies.0["anomalies"], json!({"earlier_launch": 872}));
    assert_eq!(copies.0["outside"]["gpu_ns"], 59_526_000);
}

#[test]
fn berts_largest_product_has_the_rate_that_tracelens_gives() {
    for (file, teraflops, device) in
        [("h100", "106.86", "NVIDIA H100 80GB HBM3"), ("mi300", "172.74", "AMD Instinct MI300X VF")]
    {
        let Some(report) =
            asked(&format!("report bert/{file}.json.gz --flat --name addmm --by 'Input Dims'"))
        else {
            return;
        };
        let mut rows = report["ranges"].as_array().unwrap().iter();
        let row = rows
            .find(|row| row["by"]["Input Dims"] == "[[30522],[141,512],[512,30522],[],[]]")
            .unwrap();
        assert_eq!(row["flops"]["total"], 4_411_192_050u64);
        assert_eq!(
            format!("{:.2}", row["flops"]["gpu_per_second"].as_f64().unwrap() / 1e12),
            teraflops
        );
        assert_eq!(
            [&report["gpus"][0]["name"], &row["roofline"]["peaks"]["type"]],
            [device, "fp16"]
        );
    }
}

#[test]
fn mtias_work_and_cuptis_counters_are_read_and_a_ratio_has_its_mean() {
    let Some(mtia) = real("other-events/mtia.json.gz") else { return };
    let waits = mtia.0["runtime_calls"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|call| call["name"].as_str().unwrap().starts_with("event_"));
    let sum = |key: &str| waits.clone().map(|call| call[key].as_u64().unwrap()).sum::<u64>();
    assert_eq!(whole(&mtia, "/gpu_ns") + sum("total_ns"), 812_125_170);
    assert_eq!(whole(&mtia, "/gpu/launches") + whole(&mtia, "/gpu/copies") + sum("calls"), 1313);
    assert_eq!(mtia.0["gpus"][0]["vendor"], "mtia");

    let cupti = real("other-events/cupti-counters.json.gz").unwrap();
    let outermost = cupti.rows().filter(|row| row.0["path"][1].is_null());
    let ffma = outermost
        .map(|row| row.exact("cupti:smsp__sass_thread_inst_executed_op_ffma_pred_on.sum").0);
    assert_eq!((whole(&cupti, "/gpu/launches"), ffma.sum::<u64>()), (77, 39_142_369_720));

    let llama = real("llama-counters").unwrap();
    let hits = &llama.0["kernels"][0]["counters"]["rocprofiler:L2CacheHit"];
    assert_eq!(
        (format!("{:.4}", hits["total"].as_f64().unwrap()), &hits["statistic"]),
        ("9.1689".into(), &json!("time_weighted_mean"))
    );
}
