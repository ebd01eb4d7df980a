//! `rangemark diff`.

use crate::counters::Format;
use crate::inputs::View;
use anyhow::{Context, Result};
use rangemark_analysis::{Diff, Threshold};
use std::path::PathBuf;
use std::process::ExitCode;

/// Apart from 1 for an error and 2 for wrong usage.
const OVER_THRESHOLD: u8 = 3;

/// Compare two runs, path by path
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recording, totals, a vendor's file, or a directory of them
    before: PathBuf,
    /// The same, of the later run
    after: PathBuf,
    /// Exit with 3 if a range's total time or GPU time has grown by more than this
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
    /// A time that stays under this never fails
    #[arg(long, value_name = "TIME", default_value = "1ms", value_parser = nanoseconds)]
    floor: u64,
    /// What to write
    #[arg(long, default_value = "table")]
    format: Format,
    #[command(flatten)]
    view: View,
}

fn percent(text: &str) -> Result<f64> {
    let number = text.trim_end_matches('%').trim().parse().ok();
    number
        .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0)
        .context("write a percentage, such as 10")
}

fn nanoseconds(text: &str) -> Result<u64> {
    let time = if text == "0" { Ok(jiff::SignedDuration::ZERO) } else { text.parse() };
    time.ok()
        .and_then(|time| time.as_nanos().try_into().ok())
        .context("write a time with its unit, such as 500us")
}

pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    let read = |path: &PathBuf| {
        let profile = arguments.view.read(std::slice::from_ref(path), None)?;
        profile
            .warnings()
            .into_iter()
            .for_each(|warning| crate::say(format_args!("{}: {warning}", path.display())));
        anyhow::Ok(profile)
    };
    let (before, after) = (read(&arguments.before)?, read(&arguments.after)?);
    let diff = Diff::new(
        [&before, &after],
        arguments.fail_above.map(|percent| Threshold { percent, floor_ns: arguments.floor }),
    );
    crate::to_stdout(|output| match arguments.format {
        Format::Table => diff.write_table(output),
        Format::Json => writeln!(output, "{:#}", serde_json::json!(diff)),
    })?;
    let Some(percent) = arguments.fail_above.filter(|_| diff.failures() > 0) else {
        return Ok(ExitCode::SUCCESS);
    };
    crate::say(format_args!("ranges that grew by more than {percent}%: {}", diff.failures()));
    Ok(OVER_THRESHOLD.into())
}
