//! `rangemark run` and `rangemark report`, as a shell runs them.

use crate::harness::{Shell, text};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

#[test]
fn run_prints_the_solvers_tree_on_stderr_and_keeps_the_recording() {
    let shell = Shell::new();
    let (code, stdout, stderr) =
        shell.run("rangemark run --counters cpu:time,cpu:page-faults -- solve --grid 30");
    assert_eq!((code, &stdout), (0, &shell.run("solve --grid 30").1));
    assert!(
        stderr.starts_with("range ")
            && stderr.contains("cpu:page_faults")
            && stderr.contains("├ iteration"),
        "{stderr}"
    );

    let iterations = stdout.split(' ').nth(4).unwrap().parse::<u64>().unwrap();
    let report = shell.report("rangemark-*");
    let spmv = report.row("solve/iteration/spmv");
    assert_eq!(
        (spmv.number("calls"), &spmv.0["flops"]["total"]),
        (iterations, &(iterations * 2 * 4380).into())
    );
    assert!(spmv.exact("cpu:time").0 > 0);
    assert!(stderr.starts_with(&shell.run("rangemark report rangemark-*").1));
}

#[test]
fn run_reports_its_own_run_alone_and_overwrites_nothing() {
    let shell = Shell::new();
    let calls_of_solve = |stderr: String| {
        stderr
            .lines()
            .find_map(|line| line.strip_prefix("solve "))
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        calls_of_solve(
            shell.run("rangemark run -o a/b -- sh -c 'cd /; solve --grid 2; solve --grid 2'").2
        ),
        "2"
    );
    assert_eq!(
        calls_of_solve(shell.run("RANGEMARK_OUTPUT=a/b rangemark run solve --grid 2").2),
        "1"
    );
    assert_eq!(shell.report("a").row("solve").number("calls"), 3);
    shell.run("for i in 1 2 3; do rangemark run solve --grid 2; done");
    assert_eq!(shell.run("ls -d rangemark-*").1.lines().count(), 3);
}

#[test]
fn run_lets_the_environment_choose_the_domains() {
    let shell = Shell::new();
    for choice in ["MYLIB_ROCTX=0", "RANGEMARK_DOMAINS=other"] {
        let (code, _, stderr) = shell.run(&format!("{choice} rangemark run -- solve --grid 2"));
        assert!(code == 0 && stderr.starts_with("rangemark: no ranges were recorded"), "{stderr}");
    }
    assert_eq!(shell.run("ls").1, "golden.rmk\n");
}

#[test]
fn run_leaves_the_commands_streams_status_and_signals_alone() {
    let shell = Shell::new();
    let (code, stdout, _) =
        shell.run("echo in | rangemark run -- sh -c 'cat; printf %s \"$1\"; exit 42' sh '-o $x'");
    assert_eq!((code, &*stdout), (42, "in\n-o $x"));
    assert_eq!(shell.run("rangemark run -- sh -c 'kill -9 $$'").0, 137);
    for traps in ["", "trap '' INT HUP PIPE;"] {
        let signals = |launcher| {
            shell
                .run(&format!("{traps} exec {launcher} grep -E '^Sig(Blk|Ign)' /proc/self/status"))
                .1
        };
        assert_eq!(signals("rangemark run --"), signals(""));
    }
}

#[test]
fn run_passes_on_a_signal_and_still_reports() {
    let shell = Shell::new();
    let mut run = shell.command("exec rangemark run -- sh -c 'solve --grid 2; exec sleep 60'");
    let mut run = run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(run.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    // SAFETY: the process is this test's child.
    unsafe { libc::kill(run.id() as i32, libc::SIGTERM) };
    let output = run.wait_with_output().unwrap();
    assert!(
        output.status.code() == Some(128 + libc::SIGTERM)
            && text(&output.stderr).contains("iteration"),
        "{output:?}"
    );
}

#[test]
fn each_mistake_gets_one_line_that_names_it() {
    let shell = Shell::new();
    shell.run(
        "touch empty; echo 'a,b' > foreign; mkdir nothing; tr -d '\\r' < golden.rmk > mangled",
    );
    let mistakes = [
        ("report empty", 1, "cannot read empty: the file is empty"),
        ("report foreign", 1, "cannot read foreign: it is not a rangemark recording"),
        ("report mangled", 1, "cannot read mangled: its line ends were changed"),
        ("report golden.rmk missing", 1, "cannot read missing: No such file or directory"),
        ("report nothing", 1, "cannot read nothing: the directory holds no recording"),
        ("report /dev/zero", 1, "cannot read /dev/zero: it is a pipe or a device"),
        (
            "report golden.rmk --by nz",
            1,
            "no range has the field \"nz\"; the recording has \"bytes\"",
        ),
        ("report golden.rmk -o missing/x", 1, "cannot write missing/x: No such file or directory"),
        ("report golden.rmk -o golden.rmk", 1, "golden.rmk is a recording"),
        ("report golden.rmk > /dev/full", 1, "cannot write to stdout: No space left"),
        ("run -- no-such-program", 127, "cannot start no-such-program: No such file or directory"),
        ("run -- ./nothing", 126, "cannot start ./nothing: Permission denied"),
        ("run -o empty -- echo ran", 1, "cannot record into empty: not a directory"),
    ];
    for (arguments, expected, message) in mistakes {
        let (code, stdout, stderr) = shell.run(&format!("rangemark {arguments}"));
        assert_eq!(
            (code, &*stdout, stderr.lines().count()),
            (expected, "", 1),
            "{arguments}: {stderr}"
        );
        assert!(stderr.starts_with(&format!("rangemark: {message}")), "{stderr}");
    }
    assert_eq!(shell.run("ls").1, "empty\nforeign\ngolden.rmk\nmangled\nnothing\n");
    assert_eq!(shell.report("golden.rmk").completeness(), [true]);
}

#[test]
fn a_directory_as_people_copy_it_counts_each_recording_once() {
    let shell = Shell::new();
    shell.run("cp golden.rmk 'golden (1).rmk'; echo junk > ._golden.rmk; echo notes > notes.txt; touch killed.rmk");
    let report = shell.report(". golden.rmk");
    assert_eq!(report.calls(), shell.report("golden.rmk").calls());
    assert_eq!(
        (report.completeness(), &report.0["anomalies"]["duplicate_recording"]),
        (vec![true, false], &2.into())
    );
    assert!(shell.run("rangemark report . --format csv").2.contains("killed.rmk is incomplete"));
}

#[test]
fn report_writes_the_same_to_a_file() {
    let shell = Shell::new();
    assert_eq!(
        shell.run("rangemark report golden.rmk --format csv -o out && cat out"),
        shell.run("rangemark report golden.rmk --format csv")
    );
}
