//! From the metrics that were asked for to those that are measured.
//!
//! A rate or a percentage of one kernel cannot be added to another's. Where its name says what it
//! is made of, those parts are measured and the report divides their sums.

use super::NAME;
use super::host::Host;
use crate::kernel_filter;
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use rangemark_collector::devices::Journal;

/// This metric stands in for the kernel's own record. Beside a few metrics it takes a pass of its own.
const DURATION: &str = "gpu__time_duration.sum";

enum Recipe {
    Sum,
    Single,
    /// The factor times the first metric over the second.
    Ratio(f64, [String; 2]),
}

fn recipe(metric: &str) -> Recipe {
    let rolled_up = [".sum", ".avg"].into_iter().find_map(|rollup| metric.find(rollup));
    let Some((count, rest)) = rolled_up.map(|at| metric.split_at(at + ".sum".len())) else {
        return Recipe::Single;
    };
    let ratio = |factor, divisor| Recipe::Ratio(factor, [count.into(), divisor]);
    match rest {
        "" | ".peak_sustained_active" | ".peak_sustained_elapsed" => Recipe::Sum,
        ".per_second" => ratio(1e9, DURATION.into()),
        ".pct_of_peak_sustained_active" | ".pct_of_peak_sustained_elapsed" => {
            ratio(100.0, format!("{count}.{}", &rest[".pct_of_".len()..]))
        }
        _ => Recipe::Single,
    }
}

/// CUPTI's spelling, and the recipe. A throughput is the highest of many percentages, and has no parts.
fn resolve(host: &Host<'_>, name: &str) -> Result<(String, Recipe)> {
    let metric = host.metric(name)?;
    Ok(match recipe(&metric) {
        Recipe::Ratio(_, parts) if parts.iter().any(|part| host.metric(part).is_err()) => {
            (metric, Recipe::Single)
        }
        recipe => (metric, recipe),
    })
}

/// What has to be measured for those of `names` that exist. The kernel's duration comes first.
pub(super) fn inputs(host: &Host<'_>, names: &[&str]) -> Vec<String> {
    let mut inputs = IndexSet::from([DURATION.into()]);
    for (metric, recipe) in names.iter().filter_map(|name| resolve(host, name).ok()) {
        match recipe {
            Recipe::Ratio(_, parts) => inputs.extend(parts),
            _ => _ = inputs.insert(metric),
        }
    }
    inputs.into_iter().collect()
}

/// Tells the recording how each counter comes about. For each input that the recording
/// is to have, gives the number of the input's name.
pub(super) fn declare(host: &Host<'_>, names: &[&str], journal: &Journal) -> IndexMap<String, u64> {
    let recorded = |metric: &str| format!("{NAME}:{}", metric.to_lowercase());
    let mut numbers = IndexMap::new();
    let mut measure = |metric: &str, is_additive| {
        let unit = host.properties(metric).map(|known| known.unit).unwrap_or_default();
        let units =
            [("byte", "B"), ("nanosecond", "ns"), ("ns", "ns"), ("percent", "%"), ("%", "%")];
        let unit = units.iter().find(|(theirs, _)| *theirs == unit).map_or("", |(_, ours)| ours);
        kernel_filter::declare(journal, &recorded(metric), unit, is_additive);
        numbers.insert(metric.into(), journal.text(recorded(metric).as_bytes()));
    };
    for name in names {
        match resolve(host, name) {
            Ok((metric, Recipe::Sum)) => measure(&metric, true),
            Ok((metric, Recipe::Single)) => measure(&metric, false),
            Ok((metric, Recipe::Ratio(factor, parts))) => {
                parts.iter().for_each(|part| measure(part, true));
                let [count, divisor] = parts.map(|part| recorded(&part));
                journal.define(&recorded(&metric), &format!("{factor} * {count} / {divisor}"));
            }
            Err(error) => {
                rangemark_collector::devices::complain(&error);
                journal.unavailable(&recorded(name), &format!("unknown counter: {error}"));
            }
        }
    }
    numbers
}
