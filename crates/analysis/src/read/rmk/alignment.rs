//! From a vendor's clock to ours, so that no work starts before its launch.
//!
//! Clock pairs give the offset of the vendor's clock on the host. A device may still be behind that
//! clock, and fall further behind. Its work is then moved later by the most that has been needed
//! so far, which keeps its order and its durations.

use super::blocks::Index;
use super::chunks::each_record;
use super::clock::{Clock, Stretch};
use super::gpu;
use crate::model::{GpuWork, Vendor};
use foldhash::HashMap;
use rangemark_format::record;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;

/// Launches within this time of one another get the same correction.
const WINDOW_NS: u64 = 10_000_000;

#[derive(Default)]
pub(super) struct Alignment {
    /// Each instant on our clock, with the vendor's less ours.
    offsets: HashMap<Vendor, Vec<(u64, i128)>>,
    /// By window of launch time.
    corrections: HashMap<(Vendor, u64), BTreeMap<u64, u64>>,
}

impl Alignment {
    pub(super) fn measure(file: &File, index: &Index, clock: &Clock) -> io::Result<Self> {
        let mut alignment = Self::default();
        each_record(file, &index.gpu_chunks, |kind, _, mut payload| {
            if kind == record::VENDOR_CLOCK {
                let [vendor, ticks, theirs] = payload.wides()?;
                let ours = clock.ns(ticks, &mut Stretch::default());
                let pair = (ours, i128::from(theirs) - i128::from(ours));
                gpu::vendor_of(vendor)
                    .into_iter()
                    .for_each(|vendor| alignment.offsets.entry(vendor).or_default().push(pair));
            }
            Some(())
        })?;
        alignment.offsets.values_mut().for_each(|pairs| pairs.sort_unstable());
        each_record(file, &index.gpu_chunks, |kind, _, payload| {
            if kind == record::WORK
                && let Some(work) =
                    gpu::work(payload, index, clock)?.filter(|work| work.ns.is_some())
                && let Some(launch) = work.launch.ns
            {
                let early = launch.saturating_sub(alignment.on_our_clock(&work));
                let most = alignment
                    .corrections
                    .entry((work.vendor, work.device))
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
        let pairs = self.offsets.get(&work.vendor).map_or(&[][..], |pairs| pairs);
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
            (None, None) => 0,
        };
        (theirs - offset).clamp(0, i64::MAX.into()) as u64
    }

    pub(super) fn start_of(&self, work: &GpuWork) -> u64 {
        let (start, windows) =
            (self.on_our_clock(work), self.corrections.get(&(work.vendor, work.device)));
        let window = work.launch.ns.unwrap_or(start) / WINDOW_NS;
        let correction = windows
            .filter(|_| work.is_launched())
            .and_then(|windows| windows.range(..=window).next_back());
        start.saturating_add(correction.map_or(0, |(_, &ns)| ns))
    }
}
