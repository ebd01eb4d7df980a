//! From a runtime's clock to ours, so that no work starts before its launch.
//!
//! Clock pairs give the offset of the runtime's clock on the host. A device may still be behind that
//! clock, and fall further behind. In a timeline the device's work is then moved later by the most that has been
//! needed so far, which keeps its order and its durations. Where a runtime gives no pairs, the work that
//! started soonest after its launch is taken to have started at once.

use super::blocks::Index;
use super::chunks::each_record;
use super::clock::{Clock, Stretch};
use super::decoder::Decoder;
use super::gpu;
use crate::event::{Class, Work};
use crate::feed::Feed;
use crate::names::NameId;
use foldhash::HashMap;
use rangemark_format::record;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;

/// Launches within this time of one another get the same correction.
const WINDOW_NS: u64 = 10_000_000;
/// How far two clocks may drift apart in a window: 500 ppm, the most that Linux slews its own clock by.
const DRIFT_NS: i128 = 5_000;

/// A runtime, its device, and a window of launch time.
type Window = (NameId, u64, u64);

#[derive(Default)]
pub(super) struct Alignment {
    /// Each instant on our clock, with the runtime's clock less ours.
    offsets: HashMap<NameId, Vec<(u64, i128)>>,
    /// For each device, the least by which a start on its clock exceeds the launch on ours.
    least_leads: HashMap<(NameId, u64), i128>,
    /// That least excess in each window, and no more than drift allows beside the other windows'.
    leads: BTreeMap<Window, i128>,
    /// The window that was last asked for, and how far the device's clock is ahead of ours in it.
    last: Option<(Window, i128)>,
    /// The corrections of each runtime's device, by window of launch time.
    corrections: HashMap<(NameId, u64), BTreeMap<u64, u64>>,
}

/// For a device's work that has a time and a launch: its window, its start, and the time of its launch.
#[inline(always)]
fn timed(
    mut payload: Decoder<'_>,
    index: &Index,
    clock: &Clock,
    feed: &mut Feed,
) -> Option<(Window, u64, u64)> {
    let launch = gpu::launch(&mut payload, index, clock)?.ns?;
    let kind = gpu::kind(payload.wides()?, index, feed)?;
    let [_, start, duration, device] = payload.wides()?;
    (duration > 0 && Work { class: kind.class?, ..Work::default() }.is_launched()).then_some((
        (kind.runtime, device, launch / WINDOW_NS),
        start,
        launch,
    ))
}

impl Alignment {
    pub(super) fn measure(
        file: &File,
        index: &Index,
        clock: &Clock,
        needs_times: bool,
        feed: &mut Feed,
    ) -> io::Result<Self> {
        let (mut alignment, mut run) = (Self::default(), None::<(Window, i128)>);
        each_record(file, &index.gpu_chunks, |kind, _, mut payload| {
            if kind == record::RUNTIME_CLOCK {
                let [runtime, ticks, theirs] = payload.wides()?;
                let ours = clock.ns(ticks, &mut Stretch::default());
                let pairs = alignment.offsets.entry(gpu::runtime(runtime, index, feed)?);
                pairs.or_default().push((ours, i128::from(theirs) - i128::from(ours)));
            } else if kind == record::WORK
                && let Some((window, start, launch)) = timed(payload, index, clock, feed)
            {
                let lead = i128::from(start) - i128::from(launch);
                alignment.note_lead(run.take_if(|(last, _)| *last != window));
                run = Some((window, run.map_or(lead, |(_, least)| least.min(lead))));
            }
            Some(())
        })?;
        alignment.note_lead(run);
        alignment.offsets.values_mut().for_each(|pairs| pairs.sort_unstable());
        limit_drift(alignment.leads.iter_mut());
        limit_drift(alignment.leads.iter_mut().rev());
        let mut leads = Vec::from_iter(&mut alignment.leads);
        leads.chunk_by_mut(|(a, _), (b, _)| (a.0, a.1) == (b.0, b.1)).for_each(lower_to_hull);
        if needs_times {
            alignment.find_corrections(file, index, clock, feed)?;
        }
        Ok(alignment)
    }

    #[inline]
    fn note_lead(&mut self, lead: Option<(Window, i128)>) {
        let Some((window @ (runtime, device, _), lead)) = lead else { return };
        let least = self.least_leads.entry((runtime, device)).or_insert(lead);
        for least in [least, self.leads.entry(window).or_insert(lead)] {
            *least = lead.min(*least);
        }
    }

