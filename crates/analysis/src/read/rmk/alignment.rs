//! From a runtime's clock to ours, so that no work starts before its launch.
//!
//! Clock pairs give the offset of the runtime's clock on the host. A device may still be behind that
//! clock, and fall further behind. Its work is then moved later by the most that has been needed
//! so far, which keeps its order and its durations. Where a runtime gives no pairs, the work that started soonest after
//! its launch is taken to have started at once.

use super::blocks::Index;
use super::chunks::each_record;
use super::clock::{Clock, Stretch};
use super::decoder::Decoder;
use super::gpu;
use crate::Profile;
use crate::model::{Class, GpuWork, NameId};
use foldhash::HashMap;
use rangemark_format::record;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;

/// Launches within this time of one another get the same correction.
const WINDOW_NS: u64 = 10_000_000;

#[derive(Default)]
pub(super) struct Alignment {
    /// Each instant on our clock, with the runtime's less ours.
    offsets: HashMap<NameId, Vec<(u64, i128)>>,
    /// For each device, the least by which a start on its clock exceeds the launch on ours.
    leads: HashMap<(NameId, u64), i128>,
    /// By window of launch time.
    corrections: HashMap<(NameId, u64), BTreeMap<u64, u64>>,
}

/// A record of a device's work that has a time and a launch, and the time of that launch.
fn timed(
    kind: u64,
    payload: Decoder<'_>,
    index: &Index,
    clock: &Clock,
    profile: &mut Profile,
) -> Option<(GpuWork, u64)> {
    let work = (kind == record::WORK).then(|| gpu::work(payload, index, clock, profile))???;
    work.launch.ns.filter(|_| work.ns.is_some() && work.is_launched()).map(|launch| (work, launch))
}

impl Alignment {
    pub(super) fn measure(
        file: &File,
        index: &Index,
        clock: &Clock,
        profile: &mut Profile,
    ) -> io::Result<Self> {
        let mut alignment = Self::default();
        each_record(file, &index.gpu_chunks, |kind, _, mut payload| {
            if kind == record::RUNTIME_CLOCK {
                let [runtime, ticks, theirs] = payload.wides()?;
                let ours = clock.ns(ticks, &mut Stretch::default());
                let pairs = alignment.offsets.entry(gpu::runtime(runtime, index, profile)?);
                pairs.or_default().push((ours, i128::from(theirs) - i128::from(ours)));
            } else if let Some((work, launch)) = timed(kind, payload, index, clock, profile) {
                let lead = i128::from(work.start_ns) - i128::from(launch);
                let least = alignment.leads.entry((work.runtime, work.device)).or_insert(lead);
                *least = lead.min(*least);
            }
            Some(())
        })?;
        alignment.offsets.values_mut().for_each(|pairs| pairs.sort_unstable());
        each_record(file, &index.gpu_chunks, |kind, _, payload| {
            if let Some((work, launch)) = timed(kind, payload, index, clock, profile) {
                let early = launch.saturating_sub(alignment.on_our_clock(&work));
                let most = alignment
                    .corrections
                    .entry((work.runtime, work.device))
                    .or_default()
                    .entry(launch / WINDOW_NS)
                    .or_default();
                *most = early.max(*most);
            }
            Some(())
        })?;
        for windows in alignment.corrections.values_mut() {
            windows.values_mut().fold(0, |so_far, most| {
                *most = so_far.max(*most);
                *most
            });
        }
        Ok(alignment)
    }

    fn on_our_clock(&self, work: &GpuWork) -> u64 {
        let pairs = self.offsets.get(&work.runtime).map_or(&[][..], |pairs| pairs);
        let theirs = i128::from(work.start_ns);
        let next = pairs.partition_point(|&(ours, offset)| i128::from(ours) + offset <= theirs);
        let offset = match (next.checked_sub(1).map(|before| pairs[before]), pairs.get(next)) {
            (Some((from, before)), Some(&(until, after))) => {
                let (start, length) =
                    (i128::from(from) + before, i128::from(until - from) + after - before);
                before
                    + ((after - before) as f64 * (theirs - start) as f64 / length.max(1) as f64)
                        as i128
            }
            (Some((_, only)), None) | (None, Some(&(_, only))) => only,
            (None, None) => self.leads.get(&(work.runtime, work.device)).copied().unwrap_or(0),
        };
        (theirs - offset).clamp(0, i64::MAX.into()) as u64
    }

    pub(super) fn start_of(&self, work: &GpuWork) -> u64 {
        if let (Class::Wait, Some(ns)) = (work.class, work.launch.ns) {
            return ns;
        }
        let (start, windows) =
            (self.on_our_clock(work), self.corrections.get(&(work.runtime, work.device)));
        let window = work.launch.ns.unwrap_or(start) / WINDOW_NS;
        let correction = windows
            .filter(|_| work.is_launched())
            .and_then(|windows| windows.range(..=window).next_back());
        start.saturating_add(correction.map_or(0, |(_, &ns)| ns))
    }
}
