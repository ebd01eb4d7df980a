//! Each device's budget as the report gives it: whole, or null with the reason.

use super::{Device, DeviceKey, Parts};
use crate::Profile;
use crate::event::Agent;
use crate::table::{Cell, Placement, Table};
use crate::write::listed;

const PAST_LIMIT: &str = "work past RANGEMARK_TRACE_LIMIT has no start";
const OVERLAP: &str = "its processes' work overlaps in sums";
const OLD_TOTALS: &str = "totals of version 2 have no budget; export the recordings again";

pub(crate) struct Usage<'a> {
    key: &'a DeviceKey,
    device: &'a Device,
    /// What the input says of the device.
    pub(crate) agent: Option<&'a Agent>,
    pub(crate) name: Option<String>,
    /// What tells the device from the others, for a person.
    pub(crate) label: String,
    pub(crate) busy_ns: u64,
    pub(crate) span_ns: u64,
    /// False if `busy_ns` and `span_ns` are lower bounds.
    pub(crate) is_complete: bool,
    pub(crate) parts: Result<Parts, String>,
}

impl Usage<'_> {
    /// None where the times are lower bounds.
    pub(crate) fn busy_percent(&self) -> Option<f64> {
        self.is_complete.then(|| 100.0 * self.busy_ns as f64 / self.span_ns.max(1) as f64)
    }
}

impl Profile {
    /// Why the work of all devices is not known whole, if it is not.
    fn unknown_work(&self) -> Vec<String> {
        let past_limit = self.coverage.has_work_sums.then(|| PAST_LIMIT.into());
        self.work_gaps(self.has_untimed_work()).into_iter().chain(past_limit).collect()
    }

    /// Each device that had work, by host, vendor, number and rank.
    pub(crate) fn usages<'a>(&'a self) -> Vec<Usage<'a>> {
        let (devices, unknown) = (&self.analyses.budget.devices, self.unknown_work());
        let has_hosts = devices.keys().zip(devices.keys().skip(1)).any(|(a, b)| a.host != b.host);
        let has_ranks = self.job().is_some();
        let usage = |(key, device): (&'a DeviceKey, &'a Device)| {
            let sum = |ns: fn(&super::Stretch) -> u64| {
                device.stretches.iter().map(ns).fold(0, u64::saturating_add)
            };
            let parts = device.stretches.iter().try_fold(Parts::default(), |mut sum, stretch| {
                stretch.parts.map(|parts| sum.add(&parts)).map(|()| sum)
            });
            let overlap = device.has_overlap.then_some(OVERLAP);
            let reasons = Vec::from_iter(unknown.iter().map(String::as_str).chain(overlap));
            let agent = self.names.agents.iter().find(|agent| {
                (&agent.host, &agent.vendor, agent.number)
                    == (&key.host, &key.vendor, device.number)
                    && device.name.as_ref().is_none_or(|name| agent.name().as_ref() == Some(name))
            });
            let name = device.name.clone().or_else(|| agent?.name());
            let ranks = Vec::from_iter(device.ranks.iter().copied().filter(|_| has_ranks));
            let label = [
                Some(format!("{} {}", key.vendor, device.number)),
                name.as_ref().map(|name| format!("({name})")),
                ranks.first().map(|_| {
                    format!(
                        "of rank{} {}",
                        if ranks.len() > 1 { "s" } else { "" },
                        listed(&ranks, 0)
                    )
                }),
                has_hosts.then(|| format!("on {}", key.host)),
            ];
            Usage {
                key,
                device,
                agent,
                name,
                label: Vec::from_iter(label.into_iter().flatten()).join(" "),
                busy_ns: sum(|stretch| stretch.busy_ns),
                span_ns: sum(|stretch| stretch.span_ns),
                is_complete: reasons.is_empty(),
                parts: match reasons.is_empty() {
                    true => parts.ok_or_else(|| OLD_TOTALS.into()),
                    false => Err(reasons.join("; ")),
                },
            }
        };
        let mut all = Vec::from_iter(devices.iter().map(usage));
        // A device of which the selection leaves nothing had no work.
        all.retain(|usage| self.selection.is_none() || usage.span_ns > 0);
        all.sort_by_key(|Usage { key, device, .. }| {
            (&key.host, &key.vendor, device.number, device.ranks.first())
        });
        all
    }

    /// The sum of all devices' budgets, or why there is none.
    pub(crate) fn whole_budget(&self) -> Result<Parts, String> {
        let mut sum = Parts::default();
        self.usages().into_iter().try_for_each(|usage| usage.parts.map(|parts| sum.add(&parts)))?;
        let unknown = self.unknown_work();
        if unknown.is_empty() { Ok(sum) } else { Err(unknown.join("; ")) }
    }
}

pub(super) fn table(profile: &Profile) -> Table {
    let row = |usage: Usage<'_>| {
        let parts: [fn(&Parts) -> u64; 7] = [
            |parts| parts.compute_ns,
            |parts| parts.communication_ns,
            |parts| parts.exposed_communication_ns,
            |parts| parts.exposed_copy_ns,
            Parts::idle_ns,
            |parts| parts.idle_host_ns,
            Parts::idle_queued_ns,
        ];
        let parts = parts.map(|part| match &usage.parts {
            Ok(parts) => Cell::integer(part(parts)),
            Err(reason) => Cell::Unknown(reason.clone().into()),
        });
        let cells = [
            Cell::Text(usage.key.host.clone()),
            Cell::Text(usage.key.vendor.clone()),
            Cell::integer(usage.device.number),
            Cell::text(usage.name),
            Cell::bounded(usage.busy_ns, usage.is_complete),
            Cell::bounded(usage.span_ns, usage.is_complete),
            Cell::Flag(usage.is_complete),
            Cell::text(usage.parts.err()),
            Cell::Ranks(usage.device.ranks.iter().copied().collect()),
        ];
        (usage.label, cells.into_iter().chain(parts).collect())
    };
    Table {
        key: "gpus",
        title: "Devices",
        placement: Placement::Why,
        subject: "device",
        keys: &[
            "host",
            "vendor",
            "number",
            "name",
            "busy_ns",
            "span_ns",
            "complete",
            "reason?",
            "ranks",
            "compute_ns",
            "communication_ns",
            "exposed_communication_ns",
            "exposed_copy_ns",
            "idle_ns",
            "idle_host_ns",
            "idle_queued_ns",
        ],
        headings: &[
            ("span_ns", "span"),
            ("compute_ns", "compute"),
            ("exposed_communication_ns", "exposed\ncommunication"),
            ("exposed_copy_ns", "exposed\ncopies"),
            ("idle_host_ns", "idle for\nthe host"),
            ("idle_queued_ns", "idle\notherwise"),
        ],
        rows: profile.usages().into_iter().map(row).collect(),
        ..Table::default()
    }
}
