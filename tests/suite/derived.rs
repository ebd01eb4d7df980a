//! `report --derive`.

use crate::harness::bytes::*;
use crate::harness::{Report, Shell};

/// `solve` has 9 hits in 10 and then 1 in 90, on two channels. `spmv` has no access at all.
fn derive(definitions: &str) -> (Shell, String) {
    let call = |site, counts: [u64; 3]| {
        [begin(0, site), extended(0, 3, &words(&counts)), end(2_000_000)].concat()
    };
    let calls = [call(SOLVE, [9, 0, 10]), call(SOLVE, [0, 1, 90]), call(SPMV, [0; 3])];
    let counters =
        ["l2:hit[CHANNEL=0]", "l2:hit[CHANNEL=1]", "l2:access"].map(|name| counter(name, 0));
    let (shell, process) = (Shell::new(), [words(&[0]), sized(b"node"), sized(b"solve")]);
    shell.write("l2.rmk", file(1, 1, &process, &[counters.concat(), chunk(0, 0, 0, &calls)]));
    let flags = definitions.split(';').map(|definition| format!(" --derive '{definition}'"));
    (shell, format!("l2.rmk{}", flags.collect::<String>()))
}

fn report(definitions: &str) -> Report {
    let (shell, arguments) = derive(definitions);
    shell.report(&arguments)
}

#[test]
fn a_hit_rate_of_9_in_10_and_1_in_90_is_10_percent() {
    let report = report(
        "rate = 100 * l2:hit / l2:access; miss = 100 - rate; per_ms=access/(total_ns/1e6)/calls;\
         busiest = reduce(hit, max)",
    );
    let solve = report.row("solve");
    let value = |name| solve.sampled(name, "exact")[0];
    assert_eq!(
        ["rate", "miss", "per_ms", "busiest", "l2:hit"].map(value),
        [10.0, 90.0, 25.0, 9.0, 10.0]
    );
    assert_eq!(solve.0["counters"].as_object().unwrap().len(), 6);
}

#[test]
fn a_division_by_zero_or_a_missing_input_is_unavailable_in_every_format() {
    let definitions = "rate = l2:hit / l2:access; typo = l2:acess * 2; work = flops / 2";
    let report = report(definitions);
    assert_eq!(report.row("spmv").unavailable("rate"), "undefined: division by zero");
    assert!(report.row("solve").unavailable("typo").ends_with("did you mean l2:access?"));
    assert!(report.row("solve").unavailable("work").contains("no flops"));
    let (shell, arguments) = derive(definitions);
    let table = shell.run(&format!("rangemark report {arguments}")).1;
    assert!(
        ["0.100", "n/a", "rate: unavailable (undefined"].iter().all(|part| table.contains(part)),
        "{table}"
    );
    let csv = shell.run(&format!("rangemark report --format csv {arguments}")).1;
    assert!(csv.contains(",0.1,0.1,exact,,") && csv.contains(",,,unavailable,undefined"), "{csv}");
}

#[test]
fn a_definition_that_is_wrong_is_refused_with_its_cause() {
    for (definition, cause) in [
        ("l2:hit / 2", "write a name, ="),
        ("a b = 1", "write a name, ="),
        ("rate = (l2:hit", "expected \")\" at the end"),
        ("l2:access = 1", "of that name already"),
        ("a = 1; a = 2", "of that name already"),
    ] {
        let (shell, arguments) = derive(definition);
        let (code, stdout, stderr) = shell.run(&format!("rangemark report {arguments}"));
        assert!(code != 0 && stdout.is_empty() && stderr.contains(cause), "{definition}: {stderr}");
    }
}
