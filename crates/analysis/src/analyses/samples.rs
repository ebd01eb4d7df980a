//! Where each device's delta went. Ranges, shared, outside and withheld always add up to the delta.

use super::{Analysis, Context};
use crate::event::{Event, Number};
use crate::names::{Kind, NodeId, Places};
use crate::profile::mean;
use crate::table::{Cell, Table};
use crate::{Profile, slot};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// One sampled counter of one device.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) host: String,
    pub(crate) device: String,
    pub(crate) column: usize,
    /// What was sampled while no thread had a range open, one thread had, and several had.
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

pub(crate) struct Split<'a> {
    host: &'a str,
    device: &'a str,
    pub(crate) counter: &'a str,
    unit: &'a str,
    pub(crate) delta: i128,
    pub(crate) ranges: i128,
    pub(crate) shared: i128,
    pub(crate) outside: i128,
    pub(crate) withheld: i128,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Samples {
    pub(crate) accounts: Vec<Account>,
}

impl Analysis for Samples {
    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, _: &mut Context<'_>) {
        match *event {
            Event::Call(node, call) => {
                for &(account, share) in call.shares {
                    let sum = slot(&mut self.accounts, account).by_node.entry(node).or_default();
                    *sum = sum.wrapping_add(share);
                }
            }
            Event::Account(number, account) => {
                let ours = slot(&mut self.accounts, number);
                *ours = Account { by_node: std::mem::take(&mut ours.by_node), ..account.clone() };
            }
            _ => {}
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        for mut account in other.accounts {
            for (node, share) in std::mem::take(&mut account.by_node) {
                let sum = account.by_node.entry(places.node(node)?).or_default();
                *sum = sum.wrapping_add(share);
            }
            self.accounts.push(Account { column: places.column(account.column)?, ..account });
        }
        Some(())
    }

    fn table(&self, profile: &Profile) -> Option<Table> {
        let row = |split: Split<'_>| {
            let texts = [split.host, split.device, split.counter, split.unit].map(String::from);
            let amounts = [split.delta, split.ranges, split.shared, split.outside, split.withheld];
            let amounts = amounts.map(Number::Integer).map(Cell::Exact);
            (split.device.into(), texts.map(Cell::Text).into_iter().chain(amounts).collect())
        };
        Some(Table {
            key: "devices",
            keys: &[
                "host", "device", "counter", "unit", "delta", "ranges", "shared", "outside",
                "withheld",
            ],
            rows: profile.splits().into_iter().map(row).collect(),
            ..Table::default()
        })
    }
}

impl Profile {
    /// One split for each device that has a cumulative counter.
    pub(crate) fn splits<'a>(&'a self) -> Vec<Split<'a>> {
        let split = |account: &'a Account| {
            let (key, column) = self.names.columns.get_index(account.column)?;
            let is_shown = column.kind == Kind::Cumulative
                && self
                    .names
                    .columns
                    .keys()
                    .all(|other| other.name != key.name || other.pass >= key.pass);
            let has_value =
                |node: NodeId| self.column_value(account.column, self.totals(node)).is_ok();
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
        let accounts = self.analyses.samples.accounts.iter();
        accounts.filter(|account| account.sampled_ns > 0).filter_map(split).collect()
    }

    /// What was sampled outside any range: a count over all devices, or a gauge's mean.
    pub(crate) fn outside(&self, column: usize) -> Option<Number> {
        // What was sampled outside ranges is known only for the whole run.
        self.selection.is_none().then_some(())?;
        let accounts = self
            .analyses
            .samples
            .accounts
            .iter()
            .filter(|account| account.column == column && account.sampled_ns > 0);
        if self.names.columns[column].kind == Kind::Cumulative {
            return accounts.map(|account| Number::Integer(account.outside)).reduce(Number::plus);
        }
        // As in a row, a machine's devices add up and machines are averaged.
        let (mut hosts, mut sum, mut count) = (std::collections::HashSet::new(), 0.0, 0);
        for account in accounts {
            sum += mean(account.outside, account.outside_ns)?.to_f64();
            count +=
                usize::from(hosts.insert(&account.host) || self.names.columns[column].unit == "%");
        }
        (count > 0).then(|| Number::Float(sum / count as f64))
    }
}

#[cfg(test)]
mod tests {
    use super::Account;
    use crate::analyses::testing::{Script, answer, column, merged};
    use crate::event::{Amount, Call, Event};
    use crate::names::Kind;
    use serde_json::json;

    #[test]
    fn what_no_call_with_a_value_took_is_withheld() {
        let mut script = Script::default();
        let (node, energy) = (script.node("solve"), script.feed.names.column("gpu:energy", 0));
        script.feed.names.columns[energy].kind = Kind::Cumulative;
        let counters = &[(energy, Ok(Amount { total: 60, own: 60, ns: 10, ..Amount::default() }))];
        let call = Call { counters, shares: &[(0, 60)], ..Script::call_at([0, 10]) };
        script.emit(Event::Call(node, &call));
        let account =
            Account { outside: 5, alone: 80, shared: 15, sampled_ns: 20, ..Account::default() };
        script.emit(Event::Account(0, &account));
        let devices = answer(&merged([script]), "devices");
        let parts = ["delta", "ranges", "withheld"].map(|key| column(&devices, key));
        assert_eq!(json!(parts), json!([[100], [60], [20]]));
    }
}
