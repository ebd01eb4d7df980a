//! The sentences that go with a report's numbers.

use super::units::{amount, duration, printable};
use crate::Profile;
use crate::model::{Basis, Kind, Number, Row, Shown, Split};
use indexmap::{IndexMap, IndexSet};

/// Incomplete processes, and paths whose passes differ, beyond these are only counted.
const NAMED: usize = 5;

pub(super) fn all(profile: &Profile, shown: &[Shown<'_>], rows: &[Row<'_>]) -> Vec<String> {
    let slowest = profile
        .job()
        .and_then(|job| Some(format!("{} ranks; the slowest is rank {}", job.count, job.slowest?)));
    [
        sampled(profile, shown, rows),
        unavailable(shown, rows),
        Vec::from_iter(slowest),
        warnings(profile),
    ]
    .concat()
}

/// Such as `3, 8-11`, for the first of `count` ranks.
fn listed(ranks: &[u64], count: usize) -> String {
    const RUNS: usize = 20;
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let runs: Vec<_> = runs.take(RUNS + 1).collect();
    if runs.len() > RUNS || count > ranks.len() {
        format!("{} and more, {count} in all", runs[..RUNS.min(runs.len())].join(", "))
    } else {
        runs.join(", ")
    }
}

/// One sentence for each counter that was sampled, with where its devices' deltas went.
fn sampled(profile: &Profile, shown: &[Shown<'_>], rows: &[Row<'_>]) -> Vec<String> {
    let splits = profile.splits();
    let sentence = |counter: &Shown<'_>| {
        let ((kind, period_ns), name) = (counter.kind(), counter.name);
        let bases = rows.iter().filter_map(|row| Some(counter.value(row.totals).ok()?.basis));
        let own: Vec<_> = splits.iter().filter(|split| split.counter == name).collect();
        let sum = |part: fn(&Split<'_>) -> i128| {
            amount(
                Number::Integer(own.iter().map(|split| part(split)).fold(0, i128::saturating_add)),
                counter.unit,
            )
        };
        let start = format!("{name}: sampled every {}", duration(period_ns));
        Some(match (kind, bases.max()) {
            (Kind::Cumulative, _) if !own.is_empty() => format!(
                "{start}; {} = {} in ranges + {} shared + {} outside + {} withheld",
                sum(|split| split.delta),
                sum(|split| split.ranges),
                sum(|split| split.shared),
                sum(|split| split.outside),
                sum(|split| split.withheld),
            ),
            (Kind::Gauge, Some(_)) => format!("{start}; the mean over each range"),
            (Kind::Exact, Some(Basis::Sampled)) => format!("{name}: from sampled counters"),
            (Kind::Exact, Some(Basis::Shared)) => {
                format!("{name}: from sampled counters, with what other threads shared")
            }
            _ => return None,
        })
    };
    shown.iter().filter_map(sentence).map(|sentence| printable(&sentence)).collect()
}

/// One sentence for each reason that counters are unavailable.
fn unavailable(shown: &[Shown<'_>], rows: &[Row<'_>]) -> Vec<String> {
    let mut reasons: IndexMap<String, IndexSet<&str>> = IndexMap::new();
    for counter in shown {
        for row in rows.iter().filter(|row| row.totals.calls > 0) {
            if let Err(reason) = counter.value(row.totals) {
                reasons.entry(reason.into()).or_default().insert(counter.name);
            }
        }
    }
    let sentence = |(reason, names): (String, IndexSet<&str>)| {
        printable(&format!("{}: unavailable ({reason})", Vec::from_iter(names).join(", ")))
    };
    reasons.into_iter().map(sentence).collect()
}

/// Why GPU totals are missing, or are lower bounds.
pub(super) fn gpu_gaps(profile: &Profile, has_untimed: bool) -> Option<String> {
    let untimed = has_untimed.then_some("some work had not finished at exit, or was not timed");
    let reasons: Vec<_> = profile.gpu.gaps.iter().map(String::as_str).chain(untimed).collect();
    (!reasons.is_empty()).then(|| reasons.join("; "))
}

/// Where the timelines that reached their limit end.
fn timeline_end(profile: &Profile) -> Option<String> {
    let ends: Vec<_> = profile.processes.iter().filter_map(|one| one.timeline_end_ns).collect();
    let whose = match profile.processes.len() {
        1 => "the timeline".into(),
        all => format!("in {} of {all} recordings the timeline", ends.len()),
    };
    let when = match (*ends.iter().min()?, *ends.iter().max()?) {
        (_, 0) => "is left out".into(),
        (first, last) if first == last => format!("ends after {}", duration(first)),
        (first, last) => format!("ends after {} to {}", duration(first), duration(last)),
    };
    let rest = if profile.by.is_some() { ", and --by does not split them" } else { "" };
    Some(format!(
        "{whose} {when} (RANGEMARK_TRACE_LIMIT); calls that it lacks are in the totals{rest}"
    ))
}

pub(super) fn warnings(profile: &Profile) -> Vec<String> {
    let mut incomplete =
        profile.processes.iter().filter_map(|process| Some((process, process.reason.as_ref()?)));
    let named = incomplete.by_ref().take(NAMED);
    let mut notes: Vec<_> = named
        .map(|(process, reason)| {
            let name = process.file.file_name().unwrap_or_default();
            printable(&format!("{} is incomplete: {reason}", name.display()))
        })
        .collect();
    let more = incomplete.count();
    notes.extend((more > 0).then(|| format!("{more} more recordings are incomplete")));
    notes.extend(timeline_end(profile));
    if let Some(job) = profile.job() {
        for (what, ranks, count) in [
            ("incomplete", &job.incomplete, job.incomplete.len()),
            (
                "missing",
                &job.missing,
                (job.expected as usize).saturating_sub(job.count).max(job.missing.len()),
            ),
        ] {
            notes.extend(
                (!ranks.is_empty()).then(|| {
                    format!("{what} ranks, of {}: {}", job.expected, listed(ranks, count))
                }),
            );
        }
    }
    notes.extend(gpu_gaps(profile, profile.has_untimed_work()).map(|reasons| {
        let state =
            if profile.gpu.is_traced { "totals are lower bounds" } else { "work is unavailable" };
        printable(&format!("GPU {state}: {reasons}"))
    }));
    let what = if profile.gpu.is_traced { "records" } else { "markers" };
    notes.extend((profile.dropped > 0).then(|| format!("{what} dropped: {}", profile.dropped)));
    notes.extend(
        profile
            .anomalies
            .iter()
            .map(|(anomaly, count)| format!("{}: {count}", anomaly.description())),
    );
    notes.extend(profile.mismatches().iter().take(NAMED).map(|(row, calls)| {
        let calls: Vec<_> = calls.iter().map(u64::to_string).collect();
        printable(&format!(
            "calls of {} in each pass: {}",
            row.path().join(" / "),
            calls.join(", ")
        ))
    }));
    notes
}
