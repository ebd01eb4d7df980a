//! The counters of a profile, and what each comes to in a row.

use super::{Amount, GpuTotals, Number, Profile, Totals};
use rangemark_expression::Instances;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeSet;

/// A gauge's integral over time is kept in this many parts of its unit times a nanosecond.
pub(crate) const GAUGE_SCALE: f64 = (1 << 20) as f64;
/// A row that lasted fewer sample periods is mostly interpolation.
const LEAST_PERIODS: u64 = 10;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Column {
    pub(crate) unit: String,
    pub(crate) kind: Kind,
    /// The longest time between samples that any process had on average.
    pub(crate) period_ns: u64,
    pub(crate) per_launch: Option<PerLaunch>,
    /// Whether any kernel was measured, and why some were not, as an index into the reasons.
    pub(crate) has_values: bool,
    pub(crate) lost: Option<usize>,
    /// Each `run --kernel` pattern that it was measured with. The empty one stands for none.
    #[serde(default)]
    pub(crate) patterns: BTreeSet<String>,
    /// Why its values may be off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) warning: Option<String>,
}

impl Column {
    /// The pattern of the only kernels that it covers.
    pub(crate) fn kernels(&self) -> Option<&str> {
        self.patterns.last().map(String::as_str).filter(|pattern| !pattern.is_empty())
    }
}

/// What the values of a counter that is measured for each kernel come to.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PerLaunch {
    Sum,
    /// They cannot be added.
    Single,
    /// It has none, and is this expression of other counters.
    Defined(String),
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

    /// Says how the values of a counter of kernels add up. A sum is only what is assumed at first.
    pub(crate) fn set_per_launch(&mut self, index: usize, given: PerLaunch) {
        match (&self.columns[index].per_launch, &given) {
            (Some(_), PerLaunch::Sum) => {}
            (Some(earlier @ PerLaunch::Defined(_)), PerLaunch::Defined(_)) if *earlier != given => {
                self.columns[index].lost =
                    Some(self.reason("undefined: it is defined differently on different devices"));
            }
            _ => self.columns[index].per_launch = Some(given),
        }
    }

    pub(super) fn merge_column(&mut self, index: usize, theirs: Column) {
        theirs.per_launch.into_iter().for_each(|given| self.set_per_launch(index, given));
        let ours = &mut self.columns[index];
        if theirs.kind != Kind::Exact {
            ours.kind = theirs.kind;
        }
        if !theirs.unit.is_empty() {
            ours.unit = theirs.unit;
        }
        ours.patterns.extend(theirs.patterns);
        ours.warning = ours.warning.take().or(theirs.warning);
        ours.period_ns = ours.period_ns.max(theirs.period_ns);
        (ours.has_values, ours.lost) =
            (ours.has_values || theirs.has_values, ours.lost.or(theirs.lost));
    }

    /// The column for kernels' values. An instance is of the kind that its counter was declared with.
    pub(crate) fn launch_column(&mut self, name: &str, pass: usize) -> usize {
        let key = ColumnKey { name: Instances::split_name(name).0.into(), pass };
        let Column { unit, per_launch, lost, patterns, .. } =
            self.columns.get(&key).cloned().unwrap_or_default();
        let index = self.column(name, pass);
        let column = &mut self.columns[index];
        (column.unit, column.per_launch, column.lost, column.patterns) =
            (unit, per_launch.or(Some(PerLaunch::Sum)), lost, patterns);
        index
    }

    /// The column that an instance's counter was declared as.
    fn declared(&self, index: usize) -> usize {
        let whole = self.columns.get_index(index).map(|(key, _)| ColumnKey {
            name: Instances::split_name(&key.name).0.into(),
            pass: key.pass,
        });
        whole.and_then(|key| self.columns.get_index_of(&key)).unwrap_or(index)
    }

    fn launch_value(&self, index: usize, pass: usize, totals: &Totals) -> CounterValue<'_> {
        let (column, none) = (&self.columns[index], GpuTotals::default());
        let GpuTotals { own, all } = totals.gpu.as_deref().unwrap_or(&none);
        let [own, (measured, total)] =
            [own, all].map(|sum| sum.values.get(index).copied().unwrap_or_default());
        // A process that gave up on the counter may not have seen its kernels either.
        if let Err(super::Missing::Reason(reason)) = totals.amount(self.declared(index), pass) {
            return Err(self.reasons[reason].as_str().into());
        }
        let declared = &self.columns[self.declared(index)];
        if declared.patterns.len() > 1 {
            return Err("undefined: the processes measured it for different kernels".into());
        }
        if column.kernels().is_some() && measured < all.launches(pass) {
            // Kernels without a value are those that do not match, unless something was lost.
            if let Some(reason) = declared.lost {
                return Err(self.reasons[reason].as_str().into());
            } else if !self.gpu.gaps.is_empty() {
                return Err("not collected: values of matching kernels may have been lost".into());
            }
        } else if (!column.has_values && column.kernels().is_none())
            || measured < all.launches(pass)
        {
            let otherwise = match column.has_values {
                true => "not collected: some of the range's kernels were not measured",
                false => "not collected: no kernel was measured",
            };
            return Err(column.lost.map_or(otherwise, |reason| &self.reasons[reason]).into());
        }
        let is_single = column.per_launch == Some(PerLaunch::Single);
        if is_single && measured == 0 && column.kernels().is_some() {
            return Err("undefined: no kernel of the range matches".into());
        }
        if is_single && measured != 1 {
            return Err("undefined: it is of one kernel and does not add up; measure its inputs, and use --derive".into());
        }
        let number = |value: f64| match value as i64 {
            whole if whole as f64 == value => Number::Integer(whole.into()),
            _ => Number::Float(value),
        };
        let own = (!is_single || own.0 == 1).then(|| number(own.1));
        Ok(Figure { total: number(total), own, shared: None, basis: Basis::Exact })
    }

    pub(crate) fn reason(&mut self, reason: &str) -> usize {
        self.reasons
            .get_index_of(reason)
            .unwrap_or_else(|| self.reasons.insert_full(reason.into()).0)
    }

    pub(super) fn column_value(&self, index: usize, totals: &Totals) -> CounterValue<'_> {
        let (key, column) = self.columns.get_index(index).ok_or("not collected")?;
        if column.per_launch.is_some() {
            return self.launch_value(index, key.pass, totals);
        }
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
