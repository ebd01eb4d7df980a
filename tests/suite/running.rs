//! `rangemark run` between a command and whoever signals it, and when nothing was recorded.

use crate::harness::{Shell, text};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Output, Stdio};

/// Prints a line once it is ready, counts a signal for a second, and prints the count.
const COUNTER: &str = "import signal, sys, time
seen = []
signal.signal(int(sys.argv[1]), lambda *_: seen.append(1))
print('ready', flush=True)
while not seen: time.sleep(0.01)
time.sleep(0.5)
print(len(seen))";

/// Starts a line in a group of its own, and after its first line of output signals it or the group.
fn signalled(shell: &Shell, line: &str, signal: i32, is_for_group: bool) -> (String, Output) {
    let mut command = shell.command(line);
    let mut child =
        command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    lines.next();
    let pid = child.id() as i32;
    // SAFETY: the process and its group are this test's.
    unsafe { libc::kill(if is_for_group { -pid } else { pid }, signal) };
    (lines.collect(), child.wait_with_output().unwrap())
}

#[test]
fn the_command_gets_a_signal_once_whether_it_is_for_run_or_for_the_group() {
    let shell = Shell::new();
    shell.write("count.py", COUNTER);
    for (signal, is_for_group) in [
        (libc::SIGTERM, true),
        (libc::SIGUSR1, true),
        (libc::SIGALRM, false),
        (libc::SIGXCPU, false),
    ] {
        let line = format!("exec rangemark run -- python3 count.py {signal}");
        let (count, output) = signalled(&shell, &line, signal, is_for_group);
        assert!(
            count == "1" && output.status.success(),
            "{signal}: {count} {}",
            text(&output.stderr)
        );
    }
}

#[test]
fn ctrl_c_ends_a_shell_loop() {
    let shell = Shell::new();
    shell.write(
        "loop.sh",
        "for i in 1 2; do rangemark run -- sh -c 'echo round; exec sleep 5'; done",
    );
    assert_eq!(signalled(&shell, "exec bash loop.sh", libc::SIGINT, true).0, "");
}

#[test]
fn with_no_recording_run_names_the_cause_and_the_directory() {
    let shell = Shell::new();
    for (command, cause) in [
        ("true", "add --foreign"),
        ("kill -SEGV $$", "SIGSEGV"),
        ("exit 3", "failed with status 3"),
        ("sleep 3 >/dev/null 2>&1 &", "rangemark report out"),
    ] {
        let stderr = shell.run(&format!("rangemark run -o out -- sh -c '{command}'")).2;
        assert!(stderr.contains(cause) && stderr.contains(" out"), "{command}: {stderr}");
    }
}

#[test]
fn a_process_that_is_left_running_is_found_in_the_middle_of_an_exec_or_a_fork() {
    let shell = Shell::new();
    for again in ["exec sh again.sh $1", "{ sh again.sh $1 & }"] {
        shell.write("again.sh", format!("[ ! -e $1 ] || {again}"));
        let (_, _, stderr) = shell.run(
            "for round in $(seq 40); do
                 touch $round; rangemark run -- sh -c \"sh again.sh $round >/dev/null 2>&1 &\"; rm $round
             done",
        );
        assert_eq!(stderr.matches("has left process").count(), 40, "{again}: {}", stderr);
    }
    assert_eq!(shell.run("ls -d rangemark-* | wc -l").1.trim(), "80");
}
