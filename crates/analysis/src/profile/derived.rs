//! The counters that a report shows: recorded ones, sums of instances, and derived ones.
//!
//! A derived counter is computed from a row's summed inputs, never from its calls' own results.

use super::counters::{Basis, CounterValue, Figure};
use super::{Metric, Profile, Subject};
use crate::analyses::totals::Totals;
use crate::event::Number;
use crate::names::{Column, Kind, PerLaunch};
use crate::table::Cell;
use anyhow::{Context, Error, Result, anyhow, ensure};
use indexmap::IndexMap;
use rangemark_expression::{Expression, Instances, expand};
use rangemark_vocabulary::unit_of_counter;
use rangemark_vocabulary::{is_same_name, suggestion};
use std::str::FromStr;

/// The columns that have a self value and a value in each pass. No counter may take their names.
const BUILT_IN: [&str; 5] = ["calls", "total_ns", "gpu_ns", "flops", "bytes"];

/// `NAME = EXPRESSION`, as `--derive` takes it.
#[derive(Clone, Debug)]
pub struct Definition {
    name: String,
    text: String,
}

impl FromStr for Definition {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let is_name = |name: &str| {
            name.parse::<Expression>().is_ok_and(|parsed| parsed.inputs() == [name.trim()])
        };
        let (name, text) = written.split_once('=').filter(|(name, _)| is_name(name)).context(
            "write a name, = and an expression, such as 'ipc = cpu:instructions / cpu:cycles'",
        )?;
        text.parse::<Expression>()?;
        Ok(Self { name: name.trim().into(), text: text.into() })
    }
}

impl Definition {
    /// The inputs of each definition that is a ratio, which have to be collected in one pass.
    pub fn ratios(all: &[Self]) -> Vec<Vec<String>> {
        let definition =
            |name: &str| Some(all.iter().find(|other| other.name == name)?.text.clone());
        let inputs = |Self { text, .. }: &Self| {
            let expression: Expression = expand(text, &definition).ok()?.parse().ok()?;
            expression.is_ratio().then(|| expression.inputs().into_iter().map(Into::into).collect())
        };
        all.iter().filter_map(inputs).collect()
    }
}

/// An input's columns, each with its instance, or why there are none.
type Input = Result<Vec<(usize, String)>, String>;

struct Derived {
    expression: Expression,
    inputs: IndexMap<String, Input>,
    /// The inputs that are other columns of the report.
    metrics: Vec<Metric<'static>>,
    /// The pass whose calls and time the derived counter uses.
    pass: usize,
}

enum Source {
    Column(usize),
    Instances(Vec<usize>),
    Derived(Derived),
}

pub(crate) struct Shown<'a> {
    profile: &'a Profile,
    pub(crate) name: &'a str,
    pub(crate) unit: &'a str,
    source: Source,
    /// Whether some process has calls that are only in sums.
    pub(super) has_sums: bool,
}

/// Whether `written` is the name, with or without its backend's prefix.
fn is_named(name: &str, written: &str) -> bool {
    is_same_name(name, written)
        || name.split_once(':').is_some_and(|(_, short)| is_same_name(short, written))
}

impl Profile {
    /// Takes in the derived counters that a backend has defined, unless it gave up on them.
    pub(crate) fn adopt_definitions(&mut self) {
        for (key, column) in &self.names.columns {
            if let (Some(PerLaunch::Defined(text)), None) = (&column.per_launch, column.lost)
                && text.parse::<Expression>().is_ok()
            {
                self.derived.entry(key.name.clone()).or_insert_with(|| text.clone());
            }
        }
    }

