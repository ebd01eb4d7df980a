use crate::analyses::testing::{Script, answer, column, merged};
use crate::event::{Class, Event, Work};
use serde_json::{Value, json};

fn parts(device: &Value) -> Value {
    let keys =
        "span compute communication exposed_communication exposed_copy idle_host idle_queued";
    keys.split(' ').map(|key| device[format!("{key}_ns")].clone()).collect()
}

#[test]
fn compute_hides_communication_which_hides_copies_and_a_gap_splits_at_the_launch() {
    let mut script = Script::default();
    let copy = Work { class: Class::Copy, ..script.launched("", "copy", 0, [15, 40]) };
    script.emit(Event::Work(&copy));
    script.launch("", "gemm", 90, [100, 110]);
    script.launch("", "ncclDevKernel_AllReduce", 0, [5, 30]);
    script.launch("", "gemm", 0, [0, 10]);
    let unexplained = script.kernel("gemm", [117, 120]);
    script.emit(Event::Work(&unexplained));
    assert_eq!(parts(&answer(&merged([script]), "gpus")[0]), json!([120, 23, 25, 20, 10, 50, 17]));
}

#[test]
fn skipped_work_is_no_idle_time_and_no_part_of_the_span() {
    let mut script = Script::default();
    script.launch("", "a", 0, [0, 10]);
    let skipped = script.launched("", "checkpoint", 20, [20, 500]);
    script.emit(Event::SkippedWork(&skipped));
    script.launch("", "a", 510, [510, 520]);
    script.launch("", "a", 523, [525, 530]);
    assert_eq!(parts(&answer(&merged([script]), "gpus")[0]), json!([30, 25, 0, 0, 0, 3, 2]));
}

fn process(rank: Option<u64>, kernels: &[[u64; 2]]) -> Script {
    let mut script = Script::default();
    script.origin.rank = rank;
    kernels.iter().for_each(|&times| script.launch("", "gemm", times[0], times));
    script
}

#[test]
fn the_time_between_two_runs_is_in_no_budget_and_ranks_have_their_own_devices() {
    let runs = [process(None, &[[0, 10], [15, 20]]), process(None, &[[1000, 1010]])];
    assert_eq!(parts(&answer(&merged(runs), "gpus")[0]), json!([30, 25, 0, 0, 0, 5, 0]));
    let ranks = [process(Some(1), &[[0, 10]]), process(Some(0), &[[5, 25]])];
    let devices = answer(&merged(ranks), "gpus");
    assert_eq!(
        [column(&devices, "ranks"), column(&devices, "compute_ns")],
        [json!([[0], [1]]), json!([20, 10])]
    );
}

#[test]
fn sums_that_overlap_on_a_device_have_no_budget() {
    let both = [process(None, &[[0, 10], [30, 40]]), process(None, &[[10, 25]])];
    let device = &answer(&merged(both), "gpus")[0];
    assert_eq!(parts(device), json!([40, null, null, null, null, null, null]));
    assert_eq!([&device["busy_ns"], &device["complete"]], [&json!(20), &json!(false)]);
    assert!(device["reason"].as_str().unwrap().contains("overlaps"));
}

#[test]
fn work_in_any_order_is_exact_over_many_runs_of_the_timeline() {
    let (mut script, count) = (Script::default(), 50_000);
    for start in (0..count).map(|index: u64| 10 * (index * 7919 % count)) {
        script.launch("", "gemm", start.saturating_sub(1), [start, start + 6]);
    }
    let gaps = count - 1;
    assert_eq!(
        parts(&answer(&merged([script]), "gpus")[0]),
        json!([10 * gaps + 6, 6 * count, 0, 0, 0, 3 * gaps, gaps])
    );
}
