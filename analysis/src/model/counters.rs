//! The counters of a profile, and what each comes to in a row.

use super::{Amount, Number, Profile, Totals};
use std::borrow::Cow;

/// A gauge's integral over time is kept in this many parts of its unit times a nanosecond.
pub(crate) const GAUGE_SCALE: f64 = (1 << 20) as f64;
/// A row that lasted fewer sample periods is mostly interpolation.
const LEAST_PERIODS: u64 = 10;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Kind {
    #[default]
    Exact,
    Cumulative,
    Gauge,
}

/// A counter's name, and the pass that collected it: 0 for the one that gives the times.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct ColumnKey {
    pub(crate) name: String,
    pub(crate) pass: usize,
}

/// One recorded counter in one pass.
#[derive(Default)]
pub(crate) struct Column {
    pub(crate) unit: String,
    pub(crate) kind: Kind,
    /// The longest time between samples that any process had on average.
    pub(crate) period_ns: u64,
}

/// From the surest to the least sure.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Basis {
    Exact,
    Sampled,
    Shared,
}

impl Basis {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Sampled => "sampled",
            Self::Shared => "shared",
        }
    }
}

pub(crate) struct Figure {
    pub(crate) total: Number,
    /// None where a mean or a ratio has nothing to divide by.
    pub(crate) own: Option<Number>,
    /// Only for a counter that is sampled.
    pub(crate) shared: Option<Number>,
    pub(crate) basis: Basis,
}

/// A figure, or why it is unavailable.
pub(crate) type CounterValue<'a> = Result<Figure, Cow<'a, str>>;

pub(super) fn mean(integral: i128, ns: u64) -> Option<Number> {
    (ns > 0).then(|| Number::Float(integral as f64 / GAUGE_SCALE / ns as f64))
}

impl Profile {
    /// The index of a counter's column, which is made if it is new.
    pub(crate) fn column(&mut self, name: &str, pass: usize) -> usize {
        let entry = self.columns.entry(ColumnKey { name: name.into(), pass });
        let index = entry.index();
        entry.or_default();
        index
    }

    pub(crate) fn reason(&mut self, reason: &str) -> usize {
        self.reasons
            .get_index_of(reason)
            .unwrap_or_else(|| self.reasons.insert_full(reason.into()).0)
    }

    pub(super) fn column_value(&self, index: usize, totals: &Totals) -> CounterValue<'_> {
        let (key, column) = self.columns.get_index(index).ok_or("not collected")?;
        let amount = totals.amount(index, key.pass).map_err(|missing| match missing {
            super::Missing::Reason(reason) => &self.reasons[reason],
            super::Missing::NoCall => "not collected: no call of this range ended",
            super::Missing::SomeCalls => "not collected: some processes were not asked for it",
        })?;
        let [total, own, shared] = [amount.total, amount.own, amount.shared].map(Number::Integer);
        if column.kind == Kind::Exact {
            return Ok(Figure { total, own: Some(own), shared: None, basis: Basis::Exact });
        }
        let Amount { ns, own_ns, shared_ns, missed_ns, .. } = *amount;
        if missed_ns > column.period_ns || (ns == 0 && missed_ns > 0) {
            let reason = amount.lost.map(|reason| &*self.reasons[reason]);
            return Err(reason.unwrap_or("not collected: part of the range has no samples").into());
        }
        if ns < LEAST_PERIODS.saturating_mul(column.period_ns).max(1) {
            return Err(
                "not collected: under ten sample periods in all; see RANGEMARK_SAMPLE_PERIOD"
                    .into(),
            );
        }
        let basis = if shared_ns > 0 { Basis::Shared } else { Basis::Sampled };
        Ok(match column.kind {
            Kind::Gauge => Figure {
                total: mean(amount.total.wrapping_add(amount.shared), ns).unwrap_or(total),
                own: mean(amount.own, own_ns),
                shared: mean(amount.shared, shared_ns),
                basis,
            },
            _ => Figure { total, own: Some(own), shared: Some(shared), basis },
        })
    }
}
