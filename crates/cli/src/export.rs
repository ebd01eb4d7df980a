//! `rangemark export`.

use crate::inputs;
use anyhow::{Context, Result};
use rangemark_analysis::{self as analysis, Export, Options};
use std::fs;
use std::path::PathBuf;

/// Write recordings as files for other programs
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Recordings, vendors' files, or directories of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file; for rocprofv3 a directory. Totals go into a directory as HOST.rmt
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Take only the recordings that this machine made
    #[arg(long)]
    this_host: bool,
    /// Take only what lasts until this long after the run's start, or later
    #[arg(long, value_name = "TIME", value_parser = inputs::nanoseconds)]
    from: Option<u64>,
    /// Take only what began before this
    #[arg(long, value_name = "TIME", value_parser = inputs::nanoseconds)]
    to: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A timeline for ui.perfetto.dev
    Perfetto,
    /// The CSV files of ROCm 7.0
    Rocprofv3,
    /// A row for each event, for DuckDB or Spark
    Parquet,
    /// Sums alone, which report merges
    Totals,
}

fn host() -> Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/hostname")
        .context("cannot read this machine's name")?
        .trim()
        .into())
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let format = match arguments.format {
        Format::Perfetto => Export::Perfetto,
        Format::Rocprofv3 => Export::Rocprofv3,
        Format::Parquet => Export::Parquet,
        Format::Totals => Export::Totals,
    };
    let selection = inputs::window(arguments.from, arguments.to)?;
    let is_whole = selection == Default::default();
    anyhow::ensure!(
        is_whole || format != Export::Totals,
        "totals are of whole runs; leave out --from and --to"
    );
    let mut output = arguments.output.clone();
    if format == Export::Totals
        && (output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/"))
    {
        fs::create_dir_all(&output)
            .with_context(|| format!("cannot write {}", output.display()))?;
        output.push(format!("{}.rmt", host()?.replace('/', "_")));
    }
    // Totals may replace totals, as they are made anew from the recordings.
    if format != Export::Totals || output.extension().is_none_or(|extension| extension != "rmt") {
        inputs::check_output(&output)?;
    }
    let options = Options {
        host: arguments.this_host.then(host).transpose()?,
        selection,
        ..inputs::with_progress()
    };
    analysis::export(&arguments.paths, options, format, &output)?.into_iter().for_each(crate::say);
    Ok(())
}
