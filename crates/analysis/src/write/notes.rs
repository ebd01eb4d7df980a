//! The sentences that go with a report's numbers.

use super::units::{amount, duration, listed, printable};
use crate::analyses::budget::Usage;
use crate::analyses::samples::Split;
use crate::analyses::totals::Totals;
use crate::event::{FieldSum, Number};
use crate::names::Kind;
use crate::profile::{
    Basis, Group, LEVEL, Metric, Roofline, Row, Shown, Subject, SubjectKind, UNEVEN, UNPOLLED,
};
use crate::table::Cell;
use crate::{Filter, Profile, Selection};
use indexmap::{IndexMap, IndexSet};

/// How many reasons for incomplete recordings, and paths whose passes differ, are named.
const NAMED: usize = 5;

pub(super) fn all(profile: &Profile, rows: &[Row<'_>], on_cells: Vec<String>) -> Vec<String> {
    [
        busy(profile),
        on_numbers(profile, rows, on_cells),
        Vec::from_iter(balance(profile)),
        warnings(profile),
    ]
    .concat()
}

/// Whether a rank is late, or else what is known without the ranks' waits.
pub(super) fn balance(profile: &Profile) -> Option<String> {
    let count = profile.job().filter(|job| job.count > 1)?.count;
    let verdict = match profile.late_rank() {
        Ok(late) => format!("the others wait {} for rank {}", duration(late.excess_ns), late.rank),
        Err(LEVEL) => "none is late".into(),
        Err(UNEVEN) => UNEVEN.into(),
        Err(reason) => match profile.most_unbalanced() {
            Some((node, ns)) => {
                let ([least, most], path) =
                    (ns.map(duration), profile.names.tree.path(node).join(" / "));
                format!("the most unbalanced range is {path}, from {least} to {most}, but {reason}")
            }
            None => reason.into(),
        },
    };
    Some(printable(&format!("{count} ranks; {verdict}")))
}

/// How counters were measured, and why some cells have no number.
pub(super) fn on_numbers(
    profile: &Profile,
    rows: &[Row<'_>],
    on_cells: Vec<String>,
) -> Vec<String> {
    let shown = &profile.shown();
    [
        sampled(profile, shown, rows),
        on_cells,
        caveats(shown),
        Vec::from_iter(unpolled(profile, rows)),
        Vec::from_iter(untraced(profile, rows)),
        peaks(rows),
        Vec::from_iter(too_short(rows)),
    ]
    .concat()
}

/// For a reader who has not seen the command: the options that left something out.
pub(super) fn on_selection(profile: &Profile) -> Option<String> {
    let Selection { skip, from_ns, to_ns } = profile.selection.unwrap_or_default();
    let Filter { domains, names, within, exclude, depth, top } = &profile.filter;
    let lists = [("domain", domains), ("name", names), ("within", within), ("exclude", exclude)];
    let texts = lists
        .into_iter()
        .flat_map(|(option, texts)| texts.iter().map(move |text| format!("--{option} {text}")));
    let numbers = [
        (skip > 0).then(|| format!("--skip {skip}")),
        (from_ns > 0).then(|| format!("--from {}", duration(from_ns))),
        to_ns.map(|ns| format!("--to {}", duration(ns))),
        depth.map(|depth| format!("--depth {depth}")),
        top.map(|top| format!("--top {top}")),
    ];
    let options = texts.chain(numbers.into_iter().flatten()).reduce(|a, b| format!("{a}, {b}"))?;
    Some(format!("this is a part of the run, chosen with {options}"))
}

/// One sentence for each device that had work.
fn busy(profile: &Profile) -> Vec<String> {
    const LISTED: usize = 8;
    let devices = profile.usages();
    let sentence = |device: &Usage<'_>| {
        let (name, [busy, span]) = (&device.label, [device.busy_ns, device.span_ns].map(duration));
        printable(&match device.busy_percent() {
            Some(share) => format!("{name}: busy for {busy} of {span}, {share:.1}%"),
            None => format!("{name}: busy for ≥{busy} of ≥{span}"),
        })
    };
    let more = devices.len().checked_sub(LISTED).filter(|&more| more > 0);
    let more = more.map(|more| format!("the JSON has {more} more devices"));
    devices.iter().take(LISTED).map(sentence).chain(more).collect()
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

/// One sentence for each reason that counters, or other numbers in a table's columns, are unavailable.
pub(super) fn on_cells(
    shown: &[Shown<'_>],
    columns: &[&Metric<'_>],
    rows: &[Subject<'_>],
) -> Vec<String> {
    let mut reasons: IndexMap<String, IndexSet<&str>> = IndexMap::new();
    for counter in shown {
        for row in
            rows.iter().filter(|row| row.totals.calls > 0 || row.kind == SubjectKind::Outside)
        {
            if let Some(Err(reason)) = row.counter(counter) {
                reasons.entry(reason.into()).or_default().insert(counter.name);
            }
        }
    }
    for metric in columns.iter().filter(|metric| metric.group != Group::Counter) {
        for row in rows {
            if let Cell::Unknown(reason) = metric.measured(row) {
                reasons.entry(reason.into()).or_default().insert(&metric.heading);
            }
        }
    }
    let sentence = |(reason, names): (String, IndexSet<&str>)| {
        printable(&format!("{}: unavailable ({reason})", Vec::from_iter(names).join(", ")))
    };
    reasons.into_iter().map(sentence).collect()
}

/// Names the counters whose value for a kernel is a mean.
pub(super) fn on_means(shown: &[Shown<'_>]) -> Option<String> {
    let names =
        shown.iter().filter(|counter| counter.is_weighted()).map(|counter| counter.name.to_owned());
    let names = names.reduce(|a, b| format!("{a}, {b}"))?;
    Some(printable(&format!("{names}: a kernel's is the mean over its launches, weighted by time")))
}

/// One sentence for each caveat of counters.
fn caveats(shown: &[Shown<'_>]) -> Vec<String> {
    let mut names = IndexMap::<_, Vec<_>>::new();
    for (caveat, counter) in shown.iter().filter_map(|one| Some((one.caveat()?, one))) {
        names.entry(caveat).or_default().push(counter.name);
    }
    let sentence = |(caveat, names): (String, Vec<&str>)| {
        printable(&format!("{}: {caveat}", names.join(", ")))
    };
    names.into_iter().map(sentence).collect()
}

/// A marker takes some tens of nanoseconds, about half of them inside its own range.
fn too_short(rows: &[Row<'_>]) -> Option<String> {
    const SHORT_NS: u64 = 200;
    const MANY: u64 = 1000;
    let is_short = |row: &&Row<'_>| {
        row.is_match && row.totals.calls >= MANY && row.totals.mean_ns() < Some(SHORT_NS)
    };
    let names: IndexSet<_> = rows.iter().filter(is_short).map(|row| &*row.label.name).collect();
    let more = Some(names.len().saturating_sub(NAMED)).filter(|&more| more > 0);
    let named = names
        .iter()
        .take(NAMED)
        .map(|&name| name.to_owned())
        .chain(more.map(|more| format!("{more} more")));
    Some(printable(&format!(
        "{}: calls take under {SHORT_NS} ns, so the marker is a large part of their time and of their callers'",
        named.reduce(|a, b| format!("{a}, {b}"))?
    )))
}

/// Says what `--gpu` would add, or why some ranges have no rate.
fn untraced(profile: &Profile, rows: &[Row<'_>]) -> Option<String> {
    let is_in_doubt = |row: &Row<'_>| {
        row.totals.flops().or(row.totals.bytes()).is_some() && !row.totals.has_launched()
    };
    let (reason, has_doubt) = (profile.unseen_work()?, rows.iter().any(is_in_doubt));
    let rates = "so a range that launched no traced work has no FLOP/s or B/s; \
                 --columns flops_per_second has the rate at which the host ran it";
    match (profile.coverage.untraced.is_empty(), has_doubt) {
        (true, false) => None,
        (true, true) => Some(format!("some GPU work may be missing, {rates}")),
        (false, false) => Some(printable(&reason)),
        (false, true) => Some(printable(&format!("{reason}, {rates}"))),
    }
}

/// One sentence for each pair of peaks that rows' rates are held against.
fn peaks(rows: &[Row<'_>]) -> Vec<String> {
    let each = rows.iter().filter_map(|row| Roofline::of(&row.subject())?.peaks).map(|peaks| {
        let [flops, bytes] =
            [peaks.flops, peaks.bytes].map(|rate| amount(Number::Float(rate), "B/s"));
        let precision =
            peaks.precision.map(|precision| format!(" of {precision}")).unwrap_or_default();
        format!(
            "roof: {}{precision} and {bytes} ({})",
            flops.replace("B/s", "FLOP/s"),
            peaks.origin
        )
    });
    IndexSet::<_>::from_iter(each).into_iter().collect()
}

fn unpolled(profile: &Profile, rows: &[Row<'_>]) -> Option<String> {
    (profile.coverage.is_traced && rows.iter().any(|row| row.totals.has_unpolled))
        .then(|| format!("GPU totals of start/stop ranges are lower bounds: {UNPOLLED}"))
}

/// One sentence for each reason that recordings are incomplete.
fn incomplete(profile: &Profile) -> Vec<String> {
    let mut files = IndexMap::<_, Vec<_>>::new();
    for process in &profile.coverage.processes {
        let name = process.file.file_name().unwrap_or_default().display();
        if let Some(reason) = &process.reason {
            files.entry(reason).or_default().push(name);
        }
    }
    let sentences = files.iter().take(NAMED).map(|(reason, names)| match &names[..] {
        [only] => format!("{only} is incomplete: {reason}"),
        all => format!("{} recordings are incomplete, such as {}: {reason}", all.len(), all[0]),
    });
    sentences.map(|sentence| printable(&sentence)).collect()
}

/// Where the timelines that reached their limit end.
fn timeline_end(profile: &Profile) -> Option<String> {
    let keeps_last = profile.coverage.processes.iter().all(|one| one.timeline_end_ns.is_none());
    let edge = |one: &crate::coverage::Process| {
        if keeps_last { one.timeline_start_ns } else { one.timeline_end_ns }
    };
    let ends: Vec<_> = profile.coverage.processes.iter().filter_map(edge).collect();
    let whose = match profile.coverage.processes.len() {
        1 => "the timeline".into(),
        all => format!("in {} of {all} recordings the timeline", ends.len()),
    };
    let when = match (*ends.iter().min()?, *ends.iter().max()?) {
        (_, 0) if keeps_last => return None,
        (_, last) if keeps_last => format!("keeps the latest calls, from {} on", duration(last)),
        (_, 0) => "is left out".into(),
        (first, last) if first == last => format!("ends after {}", duration(first)),
        (first, last) => format!("ends after {} to {}", duration(first), duration(last)),
    };
    let rest = match () {
        () if profile.selection.is_some() => "have no times, and are left out",
        () if profile.names.by.as_ref().is_some_and(|by| by != "rank") => {
            "are in the totals, and --by does not split them"
        }
        () if profile.analyses.slowest.kept.is_some() || profile.lists_single_calls() => {
            "are in the totals, and not among the slowest"
        }
        () => "are in the totals",
    };
    Some(format!("{whose} {when} (RANGEMARK_TRACE_LIMIT); calls that it lacks {rest}"))
}

fn ranks(job: &crate::profile::Job, what: &str, ranks: &[u64], count: usize) -> Option<String> {
    let (count, all) = (count.max(ranks.len()), job.expected);
    match ranks {
        [] => None,
        [rank] if count == 1 => Some(format!("rank {rank} is {what}; the job has {all} ranks")),
        _ => Some(format!("{count} of the job's {all} ranks are {what}: {}", listed(ranks, count))),
    }
}

pub(super) fn missing_ranks(profile: &Profile) -> Option<String> {
    let job = profile.job()?;
    let runs = &job.missing_by_run;
    let each = (1..).zip(runs).filter(|(_, missing)| !missing.is_empty()).map(|(run, missing)| {
        format!("missing ranks in run {run} of {}: {}", runs.len(), listed(missing, missing.len()))
    });
    each.reduce(|a, b| format!("{a}; {b}")).or_else(|| {
        ranks(&job, "missing", &job.missing, (job.expected as usize).saturating_sub(job.count))
    })
}

fn left_out(profile: &Profile) -> Option<String> {
    let mut pids = profile.coverage.left_out.clone();
    profile
        .coverage
        .processes
        .iter()
        .filter_map(|one| one.pid)
        .for_each(|pid| _ = pids.remove(&pid));
    let pids = Vec::from_iter(pids.into_iter().map(u64::from));
    (!pids.is_empty()).then(|| {
        let pids = listed(&pids, pids.len());
        format!("children that were already running are not recorded; attach to each: {pids}")
    })
}

pub(super) fn warnings(profile: &Profile) -> Vec<String> {
    let mut notes = incomplete(profile);
    let rows = profile.all_rows();
    for (name, work) in [("flops", Totals::flops as fn(&Totals) -> _), ("bytes", Totals::bytes)] {
        if rows.iter().filter_map(|row| work(row.totals)).any(|work| work.total().is_none()) {
            notes.push(format!("{name}: unavailable ({})", FieldSum::NOT_FINITE));
        }
    }
    notes.extend(timeline_end(profile));
    notes.extend(profile.job().and_then(|job| ranks(&job, "incomplete", &job.incomplete, 0)));
    notes.extend(missing_ranks(profile));
    notes.extend(left_out(profile));
    notes.extend(profile.gpu_gaps(profile.has_untimed_work()).map(|reasons| {
        let state = match profile.work_gaps(profile.has_untimed_work()) {
            _ if !profile.coverage.is_traced => "work is unavailable",
            Some(_) => "totals are lower bounds",
            None => "totals of ranges are lower bounds",
        };
        printable(&format!("GPU {state}: {reasons}"))
    }));
    let what = if profile.coverage.is_traced { "records" } else { "markers" };
    notes.extend(
        (profile.coverage.dropped > 0)
            .then(|| format!("{what} dropped: {}", profile.coverage.dropped)),
    );
    notes.extend(
        profile
            .coverage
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
