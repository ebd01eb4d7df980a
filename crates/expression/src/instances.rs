//! One value for each instance of a counter, and arithmetic on them.

use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;

/// An instance's index in each dimension.
type Place = BTreeMap<String, u32>;

/// A counter's values. The default has none, and a plain number has one with no dimension.
#[derive(Clone, Debug, Default)]
pub struct Instances(BTreeMap<Place, f64>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Reduction {
    Sum,
    Mean,
    Min,
    Max,
}

impl Reduction {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let all = [("sum", Self::Sum), ("avr", Self::Mean), ("min", Self::Min), ("max", Self::Max)];
        all.into_iter().find(|(other, _)| *other == name).map(|(_, reduction)| reduction)
    }

    fn of(self, values: &[f64]) -> f64 {
        let each = values.iter().copied();
        match self {
            Self::Sum => each.sum(),
            Self::Mean => each.sum::<f64>() / values.len() as f64,
            Self::Min => each.fold(f64::INFINITY, f64::min),
            Self::Max => each.fold(f64::NEG_INFINITY, f64::max),
        }
    }
}

impl From<f64> for Instances {
    fn from(number: f64) -> Self {
        Self([(Place::new(), number)].into())
    }
}

impl Instances {
    /// Splits a name such as `TCC_HIT[DIMENSION_XCC=0;DIMENSION_INSTANCE=3]` before its bracket.
    pub fn split_name(name: &str) -> (&str, &str) {
        let start = name.find('[').filter(|&start| Self::place(&name[start..]).is_some());
        name.split_at(start.unwrap_or(name.len()))
    }

    fn place(suffix: &str) -> Option<Place> {
        let pairs = suffix.strip_prefix('[')?.strip_suffix(']')?.split([';', ',']);
        let pair = |pair: &str| {
            let (dimension, index) = pair.split_once('=')?;
            Some((dimension.trim().into(), index.trim().parse().ok()?))
        };
        pairs.map(pair).collect()
    }

    /// Adds to the instance that the second part of [`Self::split_name`] names.
    pub fn add(&mut self, suffix: &str, value: f64) {
        *self.0.entry(Self::place(suffix).unwrap_or_default()).or_default() += value;
    }

    /// The sum over all instances.
    pub fn sum(&self) -> f64 {
        self.0.values().sum()
    }

    /// Applies the operator instance by instance. A single value goes with each of the other side's.
    pub(crate) fn apply(&self, operator: Operator, right: &Self) -> Result<Self> {
        let at = |side: &Self, place: &Place| {
            let only = side.0.values().next().filter(|_| side.0.len() == 1);
            only.or(side.0.get(place)).copied().context("two counters have different instances")
        };
        let size = |side: &Self| (side.0.len(), side.0.keys().next().map(Place::len));
        let places = if size(self) >= size(right) { self.0.keys() } else { right.0.keys() };
        let combine = |place: &Place| {
            let (a, b) = (at(self, place)?, at(right, place)?);
            let value = match operator {
                Operator::Add => a + b,
                Operator::Subtract => a - b,
                Operator::Multiply => a * b,
                Operator::Divide => {
                    ensure!(b != 0.0, "division by zero");
                    a / b
                }
            };
            ensure!(value.is_finite(), "the result is too large");
            Ok((place.clone(), value))
        };
        places.map(combine).collect::<Result<_>>().map(Self)
    }

    /// A dimension that the counter lacks has one place, as on a device with one die.
    pub(crate) fn reduce(self, reduction: Reduction, over: Option<&[String]>) -> Result<Self> {
        ensure!(!self.0.is_empty(), "a counter has no instance");
        let mut groups = BTreeMap::<Place, Vec<f64>>::new();
        for (mut place, value) in self.0 {
            place.retain(|dimension, _| over.is_some_and(|over| !over.contains(dimension)));
            groups.entry(place).or_default().push(value);
        }
        Ok(Self(groups.into_iter().map(|(place, values)| (place, reduction.of(&values))).collect()))
    }

    /// Selecting one index takes the dimension away, so that two selections can be combined.
    pub(crate) fn select(self, dimension: &str, indexes: &[u32]) -> Result<Self> {
        let mut selected = BTreeMap::new();
        for (mut place, value) in self.0 {
            let index = place.get(dimension).with_context(|| format!("there is no {dimension}"))?;
            if indexes.contains(index) {
                place.retain(|other, _| other != dimension || indexes.len() > 1);
                selected.insert(place, value);
            }
        }
        ensure!(!selected.is_empty(), "no instance has {dimension} in {indexes:?}");
        Ok(Self(selected))
    }
}
