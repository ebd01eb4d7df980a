//! What the commands that read have in common: what they ask of the input, and a progress bar.

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use rangemark_analysis::{
    self as analysis, Definition, Filter, Naming, Options, Profile, Rename, Selection,
};
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A read that is shorter than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub(crate) struct Question {
    /// Add a derived counter, such as 'ipc = cpu:instructions / cpu:cycles'
    #[arg(long, value_name = "NAME=EXPRESSION")]
    pub(crate) derive: Vec<Definition>,
    /// Replace what matches in the names of ranges and kernels, such as 'step \d+=step'
    #[arg(long, value_name = "REGEX=TEXT", allow_hyphen_values = true)]
    rename: Vec<Rename>,
    /// Leave PyTorch's numbers in names: a step's, `seq` and `op_id`
    #[arg(long)]
    raw_names: bool,
    /// Make a range of each nn.Module, in a trace of PyTorch that has Python's frames
    #[arg(long)]
    modules: bool,
    /// Leave out each outermost range's first N calls in each process, with all that is within them
    #[arg(long, value_name = "N", help_heading = "Calls")]
    skip: Option<usize>,
    /// Count only the calls that began at least this long after the run's start
    #[arg(long, value_name = "TIME", value_parser = nanoseconds, help_heading = "Calls")]
    from: Option<u64>,
    /// Count only the calls that began before this
    #[arg(long, value_name = "TIME", value_parser = nanoseconds, help_heading = "Calls")]
    to: Option<u64>,
    /// Show only the ranges of this domain
    #[arg(long, help_heading = "Filters")]
    domain: Vec<String>,
    /// Show only the ranges whose name contains this, in any case
    #[arg(long, value_name = "TEXT", help_heading = "Filters")]
    name: Vec<String>,
    /// Show only the subtrees of ranges whose name contains this
    #[arg(long, value_name = "TEXT", help_heading = "Filters")]
    within: Vec<String>,
    /// Show all but the subtrees of ranges whose name contains this
    #[arg(long, value_name = "TEXT", help_heading = "Filters")]
    exclude: Vec<String>,
    /// Show only the outermost N levels
    #[arg(long, value_name = "N", help_heading = "Filters")]
    depth: Option<NonZeroUsize>,
    /// Show only the N longest rows, or the first N by --sort
    #[arg(long, value_name = "N", help_heading = "Filters")]
    top: Option<NonZeroUsize>,
}

/// The bar shows only where stderr is a terminal, and goes when the reading ends.
pub(crate) fn with_progress() -> Options {
    let style = ProgressStyle::with_template("reading {wide_bar} {bytes} of {total_bytes}");
    let bar =
        ProgressBar::hidden().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let (bar, is_due) = (bar.with_finish(ProgressFinish::AndClear), std::sync::Once::new());
    let tell = move |done, total| {
        if bar.elapsed() >= PATIENCE {
            is_due.call_once(|| {
                bar.set_length(total);
                bar.set_draw_target(ProgressDrawTarget::stderr());
            });
            bar.set_position(done);
        }
    };
    Options { progress: Some(std::sync::Arc::new(tell)), ..Options::default() }
}

pub(crate) fn nanoseconds(text: &str) -> Result<u64> {
    let time = if text == "0" { Ok(jiff::SignedDuration::ZERO) } else { text.parse() };
    time.ok()
        .and_then(|time| time.as_nanos().try_into().ok())
        .context("write a time with its unit, such as 500us")
}

pub(crate) fn window(from: Option<u64>, to_ns: Option<u64>) -> Result<Selection> {
    let from_ns = from.unwrap_or(0);
    ensure!(
        to_ns.is_none_or(|to| to > from_ns),
        "the window is empty: --to has to be later than --from"
    );
    Ok(Selection { skip: 0, from_ns, to_ns })
}

impl Question {
    fn options(&self) -> Result<Options> {
        let [depth, top] = [self.depth, self.top].map(|count| count.map(NonZeroUsize::get));
        let [domains, names, within, exclude] =
            [&self.domain, &self.name, &self.within, &self.exclude].map(Vec::clone);
        Ok(Options {
            naming: Naming {
                is_raw: self.raw_names,
                has_modules: self.modules,
                renames: self.rename.clone(),
            },
            selection: Selection { skip: self.skip.unwrap_or(0), ..window(self.from, self.to)? },
            filter: Filter { domains, names, within, exclude, depth, top },
            ..with_progress()
        })
    }

    /// `complete` adds what only one command asks.
    pub(crate) fn read(
        &self,
        paths: &[PathBuf],
        complete: impl FnOnce(Options) -> Options,
    ) -> Result<Profile> {
        let mut profile = analysis::read(paths, complete(self.options()?))?;
        profile.derive(&self.derive).map(|()| profile)
    }

    pub(crate) fn read_runs(&self, path: &Path) -> Result<Vec<Profile>> {
        let mut runs = analysis::read_runs(&[path.into()], self.options()?)?;
        runs.iter_mut().try_for_each(|run| run.derive(&self.derive)).map(|()| runs)
    }
}

/// Refuses to overwrite an input: an easy slip would replace what cannot be recorded again.
pub(crate) fn check_output(path: &Path) -> Result<()> {
    ensure!(
        !analysis::is_input(path),
        "{} is a recording; choose another file for -o",
        path.display()
    );
    Ok(())
}

/// Writes to the file of `-o`, or else to stdout.
pub(crate) fn write_to(
    path: Option<&Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    match path {
        Some(path) => analysis::replace_file(path, write),
        None => crate::to_stdout(write),
    }
}
