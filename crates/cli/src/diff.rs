//! `rangemark diff`, and what `compare` shares with it.

use crate::inputs::{self, Question, nanoseconds};
use crate::say;
use anyhow::{Context, Result};
use itertools::Itertools;
use rangemark_analysis::{Asked, Diff, Listing, Profile, Threshold, Verdict};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// A file in each side's directory that says that `compare` took the runs.
pub(crate) const PAIRED: &str = "paired.txt";

/// Compare two runs, path by path
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A recording, totals, a vendor's file, or a directory of one or several runs
    before: PathBuf,
    /// The run or runs after the change
    after: PathBuf,
    /// Exit with 3 if a range's time on the host or the GPU has grown by more than this,
    /// and with 4 if the runs cannot tell
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    comparison: Comparison,
}

#[derive(clap::Args)]
pub(crate) struct Comparison {
    /// Compare and judge this column instead, such as p99, gpu or cpu:time
    #[arg(long, value_name = "COLUMN")]
    metric: Option<String>,
    /// A time that stays under this never fails
    #[arg(long, value_name = "TIME", default_value = "1ms", value_parser = nanoseconds)]
    floor: u64,
    /// One row for each name, with its own time
    #[arg(long)]
    flat: bool,
    /// One row for each kernel
    #[arg(long, conflicts_with = "flat")]
    kernels: bool,
    /// Show also the rows with small changes
    #[arg(long)]
    all: bool,
    /// What to write
    #[arg(long, default_value = "table")]
    format: Format,
    #[command(flatten)]
    pub(crate) question: Question,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Html,
    Markdown,
}

pub(crate) fn percent(text: &str) -> Result<f64> {
    let number = text.trim_end_matches('%').trim().parse().ok();
    number
        .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0)
        .context("write a percentage, such as 10")
}

impl Comparison {
    pub(crate) fn asked(&self, fail_above: Option<f64>, is_paired: bool) -> Asked {
        Asked {
            listing: match (self.flat, self.kernels) {
                (true, _) => Listing::Flat,
                (_, true) => Listing::Kernels,
                _ => Listing::Tree,
            },
            metric: self.metric.clone(),
            threshold: fail_above.map(|percent| Threshold { percent, floor_ns: self.floor }),
            is_paired,
            shows_all: self.all,
        }
    }

    /// Writes the comparison, and gives its status. 1 is for an error, and 2 for wrong usage.
    pub(crate) fn conclude(
        &self,
        sides: [(&Path, &[Profile]); 2],
        asked: &Asked,
        output: Option<&Path>,
    ) -> Result<ExitCode> {
        let names =
            sides.map(|(path, _)| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy());
        let labels = if names[0] == names[1] { ["before", "after"].map(Into::into) } else { names };
        let each = sides.iter().zip(&labels).flat_map(|((_, runs), label)| {
            runs.iter()
                .flat_map(Profile::warnings)
                .unique()
                .map(move |warning| format!("{label}: {warning}"))
        });
        let mut warnings = Vec::from_iter(each);
        if asked.threshold.is_some()
            && !asked.is_paired
            && sides.iter().any(|(_, runs)| runs.len() == 1)
        {
            warnings.push(
                "with one run on a side, diff cannot judge its noise; use `rangemark compare`"
                    .into(),
            );
        }
        let diff = Diff::new(sides.map(|(_, runs)| runs), asked)?;
        inputs::write_to(output, |output| match self.format {
            Format::Table => diff.write_table(output),
            Format::Json => diff.write_json(output),
            Format::Html => diff.write_page(&labels.join(" → "), &warnings, output),
            Format::Markdown => diff.write_markdown(&warnings, output),
        })?;
        warnings.iter().for_each(say);
        if self.format != Format::Table || output.is_some() {
            diff.verdict_sentences().iter().for_each(say);
        }
        Ok(ExitCode::from(match diff.verdict() {
            None | Some(Verdict::Pass) => 0,
            Some(Verdict::Fail) => 3,
            Some(Verdict::Undecided) => 4,
        }))
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { before, after, fail_above, output, comparison } = arguments;
    output.as_deref().map_or(Ok(()), inputs::check_output)?;
    let mut sides = [comparison.question.read_runs(before)?, comparison.question.read_runs(after)?];
    let [one, other] = [before, after].map(|side| std::fs::read(side.join(PAIRED)).ok());
    let asked = comparison.asked(*fail_above, one.is_some() && one == other);
    asked.arrange(sides.iter_mut().flatten())?;
    comparison.conclude([(before, &sides[0]), (after, &sides[1])], &asked, output.as_deref())
}
