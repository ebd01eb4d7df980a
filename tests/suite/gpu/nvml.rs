//! NVML's counters.

use super::{Machine, messages};
use crate::GPU_DOMAIN;
use crate::harness::{program, sleep_ms, subject};
use rangemark::range;

#[test]
fn each_visible_board_is_sampled_and_gpm_is_where_it_has_it() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        sleep_ms(1500);
    });
    let Some(machine) = Machine::nvidia(13) else { return };
    let levels = [
        ("power", 2e5),
        ("utilization", 80.0),
        ("memory_used", 2_147_483_648.0),
        ("sm_occupancy", 3.0),
        ("pcie_sent", 41_943_040.0),
    ];
    let subject = machine.run(
        &subject,
        &format!(
            "--counters nvml:energy,{}",
            levels.map(|(name, _)| format!("nvml:{name}")).join(",")
        ),
    );
    let report = subject.run().report();
    let solve = report.row("solve");
    let joules_per_second =
        solve.sampled("nvml:energy", "sampled")[0] * 1e6 / solve.number("total_ns") as f64;
    assert!((190.0..210.0).contains(&joules_per_second), "{joules_per_second}");
    for (name, expected) in levels {
        assert!(
            (solve.sampled(&format!("nvml:{name}"), "sampled")[0] / expected - 1.0).abs() < 1e-3,
            "{name}"
        );
    }

    let report = subject.env("SIM", "old").env("CUDA_VISIBLE_DEVICES", "1").run().report();
    assert!(report.row("solve").unavailable("nvml:sm_occupancy").starts_with("unsupported"));
    assert_eq!(
        (report.devices("nvml:energy").len(), &report.0["devices"][0]["device"]),
        (1, &"GPU-1".into())
    );
    let report = subject.env("SIM", "hiccup").run().report();
    assert!(report.row("solve").sampled("nvml:sm_occupancy", "sampled")[0] > 0.0);
    let outcome = subject.env("SIM", "lost").run();
    assert!(
        outcome.report().row("solve").unavailable("nvml:energy").contains("fell off the bus")
            && messages(&outcome).is_empty()
    );
}

#[test]
fn the_energy_of_a_board_that_two_ranks_share_counts_once() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        sleep_ms(1000);
    });
    let Some(machine) = Machine::nvidia(13) else { return };
    let ranks =
        machine.with(&subject).under(&["sh", "-c", r#"RANK=0 "$@" & RANK=1 "$@"; wait"#, "sh"]);
    let ranks = ranks.counting("nvml:energy").env("CUDA_VISIBLE_DEVICES", "0");
    let report = ranks.env("RANGEMARK_LIBRARY", program("librangemark.so")).run().report();
    let [[delta, _, shared, ..]] = report.devices("nvml:energy")[..] else { panic!("{report:?}") };
    let solve = report.row("solve");
    let if_twice = solve.number("total_ns") / 10_000;
    assert!(
        shared > 0
            && delta < if_twice - shared / 2
            && solve.sampled("nvml:energy", "shared")[2] > 0.0,
        "{report:?}"
    );
}
