//! Where each device's time went: compute, exposed communication, exposed copies and idle.
//!
//! It also finds the gaps that the host caused, and hands the gaps on for charging to ranges.

mod device;
mod packed;
mod sweep;
#[cfg(test)]
mod tests;
mod timeline;
mod usage;

pub(crate) use device::{Device, DeviceKey, Parts, Stretch};
pub(crate) use packed::Intervals;
pub(crate) use usage::Usage;

use super::idle::Gaps;
use super::totals::Tally;
use super::{Analysis, Context};
use crate::Profile;
use crate::event::{Event, Origin, Work};
use crate::names::{NameId, Names, NodeId, Places, Tree};
use crate::table::Table;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use packed::IntervalPacker;
use serde::{Deserialize, Serialize};
use sweep::InUse;
use timeline::{Piece, Source, Timeline};

/// About what a launch costs, so a shorter kernel cannot keep a device busy.
pub(crate) const SHORT_KERNEL_NS: u64 = 10_000;

/// Why a piece of work is to blame for some of a device's time.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// The work had been launched, and the device was idle.
    Queued,
    /// Communication ran, and no compute did.
    Communication,
    /// A copy ran, and no kernel did.
    Copy,
    /// The kernel is short. The start of the gap before it counts too.
    ShortKernel,
}

impl Cause {
    const ALL: [Self; 4] = [Self::Queued, Self::Communication, Self::Copy, Self::ShortKernel];
}

/// Tallies by the cause, the path that launched the work, and the work's name.
pub(crate) type Causes = IndexMap<(Cause, NodeId, NameId), Tally, RandomState>;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Budget {
    #[serde(with = "indexmap::map::serde_seq")]
    pub(crate) devices: IndexMap<DeviceKey, Device>,
    #[serde(with = "indexmap::map::serde_seq")]
    pub(crate) causes: Causes,
    /// The work that has not been swept, by process, runtime and device, with the device's place.
    #[serde(skip)]
    timelines: IndexMap<(usize, NameId, u64), (usize, Timeline), RandomState>,
    #[serde(skip)]
    last_timeline: usize,
}

impl Budget {
    #[inline(never)]
    fn find_timeline(&mut self, origin: &Origin, names: &Names, work: &Work) {
        let entry = self.timelines.entry((origin.number, work.runtime, work.device));
        self.last_timeline = entry.index();
        entry.or_insert_with(|| {
            let (key, device) = Device::of(origin, names, work);
            (add_device(&mut self.devices, key, device), Timeline::new(origin.number))
        });
    }

    fn add(&mut self, Context { origin, names, .. }: &Context<'_>, work: &Work, is_skipped: bool) {
        let Some(ns) = work.ns.filter(|_| work.is_launched() && origin.pass == 0) else { return };
        let key = (origin.number, work.runtime, work.device);
        if self.timelines.get_index(self.last_timeline).is_none_or(|(last, _)| *last != key) {
            self.find_timeline(origin, names, work);
        }
        let (timeline, start) = (&mut self.timelines[self.last_timeline].1, work.device_start_ns);
        let (node, thread) = (work.launch.node.unwrap_or(Tree::ROOT), work.launch.thread);
        let source =
            Source { node, thread, name: work.name, is_kernel: work.is_kernel(), is_skipped };
        let launch = work.launch.ns.zip(work.queued_ns);
        let (launch, queued) = launch.map_or((0, 0), |(at, ns)| (at, ns.saturating_add(1)));
        let source = timeline.sources.insert_full(source).0;
        timeline.add(Piece { start, ns: ns.min(u64::MAX - start), queued, launch, source });
    }

    fn sweep_all(&mut self, Context { names, derived, .. }: &mut Context<'_>) {
        let mut by_device = IndexMap::<_, Vec<_>>::new();
        for (place, timeline) in std::mem::take(&mut self.timelines).into_values() {
            by_device.entry(place).or_default().push(timeline);
        }
        let mut in_use = IndexMap::<usize, InUse>::new();
        for (place, mut timelines) in by_device {
            timelines.sort_by_key(|timeline| timeline.span);
            for group in device::overlapping(&mut timelines, |timeline| timeline.span) {
                let sweep::Swept { parts, gaps, in_use: uses } =
                    sweep::sweep(group, names, &mut self.causes);
                let last = group.iter().map(|timeline| timeline.span[1]).max().unwrap_or(0);
                self.devices[place].stretches.push(Stretch {
                    ends: [group[0].span[0], last],
                    busy_ns: parts.busy_ns(),
                    span_ns: parts.span_ns(),
                    parts: Some(parts),
                    process: Some(group[0].process),
                });
                derived.extend(gaps.into_iter().map(Event::Gaps));
                for (process, more) in uses {
                    let all = in_use.entry(process).or_insert(InUse { ..more });
                    all.first = all.first.min(more.first);
                    all.last = all.last.zip(more.last).map(|(a, b)| a.max(b));
                }
            }
        }
        for (process, InUse { first, last }) in in_use {
            let before = first.map(|(ns, thread)| (thread, [0, ns]));
            for (thread, interval) in
                before.into_iter().chain(last.map(|(ns, thread)| (thread, [ns, u64::MAX])))
            {
                let mut intervals = IntervalPacker::default();
                intervals.push(interval);
                let intervals = intervals.finish();
                derived.push(Event::Gaps(Gaps {
                    process,
                    thread,
                    is_outside_span: true,
                    intervals,
                }));
            }
        }
    }

    /// The sets of processes that used one device at the same time and were read apart. One process's
    /// gaps may then be another's work, so their files have to be read together.
    pub(crate) fn rivals(&mut self) -> Vec<Vec<usize>> {
        let groups = self.devices.values_mut().flat_map(Device::groups);
        let processes =
            groups.map(|group| Vec::from_iter(group.iter().filter_map(|one| one.process)));
        processes.filter(|processes| processes.len() > 1).collect()
    }
}

/// Inserts or merges a device, and gives its index.
fn add_device(devices: &mut IndexMap<DeviceKey, Device>, key: DeviceKey, device: Device) -> usize {
    let entry = devices.entry(key);
    let place = entry.index();
    entry.or_insert(Device { number: device.number, ..Device::default() }).merge(device);
    place
}

impl Analysis for Budget {
    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, context: &mut Context<'_>) {
        match *event {
            Event::Work(work) => self.add(context, work, false),
            Event::SkippedWork(work) => self.add(context, work, true),
            Event::WorkDone => self.sweep_all(context),
            _ => {}
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        for (key, mut device) in other.devices {
            let processes = device.stretches.iter_mut().filter_map(|one| one.process.as_mut());
            processes.for_each(|process| *process += places.first_process);
            add_device(&mut self.devices, key, device);
        }
        for ((cause, node, name), tally) in other.causes {
            let key = (cause, places.node(node)?, places.kernel(name)?);
            self.causes.entry(key).or_default().add(tally);
        }
        Some(())
    }

    fn finish(&mut self, _: &Names) {
        self.devices.values_mut().for_each(Device::join_overlaps);
    }

    fn table(&self, profile: &Profile) -> Option<Table> {
        Some(usage::table(profile))
    }
}
