//! `rangemark attach`.
//!
//! It writes a request and alerts the switches; the process's next marker starts a thread that does the rest.

mod alert;
mod code;
mod objects;
mod process;
mod session;

use crate::{directory, inputs, libraries, say};
use anyhow::{Error, Result, ensure};
use rangemark_analysis as analysis;
use session::{Session, Wish};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

/// Record a stretch of processes that are already running, print the report, and leave them as they were
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Processes with libraries that are marked with rangemark
    #[arg(required = true, value_name = "PID")]
    pids: Vec<u32>,
    /// How long to record, such as 5s [default: until Ctrl-C, or until they exit]
    #[arg(long = "for", value_name = "TIME", value_parser = inputs::nanoseconds)]
    duration: Option<u64>,
    /// Directory for the recordings [default: a new rangemark-<time>]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The domains to switch on
    #[arg(long, value_name = "LIST", default_value = "all")]
    domains: Vec<String>,
    /// The highest marker level to switch on
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u8).range(1..255))]
    level: u8,
    /// Counters of a thread to read for each range, such as cpu:time
    #[arg(long, value_name = "LIST")]
    counters: Vec<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    let library = libraries::shared().map(|path| path.canonicalize().unwrap_or(path));
    let pids = std::collections::BTreeSet::from_iter(&arguments.pids);
    let sessions = pids.into_iter().map(|&pid| Session::new(pid, library.as_deref()));
    let mut sessions = sessions.collect::<Result<Vec<_>>>()?;
    let is_new = arguments.output.as_ref().is_none_or(|chosen| !chosen.exists());
    let shown = directory::ready(arguments.output.as_deref())?;
    let result = record(arguments, &mut sessions, library.as_deref(), &shown, is_new);
    if is_new {
        // This succeeds only if nothing was recorded.
        let _ = fs::remove_dir(&shown);
    }
    result
}

fn record(
    arguments: &Arguments,
    sessions: &mut [Session],
    library: Option<&Path>,
    shown: &Path,
    is_new: bool,
) -> Result<ExitCode> {
    let (directory, run) = (&shown.canonicalize()?, directory::new_run());
    for process in sessions.iter().map(|session| &session.process) {
        ensure!(
            process.reaches(directory),
            "process {} does not see {}, as in another container; choose a directory that both have with -o",
            process.pid,
            directory.display()
        );
    }
    if is_new {
        // The process writes the file itself. Only root can give the directory away, and only root needs to.
        let _ = std::os::unix::fs::chown(directory, Some(sessions[0].process.uid), None);
    }
    let [domains, counters] =
        [&arguments.domains, &arguments.counters].map(|lists| crate::items(lists).join(","));
    let text =
        [directory.as_os_str().as_encoded_bytes(), domains.as_bytes(), counters.as_bytes(), b""]
            .join(&0);
    let duration = arguments.duration.map_or(Duration::MAX, Duration::from_nanos);
    let number = u32::from_str_radix(&run, 16)?;
    let errors = attend(
        sessions,
        &Wish { library, directory, text, level: arguments.level, run: number, duration },
    );
    let files = directory::recordings(directory, &[run]);
    let mut is_whole = true;
    for (session, error) in sessions.iter().zip(errors) {
        if let Some(error) =
            error.or_else(|| session.silence(sessions, files.as_deref().unwrap_or_default()))
        {
            say(format_args!("{error:#}"));
            is_whole = false;
        }
    }
    let files = files?;
    if !files.is_empty() {
        let profile = analysis::read(&files, inputs::with_progress())?;
        crate::to_stdout(|output| profile.write(analysis::Format::Table, output))?;
        if profile.is_empty() {
            say(
                "no range began in the window, which opens just after a first marker; choose a longer --for",
            );
        }
        say(format_args!("recorded in {}", shown.display()));
    }
    Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Tends the sessions until the time is up, a signal comes or every process has gone. Gives each session's error.
fn attend(sessions: &mut [Session], wish: &Wish<'_>) -> Vec<Option<Error>> {
    // SAFETY: all-zero is a valid signal set, and the pointers are to live locals.
    let (endings, before) = unsafe {
        let [mut endings, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
        [libc::SIGINT, libc::SIGTERM, libc::SIGHUP]
            .into_iter()
            .for_each(|signal| _ = libc::sigaddset(&mut endings, signal));
        libc::sigprocmask(libc::SIG_BLOCK, &endings, &mut before);
        (endings, before)
    };
    if wish.duration == Duration::MAX {
        say("recording until Ctrl-C");
    }
    let mut errors = Vec::from_iter(sessions.iter().map(|_| None));
    loop {
        for (session, error) in
            sessions.iter_mut().zip(&mut errors).filter(|(session, _)| !session.is_over())
        {
            *error = session.tend(wish).err();
        }
        let pause = if sessions.iter().any(Session::is_asking) { 500_000 } else { 2_000_000 };
        let pause = libc::timespec { tv_sec: 0, tv_nsec: pause };
        // SAFETY: the pointers are to live locals.
        let is_interrupted =
            || unsafe { libc::sigtimedwait(&endings, std::ptr::null_mut(), &pause) } > 0;
        if sessions.iter().all(Session::is_over) || is_interrupted() {
            break;
        }
    }
    for (session, error) in sessions.iter_mut().zip(&mut errors) {
        *error = error.take().or(session.end(wish).err());
    }
    // SAFETY: `before` is the set that the earlier `sigprocmask` gave.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
    errors
}

/// The current time, in seconds since the Unix epoch.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}
