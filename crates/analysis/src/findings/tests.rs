use crate::analyses::testing::{Script, answer, column, merged};
use crate::event::{Call, Class, Event, Sums, Work};
use serde_json::{Value, json};

const MS: u64 = 1_000_000;

fn findings(script: Script) -> Value {
    answer(&merged([script]), "findings")
}

/// Two kernels of 1 ms, the second launched after the thread has gone through these paths for 100 ms.
fn blamed(paths: &[(u64, &str)]) -> Value {
    let mut script = Script::default();
    script.launch("main", "gemm", 0, [0, MS]);
    script.launch("main", "gemm", 101 * MS, [101 * MS, 102 * MS]);
    script.walk(&Vec::from_iter(paths.iter().map(|&(ms, path)| ((1 + ms) * MS, path))));
    let first = findings(script)[0].take();
    assert_eq!([&first["kind"], &first["ns"]], [&json!("idle_host"), &json!(100 * MS)]);
    first["path"].clone()
}

#[test]
fn idle_time_is_blamed_on_the_most_specific_range_that_explains_much_of_it() {
    let of_one = [(0, "main/step"), (1, "main/step/load/read"), (99, "main/step")];
    assert_eq!(blamed(&of_one), json!(["main", "step", "load", "read"]));
    let of_many = [(0, "main/f/g/a"), (20, "main/f/g/b"), (40, "main/f/g/c"), (60, "main/other")];
    assert_eq!(blamed(&of_many), json!(["main", "f"]));
    let scattered = [(0, "main"), (40, "main/a"), (60, "main/b"), (80, "main/c")];
    assert_eq!(blamed(&scattered), json!(["main"]));
    assert_eq!(blamed(&[(0, "main"), (10, "")]), Value::Null);
}

#[test]
fn a_host_that_launched_in_time_and_waits_is_not_blamed() {
    let mut script = Script::default();
    script.launch("step", "gemm", 0, [0, MS]);
    script.launch("step", "norm", 1, [99 * MS, 100 * MS]);
    script.call("step", [0, 100 * MS]);
    script.walk(&[(0, "step"), (100 * MS, "")]);
    let findings = findings(script);
    assert_eq!(column(&findings, "kind"), json!(["idle_queued"]));
    assert!(findings[0]["text"].as_str().unwrap().contains("98.0 ms (98%)"), "{findings}");
}

#[test]
fn each_kind_has_its_time_and_they_are_ordered_by_it_down_to_five_percent() {
    let mut script = Script::default();
    script.launch("solve", "gemm", 0, [0, 400_000]);
    script.launch("reduce", "ncclKernel_AllReduce", 0, [300_000, 650_000]);
    let copy = script.launched("save", "device to host", 0, [650_000, 850_000]);
    script.emit(Event::Work(&Work { class: Class::Copy, ..copy }));
    script.launch("solve", "norm", 0, [850_000, 899_000]);
    for (index, start) in (899_000..1_000_000).step_by(1000).enumerate() {
        script.launch("update", ["a", "b", "c"][index % 3], 0, [start, start + 1000]);
    }
    let findings = findings(script);
    assert_eq!(
        column(&findings, "kind"),
        json!(["kernel", "communication", "copies", "short_kernels"])
    );
    assert_eq!(column(&findings, "ns"), json!([400_000, 250_000, 200_000, 101_000]));
    assert_eq!(column(&findings, "path"), json!([["solve"], ["reduce"], ["save"], ["update"]]));
}

#[test]
fn with_no_gpu_self_time_counts_but_not_that_of_a_range_that_waits_for_its_workers() {
    let mut script = Script::default();
    script.call("pool", [0, 50]);
    for thread in [2, 3] {
        let node = script.node("pool/block");
        script.emit(Event::Call(node, &Call { start: (thread, 0), ..Script::call_at([0, 48]) }));
    }
    script.call("save", [50, 80]);
    script.call("log", [80, 82]);
    assert_eq!(column(&findings(script), "path"), json!([["pool", "block"], ["save"]]));
}

