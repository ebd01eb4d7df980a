//! `rangemark diff`.

use crate::inputs::{self, Question, nanoseconds};
use crate::say;
use anyhow::{Context, Result};
use rangemark_analysis::{Diff, Profile, Threshold};
use std::path::PathBuf;
use std::process::ExitCode;

/// Apart from 1 for an error and 2 for wrong usage.
const OVER_THRESHOLD: u8 = 3;

/// Compare two runs, path by path
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recording, totals, a vendor's file, or a directory of one or several runs
    before: PathBuf,
    /// The same, after the change
    after: PathBuf,
    /// Exit with 3 if a range's total time or GPU time has grown by more than this,
    /// and by more than the runs differ among themselves
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
    /// Compare and judge this column instead, such as p99, gpu or cpu:time
    #[arg(long, value_name = "COLUMN")]
    metric: Option<String>,
    /// A time that stays under this never fails
    #[arg(long, value_name = "TIME", default_value = "1ms", value_parser = nanoseconds)]
    floor: u64,
    /// What to write
    #[arg(long, default_value = "table")]
    format: Format,
    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    question: Question,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Html,
}

fn percent(text: &str) -> Result<f64> {
    let number = text.trim_end_matches('%').trim().parse().ok();
    number
        .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0)
        .context("write a percentage, such as 10")
}

/// How many processes each of a side's runs has, if they agree.
fn processes(runs: &[Profile]) -> Option<usize> {
    let first = runs.first()?.process_count();
    runs.iter().all(|run| run.process_count() == first).then_some(first)
}

pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    arguments.output.as_deref().map_or(Ok(()), inputs::check_output)?;
    let mut warnings = Vec::new();
    let mut read = |path: &PathBuf| {
        let runs = arguments.question.read_runs(path)?;
        let mut own = Vec::from_iter(runs.iter().flat_map(Profile::warnings));
        own.dedup();
        warnings.extend(own.iter().map(|warning| format!("{}: {warning}", path.display())));
        anyhow::Ok(runs)
    };
    let (before, after) = (read(&arguments.before)?, read(&arguments.after)?);
    if let (Some(before), Some(after)) = (processes(&before), processes(&after))
        && before != after
    {
        warnings.push(format!(
            "processes in a run: {before} before and {after} after; each figure is their sum. If they are repeats, put each in a folder such as run-1"
        ));
    }
    let threshold =
        arguments.fail_above.map(|percent| Threshold { percent, floor_ns: arguments.floor });
    if threshold.is_some() && before.len().min(after.len()) == 1 {
        warnings.push(
            "with one run on a side, diff cannot judge its noise; record with `run --repeat 5`"
                .into(),
        );
    }
    let diff = Diff::new([&before, &after], arguments.metric.as_deref(), threshold);
    // They may explain why there is nothing to compare.
    let diff = diff.inspect_err(|_| warnings.iter().for_each(say))?;
    let title = [&arguments.before, &arguments.after]
        .map(|path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy());
    inputs::write_to(arguments.output.as_deref(), |output| match arguments.format {
        Format::Table => diff.write_table(output),
        Format::Json => diff.write_json(output),
        Format::Html => diff.write_page(&title.join(" → "), &warnings, output),
    })?;
    warnings.iter().for_each(say);
    let Some(percent) = arguments.fail_above.filter(|_| diff.failures() > 0) else {
        return Ok(ExitCode::SUCCESS);
    };
    let change = if arguments.metric.is_some() { "got worse" } else { "grew" };
    say(format_args!("ranges that {change} by more than {percent}%: {}", diff.failures()));
    Ok(OVER_THRESHOLD.into())
}
