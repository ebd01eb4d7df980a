//! What the commands that read have in common: filters, derived counters, and a progress bar.

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use rangemark_analysis::{self as analysis, Definition, Filter, Options, Profile};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A read that is shorter than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub(crate) struct View {
    /// Add a derived counter, such as 'ipc = cpu:instructions / cpu:cycles'
    #[arg(long, value_name = "NAME=EXPRESSION")]
    derive: Vec<Definition>,
    /// Show only the ranges of this domain
    #[arg(long, help_heading = "Filters")]
    domain: Vec<String>,
    /// Show only the ranges whose name contains this, in any case
    #[arg(long, value_name = "TEXT", help_heading = "Filters")]
    name: Vec<String>,
    /// Show only the outermost N levels
    #[arg(long, value_name = "N", help_heading = "Filters")]
    depth: Option<NonZeroUsize>,
    /// Show only the N longest ranges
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
    Options { progress: Some(Box::new(tell)), ..Options::default() }
}

impl View {
    pub(crate) fn read(&self, paths: &[PathBuf], by: Option<String>) -> Result<Profile> {
        let mut profile = analysis::read(paths, Options { by, ..with_progress() })?;
        profile.derive(&self.derive)?;
        let [depth, top] = [self.depth, self.top].map(|count| count.map(NonZeroUsize::get));
        profile.filter =
            Filter { domains: self.domain.clone(), names: self.name.clone(), depth, top };
        Ok(profile)
    }
}

/// An easy slip would put the output in place of what cannot be recorded again.
pub(crate) fn check_output(path: &Path) -> Result<()> {
    ensure!(
        !analysis::is_input(path),
        "{} is a recording; choose another file for -o",
        path.display()
    );
    Ok(())
}
