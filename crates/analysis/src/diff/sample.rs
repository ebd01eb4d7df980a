//! One number of one path over a side's runs.

use crate::event::Number;
use crate::table::Cell;
use serde::Serialize;

#[derive(Clone, Copy, Serialize)]
pub(super) struct Sample {
    pub(super) median: Number,
    /// The distance between the quartiles. With four runs or fewer, the distance from the least to the most.
    pub(super) spread: f64,
    /// Whether some run has only a lower bound.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) at_least: bool,
    #[serde(skip)]
    pub(super) quartiles: [f64; 2],
}

impl Sample {
    /// None unless every run has the number.
    pub(super) fn of(runs: impl Iterator<Item = Cell>) -> Option<Self> {
        let mut at_least = false;
        let numbers = runs.map(|cell| {
            at_least |= cell.exact().is_none();
            cell.number()
        });
        let mut values: Vec<_> = numbers.collect::<Option<_>>()?;
        values.sort_unstable();
        let last = values.len().checked_sub(1)?;
        let median = match (values[last / 2], values[last.div_ceil(2)]) {
            (Number::Integer(a), Number::Integer(b)) => Number::Integer(a.midpoint(b)),
            (a, b) => Number::Float(a.to_f64().midpoint(b.to_f64())),
        };
        let quartiles = [values[last / 4], values[last - last / 4]].map(Number::to_f64);
        Some(Self { median, spread: quartiles[1] - quartiles[0], at_least, quartiles })
    }

    pub(super) fn of_floats(runs: impl Iterator<Item = f64>) -> Option<Self> {
        Self::of(runs.map(|value| Cell::float(Some(value))))
    }

    pub(super) fn exact(self) -> Option<Number> {
        (!self.at_least).then_some(self.median)
    }

    pub(super) fn cell(sample: Option<Self>) -> Cell {
        sample.map_or(Cell::Blank, |it| {
            if it.at_least { Cell::AtLeast(it.median) } else { Cell::Exact(it.median) }
        })
    }
}

/// The change in percent. None where there was nothing before.
pub(super) fn percent(sides: [Number; 2]) -> Option<f64> {
    let [before, after] = sides.map(Number::to_f64);
    (before != 0.0).then(|| 100.0 * (after - before) / before)
}

/// The change of the medians in percent, if both medians are exact.
pub(super) fn change([before, after]: [Option<Sample>; 2]) -> Option<f64> {
    percent([before?.exact()?, after?.exact()?])
}

/// What was added: a lower bound if only the later figure is a lower bound, and unknown if the earlier figure is one.
pub(super) fn difference([before, after]: [Option<Sample>; 2]) -> Cell {
    let Some(earlier) = before.map_or(Some(0.0), |it| Some(it.exact()?.to_f64())) else {
        return Cell::Blank;
    };
    let added = Number::Float(after.map_or(0.0, |it| it.median.to_f64()) - earlier);
    match (before, after) {
        (None, None) => Cell::Blank,
        (_, Some(Sample { at_least: true, .. })) => Cell::AtLeast(added),
        _ => Cell::Exact(added),
    }
}