    /// Adds derived counters. Each may use the counters before it.
    pub fn derive(&mut self, definitions: &[Definition]) -> Result<()> {
        for Definition { name, text } in definitions {
            let is_taken = self.derived.contains_key(name)
                || BUILT_IN.contains(&&**name)
                || self.recorded().contains_key(&**name);
            ensure!(!is_taken, "cannot derive {name}: there is a counter of that name already");
            let earlier = |wanted: &str| {
                let is_it = |(other, _): &(&String, _)| {
                    other.split_once(':').is_some_and(|_| is_named(other, wanted))
                };
                self.derived
                    .get(wanted)
                    .or_else(|| Some(self.derived.iter().find(is_it)?.1))
                    .cloned()
            };
            let text = expand(text, &earlier)
                .and_then(|text| text.parse::<Expression>().map(|_| text))
                .with_context(|| format!("cannot derive {name}"))?;
            self.derived.insert(name.clone(), text);
        }
        Ok(())
    }

    /// The columns of each counter: its instances, in every pass.
    fn recorded(&self) -> IndexMap<&str, Vec<usize>> {
        let mut counters = IndexMap::<_, Vec<_>>::new();
        for (index, key) in self.names.columns.keys().enumerate() {
            counters.entry(Instances::split_name(&key.name).0).or_default().push(index);
        }
        // A counter of kernels is declared whole, and its values may come as instances.
        for columns in counters.values_mut() {
            if columns.iter().any(|&column| self.names.columns[column].has_values) {
                columns.retain(|&column| self.names.columns[column].has_values);
            }
        }
        counters.retain(|name, _| !self.derived.contains_key(*name));
        counters
    }

    pub(super) fn pass_of(&self, column: usize) -> usize {
        self.names.columns.get_index(column).map_or(0, |(key, _)| key.pass)
    }

    /// The columns that `pass` has, else the columns of the first pass that has any.
    fn in_pass(&self, columns: &[usize], pass: Option<usize>) -> Vec<usize> {
        let passes = columns.iter().map(|&column| self.pass_of(column));
        let pass = passes.clone().find(|&other| Some(other) == pass).or(passes.min());
        columns.iter().copied().filter(|&column| Some(self.pass_of(column)) == pass).collect()
    }

    /// Finds each input's columns. The backend's name may be left out where only one backend has the counter.
    fn resolve(&self, expression: Expression) -> Derived {
        let recorded = self.recorded();
        let find = |name: &str| match &recorded
            .iter()
            .filter(|(other, _)| is_named(other, name))
            .collect::<Vec<_>>()[..]
        {
            [(_, columns)] => Ok(*columns),
            [(a, _), (b, _), ..] => Err(format!("undefined: {name} may be {a} or {b}")),
            [] => Err(match suggestion(name, recorded.keys().chain(&BUILT_IN)) {
                Some(other) => {
                    format!("not collected: there is no {name}; did you mean {other}?")
                }
                None => format!("not collected: there is no {name}; add it to --counters"),
            }),
        };
        let mut metrics = Metric::all(&[]);
        metrics.retain(|Metric { name, json, .. }| {
            let is_free = !BUILT_IN.contains(&&**name) && !json.is_empty() && find(name).is_err();
            is_free && expression.inputs().contains(&&**name)
        });
        let is_counter =
            |name: &&str| !BUILT_IN.contains(name) && metrics.iter().all(|one| one.name != *name);
        let names = expression.inputs().into_iter().filter(is_counter);
        let found: Vec<_> = names.map(|name| (name, find(name))).collect();
        let has_all = |&pass: &usize| {
            let mut inputs = found.iter().filter_map(|(_, columns)| columns.as_ref().ok());
            inputs.all(|columns| columns.iter().any(|&column| self.pass_of(column) == pass))
        };
        let pass = (0..self.names.passes.len().max(1)).find(has_all);
        let input = |columns: &Vec<usize>| {
            if pass.is_none() && expression.is_ratio() {
                return Err("not collected: the ratio's inputs are from different passes".into());
            }
            let instance = |column: usize| {
                let (key, _) = self.names.columns.get_index(column)?;
                Some((column, Instances::split_name(&key.name).1.into()))
            };
            Ok(self.in_pass(columns, pass).into_iter().filter_map(instance).collect())
        };
        let inputs =
            found.into_iter().map(|(name, columns)| (name.into(), columns.and_then(input)));
        Derived { inputs: inputs.collect(), metrics, pass: pass.unwrap_or(0), expression }
    }

