//! Where each device's delta went. Ranges, shared, outside and withheld always add up to it.

use super::counters::{Kind, mean};
use super::{NodeId, Number, Profile};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// One sampled counter of one device.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) host: String,
    pub(crate) device: String,
    pub(crate) column: usize,
    /// What was sampled while no thread had a range open, one did, and several did.
    pub(crate) outside: i128,
    pub(crate) alone: i128,
    pub(crate) shared: i128,
    /// How long samples covered, in all and outside any range.
    pub(crate) sampled_ns: u64,
    pub(crate) outside_ns: u64,
    /// The part of `alone` that went to calls that ended.
    pub(crate) by_node: HashMap<NodeId, i128>,
    pub(crate) chart: Chart,
}

/// The level, or the count per second, in equal steps from a time on `CLOCK_REALTIME`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Chart {
    pub(crate) start_ns: u64,
    pub(crate) step_ns: u64,
    /// None where there are no samples.
    pub(crate) values: Vec<Option<f32>>,
}

#[derive(Serialize)]
pub(crate) struct Split<'a> {
    pub(crate) host: &'a str,
    pub(crate) device: &'a str,
    pub(crate) counter: &'a str,
    pub(crate) unit: &'a str,
    pub(crate) delta: i128,
    pub(crate) ranges: i128,
    pub(crate) shared: i128,
    pub(crate) outside: i128,
    pub(crate) withheld: i128,
}

impl Profile {
    /// One for each device that has a cumulative counter.
    pub(crate) fn splits(&self) -> Vec<Split<'_>> {
        let split = |index: usize| {
            let account = &self.accounts[index];
            let (key, column) = self.columns.get_index(account.column)?;
            let is_shown = column.kind == Kind::Cumulative
                && self
                    .columns
                    .keys()
                    .all(|other| other.name != key.name || other.pass >= key.pass);
            let has_value = |node: NodeId| {
                self.column_value(account.column, &self.tree.node(node).totals).is_ok()
            };
            let shares = account.by_node.iter().filter(|&(&node, _)| has_value(node));
            let ranges =
                is_shown.then(|| shares.map(|(_, &share)| share).fold(0, i128::saturating_add))?;
            Some(Split {
                host: &account.host,
                device: &account.device,
                counter: &key.name,
                unit: &column.unit,
                delta: account.outside.saturating_add(account.alone).saturating_add(account.shared),
                ranges,
                shared: account.shared,
                outside: account.outside,
                withheld: account.alone.saturating_sub(ranges),
            })
        };
        (0..self.accounts.len())
            .filter(|&index| self.accounts[index].sampled_ns > 0)
            .filter_map(split)
            .collect()
    }

    /// What was sampled outside any range: a count over all devices, or a gauge's mean.
    pub(super) fn outside(&self, column: usize) -> Option<Number> {
        // It is known only for the whole run.
        self.sieve.is_none().then_some(())?;
        let accounts = self
            .accounts
            .iter()
            .filter(|account| account.column == column && account.sampled_ns > 0);
        if self.columns[column].kind == Kind::Cumulative {
            return accounts.map(|account| Number::Integer(account.outside)).reduce(Number::plus);
        }
        // As in a row, a machine's devices add up and machines are averaged.
        let (mut hosts, mut sum, mut count) = (std::collections::HashSet::new(), 0.0, 0);
        for account in accounts {
            sum += mean(account.outside, account.outside_ns)?.to_f64();
            count += usize::from(hosts.insert(&account.host) || self.columns[column].unit == "%");
        }
        (count > 0).then(|| Number::Float(sum / count as f64))
    }
}
