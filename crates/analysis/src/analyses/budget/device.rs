//! Telling devices apart, and one device's budget over all processes.

use crate::add;
use crate::event::{Agent, Class, Origin, Value, Work};
use crate::names::Names;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// Tells a device from the others that any process has used.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct DeviceKey {
    pub(crate) host: String,
    pub(crate) vendor: String,
    /// The device's UUID if known, else its number. The pid or rank is added where a process has its own numbers or clock.
    identity: String,
}

/// Where a device's time went. No instant is in two of these, but for `communication_ns`.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Parts {
    pub(crate) compute_ns: u64,
    /// All communication, including the part that compute overlapped.
    pub(crate) communication_ns: u64,
    pub(crate) exposed_communication_ns: u64,
    pub(crate) exposed_copy_ns: u64,
    /// Idle, and the host had not yet begun to launch the work that ends the gap.
    pub(crate) idle_host_ns: u64,
    /// The part of `idle_host_ns` in gaps too long for the cost of launching to explain, and the number of shorter gaps.
    pub(crate) idle_host_long_ns: u64,
    pub(crate) short_host_gaps: u64,
    /// Idle, and the work that ends the gap had been launched.
    pub(crate) idle_launched_ns: u64,
    /// Idle, and the launch of the work that ends the gap is not known.
    pub(crate) idle_unexplained_ns: u64,
}

impl Parts {
    pub(crate) fn add(&mut self, more: &Self) {
        add(&mut self.compute_ns, more.compute_ns);
        add(&mut self.communication_ns, more.communication_ns);
        add(&mut self.exposed_communication_ns, more.exposed_communication_ns);
        add(&mut self.exposed_copy_ns, more.exposed_copy_ns);
        add(&mut self.idle_host_ns, more.idle_host_ns);
        add(&mut self.idle_host_long_ns, more.idle_host_long_ns);
        add(&mut self.short_host_gaps, more.short_host_gaps);
        add(&mut self.idle_launched_ns, more.idle_launched_ns);
        add(&mut self.idle_unexplained_ns, more.idle_unexplained_ns);
    }

    pub(crate) fn idle_queued_ns(&self) -> u64 {
        self.idle_launched_ns.saturating_add(self.idle_unexplained_ns)
    }

    pub(crate) fn idle_ns(&self) -> u64 {
        self.idle_host_ns.saturating_add(self.idle_queued_ns())
    }

    pub(crate) fn busy_ns(&self) -> u64 {
        let exposed = self.exposed_communication_ns.saturating_add(self.exposed_copy_ns);
        self.compute_ns.saturating_add(exposed)
    }

    pub(crate) fn span_ns(&self) -> u64 {
        self.busy_ns().saturating_add(self.idle_ns())
    }
}

/// A time in which processes used a device without a break between one and the next. Nothing was
/// traced between two stretches, so that time is in no budget.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stretch {
    /// The first start and the last end, on the device's clock.
    pub(crate) ends: [u64; 2],
    pub(crate) busy_ns: u64,
    pub(crate) span_ns: u64,
    /// None in totals of version 2.
    pub(crate) parts: Option<Parts>,
    /// One of the stretch's processes. None if the stretch comes from a totals file.
    #[serde(skip)]
    pub(crate) process: Option<usize>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Device {
    /// The device's number in the first process that used it.
    pub(crate) number: u64,
    pub(crate) name: Option<String>,
    /// The ranks that used the device.
    pub(crate) ranks: BTreeSet<u64>,
    pub(crate) stretches: Vec<Stretch>,
    /// Whether a totals file of version 2 says that its processes' work overlapped in sums.
    pub(crate) has_overlap: bool,
}

/// Splits items that are sorted by their starts into groups whose spans overlap.
pub(super) fn overlapping<T>(items: &mut [T], ends: fn(&T) -> [u64; 2]) -> Vec<&mut [T]> {
    let (mut groups, mut rest) = (Vec::new(), items);
    while let Some(first) = rest.first() {
        let mut reach = ends(first)[1];
        let joins = |item: &&T| {
            let ([start, end], before) = (ends(item), reach);
            reach = reach.max(end);
            start < before
        };
        let count = 1 + rest[1..].iter().take_while(joins).count();
        groups.extend(rest.split_off_mut(..count));
    }
    groups
}

impl Device {
    /// The device that a process's work ran on.
    pub(super) fn of(origin: &Origin, names: &Names, work: &Work) -> (DeviceKey, Self) {
        let (vendor, number) = (names.text(work.runtime), work.device);
        let known = names.agents.iter().filter(|agent| agent.host == origin.host);
        let mut agents = origin.agents.iter().chain(known);
        let agent = agents.find(|agent| agent.vendor == vendor && agent.number == number);
        let property = |key| agent?.properties.get(key).map(Value::to_string);
        let identity = match (work.class, property("uuid"), origin.rank) {
            (Class::OwnKernel, ..) => format!("{number} of process {}", origin.pid.unwrap_or(0)),
            (_, Some(uuid), _) => uuid,
            // CUDA and HIP number a process's visible devices, and rocprofiler-sdk a machine's.
            (.., Some(rank)) if origin.host.is_empty() || property("logical_node_id").is_none() => {
                format!("{number} of rank {rank}")
            }
            _ => number.to_string(),
        };
        let (name, ranks) = (agent.and_then(Agent::name), origin.rank.into_iter().collect());
        let key = DeviceKey { host: origin.host.clone(), vendor: vendor.into(), identity };
        (key, Self { number, name, ranks, ..Self::default() })
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.name = self.name.take().or(other.name);
        self.ranks.extend(other.ranks);
        self.stretches.extend(other.stretches);
        self.has_overlap |= other.has_overlap;
    }

    /// The groups of its stretches that overlap.
    pub(super) fn groups(&mut self) -> Vec<&mut [Stretch]> {
        self.stretches.sort_by_key(|stretch| stretch.ends);
        overlapping(&mut self.stretches, |stretch| stretch.ends)
    }

    /// Joins each group of overlapping stretches. Only the group's largest busy time is then certain.
    pub(super) fn join_overlaps(&mut self) {
        let join = |group: &mut [Stretch]| {
            let most = |time: fn(&Stretch) -> u64| group.iter().map(time).max().unwrap_or(0);
            let ends = [group[0].ends[0], most(|stretch| stretch.ends[1])];
            let (busy_ns, span_ns) = (most(|one| one.busy_ns), ends[1].saturating_sub(ends[0]));
            match group {
                [only] => only.clone(),
                _ => Stretch { ends, busy_ns, span_ns, parts: None, process: None },
            }
        };
        let joined = Vec::from_iter(self.groups().into_iter().map(join));
        self.has_overlap |= joined.len() < self.stretches.len();
        self.stretches = joined;
    }
}