#[test]
fn the_remedy_for_idle_time_follows_the_sizes_of_the_gaps_and_the_hosts_waits() {
    let text = |pause: u64, gap: u64, waits: bool| {
        let mut script = Script::default();
        for index in 0..1000 {
            let at = index * gap + if index >= 500 { pause } else { 0 };
            script.launch("step", "gemm", at, [at, at + 20_000]);
            let wait = Work { class: Class::Wait, ..script.kernel("clFinish", [at, at + 1]) };
            waits.then(|| script.emit(Event::Work(&wait)));
        }
        script.walk(&[(0, "step")]);
        findings(script)[0]["text"].as_str().unwrap().to_owned()
    };
    assert!(text(100 * MS, 21_000, false).ends_with("so that the two overlap."));
    assert!(text(0, 90_000, false).contains("999 gaps of 70.0 µs on average: launch fewer"));
    assert!(text(0, 90_000, true).ends_with("clFinish is called 1000 times for 1000 launches."));
}

#[test]
fn time_in_no_range_is_a_finding_and_a_part_of_the_whole() {
    let mut script = Script::default();
    script.call("small", [0, 20]);
    [0, 430].into_iter().for_each(|ns| script.emit(Event::Alive(ns)));
    assert_eq!(column(&findings(script), "ns"), json!([410]));
}

#[test]
fn launches_that_overlap_put_no_more_at_stake_than_the_time_that_they_took() {
    let mut script = Script::default();
    (0..2).for_each(|_| script.launch("step", "burn", 0, [0, MS]));
    assert_eq!(column(&findings(script), "ns"), json!([MS]));
}

#[test]
fn serial_code_comes_before_parallel_code_that_has_more_time_summed_over_its_threads() {
    let mut script = Script::default();
    script.call("solve", [0, 150 * MS]);
    on_workers(&mut script, "solve/block", 8, [100 * MS, 150 * MS], false);
    let findings = findings(script);
    assert_eq!(column(&findings, "ns"), json!([100 * MS, 50 * MS]));
    let [serial, parallel] = [0, 1].map(|place| findings[place]["text"].as_str().unwrap());
    assert!(
        serial.starts_with("solve took about 100 ms (67%) itself, besides waiting"),
        "{serial}"
    );
    assert!(
        parallel.contains("400 ms itself") && parallel.contains("about 50.0 ms (33%)"),
        "{parallel}"
    );
}

/// Calls of `path` on `threads` new threads at once.
fn on_workers(script: &mut Script, path: &str, threads: u32, span: [u64; 2], is_skipped: bool) {
    let node = script.node(path);
    for thread in 2..2 + threads {
        let call = &Call { start: (thread, span[0]), ..Script::call_at(span) };
        script.emit(if is_skipped {
            Event::SkippedCall(node, call)
        } else {
            Event::Call(node, call)
        });
    }
}

#[test]
fn a_parent_waits_for_one_short_child_and_for_children_that_the_selection_leaves_out() {
    let mut script = Script::default();
    script.call("solve", [0, 500 * MS]);
    on_workers(&mut script, "solve/block", 1, [0, 100 * MS], false);
    on_workers(&mut script, "solve/block", 4, [100 * MS, 200 * MS], true);
    let findings = findings(script);
    assert_eq!(column(&findings, "ns"), json!([300 * MS, 100 * MS]));
    assert!(findings[1]["text"].as_str().unwrap().contains("solve is taken to wait for it"));
}

#[test]
fn a_parent_whose_children_ran_in_another_process_is_not_blamed() {
    let mut script = Script::default();
    script.call("spawn", [0, 100 * MS]);
    script.origin.number = script.feed.names.next_process();
    on_workers(&mut script, "spawn/child", 1, [0, 100 * MS], false);
    assert_eq!(column(&findings(script), "path"), json!([["spawn", "child"]]));
}

#[test]
fn calls_past_the_trace_limit_do_not_get_the_overlap_of_the_calls_before() {
    let mut script = Script::default();
    on_workers(&mut script, "block", 8, [0, 100 * MS], false);
    let ns = 400 * MS;
    let sums = Sums {
        count: 1,
        total_ns: ns,
        self_ns: ns,
        min_ns: ns,
        max_ns: ns,
        work: [None; 2],
        counters: &[],
    };
    let node = script.node("save");
    script.emit(Event::Sums(node, &sums, None));
    assert_eq!(column(&findings(script), "ns"), json!([400 * MS, 100 * MS]));
}

#[test]
fn time_in_no_range_is_not_hidden_by_the_sum_of_many_threads() {
    let mut script = Script::default();
    on_workers(&mut script, "block", 8, [0, 100 * MS], false);
    [0, 400 * MS].into_iter().for_each(|ns| script.emit(Event::Alive(ns)));
    assert_eq!(column(&findings(script), "ns"), json!([300 * MS, 100 * MS]));
}
