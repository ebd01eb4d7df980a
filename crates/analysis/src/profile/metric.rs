//! What a number in a report is. Every writer, `--sort`, `--columns`, `--derive` and `diff` go through this.
//!
//! The built-in metrics are listed in `metrics.rs`. Each is computed from a row's totals, so it merges
//! over threads, processes and files as totals do.

use super::{Basis, CounterValue, Profile, Shown};
use crate::analyses::launches::Spread;
use crate::analyses::totals::Totals;
use crate::event::Number;
use crate::names::{Kind, Source};
use crate::table::{Cell, Unit};
use anyhow::{Result, bail};
use rangemark_vocabulary::{is_same_name, suggestion};
use std::borrow::Cow;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SubjectKind {
    Range,
    Kernel,
    /// What no range caused.
    Outside,
}

/// What a row's numbers are of.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) profile: &'a Profile,
    pub(crate) totals: &'a Totals,
    /// The whole row's totals, where a field splits the row and `totals` is one part. Else equal to `totals`.
    pub(super) whole: &'a Totals,
    pub(crate) kind: SubjectKind,
    /// The time that the row's share is of, if the row is a part of a whole.
    pub(super) whole_ns: Option<u64>,
    /// Whether the row's share is of its self time.
    pub(super) is_flat: bool,
    pub(super) source: Option<&'a Source>,
    /// The durations and sizes of the launches, if the row is a kernel's.
    pub(super) launches: Option<&'a Spread>,
}

impl<'a> Subject<'a> {
    pub(crate) fn of(profile: &'a Profile, totals: &'a Totals) -> Self {
        Self {
            profile,
            totals,
            whole: totals,
            kind: SubjectKind::Range,
            whole_ns: None,
            is_flat: false,
            source: None,
            launches: None,
        }
    }

    pub(crate) fn outside(profile: &'a Profile) -> Self {
        Self { kind: SubjectKind::Outside, ..Self::of(profile, profile.outside_totals()) }
    }

    /// Why the row's GPU totals are missing, or are lower bounds.
    pub(crate) fn gpu_reason(&self) -> Option<String> {
        match self.kind == SubjectKind::Kernel && !self.profile.filter.chooses_ranges() {
            true => self.profile.work_gaps(self.totals.gpu.iter().any(|gpu| gpu.all.untimed > 0)),
            false => self.profile.gpu_reason(self.totals),
        }
    }

    /// None if the counter does not apply to the row.
    pub(crate) fn counter<'b>(&self, counter: &Shown<'b>) -> Option<CounterValue<'b>> {
        match self.kind {
            SubjectKind::Range => Some(counter.value(self.totals)),
            SubjectKind::Outside => counter.outside(),
            SubjectKind::Kernel => counter.is_of_kernels().then(|| {
                let is_measured =
                    self.totals.gpu.as_ref().is_some_and(|gpu| !gpu.own.values.is_empty());
                match counter.kernels() {
                    Some(_) if !is_measured => {
                        Err("not collected: the kernel was not measured".into())
                    }
                    // Values past the limit have no kernel's name.
                    Some(_) if self.profile.coverage.has_work_sums => {
                        Err("not collected: some launches are past RANGEMARK_TRACE_LIMIT".into())
                    }
                    _ => counter.value(self.totals),
                }
            }),
        }
    }
}

/// What a number needs in order to exist.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Group {
    /// A range, ended or not.
    Range,
    /// A call that ended.
    Calls,
    Gpu,
    Mpi,
    Ranks,
    Counter,
}

