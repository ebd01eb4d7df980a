//! The sum of many calls. A counter that missed any call has no total.

use super::GpuTotals;
use super::spread::{Spread, Times};
use crate::analyses::histogram::Histogram;
use crate::event::{Amount, Call, FieldSum, Number, Origin, Precision, Sums};
use crate::names::Places;
use crate::slot;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
struct CounterTotal {
    calls: u64,
    amount: Amount,
    reason: Option<usize>,
}

/// Why a counter has no total.
pub(crate) enum Missing {
    Reason(usize),
    NoCall,
    SomeCalls,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) calls: u64,
    pub(crate) open: u64,
    /// How many marks have the path.
    #[serde(default)]
    pub(crate) marks: u64,
    pub(crate) total_ns: u64,
    pub(crate) self_ns: u64,
    min_ns: u64,
    max_ns: u64,
    /// `flops`, then `bytes`. Few rows have either.
    work: Option<Box<[Option<FieldSum>; 2]>>,
    /// The descendants' sums of `flops` and `bytes`, once the reading has ended.
    #[serde(skip)]
    inherited: Option<Box<[Option<FieldSum>; 2]>>,
    /// A bit for each precision of the flops counted from shapes: the path's own flops, and then its descendants'.
    #[serde(default)]
    precisions: u8,
    #[serde(skip)]
    inherited_precisions: u8,
    /// Whether the path or a descendant launched kernels that no `flops` stand for.
    #[serde(skip)]
    has_uncounted: bool,
    counters: Vec<CounterTotal>,
    /// The calls, total time and self time of each pass after the first.
    later_passes: Vec<[u64; 3]>,
    pub(crate) ranks: Times,
    /// A thread's number is its process's in the high half, and its own id in the low one.
    #[serde(default)]
    pub(crate) threads: Times,
    /// Like `threads`, this histogram covers only the calls that were seen one by one.
    #[serde(default)]
    durations: Histogram,
    /// In the flat view, the time of calls within others of the same name.
    #[serde(skip)]
    nested_ns: u64,
    pub(crate) gpu: Option<Box<GpuTotals>>,
    /// Whether a call was a start/stop range that was never polled, and so could launch nothing.
    #[serde(default)]
    pub(crate) has_unpolled: bool,
    /// For the calls that ran in polls or entries: their self time, and that of the polls alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    polled_ns: Option<Box<[u64; 2]>>,
}

impl Totals {
    #[inline(always)]
    pub(super) fn add(&mut self, origin: &Origin, call: &Call<'_>) {
        let Call { total_ns, self_ns, fields, counters, .. } = *call;
        let work = |sum: Option<Number>| sum.map(|sum| FieldSum { sum, ns: total_ns });
        let (work, min_ns, max_ns) = ([work(fields.flops), work(fields.bytes)], total_ns, total_ns);
        let one = Sums { count: 1, total_ns, self_ns, min_ns, max_ns, work, counters };
        self.add_calls(origin, &one);
        self.precisions |= fields.precision.map_or(0, |precision| 1 << precision as u8);
        if origin.pass == 0 {
            self.add_duration(total_ns);
            call.polled_ns.inspect(|&ns| self.add_polled([self_ns, ns]));
            self.add_to_thread(origin, call.start.0, total_ns);
        }
    }

    pub(super) fn add_polled(&mut self, more: [u64; 2]) {
        self.polled_ns
            .get_or_insert_default()
            .iter_mut()
            .zip(more)
            .for_each(|(sum, ns)| crate::add(sum, ns));
    }

    /// Its self time, in which a future or a span counts only while it is polled or entered.
    pub(crate) fn running_ns(&self) -> u64 {
        let [self_ns, polled_ns] = self.polled_ns.as_deref().copied().unwrap_or_default();
        self.self_ns.saturating_sub(self_ns).saturating_add(polled_ns)
    }

    #[inline(always)]
    pub(super) fn add_duration(&mut self, ns: u64) {
        self.durations.add(ns, 1);
    }

