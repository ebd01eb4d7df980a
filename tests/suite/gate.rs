//! `diff` as a gate in CI: several runs a side, their noise, and any column.

use crate::diff::run_of;
use crate::harness::{Shell, program};
use crate::questions::{launched, listed, trace};
use serde_json::json;

/// Runs of one call each, with these milliseconds.
fn side(shell: &Shell, name: &str, times: &[u64]) {
    for (ms, run) in times.iter().zip(1..) {
        // A file that equals another would count once.
        let ranges = [("spmv", 1000 * ms), ("setup", run)];
        shell.write(&format!("{name}/run-{run}/1_marker_api_trace.csv"), run_of(&ranges));
    }
}

#[test]
fn a_path_fails_only_beyond_both_the_threshold_and_the_spread() {
    for (before, after, code, verdict) in [
        (&[100, 101, 99][..], &[141, 140][..], 3, "FAILS"),
        (&[100, 101, 99, 100, 300], &[125, 126, 124, 125, 90], 3, "FAILS"),
        (&[100, 101, 99, 100, 102], &[100, 500, 99, 101, 100], 0, "%"),
        (&[100, 80, 130, 140, 90], &[120, 90, 150, 135, 100], 0, "noise"),
        (&[100, 100, 100], &[109, 109, 109], 0, "%"),
        (&[100], &[111], 3, "FAILS"),
    ] {
        let shell = Shell::new();
        side(&shell, "a", before);
        side(&shell, "b", after);
        let (status, table, said) = shell.run("rangemark diff a b --fail-above 10 --name spmv");
        assert!(status == code && table.lines().nth(1).unwrap().ends_with(verdict), "{table}");
        assert_eq!(said.contains("cannot judge its noise"), before.len() == 1, "{said}");
        let runs = json!({"before": before.len(), "after": after.len()});
        assert_eq!(shell.json("rangemark diff a b")["runs"], runs);
    }
}

#[test]
fn repeats_are_runs_and_a_jobs_ranks_or_a_replays_passes_are_one() {
    let (shell, solve) = (Shell::new(), format!("{} --grid 4", program("solve").display()));
    shell.output(&format!(
        "set -e; rangemark run -o three --repeat 3 --counters cpu:time -- {solve}
         rangemark run -o pairs --repeat 2 --counters cpu:time -- sh -c '{solve}; {solve}'
         for rank in 0 1 2; do RANK=$rank WORLD_SIZE=3 rangemark run -o job --repeat 2 -- {solve}; done
         rangemark run -o passes -- sh -c 'RANGEMARK_PASS=1 {solve}; RANGEMARK_PASS=2 {solve}'"
    ));
    for (after, runs, calls) in [("pairs", 2, 2), ("job", 2, 3), ("passes", 1, 1)] {
        let diff = shell.json(&format!("rangemark diff three {after} --name solve"));
        assert_eq!(diff["runs"], json!({"before": 3, "after": runs}), "{after}");
        assert_eq!(
            listed(&diff["ranges"], "before/calls after/calls"),
            [format!("solve 1 {calls}")]
        );
    }
    let (_, table, said) = shell.run("rangemark diff three pairs --metric cpu:time");
    assert!(table.contains("1 → 2") && table.contains("Medians of cpu:time"), "{table}");
    assert!(said.contains("1 before and 2 after"), "{said}");

    let (code, _, said) =
        shell.run("rangemark run -o failed --repeat 3 -- sh -c 'echo >>count; exit 9'");
    assert!(code == 9 && said.contains("later runs are left out"), "{said}");
    assert_eq!(shell.output("cat count"), "\n");
}

#[test]
fn any_column_can_be_the_gate() {
    let shell = Shell::new();
    shell.write("a.csv", run_of(&[("step", 5000), ("step", 5000)]));
    shell.write("b.csv", run_of(&[("step", 1000), ("step", 1000), ("step", 8000)]));
    for (metric, code) in
        [("total", 0), ("median", 0), ("p99", 3), ("calls", 3), ("gpu", 1), ("p98", 1)]
    {
        let line = format!("rangemark diff a.csv b.csv --fail-above 10 --metric {metric}");
        assert_eq!(shell.run(&line).0, code, "{metric}");
    }
}

#[test]
fn two_traces_with_no_ranges_compare_by_kernel() {
    let shell = Shell::new();
    shell
        .write("a.json", trace([launched("gemm", 0, 2000.0), launched("old", 9000, 1.0)].concat()));
    shell.write("b.json", trace(launched("gemm", 0, 3000.0)));
    let diff = shell.json("rangemark diff a.json b.json");
    let expected = [r#"gemm "kept" 50.0"#, r#"old "vanished" null"#];
    assert_eq!(listed(&diff["ranges"], "status change_percent"), expected);
    assert_eq!(shell.run("rangemark diff a.json b.json --fail-above 10").0, 3);
}
