//! A test's closure, run in a new process: this program again, asked for the same test.

use super::{Report, clean, fetched, program, roctx, text};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use tempfile::TempDir;

const IS_SUBJECT: &str = "SUITE_SUBJECT";

#[derive(Clone)]
pub struct Subject {
    command: Vec<OsString>,
    variables: Vec<(String, OsString)>,
    records: bool,
    /// Where it runs, if not in the directory of its outcome.
    directory: Option<PathBuf>,
}

/// In the test, a description of the process. In that process, runs `body` and exits.
/// Call it first, and once, in a test.
pub fn subject<F: FnOnce()>(body: F) -> Subject {
    if std::env::var_os(IS_SUBJECT).is_some() {
        println!();
        roctx::watch_if_asked();
        body();
        std::process::exit(0);
    }
    let (_crate, test) = std::any::type_name::<F>().split_once("::").unwrap();
    let test = test.trim_end_matches("::{{closure}}");
    let arguments = [test, "--exact", "--nocapture", "--include-ignored"].map(OsString::from);
    let command = [std::env::current_exe().unwrap().into()].into_iter().chain(arguments).collect();
    let library = (!crate::HAS_OWN_COLLECTOR)
        .then(|| ("RANGEMARK_LIBRARY".into(), program("librangemark.so").into()));
    Subject {
        command,
        variables: [(IS_SUBJECT.into(), "1".into())].into_iter().chain(library).collect(),
        records: false,
        directory: None,
    }
}

impl Subject {
    /// Any other program.
    pub fn of<'a>(words: impl Iterator<Item = &'a str>, directory: &Path) -> Self {
        Self {
            command: words.map(Into::into).collect(),
            variables: Vec::new(),
            records: false,
            directory: Some(directory.into()),
        }
    }

    pub fn env(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut subject = self.clone();
        subject.variables.push((name.into(), value.as_ref().into()));
        subject
    }

    /// Run where its outcome looks for `out`.
    pub fn in_its_own_directory(&self) -> Self {
        Self { directory: None, ..self.clone() }
    }

    /// With every domain on.
    pub fn on(&self) -> Self {
        self.env("RANGEMARK_DOMAINS", "all")
    }

    /// With every domain on, and a recording.
    pub fn recorded(&self) -> Self {
        Self { records: true, ..self.on() }
    }

    pub fn counting(&self, counters: &str) -> Self {
        self.recorded().env("RANGEMARK_COUNTERS", counters)
    }

    /// With AMD's libroctx64 as the sink, and its calls printed.
    pub fn with_roctx(&self) -> Option<Self> {
        let library = fetched("roctx/libroctx64.so.4")?;
        Some(self.env("RANGEMARK_ROCTX_LIBRARY", &library).env(roctx::WATCHED, &library))
    }

    /// As the arguments of another program.
    pub fn under<S: AsRef<OsStr>>(&self, launcher: &[S]) -> Self {
        let launcher = launcher.iter().map(|word| word.as_ref().into());
        Self { command: launcher.chain(self.command.clone()).collect(), ..self.clone() }
    }

    /// Takes capabilities, such as `-perfmon`, from root. An ordinary user has none.
    pub fn without(&self, capabilities: &str) -> Self {
        // SAFETY: the call cannot fail.
        match unsafe { libc::geteuid() } {
            0 => self.under(&["setpriv", &format!("--bounding-set={capabilities}")]),
            _ => self.clone(),
        }
    }

    /// Runs it in a directory of its own, however it ends.
    pub fn run_to_any_end(&self) -> Outcome {
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut command = clean(&self.command[0]);
        if self.records {
            let relative_to =
                if self.directory.is_some() { directory.path() } else { Path::new("") };
            command.env("RANGEMARK_OUTPUT", relative_to.join("out"));
        }
        command.args(&self.command[1..]).envs(self.variables.clone());
        command.current_dir(self.directory.as_deref().unwrap_or(directory.path()));
        let output = command.output().unwrap();
        Outcome {
            status: output.status,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            directory,
        }
    }

    #[track_caller]
    pub fn run(&self) -> Outcome {
        let outcome = self.run_to_any_end();
        assert!(
            outcome.status.success(),
            "{}\n{}\n{}",
            outcome.status,
            outcome.stdout,
            outcome.stderr
        );
        assert!(!outcome.stdout.contains("running 0 tests"), "the subject was not found");
        outcome
    }

    /// The report of a run that printed no message and left a complete recording.
    #[track_caller]
    pub fn report(&self) -> Report {
        let outcome = self.recorded().run();
        assert_eq!(outcome.stderr, "");
        let report = outcome.report();
        assert_eq!(report.completeness(), [true]);
        report
    }
}

pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    directory: TempDir,
}

impl Outcome {
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn recordings(&self) -> PathBuf {
        self.directory().join("out")
    }

    /// The one recording's file.
    pub fn recording(&self) -> PathBuf {
        let files: Vec<_> =
            self.recordings().read_dir().unwrap().map(|file| file.unwrap().path()).collect();
        <[_; 1]>::try_from(files).unwrap()[0].clone()
    }

    pub fn report(&self) -> Report {
        Report::read(&self.recordings(), None)
    }

    /// The lines of stdout that start with `prefix` and a colon, without that.
    pub fn printed(&self, prefix: &str) -> Vec<&str> {
        self.stdout
            .lines()
            .filter_map(|line| line.strip_prefix(prefix)?.strip_prefix(": "))
            .collect()
    }

    /// The one line on stderr.
    #[track_caller]
    pub fn message(&self) -> &str {
        assert_eq!(self.stderr.lines().count(), 1, "{}", self.stderr);
        self.stderr.trim_end()
    }
}
