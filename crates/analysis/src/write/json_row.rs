//! One row's numbers in the JSON, each at the place that its definition gives.

use crate::event::{FieldSum, Number};
use crate::names::Kind;
use crate::profile::{Group, Metric, Roofline, Shown, Subject, SubjectKind};
use crate::table::Cell;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

/// How many kernels a row lists.
pub(super) const TOP_KERNELS: usize = 10;

/// A `Value` has no place for an integer of more than 64 bits.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Member<'a> {
    Number(Option<Number>),
    Object(Members<'a>),
    Other(Value),
}

pub(super) type Members<'a> = IndexMap<&'a str, Member<'a>>;

fn other<'a>(value: impl Serialize) -> Member<'a> {
    Member::Other(json!(value))
}

fn counters<'a>(shown: &[Shown<'a>], row: &Subject<'_>) -> Members<'a> {
    let counter = |counter: &Shown<'a>| {
        let value = row.counter(counter)?;
        let figure = value.as_ref().ok();
        let mut members = Members::from([
            ("total", Member::Number(figure.map(|figure| figure.total))),
            ("self", Member::Number(figure.and_then(|figure| figure.own))),
        ]);
        members.extend(
            figure
                .and_then(|figure| figure.shared)
                .map(|shared| ("shared", Member::Number(Some(shared)))),
        );
        let all_threads = counter.all_threads(row);
        if !matches!(all_threads, Cell::Blank) {
            members.insert("all_threads", Member::Number(all_threads.number()));
        }
        let texts = [
            (
                "all_threads_reason",
                if let Cell::Unknown(reason) = &all_threads { Some(&**reason) } else { None },
            ),
            ("basis", Some(figure.map_or("unavailable", |figure| figure.basis.name()))),
            ("statistic", (counter.kind().0 == Kind::Gauge).then_some("mean")),
            (
                "statistic",
                (row.kind == SubjectKind::Kernel && counter.is_weighted())
                    .then_some("time_weighted_mean"),
            ),
            ("reason", value.as_ref().err().map(|reason| &**reason)),
            ("kernels", counter.kernels()),
            ("warning", counter.warning()),
        ];
        members.extend(texts.into_iter().filter_map(|(key, text)| Some((key, other(text?)))));
        Some((counter.name, Member::Object(members)))
    };
    shown.iter().filter_map(counter).collect()
}

/// What `gpu` has besides numbers.
fn describe_gpu(gpu: &mut Members<'_>, row: &Subject<'_>) {
    let profile = row.profile;
    if profile.coverage.is_traced {
        let kernels = row.totals.gpu.iter().flat_map(|totals| {
            totals.all.top_kernels(&profile.names, TOP_KERNELS).into_iter().map(|(id, tally)| {
                let (name, self_ns) = (profile.names.demangled(id), totals.own_ns(id));
                json!({"name": name, "launches": tally.count, "gpu_ns": tally.ns, "self_ns": self_ns})
            })
        });
        gpu.insert("kernels", Member::Other(kernels.collect()));
    } else {
        gpu.clear();
    }
    if let Some(reason) = row.gpu_reason() {
        gpu.extend([("complete", other(false)), ("reason", other(reason))]);
    }
}

/// `metrics` are those of the row's kind.
pub(super) fn members<'a>(
    metrics: &'a [Metric<'a>],
    shown: &[Shown<'a>],
    row: &Subject<'_>,
) -> Members<'a> {
    let (mut members, mut reasons) = (Members::new(), Members::new());
    // Each object's members, and whether any of them applies, and has a value.
    let mut objects = IndexMap::<_, (Members<'_>, bool, bool)>::new();
    let is_listed = |metric: &&Metric<'_>| {
        !metric.json.is_empty()
            && (row.kind != SubjectKind::Outside || metric.group.is_charged())
            && (metric.group != Group::Mpi || row.profile.coverage.has_mpi)
    };
    for metric in metrics.iter().filter(is_listed) {
        let cell = metric.cell(row);
        let member = match &cell {
            Cell::Exact(number) | Cell::AtLeast(number) => Member::Number(Some(*number)),
            cell => other(cell),
        };
        if let Cell::Unknown(reason) = &cell {
            reasons.insert(&metric.name, other(reason));
        }
        match metric.json.split_once('.') {
            Some((object, key)) if row.kind != SubjectKind::Kernel => {
                let (object, applies, has_value) = objects.entry(object).or_default();
                object.insert(key, member);
                *applies |= !matches!(cell, Cell::Blank);
                *has_value |= !matches!(cell, Cell::Blank | Cell::Unknown(_));
            }
            nested => _ = members.insert(nested.map_or(metric.json, |(_, key)| key), member),
        }
    }
    for (name, (mut object, applies, has_value)) in objects {
        match name {
            "gpu" => describe_gpu(&mut object, row),
            "flops" | "bytes" if applies && !has_value => {
                _ = object.insert("reason", other(FieldSum::NOT_FINITE))
            }
            "flops" | "bytes" if applies => {
                object.insert(
                    "inherited",
                    other(row.totals.inherits()[usize::from(name == "bytes")]),
                );
                object.extend(row.totals.is_partly_counted().then(|| ("complete", other(false))));
            }
            "roofline" if applies => match Roofline::of(row).and_then(|its| its.peaks) {
                Some(peaks) => _ = object.insert("peaks", other(peaks)),
                None => object.retain(|key, _| *key == "intensity"),
            },
            "threads" | "source" if !has_value => {
                members.insert(name, Member::Number(None));
                continue;
            }
            _ if !applies => continue,
            _ => {}
        }
        members.extend((!object.is_empty()).then_some((name, Member::Object(object))));
    }
    if row.kind == SubjectKind::Kernel {
        let reason = row.gpu_reason();
        members.insert("complete", other(reason.is_none()));
        members.extend(reason.map(|reason| ("reason", other(reason))));
    } else if !row.profile.coverage.is_traced && !row.profile.coverage.is_unavailable() {
        members.insert("gpu_ns", other(0));
    }
    members.insert("counters", Member::Object(counters(shown, row)));
    members.extend((!reasons.is_empty()).then_some(("reasons", Member::Object(reasons))));
    members
}
