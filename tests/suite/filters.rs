//! Showing less, and reports at a terminal or in a pipeline.

use crate::diff::run_of;
use crate::harness::{Shell, installed};

#[test]
fn filters_choose_rows_and_change_no_number() {
    let shell = Shell::new();
    let all = shell.report("golden.rmk");
    let longest = all.rows().max_by_key(|row| row.number("total_ns")).unwrap().path();
    for (options, expected) in [
        ("--domain other", &["solve/block 2"][..]),
        ("--name SPM --name poll", &["solve/wait/poll", "solve/spmv"]),
        ("--depth 1", &["solve", "never ends"]),
        ("--top 1", &[&longest]),
        ("--name spmv --depth 1", &[]),
    ] {
        let report = shell.report(&format!("golden.rmk {options}"));
        assert_eq!(Vec::from_iter(report.rows().map(|row| row.path())), expected, "{options}");
        assert!(report.rows().all(|row| row.0 == all.row(&row.path()).0));
    }
    let table = shell.output("rangemark report golden.rmk --name poll");
    let (rows, _) = table.split_once("Where the time goes").unwrap();
    assert!(rows.contains("wait") && !rows.contains("spmv"), "{table}");
    assert_eq!(shell.run("rangemark report golden.rmk --top 0").0, 2);
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let (shell, names) = (Shell::new(), Vec::from_iter((0..5000).map(|n| format!("range {n}"))));
    shell.write("a.csv", run_of(&Vec::from_iter(names.iter().map(|name| (&**name, 1)))));
    for line in [
        "report",
        "report --format json",
        "report --format csv",
        "report --format html",
        "diff a.csv",
    ] {
        let (_, _, stderr) =
            shell.run(&format!("(rangemark {line} a.csv; echo $? >&2) | head -c1"));
        assert_eq!(stderr, "0\n", "{line}");
    }
}

#[test]
fn a_long_read_has_a_bar_only_at_a_terminal() {
    let shell = Shell::new();
    shell.write("a.csv", run_of(&vec![("step", 1); 200_000]));
    // Stopping it for a while makes the read long on any machine.
    let line = "rangemark report a.csv -o out & until ls -l /proc/$!/fd 2>/dev/null | grep -q a.csv || [ -e out ]; do :; done; \
                kill -STOP $!; sleep 0.4; kill -CONT $!; wait; rm out";
    shell.write("read.sh", line);
    assert_eq!(shell.run("sh read.sh").2, "");
    if installed("script") {
        assert!(shell.output("TERM=xterm script -qec 'sh read.sh' /dev/null").contains("reading "));
    }
}
