//! From the sampler's records to one curve for each counter of each device.
//!
//! A count grows evenly from one sample to the next, and a gauge stands at the mean of the two.

use super::blocks::Index;
use super::chunks::each_record;
use super::clock::{Clock, Stretch};
use crate::analyses::samples::Chart;
use crate::feed::Feed;
use crate::names::{GAUGE_SCALE, Kind};
use rangemark_format::record;
use std::fs::File;
use std::io;

/// Keeps a gauge's integral within 128 bits.
const HIGHEST_LEVEL: f64 = 1e15;

/// One sampled counter of one device, as a recording declares it.
pub(super) struct Declared {
    pub(super) column: usize,
    pub(super) device: String,
    pub(super) wraps_at: u64,
    pub(super) period_ns: u64,
}

#[derive(Clone, Copy)]
struct Segment {
    from: u64,
    until: u64,
    amount: i128,
}

impl Segment {
    /// The part of the amount before `time`, which lies inside the segment.
    fn until(&self, time: u64) -> i128 {
        let (part, whole) = (i128::from(time - self.from), i128::from(self.until - self.from));
        self.amount
            .checked_mul(part)
            .map_or_else(|| self.amount / whole * part, |product| product / whole)
    }
}

/// One process's samples of one counter of one device.
#[derive(Default)]
pub(super) struct Series {
    segments: Vec<Segment>,
    /// The time and value of the latest sample.
    pub(super) last: Option<(u64, u64)>,
    /// An index into `Names::reasons`.
    pub(super) lost: Option<usize>,
}

impl Series {
    /// A count that runs backwards without wrapping has been reset, which leaves a gap.
    fn add(&mut self, until: u64, value: u64, kind: Kind, wraps_at: u64) {
        let Some((from, before)) = self.last.replace((until, value)) else { return };
        let amount = match kind {
            Kind::Gauge => Some(f64::from_bits(before).midpoint(f64::from_bits(value)))
                .filter(|level| level.abs() <= HIGHEST_LEVEL)
                .map(|level| (level * GAUGE_SCALE * (until - from) as f64) as i128),
            _ if value >= before => Some((value - before).into()),
            _ => (before < wraps_at).then(|| (wraps_at - before + value).into()),
        };
        self.segments.extend(amount.map(|amount| Segment { from, until, amount }));
    }

    /// The mean time between samples.
    pub(super) fn period_ns(&self) -> u64 {
        let time: u64 = self.segments.iter().map(|segment| segment.until - segment.from).sum();
        time.checked_div(self.segments.len() as u64).unwrap_or(0)
    }
}

/// One series for each counter and device that the file declares. Says too whether every record could be read.
pub(super) fn read(
    file: &File,
    index: &Index,
    clock: &Clock,
    feed: &mut Feed,
) -> io::Result<(Vec<Series>, bool)> {
    let mut series: Vec<_> = index.series.iter().map(|_| Series::default()).collect();
    let mut stretch = Stretch::default();
    let is_whole = each_record(file, &index.sample_chunks, |kind, ticks, mut payload| {
        if kind == record::SAMPLE {
            let number = payload.index()?;
            let Declared { column, wraps_at, .. } = *index.series.get(number)?;
            let (series, kind) = (&mut series[number], feed.names.columns[column].kind);
            let time = clock.ns(ticks, &mut stretch).max(series.last.unwrap_or_default().0);
            series.add(time, payload.wide()?, kind, wraps_at);
        } else if kind == record::SERIES_LOST {
            let series = series.get_mut(payload.index()?)?;
            series.lost = Some(feed.names.reason(&payload.text()?));
        }
        Some(())
    })?;
    Ok((series, is_whole))
}

/// A device's counter over time, read from the earliest instant to the latest.
#[derive(Default)]
pub(super) struct Curve {
    segments: Vec<Segment>,
    next: usize,
    /// The amount and the time of the segments before the next segment.
    passed: (i128, u64),
}

impl Curve {
    /// Where several processes sampled the device, the series that began earlier counts until it ends.
    pub(super) fn merge(mut all: Vec<Series>) -> Self {
        all.sort_by_key(|series| series.segments.first().map(|segment| segment.from));
        let mut segments = Vec::<Segment>::new();
        for series in all {
            let end = segments.last().map_or(0, |last| last.until);
            segments.extend(series.segments.into_iter().filter_map(|segment| {
                if segment.from >= end {
                    return Some(segment);
                }
                let amount = (segment.until > end).then(|| segment.amount - segment.until(end))?;
                Some(Segment { from: end, amount, ..segment })
            }));
        }
        Self { segments, ..Self::default() }
    }

    /// The level, or the count per second, of an amount over a time.
    fn rate(amount: i128, ns: u64, kind: Kind) -> Option<f64> {
        let scale = if kind == Kind::Gauge { 1.0 / GAUGE_SCALE } else { 1e9 };
        (ns > 0).then(|| amount as f64 * scale / ns as f64)
    }

    /// The start and rate of each piece between two samples.
    pub(super) fn rates(&self, kind: Kind) -> impl Iterator<Item = (u64, f64)> {
        self.segments.iter().filter_map(move |piece| {
            Some((piece.from, Self::rate(piece.amount, piece.until - piece.from, kind)?))
        })
    }

    /// The curve as a chart, whose times are on the recordings' own clock.
    pub(super) fn chart(&mut self, kind: Kind) -> Chart {
        const POINTS: usize = 240;
        let (Some(first), Some(last)) = (self.segments.first(), self.segments.last()) else {
            return Chart::default();
        };
        let (start_ns, points) = (first.from, self.segments.len().min(POINTS) as u64);
        let (step_ns, mut before) = ((last.until - start_ns).div_ceil(points), (0i128, 0));
        let point = |index: u64| {
            let (now, (amount, ns)) =
                (self.at(start_ns.saturating_add(index.saturating_mul(step_ns))), before);
            before = now;
            Self::rate(now.0.wrapping_sub(amount), now.1 - ns, kind).map(|rate| rate as f32)
        };
        let values = (1..=points).map(point).collect();
        (self.next, self.passed) = Default::default();
        Chart { start_ns, step_ns, values }
    }

    /// The amount up to `time`, which must not decrease, and how long samples covered until then.
    pub(super) fn at(&mut self, time: u64) -> (i128, u64) {
        while let Some(segment) = self.segments.get(self.next).filter(|next| next.until <= time) {
            self.passed.0 = self.passed.0.wrapping_add(segment.amount);
            self.passed.1 += segment.until - segment.from;
            self.next += 1;
        }
        match self.segments.get(self.next).filter(|next| next.from < time) {
            Some(segment) => (
                self.passed.0.wrapping_add(segment.until(time)),
                self.passed.1 + (time - segment.from),
            ),
            None => self.passed,
        }
    }
}
