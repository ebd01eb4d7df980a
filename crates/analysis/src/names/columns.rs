//! The counters that were recorded, and why any is unavailable.

use super::Names;
use crate::event::Call;
use anyhow::Context;
use indexmap::IndexMap;
use rangemark_expression::{Expression, Instances};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A gauge's integral over time is kept in this many parts of its unit times a nanosecond.
pub(crate) const GAUGE_SCALE: f64 = (1 << 20) as f64;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    #[default]
    Exact,
    Cumulative,
    Gauge,
}

/// A counter's name, and the pass that collected it: 0 for the one that gives the times.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ColumnKey {
    pub(crate) name: String,
    pub(crate) pass: usize,
}

/// One recorded counter in one pass.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Column {
    pub(crate) unit: String,
    pub(crate) kind: Kind,
    /// The longest time between samples that any process had on average.
    pub(crate) period_ns: u64,
    pub(crate) per_launch: Option<PerLaunch>,
    /// Whether any kernel was measured, and why some were not, as an index into the reasons.
    pub(crate) has_values: bool,
    pub(crate) lost: Option<usize>,
    /// Each `run --kernel` pattern that the counter was measured with. The empty string stands for no pattern.
    #[serde(default)]
    pub(crate) patterns: BTreeSet<String>,
    /// Why the counter's values may be off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) warning: Option<String>,
}

impl Column {
    /// The pattern of the only kernels that the counter covers.
    pub(crate) fn kernels(&self) -> Option<&str> {
        self.patterns.last().map(String::as_str).filter(|pattern| !pattern.is_empty())
    }
}

/// What the values of a counter that is measured for each kernel come to.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PerLaunch {
    Sum,
    /// The values cannot be added.
    Single,
    /// The counter has no values of its own, and is this expression of other counters.
    Defined(String),
}

impl Names {
    /// The index of a counter's column, which is made if it is new.
    pub(crate) fn column(&mut self, name: &str, pass: usize) -> usize {
        let entry = self.columns.entry(ColumnKey { name: name.into(), pass });
        let index = entry.index();
        entry.or_default();
        index
    }

    /// Says how the values of a counter of kernels add up. A sum is only what is assumed at first.
    pub(crate) fn set_per_launch(&mut self, index: usize, given: PerLaunch) {
        match (&self.columns[index].per_launch, &given) {
            (Some(_), PerLaunch::Sum) => {}
            (Some(earlier @ PerLaunch::Defined(_)), PerLaunch::Defined(_)) if *earlier != given => {
                self.columns[index].lost =
                    Some(self.reason("undefined: it is defined differently on different devices"));
            }
            _ => self.columns[index].per_launch = Some(given),
        }
    }

    pub(super) fn merge_column(&mut self, index: usize, theirs: Column) {
        theirs.per_launch.into_iter().for_each(|given| self.set_per_launch(index, given));
        let ours = &mut self.columns[index];
        if theirs.kind != Kind::Exact {
            ours.kind = theirs.kind;
        }
        if !theirs.unit.is_empty() {
            ours.unit = theirs.unit;
        }
        ours.patterns.extend(theirs.patterns);
        ours.warning = ours.warning.take().or(theirs.warning);
        ours.period_ns = ours.period_ns.max(theirs.period_ns);
        (ours.has_values, ours.lost) =
            (ours.has_values || theirs.has_values, ours.lost.or(theirs.lost));
    }

    /// The column for kernels' values. An instance is of the kind that its counter was declared with.
    pub(crate) fn launch_column(&mut self, name: &str, pass: usize) -> usize {
        let key = ColumnKey { name: Instances::split_name(name).0.into(), pass };
        let Column { unit, per_launch, lost, patterns, .. } =
            self.columns.get(&key).cloned().unwrap_or_default();
        let index = self.column(name, pass);
        let column = &mut self.columns[index];
        (column.unit, column.per_launch, column.lost, column.patterns) =
            (unit, per_launch.or(Some(PerLaunch::Sum)), lost, patterns);
        index
    }

    pub(crate) fn reason(&mut self, reason: &str) -> usize {
        self.reasons
            .get_index_of(reason)
            .unwrap_or_else(|| self.reasons.insert_full(reason.into()).0)
    }

    /// The counters that were read at a call's edges.
    pub(crate) fn exact_counters<'a>(
        &'a self,
        call: &'a Call<'_>,
    ) -> impl Iterator<Item = (&'a str, i128)> {
        call.counters.iter().filter_map(|(column, counted)| {
            let (key, column) = self.columns.get_index(*column)?;
            Some((&*key.name, counted.ok().filter(|_| column.kind == Kind::Exact)?.total))
        })
    }

    /// One kernel's counters, each summed over its instances, and the counters that a backend derives from them.
    pub(crate) fn counters_of_kernel(&self, values: &[(usize, f64)]) -> Vec<(&str, f64)> {
        let mut measured = IndexMap::<&str, Instances>::new();
        for (key, value) in values
            .iter()
            .filter_map(|&(column, value)| Some((self.columns.get_index(column)?.0, value)))
        {
            let (name, instance) = Instances::split_name(&key.name);
            measured.entry(name).or_default().add(instance, value);
        }
        let defined = self.columns.iter().filter_map(|(key, column)| {
            let Some(PerLaunch::Defined(text)) = &column.per_launch else { return None };
            let value = text
                .parse::<Expression>()
                .ok()?
                .evaluate(|input| measured.get(input).cloned().context("not measured"));
            Some((&*key.name, value.ok()?))
        });
        let all: IndexMap<_, _> = measured
            .iter()
            .map(|(&name, instances)| (name, instances.sum()))
            .chain(defined)
            .collect();
        all.into_iter().collect()
    }
}
