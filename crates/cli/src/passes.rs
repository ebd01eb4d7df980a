//! Which counters each run of the command collects.

use crate::isolate::silently;
use anyhow::{Result, ensure};
use rangemark_analysis::Definition;
use rangemark_backends::catalogue;
use std::env;

/// Plans at least one run. Several runs are refused without `may_replay`.
pub(crate) fn plan(
    given: &[String],
    derived: &[Definition],
    may_replay: bool,
) -> Result<Vec<Vec<String>>> {
    let inherited = env::var("RANGEMARK_COUNTERS").ok().filter(|_| given.is_empty());
    let names = crate::items(&[given, inherited.as_slice()].concat());
    if names.is_empty() {
        return Ok(vec![names]);
    }
    let ratios = Definition::ratios(derived);
    let crash = "a backend crashed while it planned the passes, so the command was not started";
    // The command's own processes say what is wrong with a backend.
    let runs = silently(crash, || catalogue::runs(&names, &ratios))?;
    runs.warning.iter().for_each(|warning| crate::say(format_args!("{warning}")));
    ensure!(
        runs.pass_count == 1 || may_replay,
        "these counters need {} passes; add --replay to repeat the work, or ask for fewer \
         (`rangemark counters plan` shows the passes)",
        runs.pass_count
    );
    Ok(runs.counters)
}

/// `--kernel` chooses among kernels for the counters that are measured for each kernel.
pub(crate) fn check_for_kernels(counters: &[String], has_pattern: bool) -> Result<()> {
    let is_per_kernel = |name: &String| {
        ["cupti:", "rocprofiler:"].iter().any(|prefix| name.to_lowercase().starts_with(prefix))
    };
    ensure!(
        !has_pattern || counters.iter().any(is_per_kernel),
        "--kernel limits the counters of kernels, and none is asked for; add --counters with a \
         cupti: or rocprofiler: counter"
    );
    Ok(())
}
