//! How a range's time is divided between ranks, or between threads.

use serde::{Deserialize, Serialize};

/// The time of each rank or thread that ended a call, in the order of their numbers.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Times(pub(crate) Vec<(u64, u64)>);

pub(crate) struct Spread {
    pub(crate) count: u64,
    pub(crate) min_ns: u64,
    pub(crate) mean_ns: u64,
    pub(crate) max_ns: u64,
    pub(crate) slowest: u64,
}

impl Times {
    #[inline(always)]
    pub(super) fn add(&mut self, who: u64, ns: u64) {
        match self.0.last_mut() {
            Some((last, sum)) if *last == who => *sum = sum.saturating_add(ns),
            _ => self.add_elsewhere(who, ns),
        }
    }

    #[inline(never)]
    fn add_elsewhere(&mut self, who: u64, ns: u64) {
        match self.0.binary_search_by_key(&who, |&(other, _)| other) {
            Ok(index) => self.0[index].1 = self.0[index].1.saturating_add(ns),
            Err(index) => self.0.insert(index, (who, ns)),
        }
    }

    /// The median time. With an even number of times, the mean of the middle two.
    pub(crate) fn median_ns(&self) -> Option<u64> {
        crate::median(self.0.iter().map(|&(_, ns)| ns))
    }

    pub(crate) fn spread(&self) -> Option<Spread> {
        let times = self.0.iter().map(|&(_, ns)| ns);
        let &(slowest, max_ns) = self.0.iter().rev().max_by_key(|(_, ns)| *ns)?;
        let (count, min_ns) = (self.0.len() as u64, times.clone().min()?);
        let mean_ns = (times.map(u128::from).sum::<u128>() / u128::from(count)) as u64;
        Some(Spread { count, min_ns, mean_ns, max_ns, slowest })
    }
}
