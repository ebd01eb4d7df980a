//! One number of one path over a side's runs, and when its change is more than their noise.

use crate::event::Number;
use serde::Serialize;

/// When a change fails a build.
#[derive(Clone, Copy)]
pub struct Threshold {
    /// A number may get worse by this much.
    pub percent: f64,
    /// And a time by any amount while it stays under this.
    pub floor_ns: u64,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Sample {
    pub(super) median: Number,
    /// From the lower quartile to the upper one. Of four runs or fewer, from the least to the most.
    pub(super) spread: f64,
    #[serde(skip)]
    quartiles: [f64; 2],
}

impl Sample {
    /// None unless every run has the number.
    pub(super) fn of(runs: impl Iterator<Item = Option<Number>>) -> Option<Self> {
        let mut values: Vec<_> = runs.collect::<Option<_>>()?;
        values.sort_unstable();
        let last = values.len().checked_sub(1)?;
        let median = match (values[last / 2], values[last.div_ceil(2)]) {
            (Number::Integer(a), Number::Integer(b)) => Number::Integer(a.midpoint(b)),
            (a, b) => Number::Float(a.to_f64().midpoint(b.to_f64())),
        };
        let quartiles = [values[last / 4], values[last - last / 4]].map(Number::to_f64);
        Some(Self { median, spread: quartiles[1] - quartiles[0], quartiles })
    }
}

/// None where there was nothing before.
pub(super) fn percent(sides: [Number; 2]) -> Option<f64> {
    let [before, after] = sides.map(Number::to_f64);
    (before != 0.0).then(|| 100.0 * (after - before) / before)
}

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Passes,
    /// Beyond the threshold, but within the runs' spread.
    Noise,
    Fails,
}

impl Threshold {
    /// `is_time` brings in the floor, and a rate gets worse as it falls.
    pub(super) fn judge(
        &self,
        [before, after]: [Sample; 2],
        is_time: bool,
        is_rate: bool,
    ) -> Verdict {
        let [old, new] = [before, after].map(|side| side.median.to_f64());
        let [better, worse] = if is_rate { [after, before] } else { [before, after] };
        let change = worse.median.to_f64() - better.median.to_f64();
        if change * 100.0 <= old.abs() * self.percent || (is_time && new < self.floor_ns as f64) {
            Verdict::Passes
        } else if change > before.spread.max(after.spread)
            && worse.quartiles[0] > better.quartiles[1]
        {
            Verdict::Fails
        } else {
            Verdict::Noise
        }
    }
}