    pub(crate) fn shown(&self) -> Vec<Shown<'_>> {
        let has_sums = self.coverage.has_sums();
        let recorded = self.recorded().into_iter().map(|(name, columns)| {
            let columns = self.in_pass(&columns, None);
            let unit = Some(&*self.names.columns[columns[0]].unit).filter(|unit| !unit.is_empty());
            let unit = unit.unwrap_or_else(|| unit_of_counter(name));
            let source = match columns[..] {
                [only] => Source::Column(only),
                _ => Source::Instances(columns),
            };
            Shown { profile: self, name, unit, source, has_sums }
        });
        let derived = self.derived.iter().filter_map(|(name, text)| {
            let source = Source::Derived(self.resolve(text.parse().ok()?));
            Some(Shown { profile: self, name, unit: unit_of_counter(name), source, has_sums })
        });
        recorded.chain(derived).collect()
    }
}

impl<'a> Shown<'a> {
    pub(super) fn columns(&self) -> &[usize] {
        match &self.source {
            Source::Column(column) => std::slice::from_ref(column),
            Source::Instances(columns) => columns,
            Source::Derived(_) => &[],
        }
    }

    /// How the counter was recorded, and the time between its samples.
    pub(crate) fn kind(&self) -> (Kind, u64) {
        let column = self.columns().first().map(|&column| &self.profile.names.columns[column]);
        column.map_or((Kind::Exact, 0), |column| (column.kind, column.period_ns))
    }

