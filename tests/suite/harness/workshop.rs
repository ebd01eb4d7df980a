//! A directory in which a test builds C and C++ programs.

use super::{Subject, clean, fetched, program, repository, text};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub const STRICT: &str = "-Wall -Wextra -Wpedantic -Werror";

pub struct Workshop(TempDir);

impl Workshop {
    pub fn new() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    /// In the system's temporary directory, where no workspace is above it.
    pub fn outside() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs shell commands here, and gives their stdout. `$ROOT` is the repository, `$C` is
    /// `tests/c`, and the compilers find our headers.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut shell = clean("bash");
        shell.args(["-ec", script]).current_dir(&self.0).env("CARGO", env!("CARGO"));
        shell
            .env("ROOT", repository())
            .env("C", repository().join("tests/c"))
            .env("CPATH", repository().join("ffi/include"));
        let output = shell.output().unwrap();
        assert!(
            output.status.success(),
            "{script}\n{}{}",
            text(&output.stdout),
            text(&output.stderr)
        );
        text(&output.stdout)
    }

    /// Runs a script that builds the checkout. With another `CPATH` than `make`'s, cargo would compile SQLite again.
    pub fn build(&self, script: &str) -> String {
        self.sh(&format!("unset CPATH; {script}"))
    }

    /// A command line that runs here, and finds no `librangemark.so`.
    pub fn subject(&self, line: &str) -> Subject {
        Subject::of(line.split_whitespace(), self.0.path())
    }

    /// The same, with the `librangemark.so` of this build.
    pub fn with_library(&self, line: &str) -> Subject {
        self.subject(line).env("RANGEMARK_LIBRARY", program("librangemark.so"))
    }

    /// Preloads AMD's libroctx64 into a subject, and prints its calls.
    pub fn traced(&self, subject: Subject) -> Option<Subject> {
        let real = fetched("roctx/libroctx64.so.4")?;
        let tracer = super::double("roctx_tracer.c", self.path("tracer.so"));
        Some(subject.env("LD_PRELOAD", std::env::join_paths([real, tracer]).unwrap()))
    }
}