    #[inline(always)]
    pub(super) fn add_to_thread(&mut self, origin: &Origin, thread: u32, ns: u64) {
        self.threads.add((origin.number as u64) << 32 | u64::from(thread), ns);
    }

    #[inline(always)]
    pub(super) fn add_calls(&mut self, origin: &Origin, calls: &Sums<'_>) {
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
    fn add_time_and_work(&mut self, origin: &Origin, calls: &Sums<'_>) {
        self.min_ns = if self.calls == 0 { calls.min_ns } else { self.min_ns.min(calls.min_ns) };
        self.max_ns = self.max_ns.max(calls.max_ns);
        self.calls = self.calls.saturating_add(calls.count);
        self.total_ns = self.total_ns.saturating_add(calls.total_ns);
        self.self_ns = self.self_ns.saturating_add(calls.self_ns);
        if let Some(rank) = origin.rank {
            self.ranks.add(rank, calls.total_ns);
        }
        self.add_work(&calls.work);
    }

    #[inline(always)]
    fn add_work(&mut self, both: &[Option<FieldSum>; 2]) {
        for (index, work) in both.iter().enumerate() {
            work.inspect(|work| work.add_to(&mut self.work.get_or_insert_default()[index]));
        }
    }

    pub(super) fn add_elsewhere(&mut self, column: usize, amount: Result<i128, usize>) {
        let more =
            Amount { elsewhere: amount.unwrap_or(0), lost: amount.err(), ..Amount::default() };
        slot(&mut self.counters, column).amount.add(&more);
    }

    /// Adds the totals of a file. None at an index that leads nowhere.
    pub(crate) fn merge(&mut self, more: &Self, places: &Places) -> Option<()> {
        self.min_ns = [self.min_ns(), more.min_ns()].into_iter().flatten().min().unwrap_or(0);
        self.max_ns = self.max_ns.max(more.max_ns);
        let ours = [&mut self.calls, &mut self.open, &mut self.total_ns, &mut self.self_ns];
        let add = |(sum, more): (&mut u64, u64)| *sum = sum.saturating_add(more);
        ours.into_iter().zip([more.calls, more.open, more.total_ns, more.self_ns]).for_each(add);
        for (index, pass) in more.later_passes.iter().enumerate() {
            slot(&mut self.later_passes, index).iter_mut().zip(*pass).for_each(add);
        }
        self.has_unpolled |= more.has_unpolled;
        more.polled_ns.iter().for_each(|more| self.add_polled(**more));
        self.precisions |= more.precisions;
        crate::add(&mut self.marks, more.marks);
        more.work.iter().for_each(|both| self.add_work(both));
        let reason = |theirs| places.reason(theirs);
        for (index, counter) in more.counters.iter().enumerate() {
            let sum = slot(&mut self.counters, places.column(index)?);
            sum.amount.add(&Amount { lost: reason(counter.amount.lost)?, ..counter.amount });
            (sum.calls, sum.reason) =
                (sum.calls.saturating_add(counter.calls), sum.reason.or(reason(counter.reason)?));
        }
        more.ranks.0.iter().for_each(|&(rank, ns)| self.ranks.add(rank, ns));
        for &(thread, ns) in &more.threads.0 {
            self.threads.add(thread.wrapping_add((places.first_process as u64) << 32), ns);
        }
        self.durations.merge(&more.durations);
        self.nested_ns = self.nested_ns.saturating_add(more.nested_ns);
        if let Some(gpu) = &more.gpu {
            self.gpu.get_or_insert_default().own.add(&gpu.own, places)?;
        }
        Some(())
    }

    /// These totals without what callers of the same name already have in their totals. `uncovered` sums
    /// the calls that have no such caller.
    pub(crate) fn nested(&self, uncovered: &Self) -> Self {
        let (total_ns, mut nested) = (uncovered.total_ns, self.clone());
        (nested.total_ns, nested.nested_ns) = (total_ns, self.total_ns.saturating_sub(total_ns));
        for (times, kept) in
            [(&mut nested.ranks, &uncovered.ranks), (&mut nested.threads, &uncovered.threads)]
        {
            times.0.iter_mut().for_each(|(_, ns)| *ns = 0);
            kept.0.iter().for_each(|&(who, ns)| times.add(who, ns));
        }
        for (pass, [_, total_ns, _]) in (1..).zip(&mut nested.later_passes) {
            *total_ns = uncovered.in_pass(pass)[1];
        }
        for (index, CounterTotal { amount, .. }) in nested.counters.iter_mut().enumerate() {
            let kept = uncovered.counters.get(index).map(|kept| kept.amount).unwrap_or_default();
            *amount = Amount { own: amount.own, own_ns: amount.own_ns, ..kept };
        }
        nested
    }

    pub(crate) fn mean_ns(&self) -> Option<u64> {
        self.total_ns.saturating_add(self.nested_ns).checked_div(self.calls)
    }

    /// Whether every call was seen by itself, and not only in a sum.
    pub(crate) fn has_each_call(&self) -> bool {
        self.durations.count() == self.calls
    }

    /// The mean of the middle half of the calls; and the mean of all calls, with the slowest 7% taken as no slower than the rest.
    pub(crate) fn robust_means(&self) -> Option<[f64; 2]> {
        let [low, high, cap] = [25, 75, 93].map(|percent| self.durations.percentile(percent));
        let (bars, middle, cap) = (self.durations.bars(), low?..=high?, cap?);
        let mean = |kept: &dyn Fn(u64) -> Option<u64>| {
            let each =
                bars.iter().filter_map(|&(ns, count)| Some((kept(ns)? as f64, f64::from(count))));
            each.clone().map(|(ns, count)| ns * count).sum::<f64>()
                / each.map(|(_, count)| count).sum::<f64>()
        };
        self.has_each_call().then(|| {
            [mean(&|ns| middle.contains(&ns).then_some(ns)), mean(&|ns| Some(ns.min(cap)))]
        })
    }

    pub(crate) fn percentile_ns(&self, percent: u64) -> Option<u64> {
        Some(self.durations.percentile(percent)?.max(self.min_ns).min(self.max_ns))
    }

    /// The edges and the counts of at most `bars` bars. None unless the calls differ.
    pub(crate) fn histogram(&self, bars: usize) -> Option<(Vec<u64>, Vec<u64>)> {
        self.durations.coarser(bars).filter(|_| self.min_ns < self.max_ns)
    }

    pub(crate) fn thread_spread(&self) -> Option<Spread> {
        self.threads.spread().map(|all| Spread { slowest: (all.slowest as u32).into(), ..all })
    }

    /// Whether the path has calls: in any pass, ended or not, or known only by their GPU work.
    pub(crate) fn has_calls(&self) -> bool {
        self.calls > 0 || self.open > 0 || !self.later_passes.is_empty() || self.gpu.is_some()
    }

    fn in_pass(&self, pass: usize) -> [u64; 3] {
        match pass.checked_sub(1) {
            None => [self.calls, self.total_ns, self.self_ns],
            Some(index) => self.later_passes.get(index).copied().unwrap_or_default(),
        }
    }

    pub(crate) fn calls_in(&self, pass: usize) -> u64 {
        self.in_pass(pass)[0]
    }

    /// What an expression means by `calls`, `total_ns`, `flops` or `bytes`.
    pub(crate) fn built_in(&self, name: &str, pass: usize, is_own: bool) -> Option<f64> {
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

    pub(crate) fn flops(&self) -> Option<FieldSum> {
        self.field(0)
    }

    pub(crate) fn bytes(&self) -> Option<FieldSum> {
        self.field(1)
    }

    fn field(&self, index: usize) -> Option<FieldSum> {
        [&self.work, &self.inherited].into_iter().find_map(|both| both.as_ref()?[index])
    }

    /// Whether the path's `flops`, and its `bytes`, come from its descendants.
    pub(crate) fn inherits(&self) -> [bool; 2] {
        let has_own = |index: usize| self.work.as_ref().is_some_and(|both| both[index].is_some());
        [0, 1].map(|index| !has_own(index) && self.field(index).is_some())
    }

    /// The precisions of its flops, if they were counted from shapes.
    pub(crate) fn precisions(&self) -> impl Iterator<Item = Precision> {
        let bits = if self.inherits()[0] { self.inherited_precisions } else { self.precisions };
        Precision::ALL.into_iter().filter(move |&precision| bits >> precision as u8 & 1 == 1)
    }

    /// Whether its `flops` and `bytes` are those of the operators that could be counted, and other operators ran too.
    pub(crate) fn is_partly_counted(&self) -> bool {
        self.precisions().next().is_some() && self.has_uncounted
    }

    /// Sets `has_uncounted`, once the descendants' sums are in. With no kernels to go by, any of the time may be arithmetic.
    pub(super) fn note_uncounted(&mut self) {
        let [own, all] =
            self.gpu.as_ref().map_or([0; 2], |gpu| [gpu.own.launches(0), gpu.all.launches(0)]);
        self.has_uncounted = match self.flops() {
            Some(flops) if !self.inherits()[0] => flops.ns != self.total_ns,
            flops => self.has_uncounted || own > 0 || (flops.is_some() && all == 0),
        };
    }

    /// Adds a child's `flops` and `bytes` to the sums that the parent takes if it has none of its own.
    /// The sums get no time, and so no rate, unless the child's calls lie within the parent's.
    pub(super) fn inherit(&mut self, child: &Self, is_within: bool) {
        self.has_uncounted |= child.has_uncounted;
        self.inherited_precisions |= child.precisions().fold(0, |bits, its| bits | 1 << its as u8);
        // A range of operators is mostly the launching of them, on the host.
        let is_within = is_within
            && self.inherited_precisions == 0
            && self.open == 0
            && child.max_ns <= self.max_ns;
        for (index, more) in (0..2).filter_map(|index| Some((index, child.field(index)?))) {
            let ns = if is_within && more.ns > 0 { self.total_ns } else { 0 };
            let sum = &mut self.inherited.get_or_insert_default()[index];
            *sum = Some(match *sum {
                Some(before) => FieldSum { sum: before.sum.plus(more.sum), ns: before.ns.min(ns) },
                None => FieldSum { sum: more.sum, ns },
            });
        }
    }

    /// For the flat view: adds what another path of the same name has from its descendants.
    pub(crate) fn add_descendants(&mut self, more: &Self, places: &Places) {
        self.has_uncounted |= more.has_uncounted;
        self.inherited_precisions |= more.inherited_precisions;
        if let Some(gpu) = &more.gpu {
            self.gpu.get_or_insert_default().all.add(&gpu.all, places);
        }
        for (index, &field) in more.inherited.iter().flat_map(|both| both.iter().enumerate()) {
            if let Some(field) = field {
                let sum = &mut self.inherited.get_or_insert_default()[index];
                let is_timed = field.ns > 0 && sum.is_none_or(|sum| sum.ns > 0);
                field.add_to(sum);
                sum.iter_mut().filter(|_| !is_timed).for_each(|sum| sum.ns = 0);
            }
        }
    }

    /// A kernel's totals, as if each launch were a call of a range that launched only that kernel.
    pub(crate) fn of_kernel(gpu: GpuTotals, extremes_ns: [u64; 2], durations: Histogram) -> Self {
        let ([min_ns, max_ns], calls, ns) = (extremes_ns, gpu.own.launches(0), gpu.own.ns);
        let gpu = Some(gpu.into());
        Self { calls, total_ns: ns, self_ns: ns, min_ns, max_ns, durations, gpu, ..Self::default() }
    }

    pub(crate) fn amount(&self, column: usize, pass: usize) -> Result<&Amount, Missing> {
        match self.counters.get(column) {
            _ if self.calls_in(pass) == 0 => Err(Missing::NoCall),
            Some(&CounterTotal { reason: Some(reason), .. }) => Err(Missing::Reason(reason)),
            Some(sum) if sum.calls == self.calls_in(pass) => Ok(&sum.amount),
            _ => Err(Missing::SomeCalls),
        }
    }
}
