//! One call, and the sum of many. A counter that missed any call has no total.

use super::{Number, Profile};

/// The fields of a call that the report uses.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fields {
    pub(crate) flops: Option<Number>,
    pub(crate) bytes: Option<Number>,
    /// An index into [`Profile::by_values`].
    pub(crate) by: Option<usize>,
}

impl Fields {
    /// These, and the `earlier` ones that they do not replace.
    pub(crate) fn or(self, earlier: Self) -> Self {
        Self {
            flops: self.flops.or(earlier.flops),
            bytes: self.bytes.or(earlier.bytes),
            by: self.by.or(earlier.by),
        }
    }
}

/// One counter in one call: its total and self value, or an index into [`Profile::reasons`].
pub(crate) type Counted = Result<(u64, u64), usize>;

pub(crate) struct Call<'a> {
    pub(crate) total_ns: u64,
    pub(crate) self_ns: u64,
    pub(crate) fields: &'a Fields,
    /// By index into [`Profile::counters`].
    pub(crate) counters: &'a [(usize, Counted)],
}

/// The sum of `flops` or `bytes`, and the time of the calls that had the field.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub(crate) sum: Number,
    ns: u64,
}

impl Work {
    fn add(work: &mut Option<Self>, amount: Option<Number>, ns: u64) {
        if let Some(amount) = amount {
            let before = work.unwrap_or(Self { sum: Number::Integer(0), ns: 0 });
            *work = Some(Self { sum: before.sum.plus(amount), ns: before.ns.saturating_add(ns) });
        }
    }

    pub(crate) fn per_second(self) -> Option<f64> {
        Some(self.sum.to_f64() * 1e9 / self.ns as f64).filter(|rate| rate.is_finite())
    }
}

#[derive(Clone, Default)]
struct CounterTotal {
    calls: u64,
    total: u64,
    own: u64,
    reason: Option<usize>,
}

pub(crate) enum CounterValue<'a> {
    Exact { total: u64, own: u64 },
    Unavailable(&'a str),
}

#[derive(Clone, Default)]
pub(crate) struct Totals {
    pub(crate) calls: u64,
    pub(crate) open: u64,
    pub(crate) total_ns: u64,
    pub(crate) self_ns: u64,
    min_ns: u64,
    max_ns: u64,
    /// `flops`, then `bytes`. Few rows have either.
    work: Option<Box<[Option<Work>; 2]>>,
    counters: Vec<CounterTotal>,
}

impl Totals {
    #[inline]
    pub(super) fn add(&mut self, call: &Call<'_>) {
        self.min_ns = if self.calls == 0 { call.total_ns } else { self.min_ns.min(call.total_ns) };
        self.max_ns = self.max_ns.max(call.total_ns);
        self.calls += 1;
        self.total_ns = self.total_ns.saturating_add(call.total_ns);
        self.self_ns = self.self_ns.saturating_add(call.self_ns);
        if call.fields.flops.is_some() || call.fields.bytes.is_some() {
            let [flops, bytes] = &mut **self.work.get_or_insert_default();
            Work::add(flops, call.fields.flops, call.total_ns);
            Work::add(bytes, call.fields.bytes, call.total_ns);
        }
        for &(index, counted) in call.counters {
            if self.counters.len() <= index {
                self.counters.resize_with(index + 1, CounterTotal::default);
            }
            let sum = &mut self.counters[index];
            match counted {
                Ok((total, own)) => {
                    sum.calls += 1;
                    (sum.total, sum.own) =
                        (sum.total.saturating_add(total), sum.own.saturating_add(own));
                }
                Err(reason) => sum.reason = sum.reason.or(Some(reason)),
            }
        }
    }

    pub(crate) fn min_ns(&self) -> Option<u64> {
        (self.calls > 0).then_some(self.min_ns)
    }

    pub(crate) fn max_ns(&self) -> Option<u64> {
        (self.calls > 0).then_some(self.max_ns)
    }

    pub(crate) fn flops(&self) -> Option<Work> {
        self.work.as_ref()?[0]
    }

    pub(crate) fn bytes(&self) -> Option<Work> {
        self.work.as_ref()?[1]
    }

    pub(crate) fn counter<'a>(&self, profile: &'a Profile, index: usize) -> CounterValue<'a> {
        match self.counters.get(index) {
            _ if self.calls == 0 => {
                CounterValue::Unavailable("not collected: no call of this range ended")
            }
            Some(&CounterTotal { reason: Some(reason), .. }) => {
                CounterValue::Unavailable(&profile.reasons[reason])
            }
            Some(sum) if sum.calls == self.calls => {
                CounterValue::Exact { total: sum.total, own: sum.own }
            }
            _ => CounterValue::Unavailable("not collected: some processes were not asked for it"),
        }
    }
}
