//! Which counters each run of the command collects.

use crate::isolate::silently;
use anyhow::{Result, ensure};
use rangemark_analysis::Definition;
use rangemark_backends::catalogue;
use std::env;

/// At least one run. Several are refused without `may_replay`.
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
    let runs = silently(crash, || Ok(catalogue::runs(&names, &ratios)))?;
    ensure!(
        runs.pass_count == 1 || may_replay,
        "these counters need {} passes; add --replay to repeat the work, or ask for fewer \
         (`rangemark counters plan` shows the passes)",
        runs.pass_count
    );
    Ok(runs.counters)
}
