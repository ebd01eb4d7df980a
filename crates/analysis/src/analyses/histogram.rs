//! The durations of a path's calls, in memory that does not grow with their number.
//!
//! The first few are kept as they are. After that each doubling of time has 64 buckets, so the
//! middle of a bucket is within 0.8% of every duration in it.

use serde::{Deserialize, Serialize};

const KEPT_EXACTLY: usize = 64;
const BITS: u32 = 6;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(u64, u32)>", into = "Vec<(u64, u32)>")]
pub(crate) struct Histogram {
    few: Vec<u64>,
    /// The number of the first bucket that has a count.
    first: usize,
    counts: Vec<u32>,
}

#[inline(always)]
fn bucket(ns: u64) -> usize {
    let shift = (ns | 1 << BITS).ilog2() - BITS;
    ((shift as usize) << BITS) + (ns >> shift) as usize
}

/// A bucket's first duration, and how many durations the bucket spans.
fn extent(bucket: usize) -> [u64; 2] {
    let shift = (bucket >> BITS).saturating_sub(1);
    [((bucket - (shift << BITS)) as u64) << shift, 1 << shift]
}

fn middle(bucket: usize) -> u64 {
    let [start, width] = extent(bucket);
    start + width / 2
}

impl Histogram {
    #[inline(always)]
    pub(crate) fn add(&mut self, ns: u64, count: u32) {
        match self.counts.get_mut(bucket(ns).wrapping_sub(self.first)) {
            Some(sum) => *sum = sum.saturating_add(count),
            None => self.grow(ns, count),
        }
    }

    #[cold]
    fn grow(&mut self, ns: u64, count: u32) {
        if self.counts.is_empty() && self.few.len() + count as usize <= KEPT_EXACTLY {
            return self.few.extend(std::iter::repeat_n(ns, count as usize));
        }
        let wanted = bucket(ns);
        let before = if self.counts.is_empty() { wanted } else { self.first };
        self.first = before.min(wanted);
        self.counts.splice(..0, std::iter::repeat_n(0, before - self.first));
        *crate::slot(&mut self.counts, wanted - self.first) = count;
        std::mem::take(&mut self.few).into_iter().for_each(|ns| self.add(ns, 1));
    }

    /// Each duration with its number of calls, the shortest first.
    pub(crate) fn bars(&self) -> Vec<(u64, u32)> {
        let buckets = self.counts.iter().zip(self.first..).filter(|(count, _)| **count > 0);
        let buckets = buckets.map(|(&count, bucket)| (middle(bucket), count));
        let mut bars = Vec::from_iter(self.few.iter().map(|&ns| (ns, 1)).chain(buckets));
        bars.sort_unstable();
        bars
    }

    /// The edges and the counts of at most `most` bars, each of as many buckets as the others.
    pub(crate) fn coarser(&self, most: usize) -> Option<(Vec<u64>, Vec<u64>)> {
        let bars = self.bars();
        let [first, last] = [bars.first()?, bars.last()?].map(|&(ns, _)| bucket(ns));
        let width = (last - first) / most + 1;
        let mut counts = vec![0; (last - first) / width + 1];
        bars.iter()
            .for_each(|&(ns, count)| counts[(bucket(ns) - first) / width] += u64::from(count));
        let edge = |bar: usize| extent((first + bar * width).min(bucket(u64::MAX)))[0];
        Some(((0..=counts.len()).map(edge).collect(), counts))
    }

    pub(crate) fn count(&self) -> u64 {
        self.few.len() as u64 + self.counts.iter().copied().map(u64::from).sum::<u64>()
    }

    pub(crate) fn merge(&mut self, more: &Self) {
        let buckets = more.counts.iter().zip(more.first..).filter(|(count, _)| **count > 0);
        buckets.for_each(|(&count, bucket)| self.add(middle(bucket), count));
        more.few.iter().for_each(|&ns| self.add(ns, 1));
    }

    /// The shortest duration that at least this share of the calls did not exceed.
    pub(crate) fn percentile(&self, percent: u64) -> Option<u64> {
        let (wanted, mut so_far) = ((self.count() * percent).div_ceil(100), 0);
        self.bars().into_iter().find_map(|(ns, count)| {
            so_far += u64::from(count);
            (so_far >= wanted).then_some(ns)
        })
    }
}

impl From<Vec<(u64, u32)>> for Histogram {
    fn from(bars: Vec<(u64, u32)>) -> Self {
        let mut histogram = Self::default();
        bars.into_iter().for_each(|(ns, count)| histogram.add(ns, count));
        histogram
    }
}

impl From<Histogram> for Vec<(u64, u32)> {
    fn from(histogram: Histogram) -> Self {
        histogram.bars()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buckets_middle_is_within_one_percent_of_any_duration() {
        let edges = (0..64).flat_map(|bits| [(1 << bits) - 1, 1 << bits, u64::MAX >> bits]);
        for ns in (0..70_000).chain(edges) {
            assert!(middle(bucket(ns)).abs_diff(ns) <= ns / 128, "{ns}");
            assert_eq!(bucket(middle(bucket(ns))), bucket(ns));
        }
    }
}
