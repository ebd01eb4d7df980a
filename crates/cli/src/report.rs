//! `rangemark report`.

use crate::inputs::{self, View};
use anyhow::Result;
use rangemark_analysis as analysis;
use std::path::PathBuf;

/// Print the tree of ranges in recordings, or in the files of rocprofv3 or nsys
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recordings, totals, vendors' files, or directories of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// What to write
    #[arg(long, default_value = "table")]
    format: Format,
    /// Split each range's totals by the values of this field
    #[arg(long, value_name = "FIELD")]
    by: Option<String>,
    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    view: View,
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
    anyhow::ensure!(
        arguments.by.is_none() || arguments.format != Format::Html,
        "--by does not go with --format html"
    );
    let profile = arguments.view.read(&arguments.paths, arguments.by.clone())?;
    if arguments.format == Format::Csv {
        profile.warnings().into_iter().for_each(crate::say);
    }
    match &arguments.output {
        Some(path) => analysis::replace_file(path, |file| profile.write(format, file)),
        None => crate::to_stdout(|output| profile.write(format, output)),
    }
}