    /// The counter's own columns, or the columns of its inputs.
    fn recorded(&self) -> Vec<&'a Column> {
        let inputs = match &self.source {
            Source::Derived(derived) => Some(derived.inputs.values().flatten().flatten()),
            _ => None,
        };
        let all = inputs.into_iter().flatten().map(|(column, _)| column).chain(self.columns());
        all.map(|&column| &self.profile.names.columns[column]).collect()
    }

    /// Whether a range's total is its own value and its children's totals.
    pub(crate) fn adds_up(&self) -> bool {
        let is_sum = |column: &&Column| {
            column.kind != Kind::Gauge && column.per_launch != Some(PerLaunch::Single)
        };
        !matches!(self.source, Source::Derived(_)) && self.recorded().iter().all(is_sum)
    }

    /// Whether a kernel's row has the counter's mean over the launches, weighted by their times.
    pub(crate) fn is_weighted(&self) -> bool {
        let columns = self.columns().iter().map(|&column| &self.profile.names.columns[column]);
        columns.map(|column| &column.per_launch).any(|its| *its == Some(PerLaunch::Single))
    }

    /// Whether the counter is measured for kernels.
    pub(crate) fn is_of_kernels(&self) -> bool {
        let columns = self.recorded();
        !columns.is_empty() && columns.iter().all(|column| column.per_launch.is_some())
    }

    /// The pattern of the only kernels that the counter covers.
    pub(crate) fn kernels(&self) -> Option<&'a str> {
        self.recorded().into_iter().find_map(Column::kernels)
    }

    /// Why the counter's values may be off.
    pub(crate) fn warning(&self) -> Option<&'a str> {
        self.recorded().into_iter().find_map(|column| column.warning.as_deref())
    }

    /// What the counter's values come with: a warning, or the kernels that they cover.
    pub(crate) fn caveat(&self) -> Option<String> {
        let kernels =
            self.kernels().map(|pattern| format!("only of the kernels that match {pattern}"));
        self.warning()
            .map(String::from)
            .into_iter()
            .chain(kernels)
            .reduce(|a, b| format!("{a}; {b}"))
    }

    /// What the counter came to outside any range. None if there was nothing to count there.
    pub(crate) fn outside(&self) -> Option<CounterValue<'a>> {
        if self.recorded().iter().all(|column| column.per_launch.is_some()) {
            let totals = self.profile.outside_totals();
            let has_kernels = totals.gpu.as_ref()?.own.launches(0) > 0 && self.is_of_kernels();
            return Some(self.value(totals)).filter(|value| value.is_ok() || has_kernels);
        }
        let each = self.columns().iter().map(|&column| self.profile.outside(column));
        let total = each.reduce(|a, b| Some(a?.plus(b?)))??;
        Some(Ok(Figure { total, own: Some(total), shared: None, basis: Basis::Sampled }))
    }

    pub(crate) fn value(&self, totals: &Totals) -> CounterValue<'a> {
        if let Source::Derived(derived) = &self.source {
            let mut basis = Basis::Exact;
            let total = self.evaluate(derived, totals, false, &mut basis);
            let total = total.map_err(|error| match error.downcast::<Unavailable>() {
                Ok(Unavailable(reason)) => reason,
                Err(error) => format!("undefined: {error}"),
            })?;
            let own = self.evaluate(derived, totals, true, &mut basis).ok();
            return Ok(Figure { total, own, shared: None, basis });
        }
        let each = self.columns().iter().map(|&column| self.profile.column_value(column, totals));
        let sum = each.reduce(|a, b| {
            let (a, b) = (a?, b?);
            let plus = |a: Option<Number>, b: Option<Number>| Some(a?.plus(b?));
            let (own, shared) = (plus(a.own, b.own), plus(a.shared, b.shared));
            Ok(Figure { total: a.total.plus(b.total), own, shared, basis: a.basis.max(b.basis) })
        });
        sum.unwrap_or(Err("not collected".into()))
    }

    /// Evaluates a derived counter from the totals, or from the self values.
    fn evaluate(
        &self,
        derived: &Derived,
        totals: &Totals,
        is_own: bool,
        basis: &mut Basis,
    ) -> Result<Number> {
        let missing = |reason: String| anyhow!(Unavailable(reason));
        let value = derived.expression.evaluate(|name| {
            if let Some(metric) = derived.metrics.iter().find(|metric| metric.name == name) {
                return match metric.measured(&Subject::of(self.profile, totals)) {
                    Cell::Exact(number) if !is_own => Ok(number.to_f64().into()),
                    Cell::Unknown(reason) => Err(missing(reason.into())),
                    _ => Err(missing(format!("not collected: the range has no exact {name}"))),
                };
            }
            let Some(input) = derived.inputs.get(name) else {
                let value = match name {
                    "gpu_ns" => self.profile.whole_gpu_ns(totals, is_own).map(|ns| ns as f64),
                    _ => totals.built_in(name, derived.pass, is_own),
                };
                let value = value.map(Instances::from);
                return value
                    .ok_or_else(|| missing(format!("not collected: the range has no {name}")));
            };
            let mut instances = Instances::default();
            for (column, instance) in input.as_ref().map_err(|reason| missing(reason.clone()))? {
                let figure = self.profile.column_value(*column, totals);
                let figure = figure.map_err(|reason| missing(reason.into()))?;
                *basis = figure.basis.max(*basis);
                // Other inputs cover all of the range's time, so this input has to as well.
                let has_shared_part = figure.basis == Basis::Shared
                    && self.profile.names.columns[*column].kind == Kind::Cumulative;
                let value = match (is_own, has_shared_part) {
                    (false, false) => Some(figure.total),
                    (false, true) => figure.shared.map(|shared| figure.total.plus(shared)),
                    (true, _) => figure.own.filter(|_| !has_shared_part),
                };
                instances.add(instance, value.context("no self value")?.to_f64());
            }
            Ok(instances)
        });
        value.map(Number::Float)
    }
}

/// An input's reason, which becomes the result's.
#[derive(Debug)]
struct Unavailable(String);

impl std::fmt::Display for Unavailable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
