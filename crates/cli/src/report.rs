//! `rangemark report`.

use crate::inputs::{self, Question};
use anyhow::Result;
use rangemark_analysis::{self as analysis, GivenPeaks, Listing, Options, View};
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
    /// Where each device's time went, and every finding
    #[arg(long, group = "listing", conflicts_with_all = ["by", "sort", "columns", "top"])]
    why: bool,
    /// The N longest single calls; with --kernels, launches
    #[arg(long, value_name = "N", conflicts_with_all = ["flat", "why", "open", "by", "sort", "columns", "top"])]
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
    /// Show also the rows of a long table that matter to no column
    #[arg(long)]
    all: bool,
    /// The roof that rates are held against, such as flops=60T,bytes=3.35T or type=fp64
    #[arg(long, value_name = "LIST")]
    peak: Option<GivenPeaks>,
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
        of_kernels: *kernels,
        is_for_page,
        open: arguments.open,
        ..options
    })?;
    let listing = match () {
        () if arguments.flat => Listing::Flat,
        () if *kernels => Listing::Kernels,
        () if arguments.why => Listing::Why,
        () => Listing::Tree,
    };
    profile.arrange(View {
        listing,
        sort: arguments.sort.clone(),
        columns: crate::items(&arguments.columns),
        shows_all: arguments.all,
        peaks: arguments.peak.unwrap_or_default(),
    })?;
    if arguments.format == Format::Csv {
        profile.warnings().into_iter().for_each(crate::say);
    }
    inputs::write_to(arguments.output.as_deref(), |output| profile.write(format, output))
}
