//! The sentences that go with a report's numbers.

use super::units::printable;
use crate::Profile;
use crate::model::{CounterValue, Row};
use indexmap::{IndexMap, IndexSet};

/// Incomplete processes beyond these are only counted.
const PROCESSES_NAMED: usize = 5;

/// One sentence for each reason that counters are unavailable.
pub(super) fn unavailable(profile: &Profile, rows: &[Row<'_>]) -> Vec<String> {
    let mut reasons: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
    for (index, name) in profile.counters.keys().enumerate() {
        for row in rows.iter().filter(|row| row.totals.calls > 0) {
            if let CounterValue::Unavailable(reason) = row.totals.counter(profile, index) {
                reasons.entry(reason).or_default().insert(name);
            }
        }
    }
    let sentence = |(reason, names): (&str, IndexSet<&str>)| {
        printable(&format!("{}: unavailable ({reason})", Vec::from_iter(names).join(", ")))
    };
    reasons.into_iter().map(sentence).collect()
}

pub(super) fn warnings(profile: &Profile) -> Vec<String> {
    let mut incomplete =
        profile.processes.iter().filter_map(|process| Some((process, process.reason?)));
    let named = incomplete.by_ref().take(PROCESSES_NAMED);
    let mut notes: Vec<_> = named
        .map(|(process, reason)| {
            let name = process.file.file_name().unwrap_or_default();
            printable(&format!("{} is incomplete: {reason}", name.display()))
        })
        .collect();
    let more = incomplete.count();
    notes.extend((more > 0).then(|| format!("{more} more recordings are incomplete")));
    notes.extend((profile.dropped > 0).then(|| format!("markers dropped: {}", profile.dropped)));
    notes.extend(
        profile
            .anomalies
            .iter()
            .map(|(anomaly, count)| format!("{}: {count}", anomaly.description())),
    );
    notes
}
