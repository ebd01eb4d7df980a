//! `rangemark run`.

use crate::recorder::{Recorder, Recording};
use crate::{child, directory, inputs, job, leftover, say, silence};
use anyhow::Result;
use rangemark_analysis as analysis;
use std::ffi::OsString;
use std::io::{self, BufWriter, Seek, SeekFrom};
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, fs};

/// Run a command with its ranges on, record them, and print the report on stderr
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Directory for the recordings [default: RANGEMARK_OUTPUT, or a new rangemark-<time>]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    recording: Recording,
    /// Run the command N times, so that `diff` has its spread
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    /// Add a derived counter, such as 'ipc = cpu:instructions / cpu:cycles'
    #[arg(long, value_name = "NAME=EXPRESSION")]
    derive: Vec<analysis::Definition>,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    rangemark_backends::installation::COMMAND.get_or_init(|| arguments.command[0].clone());
    let plan = arguments.recording.plan(&arguments.derive)?;
    let chosen = arguments.output.clone().or_else(|| {
        env::var_os("RANGEMARK_OUTPUT").filter(|path| !path.is_empty()).map(Into::into)
    });
    let rank = job::rank();
    anyhow::ensure!(
        arguments.repeat.get().max(plan.passes.len()) == 1
            || !rank.as_ref().is_some_and(|rank| rank.is_of_mpi),
        "a rank of an MPI job can start only once; put the launcher inside, as in \
         `rangemark run --repeat 2 -- mpirun -n 2 CMD`, and likewise for --replay"
    );
    let chosen = chosen.or_else(|| rank.as_ref().map(|rank| rank.directory.clone().into()));
    let directory = directory::ready(chosen.as_deref())?;
    let mut runs = Vec::new();

    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]);
    let outcome = repeat(plan.start(command, &directory)?, arguments.repeat.get(), &mut runs);
    // The statuses are a shell's.
    let status = match outcome {
        Ok(status) => {
            match rank {
                None => report(&directory, &runs, status, arguments)
                    .unwrap_or_else(|error| say(format_args!("{error:#}"))),
                Some(job::Rank { is_first: true, .. }) => say(format_args!(
                    "when all ranks have ended, run: rangemark report {}",
                    directory.display()
                )),
                Some(_) => {}
            }
            status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
        }
        Err(error) => {
            say(format_args!("cannot start {}: {error}", arguments.command[0].display()));
            if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
        }
    };
    let is_empty = fs::read_dir(&directory).is_ok_and(|mut entries| entries.next().is_none());
    if chosen.is_none() && is_empty && leftover::find(&runs).is_none() {
        // This fails if something has been recorded since.
        let _ = fs::remove_dir(&directory);
    }
    child::end_as_interrupted();
    Ok(status.into())
}

/// Stops at the first run that fails. Adds each run's id to `runs`.
fn repeat(mut recorder: Recorder, count: usize, runs: &mut Vec<String>) -> io::Result<ExitStatus> {
    // Each run and pass reads stdin from the same place, if that is a file.
    let mut stdin = io::stdin().as_fd().try_clone_to_owned().map(fs::File::from).ok();
    let start = stdin.as_mut().and_then(|stdin| stdin.stream_position().ok());
    let mut is_first = true;
    let mut rewind = || match (&mut stdin, start, std::mem::take(&mut is_first)) {
        (Some(stdin), Some(start), false) => stdin.seek(SeekFrom::Start(start)).map(drop),
        _ => Ok(()),
    };
    loop {
        if count > 1 {
            say(format_args!("run {} of {count}", runs.len() + 1));
        }
        let (run, status) = recorder.run(&mut rewind, true);
        runs.push(run);
        let status = status?;
        if runs.len() == count {
            return Ok(status);
        } else if !status.success() {
            say("the command failed, so the later runs are left out");
            return Ok(status);
        }
    }
}

fn report(
    directory: &Path,
    runs: &[String],
    status: ExitStatus,
    arguments: &Arguments,
) -> Result<()> {
    let is_silent = directory::recordings(directory, runs)?.is_empty();
    let leftover = if is_silent { leftover::find(runs) } else { None };
    // A process may have recorded and ended during the search.
    let files = directory::recordings(directory, runs)?;
    if files.is_empty() {
        let cause = silence::cause(directory, leftover, status, arguments.recording.foreign);
        say(format_args!("no ranges were recorded in {}: {cause}", directory.display()));
        return Ok(());
    }
    let mut profile = analysis::read(&files, inputs::with_progress())?;
    profile.derive(&arguments.derive)?;
    profile.write(analysis::Format::Table, &mut BufWriter::new(io::stderr()))?;
    if runs.len() > 1 {
        say(format_args!("the table has the sums of {} runs", runs.len()));
    }
    say(format_args!("recorded in {}", directory.display()));
    Ok(())
}
