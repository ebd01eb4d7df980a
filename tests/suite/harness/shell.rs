//! A directory in which a test types commands, with `rangemark` on the path.

use super::{Report, clean, golden, program, repository, text};
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

pub struct Shell(TempDir);

impl Shell {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        std::fs::copy(golden(), directory.path().join("golden.rmk")).unwrap();
        Self(directory)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The stdout of a line that must succeed.
    #[track_caller]
    pub fn output(&self, line: &str) -> String {
        let (code, stdout, stderr) = self.run(line);
        assert_eq!(code, 0, "{line}: {stderr}");
        stdout
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = clean("sh");
        let path = format!(
            "{}:{}",
            program("rangemark").parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        command.args(["-c", line]).env("PATH", path).env("ROOT", repository()).current_dir(&self.0);
        command
    }

    /// The exit code, stdout and stderr.
    pub fn run(&self, line: &str) -> (i32, String, String) {
        let output = self.command(line).output().unwrap();
        (output.status.code().unwrap(), text(&output.stdout), text(&output.stderr))
    }

    /// The JSON that a line prints with `--format json` added. It must succeed.
    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.output(&format!("{line} --format json"))).unwrap()
    }

    /// The message of a line that must fail with it alone.
    #[track_caller]
    pub fn error(&self, line: &str) -> String {
        let (code, stdout, stderr) = self.run(line);
        assert!(
            code == 1 && stdout.is_empty() && stderr.lines().count() == 1,
            "{line}: {code} {stdout} {stderr}"
        );
        stderr
    }

    #[track_caller]
    pub fn report(&self, arguments: &str) -> Report {
        Report(self.json(&format!("rangemark report {arguments}")))
    }
}
