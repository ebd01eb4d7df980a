//! One call, and the sum of many. A counter that missed any call has no total.

use super::gpu::slot;
use super::saved::Places;
use super::{Fields, GpuTotals, Number, Origin};
use serde::{Deserialize, Serialize};

/// One counter, in one call or summed. Only a sampled one has more than a total and a self value.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Amount {
    /// Without what was shared.
    pub(crate) total: i128,
    pub(crate) own: i128,
    pub(crate) shared: i128,
    /// How long samples covered: in all, without children, and while it was shared.
    pub(crate) ns: u64,
    pub(crate) own_ns: u64,
    pub(crate) shared_ns: u64,
    /// How long they did not, and the reason if one is known.
    pub(crate) missed_ns: u64,
    pub(crate) lost: Option<usize>,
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
        };
    }
}

/// One counter in one call, or an index into `Profile::reasons`.
pub(crate) type Counted = Result<Amount, usize>;

pub(crate) struct Call<'a> {
    pub(crate) origin: &'a Origin,
    /// The thread that it began on, and when.
    pub(crate) start: (u32, u64),
    /// Whether it could stop on any thread.
    pub(crate) is_started: bool,
    /// Each thread that it was open on, from when and until when.
    pub(crate) spans: &'a [(u32, u64, u64)],
    pub(crate) total_ns: u64,
    pub(crate) self_ns: u64,
    pub(crate) fields: &'a Fields,
    /// By index into `Profile::columns`.
    pub(crate) counters: &'a [(usize, Counted)],
    /// Its self values again, by index into `Profile::accounts`.
    pub(crate) shares: &'a [(usize, i128)],
}

/// At least one call, summed.
pub(crate) struct Calls<'a> {
    pub(crate) count: u64,
    pub(crate) total_ns: u64,
    pub(crate) self_ns: u64,
    pub(crate) min_ns: u64,
    pub(crate) max_ns: u64,
    /// `flops`, then `bytes`.
    pub(crate) work: [Option<Work>; 2],
    pub(crate) counters: &'a [(usize, Counted)],
}

/// The sum of `flops` or `bytes`, and the time of the calls that had the field.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Work {
    pub(crate) sum: Number,
    pub(crate) ns: u64,
}

impl Work {
    pub(crate) const NOT_FINITE: &str = "undefined: a call gave NaN or infinity";

    fn add_to(self, work: &mut Option<Self>) {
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

#[derive(Clone, Default, Serialize, Deserialize)]
struct CounterTotal {
    calls: u64,
    amount: Amount,
    reason: Option<usize>,
}

/// Why a counter has no total.
pub(super) enum Missing {
    Reason(usize),
    NoCall,
    SomeCalls,
}

#[derive(Clone, Default, Serialize, Deserialize)]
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
    /// The calls, total time and self time of each pass after the first.
    later_passes: Vec<[u64; 3]>,
    /// Each rank's total time, in the order of ranks.
    pub(crate) ranks: Vec<(u64, u64)>,
    pub(crate) gpu: Option<Box<GpuTotals>>,
    /// Whether a call was a start/stop range that was never polled, and so could launch nothing.
    #[serde(default)]
    pub(crate) has_unpolled: bool,
}

impl Totals {
    #[inline]
    pub(super) fn add(&mut self, call: &Call<'_>) {
        let Call { total_ns, self_ns, fields, counters, .. } = *call;
        let work = |sum: Option<Number>| sum.map(|sum| Work { sum, ns: total_ns });
        let (work, min_ns, max_ns) = ([work(fields.flops), work(fields.bytes)], total_ns, total_ns);
        let one = Calls { count: 1, total_ns, self_ns, min_ns, max_ns, work, counters };
        self.add_calls(call.origin, &one);
    }

    #[inline(always)]
    pub(super) fn add_calls(&mut self, origin: &Origin, calls: &Calls<'_>) {
        match origin.pass.checked_sub(1) {
            None => self.add_time_and_work(origin, calls),
            Some(index) => {
                let more = [calls.count, calls.total_ns, calls.self_ns];
                for (sum, more) in slot(&mut self.later_passes, index).iter_mut().zip(more) {
                    *sum = sum.saturating_add(more);
                }
            }
        }
        for (index, counted) in calls.counters {
            if self.counters.len() <= *index {
                self.counters.resize_with(index + 1, CounterTotal::default);
            }
            let sum = &mut self.counters[*index];
            match counted {
                Ok(amount) => {
                    sum.calls = sum.calls.saturating_add(calls.count);
                    sum.amount.add(amount);
                }
                Err(reason) => sum.reason = sum.reason.or(Some(*reason)),
            }
        }
    }

