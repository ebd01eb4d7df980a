//! `rangemark compare`: two commands in pairs, until a verdict can be given.

use crate::diff::{Comparison, PAIRED, percent};
use crate::recorder::{Recorder, Recording};
use crate::{child, directory, inputs, say};
use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use rangemark_analysis::{Diff, Judge, Profile, Verdict};
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

/// Where stderr is no terminal, it gets a line this often.
const LOG_PERIOD: Duration = Duration::from_secs(10);

/// Run two commands in pairs until it is clear whether the second is slower
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The command line before the change, such as './old --n 5'
    before: String,
    /// The command line after the change
    after: String,
    /// Exit with 3 if a range's time on the host or the GPU has grown by more than this
    #[arg(long, value_name = "PERCENT", default_value = "10", value_parser = percent)]
    fail_above: f64,
    /// Start no pair after this long, and exit with 4 if there is no verdict
    #[arg(long = "for", value_name = "TIME", default_value = "2m", value_parser = inputs::nanoseconds)]
    duration: u64,
    /// Directory for the recordings, in `before` and `after` [default: a new rangemark-<time>]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    recording: Recording,
    #[command(flatten)]
    comparison: Comparison,
}

struct Side {
    directory: PathBuf,
    recorder: Recorder,
    /// What the command printed in its latest run.
    log: PathBuf,
    runs: Vec<Profile>,
}

impl Side {
    fn new(
        line: &str,
        directory: PathBuf,
        arguments: &Arguments,
        comparison_id: &str,
    ) -> Result<Self> {
        let is_used = fs::read_dir(&directory).is_ok_and(|mut entries| entries.next().is_some());
        ensure!(
            !is_used,
            "{} has earlier runs; choose another directory with -o",
            directory.display()
        );
        let directory = directory::ready(Some(&directory))?;
        fs::write(
            directory.join(PAIRED),
            format!("rangemark compare took these runs in pairs: {comparison_id}\n"),
        )?;
        let mut command = Command::new("sh");
        command.args(["-c", line]).stdin(Stdio::null());
        let plan = arguments.recording.plan(&arguments.comparison.question.derive)?;
        let (log, recorder) = (directory.with_extension("log"), plan.start(command, &directory)?);
        Ok(Self { directory, recorder, log, runs: Vec::new() })
    }

    /// Runs the side's command once, and gives the run's files.
    fn run(&mut self, name: &str) -> Result<Vec<PathBuf>> {
        let log = File::create(&self.log)?;
        self.recorder.command.stdout(log.try_clone()?).stderr(log);
        let (run, status) = self.recorder.run(|| Ok(()), false);
        let files = directory::recordings(&self.directory, &[run])?;
        if child::is_asked_to_stop() {
            return Ok(files);
        }
        let (status, log) = (status.context("cannot start sh")?, self.log.display());
        ensure!(
            status.success(),
            "the command {name} the change failed ({status}); its output is in {log}"
        );
        ensure!(
            !files.is_empty(),
            "the command {name} the change recorded no ranges; its output is in {log}"
        );
        Ok(files)
    }
}

/// Adds a run to each side. False if a signal came first.
fn run_pair(sides: &mut [Side; 2], arguments: &Arguments) -> Result<bool> {
    let (first, mut files) = (RandomState::new().hash_one(0) as usize % 2, [vec![], vec![]]);
    for side in [first, 1 - first].into_iter().take_while(|_| !child::is_asked_to_stop()) {
        files[side] = sides[side].run(["before", "after"][side])?;
    }
    if child::is_asked_to_stop() {
        // `diff` is to find the same pairs.
        return files
            .iter()
            .flatten()
            .try_for_each(fs::remove_file)
            .map(|()| false)
            .map_err(Into::into);
    }
    for (side, files) in sides.iter_mut().zip(files) {
        side.runs.push(arguments.comparison.question.read(&files, |options| options)?);
    }
    Ok(true)
}

pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    let program = arguments.after.split_whitespace().next().unwrap_or_default();
    rangemark_backends::installation::COMMAND.get_or_init(|| program.into());
    let (directory, id) = (directory::ready(arguments.output.as_deref())?, directory::new_run());
    let side = |line, name| Side::new(line, directory.join(name), arguments, &id);
    let mut sides = [side(&arguments.before, "before")?, side(&arguments.after, "after")?];
    let asked = arguments.comparison.asked(Some(arguments.fail_above), true);
    child::outlive_interruptions();

    let (bar, start, mut judge) = (ProgressBar::new_spinner(), Instant::now(), None::<Judge>);
    let mut logged = start;
    while run_pair(&mut sides, arguments)? {
        asked.arrange(sides.iter_mut().filter_map(|side| side.runs.last_mut()))?;
        let [before, after] = sides.each_ref().map(|side| &side.runs[..]);
        let verdict = match &mut judge {
            // Sides that cannot be compared are refused at once.
            None => Diff::new([before, after], &asked)
                .map(|diff| judge = Some(diff.into_judge()))
                .map(|()| Verdict::Undecided)?,
            Some(judge) => judge.add_pair([before, after].map(|runs| &runs[runs.len() - 1])),
        };
        let [decided, all] = judge.as_ref().map_or([0; 2], Judge::progress);
        let progress = format!(
            "{} pairs in {:.0?}; {decided} of {all} ranges are decided",
            before.len(),
            start.elapsed()
        );
        if verdict != Verdict::Undecided
            || start.elapsed() >= Duration::from_nanos(arguments.duration)
        {
            break;
        } else if !std::io::stderr().is_terminal() && logged.elapsed() >= LOG_PERIOD {
            logged = Instant::now();
            say(&progress);
        }
        bar.set_message(progress);
    }
    bar.finish_and_clear();
    if sides[0].runs.is_empty() {
        bail!("it was interrupted before the first pair had run");
    }
    let both = sides.each_ref().map(|side| (Path::new(&side.directory), &side.runs[..]));
    let status = arguments.comparison.conclude(both, &asked, None);
    say(format_args!("recorded in {} and {}", both[0].0.display(), both[1].0.display()));
    status
}
