//! `rangemark attach`.
//!
//! It writes a request and alerts the switches; the process's next marker does the rest.

mod process;
mod session;
mod slots;

use crate::{directory, inputs, libraries, say};
use anyhow::{Error, Result, ensure};
use rangemark_abi::window::TEXT_BYTES;
use rangemark_analysis as analysis;
use rangemark_format::state;
use session::{Session, Wish};
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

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
    let paths =
        [library.unwrap_or("".as_ref()), directory].map(|path| path.as_os_str().as_encoded_bytes());
    let text =
        [paths[0], paths[1], domains.as_bytes(), counters.as_bytes(), run.as_bytes(), b""].join(&0);
    ensure!(
        text.len() <= TEXT_BYTES,
        "the paths and lists take more than {TEXT_BYTES} bytes; choose shorter ones"
    );

    let errors = attend(
        sessions,
        &Wish { library, directory, text, level: arguments.level },
        arguments.duration,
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
        finish(&files);
        let profile = analysis::read(&files, inputs::with_progress())?;
        crate::to_stdout(|output| profile.write(analysis::Format::Table, output))?;
        say(format_args!("recorded in {}", shown.display()));
    }
    Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Until the time is up, a signal comes or every process has gone. Gives each one's error.
fn attend(sessions: &mut [Session], wish: &Wish<'_>, duration: Option<u64>) -> Vec<Option<Error>> {
    // SAFETY: all-zero is a valid signal set, and the pointers are to live locals.
    let (endings, before) = unsafe {
        let [mut endings, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
        [libc::SIGINT, libc::SIGTERM, libc::SIGHUP]
            .into_iter()
            .for_each(|signal| _ = libc::sigaddset(&mut endings, signal));
        libc::sigprocmask(libc::SIG_BLOCK, &endings, &mut before);
        (endings, before)
    };
    if duration.is_none() {
        say("recording until Ctrl-C");
    }
    let (start, duration) = (Instant::now(), duration.map_or(Duration::MAX, Duration::from_nanos));
    let mut errors = Vec::from_iter(sessions.iter().map(|_| None));
    loop {
        for (session, error) in
            sessions.iter_mut().zip(&mut errors).filter(|(session, _)| !session.is_over())
        {
            *error = session.tend(wish).err();
        }
        let pause =
            Duration::from_millis(if sessions.iter().any(Session::is_asking) { 5 } else { 50 });
        let pause = libc::timespec {
            tv_sec: 0,
            tv_nsec: pause.min(duration.saturating_sub(start.elapsed())).subsec_nanos().into(),
        };
        // SAFETY: the pointers are to live locals.
        let is_interrupted =
            || unsafe { libc::sigtimedwait(&endings, std::ptr::null_mut(), &pause) } > 0;
        if sessions.iter().all(Session::is_over) || is_interrupted() || start.elapsed() >= duration
        {
            break;
        }
    }
    for (session, error) in sessions.iter_mut().zip(&mut errors) {
        *error = error.take().or(session.end(wish).err());
    }
    // SAFETY: the set is the one that the same call gave.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, &before, std::ptr::null_mut()) };
    errors
}

/// A process finishes its file at its next marker. An idle one's has every record already, if it is mapped.
fn finish(files: &[PathBuf]) {
    const PATIENCE: Duration = Duration::from_millis(200);
    let (start, offset) = (Instant::now(), state::OFFSET as u64);
    for path in files {
        let bits = || {
            let mut bits = [0];
            File::open(path)
                .and_then(|file| file.read_exact_at(&mut bits, offset))
                .map_or(0, |()| u32::from(bits[0]))
        };
        while bits() & state::EXITED == 0 && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(2));
        }
        let mark_as_ended = || {
            fs::set_permissions(
                path,
                PermissionsExt::from_mode(path.metadata()?.permissions().mode() | 0o200),
            )?;
            File::options()
                .write(true)
                .open(path)?
                .write_all_at(&[(bits() | state::EXITED) as u8], offset)
        };
        // If that fails, the report says that the recording is incomplete.
        let _ = (bits() & (state::EXITED | state::BUFFERED) == 0).then(mark_as_ended);
    }
}