    #[inline(always)]
    fn add_time_and_work(&mut self, origin: &Origin, calls: &Calls<'_>) {
        self.min_ns = if self.calls == 0 { calls.min_ns } else { self.min_ns.min(calls.min_ns) };
        self.max_ns = self.max_ns.max(calls.max_ns);
        self.calls = self.calls.saturating_add(calls.count);
        self.total_ns = self.total_ns.saturating_add(calls.total_ns);
        self.self_ns = self.self_ns.saturating_add(calls.self_ns);
        if let Some(rank) = origin.rank {
            self.add_to_rank(rank, calls.total_ns);
        }
        self.add_work(&calls.work);
    }

    #[inline(always)]
    fn add_work(&mut self, both: &[Option<Work>; 2]) {
        for (index, work) in both.iter().enumerate() {
            work.inspect(|work| work.add_to(&mut self.work.get_or_insert_default()[index]));
        }
    }

    /// Adds the totals of a file. None at an index that leads nowhere.
    pub(super) fn merge(&mut self, more: &Self, places: &Places<'_>) -> Option<()> {
        self.min_ns = [self.min_ns(), more.min_ns()].into_iter().flatten().min().unwrap_or(0);
        self.max_ns = self.max_ns.max(more.max_ns);
        let ours = [&mut self.calls, &mut self.open, &mut self.total_ns, &mut self.self_ns];
        let add = |(sum, more): (&mut u64, u64)| *sum = sum.saturating_add(more);
        ours.into_iter().zip([more.calls, more.open, more.total_ns, more.self_ns]).for_each(add);
        for (index, pass) in more.later_passes.iter().enumerate() {
            slot(&mut self.later_passes, index).iter_mut().zip(*pass).for_each(add);
        }
        self.has_unpolled |= more.has_unpolled;
        more.work.iter().for_each(|both| self.add_work(both));
        let reason = |theirs: Option<usize>| {
            theirs.map_or(Some(None), |index| places.reasons.get(index).copied().map(Some))
        };
        for (index, counter) in more.counters.iter().enumerate() {
            let sum = slot(&mut self.counters, *places.columns.get(index)?);
            sum.amount.add(&Amount { lost: reason(counter.amount.lost)?, ..counter.amount });
            (sum.calls, sum.reason) =
                (sum.calls.saturating_add(counter.calls), sum.reason.or(reason(counter.reason)?));
        }
        more.ranks.iter().for_each(|&(rank, ns)| self.add_to_rank(rank, ns));
        if let Some(gpu) = &more.gpu {
            let own = &mut self.gpu.get_or_insert_default().own;
            own.add(
                &gpu.own,
                |column| places.columns.get(column).copied(),
                |name| places.names.get(name as usize).copied(),
            )?;
        }
        Some(())
    }

    /// In any pass, ended or not, or known only by their GPU work.
    pub(crate) fn has_calls(&self) -> bool {
        self.calls > 0 || self.open > 0 || !self.later_passes.is_empty() || self.gpu.is_some()
    }

    fn in_pass(&self, pass: usize) -> [u64; 3] {
        match pass.checked_sub(1) {
            None => [self.calls, self.total_ns, self.self_ns],
            Some(index) => self.later_passes.get(index).copied().unwrap_or_default(),
        }
    }

    pub(super) fn calls_in(&self, pass: usize) -> u64 {
        self.in_pass(pass)[0]
    }

    /// What an expression means by `calls`, `total_ns`, `flops` or `bytes`.
    pub(super) fn built_in(&self, name: &str, pass: usize, is_own: bool) -> Option<f64> {
        let [calls, total_ns, self_ns] =
            Some(self.in_pass(pass)).filter(|[calls, ..]| *calls > 0)?;
        match name {
            "calls" => Some(calls as f64),
            "total_ns" => Some(if is_own { self_ns } else { total_ns } as f64),
            // A field does not say how much of it was the children's.
            _ if is_own && self_ns != total_ns => None,
            "flops" => self.flops()?.total().map(Number::to_f64),
            "bytes" => self.bytes()?.total().map(Number::to_f64),
            _ => None,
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

    pub(super) fn amount(&self, column: usize, pass: usize) -> Result<&Amount, Missing> {
        match self.counters.get(column) {
            _ if self.calls_in(pass) == 0 => Err(Missing::NoCall),
            Some(&CounterTotal { reason: Some(reason), .. }) => Err(Missing::Reason(reason)),
            Some(sum) if sum.calls == self.calls_in(pass) => Ok(&sum.amount),
            _ => Err(Missing::SomeCalls),
        }
    }
}
