//! `diff` as a gate in CI: several runs a side, their noise, and any column.

use crate::diff::run_of;
use crate::harness::{Shell, program};
use crate::questions::{launched, listed, operator, trace};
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
        (&[100, 80, 130, 140, 90], &[120, 90, 150, 135, 100], 4, "undecided"),
        (&[100, 100, 100], &[109, 109, 109], 0, "%"),
        (&[100], &[111], 3, "FAILS"),
    ] {
        let shell = Shell::new();
        side(&shell, "a", before);
        side(&shell, "b", after);
        let (status, table, said) = shell.run("rangemark diff a b --fail-above 10 --name spmv");
        assert!(
            status == code
                && table.lines().any(|line| line.starts_with("spmv ") && line.contains(verdict)),
            "{table}"
        );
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
    assert!(table.contains("differs: 1 before, and 2 after"), "{table}{said}");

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

fn with_steps() -> Shell {
    let shell = Shell::new();
    shell.output("cc -O2 -I$ROOT/ffi/include $ROOT/tests/c/steps.c -o steps -ldl");
    shell
}

#[test]
fn what_was_not_compared_does_not_pass() {
    let shell = with_steps();
    shell.run(
        "rangemark run -o before --repeat 5 -- ./steps 1; rangemark run -o slow --repeat 3 -- ./steps 20
         rangemark run -o left -- ./steps 1 exit; rangemark run -o crashed -- ./steps 1 crash; rangemark run -o renamed -- ./steps 1 iterate
         for rank in 0 1 2 3; do RANK=$rank WORLD_SIZE=4 rangemark run -o job -- ./steps 1; done
         for rank in 0 1; do RANK=$rank WORLD_SIZE=4 rangemark run -o half -- ./steps 1; done
         rangemark export before --format totals -o before.rmt",
    );
    for (arguments, cause) in [
        ("before crashed", "run 1 after is incomplete"),
        ("before left", "a call of \"solve\" never ends"),
        ("job half", "the ranks differ"),
        ("before renamed", "nothing was compared"),
        ("before slow --name stpe", "--name \"stpe\" matches nothing"),
        ("before slow --within slove", "--within \"slove\" matches nothing"),
        ("before slow --domain mylbi", "--domain \"mylbi\" matches nothing"),
    ] {
        let (status, _, said) = shell.run(&format!("rangemark diff {arguments} --fail-above 10"));
        assert!(status == 1 && said.contains(cause), "{arguments}: {status} {said}");
    }
    assert_eq!(shell.run("rangemark diff before.rmt slow --fail-above 10").0, 3);
    assert_eq!(shell.json("rangemark diff before.rmt slow")["runs"]["before"], 5);
}

#[test]
fn a_lower_bound_past_the_threshold_fails_and_one_under_it_is_undecided() {
    let shell = Shell::new();
    let run = |us, is_complete: bool| {
        let [launch, kernel] = launched("gemm", 10, us);
        // A kernel that had not finished has no duration.
        let [other_launch, mut unfinished] = launched("other", 50, 0.0);
        unfinished["ts"] = 0.into();
        let others = [other_launch, unfinished].into_iter().filter(|_| !is_complete);
        trace([operator("step", 7, 0.0, 100.0), launch, kernel].into_iter().chain(others))
    };
    shell.write("before.json", run(2000.0, true));
    for (us, code) in [(4000.0, 3), (2000.0, 4)] {
        shell.write("after.json", run(us, false));
        let (status, table, _) = shell.run("rangemark diff before.json after.json --fail-above 10");
        assert!(status == code && table.contains('≥'), "{status}\n{table}");
    }
}

#[test]
fn compare_names_the_range_whose_own_time_grew_and_diff_repeats_its_verdict() {
    let shell = with_steps();
    for (after, code, opening) in [("4", 3, "FAIL"), ("1", 0, "PASS")] {
        let line =
            format!("rangemark compare -o {after} --fail-above 30 './steps 2' './steps {after}'");
        let (status, table, said) = shell.run(&line);
        assert!(status == code && table.contains(opening), "{table}{said}");
        assert_eq!(table.contains("step, in solve, "), code == 3, "{table}");
        assert!(!table.contains("solve fails"), "{table}");
        let again =
            shell.run(&format!("rangemark diff {after}/before {after}/after --fail-above 30"));
        assert_eq!((again.0, again.1), (status, table));
    }
    assert_eq!(shell.run("rangemark compare -o short --for 1ms './steps 1' './steps 4'").0, 4);
    assert!(
        shell
            .error("rangemark compare './steps 1' './steps 1 crash'")
            .contains("after the change failed")
    );
    assert!(shell.error("rangemark compare true './steps 1'").contains("recorded no ranges"));
}

#[test]
fn an_interrupted_comparison_reports_the_pairs_that_it_has() {
    let shell = with_steps();
    // The third run of a side sends what Ctrl-C does.
    let after = "./steps 1; echo >>count; test $(wc -l <count) -lt 3 || kill -INT $PPID";
    let (status, table, said) =
        shell.run(&format!("rangemark compare -o out './steps 1' '{after}'"));
    assert!(status == 4 && table.contains("in 2 pairs"), "{status} {table}{said}");
    assert_eq!(shell.json("rangemark diff out/before out/after")["pairs"], 2);
}

#[test]
fn markdown_keeps_names_as_text() {
    let shell = Shell::new();
    shell.write("a.csv", run_of(&[("@all | <b>`x`", 5000)]));
    shell.write("b.csv", run_of(&[("@all | <b>`x`", 9000)]));
    let (status, text, _) =
        shell.run("rangemark diff a.csv b.csv --fail-above 10 --format markdown");
    assert!(
        status == 3 && text.contains("| `` @all \\| <b>`x` `` | FAILS | 1 | 5.00 ms | 9.00 ms |"),
        "{text}"
    );
    assert!(text.contains("- `` @all | <b>`x` `` fails"), "{text}");
}

#[test]
fn compare_judges_the_elapsed_time_unless_rows_are_chosen() {
    let shell = with_steps();
    let (status, table, _) =
        shell.run("rangemark compare -o a --fail-above 50 './steps 2' './steps 2 late'");
    assert!(status == 3 && table.contains("The elapsed time fails"), "{table}");
    assert_eq!(
        shell
            .run(
                "rangemark compare -o b --fail-above 50 --within solve './steps 2' './steps 2 late'"
            )
            .0,
        0
    );
}

#[test]
fn a_growth_that_is_spread_or_new_or_under_the_floor_is_called_that() {
    let shell = Shell::new();
    let run = |us: f64, count| {
        let layers = (0..count)
            .map(|layer| operator(&format!("layer {layer}"), 7, 1.0 + us * f64::from(layer), us));
        trace(layers.chain([operator("model", 7, 0.0, 2.0 + us * f64::from(count))]))
    };
    for (name, us, count) in [("a", 200.0, 50), ("spread", 700.0, 50), ("more", 200.0, 90)] {
        shell.write(name, run(us, count));
    }
    let diff = |arguments| {
        let (status, table, _) = shell.run(&format!("rangemark diff {arguments} --fail-above 10"));
        (status, table.replace("\n  ", " "))
    };
    let (status, table) = diff("a spread");
    assert!(
        status == 3
            && table.contains("model fails")
            && table.contains("spread over the ranges within"),
        "{table}"
    );
    assert_eq!(diff("a more --metric self").0, 3);
    let (status, table) = diff("a spread --name layer");
    assert!(status == 0 && table.contains("stay under the --floor of 1.00 ms: 50"), "{table}");
}

#[test]
fn stalls_on_both_sides_of_a_range_under_the_floor_do_not_fail() {
    let shell = Shell::new();
    for (side, stalled) in [("a", 1), ("b", 0)] {
        shell.write(&format!("{side}/paired.txt"), "one comparison");
        for run in 0..80 {
            let ranges = [("setup", if run % 3 == stalled { 4000 } else { 500 } + run)];
            shell.write(&format!("{side}/run-{}/1_marker_api_trace.csv", run + 1), run_of(&ranges));
        }
    }
    let (status, table, _) = shell.run("rangemark diff a b --fail-above 10");
    assert!(status == 0 && table.contains("in 80 pairs"), "{table}");
}