    fn find_corrections(
        &mut self,
        file: &File,
        index: &Index,
        clock: &Clock,
        feed: &mut Feed,
    ) -> io::Result<()> {
        each_record(file, &index.gpu_chunks, |kind, _, payload| {
            if kind == record::WORK
                && let Some(((runtime, device, window), start, launch)) =
                    timed(payload, index, clock, feed)
            {
                let early = launch.saturating_sub(self.on_our_clock((runtime, device), start));
                let windows = self.corrections.entry((runtime, device)).or_default();
                let most = windows.entry(window).or_default();
                *most = early.max(*most);
            }
            Some(())
        })?;
        for windows in self.corrections.values_mut() {
            windows.values_mut().fold(0, |so_far, most| {
                *most = so_far.max(*most);
                *most
            });
        }
        Ok(())
    }

    /// The runtime's clock less ours at this time on the runtime's clock, if it gives pairs.
    fn offset(&self, runtime: NameId, theirs: u64) -> Option<i128> {
        let (pairs, theirs) = (self.offsets.get(&runtime)?, i128::from(theirs));
        let next = pairs.partition_point(|&(ours, offset)| i128::from(ours) + offset <= theirs);
        match (next.checked_sub(1).map(|before| pairs[before]), pairs.get(next)) {
            (Some((from, before)), Some(&(until, after))) => {
                let (start, length) =
                    (i128::from(from) + before, i128::from(until - from) + after - before);
                let part = (after - before) as f64 * (theirs - start) as f64 / length.max(1) as f64;
                Some(before + part as i128)
            }
            (Some((_, only)), None) | (None, Some(&(_, only))) => Some(only),
            (None, None) => None,
        }
    }

    fn on_our_clock(&self, device: (NameId, u64), theirs: u64) -> u64 {
        let offset =
            self.offset(device.0, theirs).or_else(|| self.least_leads.get(&device).copied());
        (i128::from(theirs) - offset.unwrap_or(0)).clamp(0, i64::MAX.into()) as u64
    }

    /// The time from the work's launch to its start.
    #[inline]
    pub(super) fn queued_ns(&mut self, work: &Work) -> Option<u64> {
        let launch = work.launch.ns.filter(|_| work.ns.is_some() && work.is_launched())?;
        let window = (work.runtime, work.device, launch / WINDOW_NS);
        let ahead = match self.last {
            Some((last, ahead)) if last == window => ahead,
            _ => {
                let lead = *self.leads.get(&window)?;
                let offset = self.offset(work.runtime, work.device_start_ns).unwrap_or(lead);
                self.last.insert((window, offset.min(lead))).1
            }
        };
        let ns = i128::from(work.device_start_ns) - ahead - i128::from(launch);
        Some(ns.clamp(0, i64::MAX.into()) as u64)
    }

    pub(super) fn start_of(&self, work: &Work) -> u64 {
        if let (Class::Wait | Class::Call, Some(ns)) = (work.class, work.launch.ns) {
            return ns;
        }
        let device = (work.runtime, work.device);
        let (start, windows) =
            (self.on_our_clock(device, work.start_ns), self.corrections.get(&device));
        let window = work.launch.ns.unwrap_or(start) / WINDOW_NS;
        let correction = windows
            .filter(|_| work.is_launched())
            .and_then(|windows| windows.range(..=window).next_back());
        start.saturating_add(correction.map_or(0, |(_, &ns)| ns))
    }
}

/// While a queue is deep, no work starts soon after its launch. The neighbouring windows then tell the offset.
fn limit_drift<'a>(leads: impl Iterator<Item = (&'a Window, &'a mut i128)>) {
    leads.fold(None, |before, (&(runtime, device, window), lead)| {
        if let Some(((_, its_window), its_lead)) =
            before.filter(|&((its, _), _)| its == (runtime, device))
        {
            *lead = (*lead).min(its_lead + DRIFT_NS * i128::from(window.abs_diff(its_window)));
        }
        Some((((runtime, device), window), *lead))
    });
}

/// Even a window's quickest launch takes some time to start. Clocks drift steadily, so the line
/// through the quickest launches of all is nearer to the offset.
fn lower_to_hull(leads: &mut [(&Window, &mut i128)]) {
    let between = |[(x0, y0), (x1, y1)]: [(u64, i128); 2], x: u64| {
        y0 + (y1 - y0) * i128::from(x - x0) / i128::from(x1 - x0)
    };
    let mut hull = Vec::new();
    for point in leads.iter().map(|(window, lead)| (window.2, **lead)) {
        while matches!(hull[..], [.., first, (x, y)] if y >= between([first, point], x)) {
            hull.pop();
        }
        hull.push(point);
    }
    for (window, lead) in leads {
        let next = hull.partition_point(|point| point.0 < window.2);
        if next > 0 {
            **lead = between([hull[next - 1], hull[next]], window.2);
        }
    }
}
