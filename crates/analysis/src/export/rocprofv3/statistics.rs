//! rocprofv3's `*_stats.csv`.

use super::cells::{Quoted, percentage, row, statistic};
use indexmap::IndexMap;
use std::cmp::Reverse;

pub(super) const HEADER: &str =
    "Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev";

/// Welford's running mean and sum of squares, which long durations do not overflow.
#[derive(Default)]
struct Durations {
    count: u64,
    total: u128,
    min: u64,
    max: u64,
    mean: f64,
    squares: f64,
}

#[derive(Default)]
pub(super) struct Statistics(IndexMap<String, Durations, foldhash::fast::RandomState>);

impl Statistics {
    pub(super) fn add(&mut self, name: &str, ns: u64) {
        let index = self.0.get_index_of(name).unwrap_or_else(|| {
            self.0.insert_full(name.into(), Durations { min: ns, ..Durations::default() }).0
        });
        let all = &mut self.0[index];
        (all.count, all.total, all.min, all.max) =
            (all.count + 1, all.total + u128::from(ns), all.min.min(ns), all.max.max(ns));
        let step = ns as f64 - all.mean;
        all.mean += step / all.count as f64;
        all.squares += step * (ns as f64 - all.mean);
    }

    /// Writes the rows, the longest first, with the sample standard deviation.
    pub(super) fn write(mut self, output: &mut String) {
        self.0.sort_by_cached_key(|_, all| Reverse(all.total));
        let whole = self.0.values().map(|all| all.total).sum::<u128>().max(1) as f64;
        for (name, Durations { count, total, min, max, squares, .. }) in self.0 {
            let (mean, share) =
                (statistic(total as f64 / count as f64), percentage(total as f64 / whole * 100.0));
            let deviation = statistic((squares / (count - 1).max(1) as f64).sqrt());
            row(output, &[&Quoted(name), &count, &total, &mean, &share, &min, &max, &deviation]);
        }
    }
}
