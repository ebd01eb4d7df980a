//! Which of rocprofv3's counters add up over dispatches. Its files give only their names.

use crate::feed::Feed;
use crate::names::PerLaunch;

/// A counter that is named after its block counts events, also with `_sum` or `_avr` after it.
const BLOCKS: [&str; 17] = [
    "SQ", "SQC", "SPI", "TA", "TD", "TCP", "TCC", "TCA", "GRBM", "CPC", "CPF", "GDS", "GL1A",
    "GL1C", "GL2A", "GL2C", "GCEA",
];
const OTHERS: [&str; 8] = [
    "FETCH_SIZE",
    "WRITE_SIZE",
    "FetchSize",
    "WriteSize",
    "Wavefronts",
    "TOTAL_16_OPS",
    "TOTAL_32_OPS",
    "TOTAL_64_OPS",
];

fn adds_up(name: &str) -> bool {
    if name.contains(':') {
        return [".sum", ".avg", ".peak_sustained_active", ".peak_sustained_elapsed"]
            .iter()
            .any(|ending| name.ends_with(ending));
    }
    let is_event = name.split_once('_').is_some_and(|(block, _)| BLOCKS.contains(&block));
    (is_event && !name.ends_with("_max") && !name.ends_with("_min")) || OTHERS.contains(&name)
}

/// A name with a backend's prefix is of a counter that rangemark exported.
pub(in crate::read) fn counter_column(name: &str, pass: usize, feed: &mut Feed) -> usize {
    let column = feed.names.column(
        &if name.contains(':') { name.into() } else { format!("rocprofiler:{name}") },
        pass,
    );
    feed.names.columns[column].per_launch.get_or_insert(if adds_up(name) {
        PerLaunch::Sum
    } else {
        PerLaunch::Single
    });
    column
}
