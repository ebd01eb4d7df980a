//! A `.nsys-rep`. Its format is not published, so nsys has to export it.

use anyhow::{Context, Result, ensure};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tempfile::TempDir;

pub(super) fn is_report(start: &[u8]) -> bool {
    start.starts_with(b"NVIDIA Tegra Profiler Report")
}

/// The export holds the run's environment. Only its owner can open the folder, which is removed when it is dropped.
pub(super) fn export(path: &Path) -> Result<(TempDir, PathBuf)> {
    use std::os::unix::fs::PermissionsExt;
    let folder =
        tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
    // nsys goes by the extension, and reads `%` in a path as a pattern.
    let [link, database] =
        ["report.nsys-rep", "report.sqlite"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink(path.canonicalize()?, &link)?;
    let mut nsys = Command::new("nsys");
    nsys.args(["export", "-t", "sqlite", "-o"]).args([&database, &link]).stdin(Stdio::null());
    let output = nsys.output();
    ensure!(
        !output.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound),
        "nsys is not on the path; where it is, run `nsys export -t sqlite {}` and read the file that it writes",
        path.display()
    );
    let output = output.context("cannot run nsys")?;
    let said =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).join("\n");
    let cause = said.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or_default();
    ensure!(output.status.success() && database.exists(), "`nsys export` failed: {cause}");
    Ok((folder, database))
}
