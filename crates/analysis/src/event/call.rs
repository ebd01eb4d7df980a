//! One call as a reader gives it, and calls that are known only by their sums.

use super::Number;
use crate::names::Fields;
use serde::{Deserialize, Serialize};

/// One counter, in one call or summed. Only a sampled counter has more than a total and a self value.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Amount {
    /// The total, without what was shared.
    pub(crate) total: i128,
    pub(crate) own: i128,
    pub(crate) shared: i128,
    /// How long samples covered: in all, without children, and while the device was shared.
    pub(crate) ns: u64,
    pub(crate) own_ns: u64,
    pub(crate) shared_ns: u64,
    /// How long samples were missing, and the reason if one is known.
    pub(crate) missed_ns: u64,
    pub(crate) lost: Option<usize>,
    /// What other threads counted under the call's path. For such a counter, `lost` is why some thread did not count.
    #[serde(default)]
    pub(crate) elsewhere: i128,
}

impl Amount {
    #[inline]
    pub(crate) fn add(&mut self, more: &Self) {
        *self = Self {
            total: self.total.saturating_add(more.total),
            own: self.own.saturating_add(more.own),
            shared: self.shared.saturating_add(more.shared),
            ns: self.ns.saturating_add(more.ns),
            own_ns: self.own_ns.saturating_add(more.own_ns),
            shared_ns: self.shared_ns.saturating_add(more.shared_ns),
            missed_ns: self.missed_ns.saturating_add(more.missed_ns),
            lost: self.lost.or(more.lost),
            elsewhere: self.elsewhere.saturating_add(more.elsewhere),
        };
    }
}

/// One counter in one call, or an index into `Names::reasons`.
pub(crate) type Counted = Result<Amount, usize>;

pub(crate) struct Call<'a> {
    /// The thread that the call began on, and when.
    pub(crate) start: (u32, u64),
    /// Whether the call could stop on any thread.
    pub(crate) is_started: bool,
    /// Each thread that the call was open on, from when and until when.
    pub(crate) spans: &'a [(u32, u64, u64)],
    pub(crate) total_ns: u64,
    pub(crate) self_ns: u64,
    /// If the call ran in polls or entries: the sum of their self times, which has no pauses.
    pub(crate) polled_ns: Option<u64>,
    pub(crate) fields: &'a Fields,
    /// By index into `Names::columns`.
    pub(crate) counters: &'a [(usize, Counted)],
    /// The call's self values again, by the number of an [`Event::Account`](super::Event::Account).
    pub(crate) shares: &'a [(usize, i128)],
}

/// At least one call, summed.
pub(crate) struct Sums<'a> {
    pub(crate) count: u64,
    pub(crate) total_ns: u64,
    pub(crate) self_ns: u64,
    pub(crate) min_ns: u64,
    pub(crate) max_ns: u64,
    /// `flops`, then `bytes`.
    pub(crate) work: [Option<FieldSum>; 2],
    pub(crate) counters: &'a [(usize, Counted)],
}

/// The sum of `flops` or `bytes`, and the time of the calls that had the field.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct FieldSum {
    pub(crate) sum: Number,
    pub(crate) ns: u64,
}

impl FieldSum {
    pub(crate) const NOT_FINITE: &str = "undefined: a call gave NaN or infinity";

    pub(crate) fn add_to(self, work: &mut Option<Self>) {
        let before = work.unwrap_or(Self { sum: Number::Integer(0), ns: 0 });
        *work =
            Some(Self { sum: before.sum.plus(self.sum), ns: before.ns.saturating_add(self.ns) });
    }

    /// None if some call's value was NaN or infinite.
    pub(crate) fn total(self) -> Option<Number> {
        self.sum.to_f64().is_finite().then_some(self.sum)
    }

    pub(crate) fn per_second(self) -> Option<f64> {
        Some(self.sum.to_f64() * 1e9 / self.ns as f64).filter(|rate| rate.is_finite())
    }
}
