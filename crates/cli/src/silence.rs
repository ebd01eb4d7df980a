//! Why a run left no recording.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

/// `leftover` is a process that the command has left running.
pub(crate) fn cause(
    directory: &Path,
    leftover: Option<u32>,
    status: ExitStatus,
    has_foreign: bool,
) -> String {
    let written = tempfile::tempfile_in(directory).and_then(|mut file| file.write_all(&[0; 4096]));
    if let Err(error) = written {
        return format!("it cannot be written: {error}");
    }
    if let Some(pid) = leftover {
        return format!(
            "the command has left process {pid} running; when that has ended, run: rangemark report {}",
            directory.display()
        );
    }
    match (status.signal(), status.code()) {
        (Some(_), _) => format!("the command was ended before it had recorded any ({status})"),
        (_, Some(code @ 1..)) => format!("the command failed with status {code} before it had recorded any"),
        _ if has_foreign => "the command reached no marker that was switched on, and no call of roctx or NVTX".into(),
        _ => "the command reached no marker that was switched on; if it calls roctx or NVTX itself, add --foreign".into(),
    }
}
