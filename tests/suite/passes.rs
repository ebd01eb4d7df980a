//! `counters plan` and `run --replay`, on a device with too few slots.

use crate::harness::{Shell, plugin};
use serde_json::json;

/// A shell with the program `replayed`, and the start of a command line that has the double.
fn with_slots(slots: u32) -> (Shell, String) {
    let (shell, double) =
        (Shell::new(), plugin("tests/doubles/device.c", &format!("-DSLOTS={slots}")));
    let double = double.display();
    let built = shell.run(&format!(
        "echo 2 >input; cc -I$ROOT/ffi/include $ROOT/tests/c/replayed.c {double} -ldl -o replayed"
    ));
    assert_eq!(built.0, 0, "{built:?}");
    (shell, format!("RANGEMARK_BACKENDS={double} rangemark"))
}

#[test]
fn several_passes_are_refused_before_the_command_starts() {
    let (shell, rangemark) = with_slots(2);
    let plan = shell.json(&format!("{rangemark} counters plan sim:a,sim:b cpu:time sim:c"));
    assert_eq!(
        plan,
        json!({"pass_count": 2, "passes": [["sim:a", "sim:b", "cpu:time"], ["sim:c", "cpu:time"]]})
    );
    for line in [
        format!("{rangemark} run --counters sim:a,sim:b --counters sim:c -- echo ran"),
        format!("RANGEMARK_COUNTERS=sim:a,sim:b,sim:c {rangemark} run echo ran"),
    ] {
        assert!(shell.error(&line).contains("need 2 passes; add --replay"));
    }
    assert!(
        shell
            .error(&format!("SIM=crash {rangemark} run --counters sim:a echo ran"))
            .contains("crashed")
    );
    assert_eq!(shell.run("ls").1, "golden.rmk\ninput\nreplayed\n");
}

#[test]
fn replay_merges_the_passes_by_path_and_counts_the_calls_once() {
    let (shell, rangemark) = with_slots(1);
    let (code, stdout, stderr) = shell.run(&format!(
        "{rangemark} run -o out --replay --counters sim:a,sim:b,sim:c ./replayed <input"
    ));
    assert!((code, &*stdout) == (0, "ran\nran\nran\n") && !stderr.contains("differ"), "{stderr}");
    let report =
        shell.report("out --derive 'sum = sim:a + sim:c' --derive 'ratio = sim:c / sim:a'");
    assert_eq!(
        (report.calls(), report.marks()),
        (vec!["solve 1".into(), "solve/spmv 3".into()], vec!["solve/ready 1".into()])
    );
    let solve = report.row("solve");
    assert_eq!(
        ["sim:a", "sim:b", "sim:c"].map(|name| solve.exact(name)),
        [(6, 0), (12, 0), (18, 0)]
    );
    assert_eq!(solve.sampled("sum", "exact")[0], 24.0);
    assert!(solve.unavailable("ratio").contains("different passes"));
    assert_eq!(report.0["anomalies"], json!({}));
}

#[test]
fn the_inputs_of_a_ratio_share_a_pass() {
    let (shell, rangemark) = with_slots(2);
    let derive = "--derive 'ratio = sim:c / sim:a'";
    let (_, stdout, stderr) = shell.run(&format!(
        "{rangemark} run -o out --replay {derive} --counters sim:a,sim:b,sim:c ./replayed <input"
    ));
    assert!(stdout == "ran\nran\n" && stderr.contains("3.00"), "{stderr}");
    assert_eq!(
        shell.report(&format!("out {derive}")).row("solve/spmv").sampled("ratio", "exact")[..2],
        [3.0; 2]
    );
}

#[test]
fn passes_whose_calls_differ_get_a_warning_and_one_that_fails_is_the_last() {
    let (shell, rangemark) = with_slots(1);
    let run = format!("{rangemark} run --replay --counters sim:a,sim:b,sim:c");
    let stderr = shell.run(&format!("{run} -o out ./replayed 2 <input")).2;
    assert!(stderr.contains("calls of solve / spmv in each pass: 3, 4, 3"), "{stderr}");
    assert_eq!(shell.report("out").0["anomalies"], json!({"pass_mismatch": 1}));
    // A pipe cannot be read twice.
    let (code, stdout, stderr) = shell.run(&format!("echo 2 | {run} ./replayed"));
    assert!(
        (code, &*stdout) == (3, "ran\n") && stderr.contains("later passes are left out"),
        "{stderr}"
    );
}
