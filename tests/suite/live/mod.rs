//! Processes that are already running: windows, open ranges, and the flight recorder.

mod attach;
mod churn;
mod flight;
mod hosts;
mod open;
mod record;

use crate::harness::{Report, STRICT, Shell, sleep_ms, text};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};

/// A program that answers each line of its input with a line, and exits with 7 when that ends.
struct Server {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Server {
    /// `words` may start with variables. It has no others.
    fn start(shell: &Shell, words: &str) -> Self {
        let mut command = shell.command(&format!("exec env -i {words}"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut server = Self { answers: BufReader::new(child.stdout.take().unwrap()), child };
        server.say("ready");
        server
    }

    fn pid(&self) -> u32 {
        self.child.id()
    }

    #[track_caller]
    fn say(&mut self, line: &str) -> String {
        let mut answer = String::new();
        let _ = writeln!(self.child.stdin.as_ref().unwrap(), "{line}");
        self.answers.read_line(&mut answer).unwrap();
        assert_ne!(answer, "", "{}", self.child.wait().unwrap());
        answer.trim_end().into()
    }

    /// It must exit as it would have, with nothing more said.
    #[track_caller]
    fn stop(self) {
        let output = self.child.wait_with_output().unwrap();
        let rest = std::io::read_to_string(self.answers).unwrap() + &text(&output.stderr);
        assert_eq!((output.status.code(), &*rest), (Some(7), ""), "{}", output.status);
    }
}

/// The server in C, in Rust with `client`, and in Rust with `std`.
fn servers(shell: &Shell) -> [String; 3] {
    shell.output(&format!(
        "cc -O2 {} -I$ROOT/ffi/include $ROOT/tests/c/server.c -o server -ldl",
        STRICT.replace("-Wpedantic", "")
    ));
    let [client, std] = crate::client::programs("server");
    [shell.path("server"), client, std].map(|path: PathBuf| path.display().to_string())
}

#[track_caller]
fn wait_until(mut is_so: impl FnMut() -> bool) {
    assert!((0..6000).any(|_| is_so() || (sleep_ms(10), false).1), "it never happened");
}

fn signal(process: &Child, signal: i32) {
    // SAFETY: the call takes no pointer, and the child has not been waited for.
    unsafe { libc::kill(process.id() as _, signal) };
}

/// The paths that have calls.
fn paths(report: &Report) -> Vec<String> {
    let rows = report.rows().filter(|row| row.number("calls") > 0);
    std::collections::BTreeSet::from_iter(rows.map(|row| row.path())).into_iter().collect()
}
