//! `rangemark report`.

use crate::inputs::{self, Question};
use anyhow::Result;
use rangemark_analysis::{self as analysis, Listing, Options, View};
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Show where the time went, in recordings or in the files of PyTorch, rocprofv3 or nsys
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recordings, totals, vendors' files, or directories of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// What to write
    #[arg(long, default_value = "table")]
    format: Format,
    /// One row for each name, wherever it was called, by self time
    #[arg(long, group = "listing")]
    flat: bool,
    /// One row for each kernel
    #[arg(long, group = "listing", conflicts_with = "by")]
    kernels: bool,
    /// The N longest single calls
    #[arg(long, value_name = "N", group = "listing", conflicts_with_all = ["by", "sort", "columns", "top"])]
    slowest: Option<NonZeroUsize>,
    /// What each thread of a live, hung or killed job is inside, and for how long
    #[arg(long, group = "listing", conflicts_with_all = ["by", "sort", "columns", "top", "skip", "from", "to", "domain", "name", "within", "exclude", "depth"])]
    open: bool,
    /// Order the rows by this column, the largest first
    #[arg(long, value_name = "COLUMN")]
    sort: Option<String>,
    /// The columns to show, such as calls,mean,p50,p99,source
    #[arg(long, value_name = "LIST")]
    columns: Vec<String>,
    /// Split each range's totals by the values of this field, or by thread or rank
    #[arg(long, value_name = "FIELD")]
    by: Option<String>,
    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    question: Question,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
    Html,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    arguments.output.as_deref().map_or(Ok(()), inputs::check_output)?;
    let format = match arguments.format {
        Format::Table => analysis::Format::Table,
        Format::Json => analysis::Format::Json,
        Format::Csv => analysis::Format::Csv,
        Format::Html => analysis::Format::Html,
    };
    let Arguments { by, kernels, slowest, .. } = arguments;
    let (by, slowest) = (by.clone(), slowest.map(NonZeroUsize::get));
    let is_for_page = arguments.format == Format::Html;
    anyhow::ensure!(
        !(is_for_page && arguments.open),
        "--open has no page; use the table, JSON or CSV"
    );
    let mut profile = arguments.question.read(&arguments.paths, |options| Options {
        by,
        slowest,
        is_for_page,
        open: arguments.open,
        ..options
    })?;
    let listing = match () {
        () if arguments.flat => Listing::Flat,
        () if *kernels => Listing::Kernels,
        () => Listing::Tree,
    };
    profile.arrange(View {
        listing,
        sort: arguments.sort.clone(),
        columns: crate::items(&arguments.columns),
    })?;
    if arguments.format == Format::Csv {
        profile.warnings().into_iter().for_each(crate::say);
    }
    inputs::write_to(arguments.output.as_deref(), |output| profile.write(format, output))
}