impl Group {
    /// Whether the group's numbers are charged to a path, or to none, whether or not a call has ended there.
    pub(crate) fn is_charged(self) -> bool {
        matches!(self, Self::Gpu | Self::Mpi)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Formula<'a> {
    BuiltIn(fn(&Subject<'_>) -> Cell),
    Counter(&'a Shown<'a>, fn(&Shown<'_>, CounterValue<'_>) -> Cell),
    AllThreads(&'a Shown<'a>),
}

#[derive(Clone)]
pub(crate) struct Metric<'a> {
    /// The name as the CSV, expressions and options have it.
    pub(crate) name: Cow<'a, str>,
    pub(crate) heading: Cow<'a, str>,
    /// Such as `gpu.self_ns`. Empty for a counter, and for what only tables show.
    pub(crate) json: &'static str,
    pub(crate) unit: Unit<'a>,
    pub(crate) group: Group,
    pub(super) formula: Formula<'a>,
}

fn of_counter<'a>(counter: &'a Shown<'a>) -> impl Iterator<Item = Metric<'a>> {
    fn figure(value: Result<Option<Number>, Cow<'_, str>>) -> Cell {
        value.map_or_else(
            |reason| Cell::Unknown(reason.into_owned().into()),
            |number| number.map_or(Cell::Blank, Cell::Exact),
        )
    }
    type Part = (&'static str, fn(&Shown<'_>, CounterValue<'_>) -> Cell);
    let parts: [Part; 5] = [
        ("", |_, value| figure(value.map(|figure| Some(figure.total)))),
        (" self", |_, value| figure(value.map(|figure| figure.own))),
        (" shared", |_, value| figure(Ok(value.ok().and_then(|figure| figure.shared)))),
        (" basis", |_, value| {
            Cell::Text(value.map(|figure| figure.basis).map_or("unavailable", Basis::name).into())
        }),
        (" reason", |counter, value| {
            value
                .err()
                .map(String::from)
                .or_else(|| counter.caveat())
                .map_or(Cell::Blank, Cell::Text)
        }),
    ];
    let is_sampled = counter.kind().0 != Kind::Exact;
    parts.into_iter().filter(move |(suffix, _)| is_sampled || *suffix != " shared").map(
        |(suffix, part)| {
            let name = Cow::from(format!("{}{suffix}", counter.name));
            let (unit, formula) = (Unit::Of(counter.unit), Formula::Counter(counter, part));
            Metric { heading: name.clone(), name, json: "", unit, group: Group::Counter, formula }
        },
    )
}

impl<'a> Metric<'a> {
    /// Every metric, in the order of the CSV's columns.
    pub(crate) fn all(shown: &'a [Shown<'a>]) -> Vec<Self> {
        let [before, after, last] = super::metrics::built_in();
        let all_threads =
            shown.iter().filter(|counter| counter.has_all_threads()).map(|counter| Metric {
                name: format!("{} all_threads", counter.name).into(),
                heading: format!("{} all threads", counter.name).into(),
                json: "",
                unit: Unit::Of(counter.unit),
                group: Group::Counter,
                formula: Formula::AllThreads(counter),
            });
        before
            .into_iter()
            .chain(shown.iter().flat_map(of_counter))
            .chain(after)
            .chain(all_threads)
            .chain(last)
            .collect()
    }

    /// The columns that a kernel has.
    pub(crate) fn of_kernels(shown: &'a [Shown<'a>]) -> Vec<Self> {
        let built_in = Self::all(&[]);
        let named = |name| built_in.iter().find(|metric| metric.name == name).cloned();
        let durations =
            ["min_ns", "max_ns", "p50_ns", "p90_ns", "p99_ns"].into_iter().filter_map(named);
        let counters = shown.iter().filter(|counter| counter.is_of_kernels()).flat_map(of_counter);
        ["gpu_ns", "share", "launches", "mean_ns"]
            .into_iter()
            .filter_map(named)
            .chain(counters)
            .chain(durations)
            .chain(super::metrics::of_launches())
            .collect()
    }

    /// Finds a metric by its name, with or without `_ns` or a backend's name, or by its heading.
    pub(crate) fn find<'b>(all: &'b [Self], written: &str) -> Result<&'b Self> {
        let spellings: [for<'c> fn(&'c Metric<'_>) -> &'c str; 6] = [
            |metric| &metric.name,
            |metric| metric.name.trim_end_matches("_ns"),
            |metric| &metric.heading,
            |metric| metric.name.split_once(':').map_or(&metric.name, |(_, short)| short),
            |metric| metric.json,
            |metric| metric.name.trim_start_matches("gpu_").trim_end_matches("_ns"),
        ];
        for spelling in spellings {
            match Vec::from_iter(
                all.iter()
                    .filter(|one| !written.is_empty() && is_same_name(spelling(one), written)),
            )[..]
            {
                [] => {}
                [a, b, ..] if a.group == b.group => {
                    bail!("the column {written:?} may be {} or {}", a.name, b.name)
                }
                [first, ..] => return Ok(first),
            }
        }
        let mut names =
            Vec::from_iter(all.iter().map(spellings[1]).filter(|name| !name.contains(' ')));
        let mut nearest = Vec::new();
        while let Some(&name) = suggestion(written, names.iter()).filter(|_| nearest.len() < 3) {
            names.retain(|other| *other != name);
            nearest.push(name);
        }
        match nearest.is_empty() {
            true => bail!("there is no column {written:?}; there are {}", names.join(", ")),
            false => {
                bail!("there is no column {written:?}; did you mean {}?", nearest.join(" or "))
            }
        }
    }

    /// What the metric's numbers count, where their text leaves that to the heading.
    pub(crate) fn symbol(&self) -> &'static str {
        match (self.unit, &*self.name) {
            _ if self.group == Group::Counter => "",
            (Unit::PerSecond, name) if name.contains("flop") => "FLOP/s",
            (Unit::PerSecond, _) => "B/s",
            (_, "flops") => "FLOP",
            (_, "intensity") => "FLOP/B",
            _ => "",
        }
    }

    /// Why a range that has calls, or a kernel, can be blank in this column.
    pub(crate) fn why_blank(&self) -> &'static str {
        match (&*self.name, self.symbol()) {
            _ if self.group == Group::Counter => "the counter has no such part here",
            ("job_flops_per_second", _) => "that takes a rate of flops on several ranks",
            ("bound" | "roof_share", _) => {
                "that takes exact flops and bytes, and the device's peaks"
            }
            (_, "FLOP/B") => "that takes exact flops and bytes",
            ("flops" | "bytes", _) => {
                "no marker gave the amount, and none was counted from an operator's shapes"
            }
            ("flops_per_second" | "bytes_per_second", _) => {
                "that takes the amount as a field of this range, or of descendants that ran on its thread"
            }
            (_, "FLOP/s" | "B/s") => {
                "that takes the amount, and the time of the work that it is of"
            }
            ("file" | "line" | "source", _) => "the input does not say where its marker stands",
            ("grid" | "block" | "global_size" | "sizes", _) => {
                "the input has no size for its launches"
            }
            _ if self.group == Group::Ranks => "no call of it ended on a rank",
            _ => "the input does not have it",
        }
    }

    /// The name of the counter that the metric is a part of.
    pub(crate) fn counter(&self) -> Option<&str> {
        match self.formula {
            Formula::Counter(counter, _) | Formula::AllThreads(counter) => Some(counter.name),
            Formula::BuiltIn(_) => None,
        }
    }

    /// Whether the metric is a counter over all threads that adds nothing to the counter's total.
    pub(crate) fn repeats_total(&self, subject: &Subject<'_>) -> bool {
        let Formula::AllThreads(counter) = self.formula else { return false };
        let total =
            subject.counter(counter).and_then(Result::ok).map(|figure| figure.total.to_f64());
        self.cell(subject).number().map(Number::to_f64) == total
    }

    /// The row's cell as a file for programs has it.
    pub(crate) fn cell(&self, subject: &Subject<'_>) -> Cell {
        match self.formula {
            Formula::Counter(counter, part) => {
                subject.counter(counter).map_or(Cell::Blank, |value| part(counter, value))
            }
            Formula::AllThreads(counter) => counter.all_threads(subject),
            _ if subject.kind == SubjectKind::Outside && !self.group.is_charged() => Cell::Blank,
            Formula::BuiltIn(formula) => formula(subject),
        }
    }

    /// The row's cell, which is blank where no call ended.
    pub(crate) fn measured(&self, subject: &Subject<'_>) -> Cell {
        let needs_call = subject.kind == SubjectKind::Range
            && self.group != Group::Range
            && !self.group.is_charged();
        if needs_call && subject.totals.calls == 0 { Cell::Blank } else { self.cell(subject) }
    }

    /// What to sort by. Rows without a number come last.
    pub(super) fn order(&self, subject: &Subject<'_>) -> f64 {
        self.measured(subject).number().map_or(f64::NEG_INFINITY, Number::to_f64)
    }
}

impl Profile {
    /// The columns that the view's rows have.
    pub(crate) fn metrics<'a>(&self, shown: &'a [Shown<'a>]) -> Vec<Metric<'a>> {
        if self.lists_kernels() { Metric::of_kernels(shown) } else { Metric::all(shown) }
    }
}
