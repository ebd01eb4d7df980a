//! Finding a process that the command has left running, by its run's variable.
//!
//! Becoming a subreaper or handing down a pipe would be exact, but the command could tell.

use rangemark_sys::status;
use std::collections::HashSet;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

/// Someone else's process may be stuck in `exec`.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(PartialEq)]
enum Seen {
    Ours,
    Other,
    /// The process may have left a child that is newer than our list.
    Ended,
    /// During `exec`, the kernel gives none of the environment, or only its start.
    InExec,
}

pub(crate) fn find(runs: &[String]) -> Option<u32> {
    let settings = Vec::from_iter(runs.iter().map(|run| format!("RANGEMARK_RUN={run}")));
    let (start, mut settled) = (Instant::now(), HashSet::new());
    while start.elapsed() < PATIENCE {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let unsettled = Vec::from_iter(pids.filter(|pid| !settled.contains(pid)));
        let mut is_certain = true;
        for pid in unsettled.into_iter().rev() {
            let seen = look_at(pid, &settings);
            match seen {
                Seen::Ours => return Some(pid),
                Seen::Other | Seen::Ended => _ = settled.insert(pid),
                Seen::InExec => thread::sleep(Duration::from_micros(100)),
            }
            is_certain &= seen == Seen::Other;
        }
        if is_certain {
            break;
        }
    }
    None
}

fn look_at(pid: u32, settings: &[String]) -> Seen {
    let environment = fs::read(format!("/proc/{pid}/environ"));
    let mut variables = environment.iter().flat_map(|all| all.split(|&byte| byte == 0));
    if variables.any(|variable| settings.iter().any(|setting| setting.as_bytes() == variable)) {
        return Seen::Ours;
    }
    let line = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let number =
        |field| status::field(&line, field).and_then(|text| text.parse().ok()).unwrap_or(0);
    // `exec` sets where the code starts once the environment is in place.
    let is_whole = |length: usize| {
        number(status::CODE_START) != 0
            && number(status::ENVIRONMENT_START) + length == number(status::ENVIRONMENT_END)
    };
    match environment {
        _ if number(status::MEMORY_SIZE) == 0 => Seen::Ended,
        Ok(environment) if is_whole(environment.len()) => Seen::Other,
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Seen::Other,
        _ => Seen::InExec,
    }
}
