//! Why a run left no recording.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

/// The processes that the command has left behind, which carry its run's variable.
pub(crate) fn still_running(run: &str) -> Vec<String> {
    let setting = format!("RANGEMARK_RUN={run}");
    let has_it = |process: &fs::DirEntry| {
        let environment = fs::read(process.path().join("environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|other| other == setting.as_bytes())
    };
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten().filter(has_it);
    processes.filter_map(|process| process.file_name().into_string().ok()).collect()
}

pub(crate) fn cause(directory: &Path, run: &str, status: ExitStatus, has_foreign: bool) -> String {
    let written = tempfile::tempfile_in(directory).and_then(|mut file| file.write_all(&[0; 4096]));
    if let Err(error) = written {
        return format!("it cannot be written: {error}");
    }
    if let Some(pid) = still_running(run).first() {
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
