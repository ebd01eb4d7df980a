//! From the recorder's ticks to nanoseconds on `CLOCK_MONOTONIC`.
//!
//! Time runs straight from each clock pair to the next, so a suspended machine distorts one stretch
//! and not the whole run. After the last pair time runs at the mean rate.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Pair {
    pub(super) ticks: u64,
    pub(super) ns: u64,
}

/// One straight piece. The default holds no tick.
#[derive(Clone, Copy, Default)]
pub(super) struct Stretch {
    from_ticks: u64,
    from_ns: u64,
    until_ticks: u64,
    /// Nanoseconds per 2^40 ticks.
    rate: u64,
}

pub(super) struct Clock(Vec<Stretch>);

impl Clock {
    /// None without two clock pairs that advance.
    pub(super) fn new(all: &[Pair]) -> Option<Self> {
        let mut pairs = all.to_vec();
        pairs.dedup_by(|pair, kept| pair.ticks <= kept.ticks || pair.ns <= kept.ns);
        let &[first, .., last] = &pairs[..] else { return None };
        let rate = |a: Pair, b: Pair| {
            ((u128::from(b.ns - a.ns) << 40) / u128::from(b.ticks - a.ticks))
                .try_into()
                .unwrap_or(u64::MAX)
        };
        let stretch = |from: Pair, until_ticks, rate| Stretch {
            from_ticks: from.ticks,
            from_ns: from.ns,
            until_ticks,
            rate,
        };
        let between =
            pairs.windows(2).map(|two| stretch(two[0], two[1].ticks, rate(two[0], two[1])));
        Some(Self(between.chain([stretch(last, u64::MAX, rate(first, last))]).collect()))
    }

    /// How long this many ticks take, at the rate that held after the tick `from`.
    pub(super) fn duration_after(&self, from: u64, ticks: u64) -> u64 {
        let index = self.0.partition_point(|stretch| stretch.until_ticks <= from);
        let rate = self.0[index.min(self.0.len() - 1)].rate;
        ((u128::from(ticks) * u128::from(rate)) >> 40).try_into().unwrap_or(u64::MAX)
    }

    /// The time of the last pair.
    pub(super) fn last_ns(&self) -> u64 {
        self.0[self.0.len() - 1].from_ns
    }

    /// `current` remembers the stretch between calls, whose ticks must not decrease.
    #[inline]
    pub(super) fn ns(&self, ticks: u64, current: &mut Stretch) -> u64 {
        if ticks >= current.until_ticks {
            *current = self.0[self
                .0
                .partition_point(|stretch| stretch.until_ticks <= ticks)
                .min(self.0.len() - 1)];
        }
        let elapsed =
            (u128::from(ticks.saturating_sub(current.from_ticks)) * u128::from(current.rate)) >> 40;
        current.from_ns.saturating_add(elapsed.try_into().unwrap_or(u64::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspension_distorts_only_its_own_stretch() {
        let pairs = [(1000, 0), (3000, 1000), (1_003_000, 1100), (1_005_000, 2100)];
        let clock = Clock::new(&pairs.map(|(ticks, ns)| Pair { ticks, ns })).unwrap();
        let mut current = Stretch::default();
        let times = [2000, 3000, 1_003_000, 1_004_000].map(|ticks| clock.ns(ticks, &mut current));
        assert_eq!(times, [500, 1000, 1100, 1600]);
    }
}
