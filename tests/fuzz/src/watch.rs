//! Parsing in a child process, so that an abort, a stack overflow or a hang still names its input.
//!
//! The child writes each input to a file before it parses it, and the test's process watches that.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Names the child's directory.
const DIRECTORY: &str = "FUZZ_DIRECTORY";
/// Processor time that makes one input a hang, in the kernel's ticks of 10 ms.
const BUSY_TICKS: u64 = 1000;
/// The same for one that waits.
const WAITING: Duration = Duration::from_secs(120);
/// In place of the seed of an input that was not changed.
const UNCHANGED: u64 = u64::MAX;

/// A path for a parser's files, in a directory that is removed afterwards. For use within `run`.
pub fn scratch(name: &str) -> PathBuf {
    Path::new(&std::env::var_os(DIRECTORY).expect("only the child has files")).join(name)
}

/// The latest input, after its seed and its length.
pub(crate) struct Log(File);

impl Log {
    /// None in the test's own process.
    pub(crate) fn of_this_process() -> Option<Self> {
        std::env::var_os(DIRECTORY).map(|_| Self(File::create(scratch("log")).unwrap()))
    }

    pub(crate) fn note(&self, seed: Option<u64>, input: &[u8]) {
        let head = [seed.unwrap_or(UNCHANGED), input.len() as u64].map(u64::to_le_bytes);
        self.0.write_all_at(&[head.as_flattened(), input].concat(), 0).unwrap();
    }

    /// Also checks what the allocator does not see, such as SQLite's memory.
    pub(crate) fn finish(self, summary: &str) {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        let kib: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
        assert!(kib < 512 << 10, "the process grew to {kib} KiB");
        std::fs::write(scratch("done"), summary).unwrap();
    }
}

fn latest(directory: &Path) -> Option<(u64, Vec<u8>)> {
    let log = std::fs::read(directory.join("log")).ok()?;
    let (seed, rest) = log.split_first_chunk()?;
    let (length, input) = rest.split_first_chunk()?;
    Some((u64::from_le_bytes(*seed), input.get(..u64::from_le_bytes(*length) as usize)?.into()))
}

/// A process's user and system time.
fn ticks(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let fields = status.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(11).take(2).map(|field| field.parse::<u64>().unwrap()).sum()
}

/// Runs the calling test in a child, and fails with the input at which that stopped.
pub(crate) fn supervise() {
    let thread = std::thread::current();
    let test = thread.name().unwrap();
    assert!(test.contains("mutations"), "the full run picks tests with `mutations` in their name");
    let directory = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let directory = directory.path();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args([test, "--exact", "--nocapture", "--include-ignored"])
        .env(DIRECTORY, directory)
        // Reading symbols for a backtrace would pass the cap on memory.
        .env("RUST_BACKTRACE", "0")
        .stdout(Stdio::null())
        .stderr(File::create(directory.join("stderr")).unwrap())
        .spawn()
        .unwrap();

    let (mut input, mut since, mut used) = (None, (Instant::now(), 0), 0);
    let end = loop {
        std::thread::sleep(Duration::from_millis(50));
        used = ticks(child.id()).max(used);
        if let Some(status) = child.try_wait().unwrap() {
            break status.to_string();
        }
        let now = latest(directory);
        if now != input {
            (input, since) = (now, (Instant::now(), used));
        } else if used - since.1 > BUSY_TICKS || since.0.elapsed() > WAITING {
            child.kill().and_then(|()| child.wait()).unwrap();
            break "a hang".into();
        }
    };
    if let Ok(summary) = std::fs::read_to_string(directory.join("done")) {
        if std::env::var_os("RANGEMARK_MUTATIONS").is_some() {
            // Past the test runner, which would swallow `eprintln!`.
            let seconds = used as f64 / 100.0;
            #[allow(clippy::explicit_write, reason = "the test runner would swallow `eprintln!`")]
            writeln!(std::io::stderr(), "{test}: {summary}, {seconds} s of processor").unwrap();
        }
        return;
    }

    let said = std::fs::read(directory.join("stderr")).unwrap();
    let said = String::from_utf8_lossy(&said[said.len().saturating_sub(8 << 10)..]);
    let (seed, input) = latest(directory).unwrap_or_else(|| panic!("{end} at the start\n{said}"));
    let again = match seed {
        UNCHANGED => "an input that was not changed".into(),
        _ => format!("RANGEMARK_MUTATION_SEED={seed} RANGEMARK_MUTATIONS=1"),
    };
    panic!("{end}, with {again}\ninput: b\"{}\"\n{said}", input.escape_ascii());
}
