//! What each recorded counter comes to in a row.

use super::Profile;
use crate::analyses::totals::{GpuTotals, Missing, Totals};
use crate::event::{Amount, Number};
use crate::names::{ColumnKey, GAUGE_SCALE, Kind, PerLaunch};
use rangemark_expression::Instances;
use std::borrow::Cow;

/// A row that lasted fewer sample periods is mostly interpolation.
const LEAST_PERIODS: u64 = 10;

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

pub(crate) fn mean(integral: i128, ns: u64) -> Option<Number> {
    (ns > 0).then(|| Number::Float(integral as f64 / GAUGE_SCALE / ns as f64))
}

impl Profile {
    /// The column that an instance's counter was declared as.
    fn declared(&self, index: usize) -> usize {
        let whole = self.names.columns.get_index(index).map(|(key, _)| ColumnKey {
            name: Instances::split_name(&key.name).0.into(),
            pass: key.pass,
        });
        whole.and_then(|key| self.names.columns.get_index_of(&key)).unwrap_or(index)
    }

    fn launch_value(&self, index: usize, pass: usize, totals: &Totals) -> CounterValue<'_> {
        let (column, none) = (&self.names.columns[index], GpuTotals::default());
        let GpuTotals { own, all } = totals.gpu.as_deref().unwrap_or(&none);
        let [own, (measured, total)] =
            [own, all].map(|sum| sum.values.get(index).copied().unwrap_or_default());
        // A process that gave up on the counter may not have seen its kernels either.
        if let Err(Missing::Reason(reason)) = totals.amount(self.declared(index), pass) {
            return Err(self.names.reasons[reason].as_str().into());
        }
        let declared = &self.names.columns[self.declared(index)];
        if declared.patterns.len() > 1 {
            return Err("undefined: the processes measured it for different kernels".into());
        }
        if column.kernels().is_some() && measured < all.launches(pass) {
            // Kernels without a value are those that do not match, unless something was lost.
            if let Some(reason) = declared.lost {
                return Err(self.names.reasons[reason].as_str().into());
            } else if !self.coverage.gaps.is_empty() {
                return Err("not collected: values of matching kernels may have been lost".into());
            }
        } else if (!column.has_values && column.kernels().is_none())
            || measured < all.launches(pass)
        {
            let otherwise = match column.has_values {
                true => "not collected: some of the range's kernels were not measured",
                false => "not collected: no kernel was measured",
            };
            return Err(column.lost.map_or(otherwise, |reason| &self.names.reasons[reason]).into());
        }
        let is_single = column.per_launch == Some(PerLaunch::Single);
        if is_single && measured == 0 && column.kernels().is_some() {
            return Err("undefined: no kernel of the range matches".into());
        }
        if let Some(mean) = all.weighted_mean(index).filter(|_| is_single && measured > 1) {
            let total = Number::Float(mean);
            return Ok(Figure { total, own: Some(total), shared: None, basis: Basis::Exact });
        } else if is_single && measured != 1 {
            return Err("undefined: it is of one kernel and does not add up; measure its inputs, and use --derive".into());
        }
        let number = |value: f64| match value as i64 {
            whole if whole as f64 == value => Number::Integer(whole.into()),
            _ => Number::Float(value),
        };
        let own = (!is_single || own.0 == 1).then(|| number(own.1));
        Ok(Figure { total: number(total), own, shared: None, basis: Basis::Exact })
    }

    pub(crate) fn column_value(&self, index: usize, totals: &Totals) -> CounterValue<'_> {
        let (key, column) = self.names.columns.get_index(index).ok_or("not collected")?;
        if column.per_launch.is_some() {
            return self.launch_value(index, key.pass, totals);
        }
        let amount = totals.amount(index, key.pass).map_err(|missing| match missing {
            Missing::Reason(reason) => &self.names.reasons[reason],
            Missing::NoCall => "not collected: no call of this range ended",
            Missing::SomeCalls => "not collected: some processes were not asked for it",
        })?;
        let [total, own, shared] = [amount.total, amount.own, amount.shared].map(Number::Integer);
        if column.kind == Kind::Exact {
            return Ok(Figure { total, own: Some(own), shared: None, basis: Basis::Exact });
        }
        let Amount { ns, own_ns, shared_ns, missed_ns, .. } = *amount;
        if missed_ns > column.period_ns || (ns == 0 && missed_ns > 0) {
            let reason = amount.lost.map(|reason| &*self.names.reasons[reason]);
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
