//! Idle time as a column like any other, and kernels in detail.

use super::{budgets, findings};
use crate::harness::Shell;
use crate::questions::listed;
use serde_json::json;

/// `load` holds up each of three kernels by `late_us`. The kernels take 10, 20 and 30 µs.
fn trace(late_us: u64, rank: u64) -> String {
    let event = |category, name, start: u64, us: u64, id: u64| {
        let args = json!({"correlation": id, "device": 0, "stream": 7, "grid": [4, 2, 1], "block": [64, 1, 1]});
        json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": start, "dur": us, "args": args})
    };
    let (mut events, mut now) = (Vec::new(), 0);
    for id in 1..=3 {
        events.push(event("cpu_op", "load", now, late_us, 0));
        now += late_us;
        events.push(event("cpu_op", "mul", now, 10 * id + 2, 0));
        events.push(event("cuda_runtime", "cudaLaunchKernel", now, 1, id));
        events.push(event("kernel", "gemm", now + 2, 10 * id, id));
        now += 10 * id + 2;
    }
    json!({"distributedInfo": {"rank": rank}, "traceEvents": events}).to_string()
}

fn shell() -> Shell {
    let shell = Shell::new();
    shell.write("a.json", trace(1000, 0));
    shell.write("b.json", trace(3000, 1));
    shell
}

#[test]
fn idle_time_sorts_flattens_and_compares() {
    let shell = shell();
    let csv =
        shell.output("rangemark report a.json --flat --sort idle --columns idle --format csv");
    assert!(csv.lines().nth(1).unwrap().ends_with("load,pytorch,0,2000000"), "{csv}");
    let (status, table, _) =
        shell.run("rangemark diff a.json b.json --metric idle --fail-above 10");
    assert!(status == 3 && table.contains("+200.0%"), "{table}");
    let first = findings(&shell.report("a.json"))[0].clone();
    assert_eq!(
        [&first["kind"], &first["ns"], &first["path"]],
        [&json!("idle_host"), &json!(2_000_000), &json!(["load"])]
    );
    assert!(shell.output("rangemark report a.json --why").starts_with("device"));
}

#[test]
fn device_0_of_two_ranks_is_two_devices_also_in_merged_totals() {
    let shell = shell();
    shell.output(
        "for rank in a b; do rangemark export $rank.json --format totals -o $rank.rmt; done",
    );
    for inputs in ["a.json b.json", "a.rmt b.rmt", "a.rmt b.json"] {
        let report = shell.report(inputs);
        let expected = [2_000_000, 6_000_000].map(|ns| [60_000, 0, 0, ns + 4000, ns]);
        assert_eq!(budgets(&report), expected, "{inputs}");
        assert_eq!(report.row("load").0["gpu"]["idle_ns"], 8_000_000);
    }
}

#[test]
fn a_kernel_has_its_extremes_its_sizes_and_its_slowest_launches() {
    let shell = shell();
    let kernel = shell.report("a.json --kernels").0["kernels"][0].clone();
    assert_eq!(
        ["min_ns", "max_ns", "grid", "block"].map(|key| kernel[key].clone()),
        [json!(10_000), json!(30_000), json!([4, 2, 1]), json!([64, 1, 1])]
    );
    assert!(kernel["p50_ns"].as_u64().unwrap().abs_diff(20_000) <= 200, "{kernel}");
    let slowest = shell.report("a.json --kernels --slowest 2");
    assert_eq!(listed(&slowest.0["slowest"], "duration_ns"), ["gemm 30000", "gemm 20000"]);
}
