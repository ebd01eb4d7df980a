//! `rangemark report`.

use anyhow::{Context, Result, ensure};
use rangemark_analysis as analysis;
use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

/// Print the tree of ranges in recordings
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recordings (*.rmk), or directories of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// What to write
    #[arg(long, default_value = "table")]
    format: Format,
    /// Split each range's totals by the values of this field
    #[arg(long, value_name = "FIELD")]
    by: Option<String>,
    /// Add a derived counter, such as 'ipc = cpu:instructions / cpu:cycles'
    #[arg(long, value_name = "NAME=EXPRESSION")]
    derive: Vec<analysis::Definition>,
    /// Write to this file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    if let Some(path) = &arguments.output {
        ensure!(
            !analysis::is_recording(path),
            "{} is a recording; choose another file for -o",
            path.display()
        );
    }
    let mut profile = analysis::read(&arguments.paths, arguments.by.as_deref())?;
    profile.derive(&arguments.derive)?;
    let format = match arguments.format {
        Format::Table => analysis::Format::Table,
        Format::Json => analysis::Format::Json,
        Format::Csv => analysis::Format::Csv,
    };
    if arguments.format == Format::Csv {
        profile.warnings().into_iter().for_each(crate::say);
    }
    match &arguments.output {
        Some(path) => File::create(path)
            .and_then(|file| profile.write(format, &mut BufWriter::new(file)))
            .with_context(|| format!("cannot write {}", path.display())),
        None => crate::to_stdout(|output| profile.write(format, output)),
    }
}
