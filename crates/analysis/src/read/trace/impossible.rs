//! Times that cannot be. Profilers write them where a record's timestamp was lost, and such work counts as not timed.

use super::pending::Pending;
use super::{NEVER, Trace};
use crate::event::Class;

const SECOND_NS: u64 = 1_000_000_000;
/// Longer than anybody traces.
const LONGEST_NS: u64 = 30 * 86_400 * SECOND_NS;
/// Far more than the clocks of a host and its device differ by.
const EARLIEST_NS: u64 = 10 * SECOND_NS;
/// Far more than a kernel may overlap the next kernel of its stream by.
const OVERRUN_NS: u64 = SECOND_NS / 10;

impl Trace {
    /// The kernels that ran on long after a later launch on their stream had come and gone.
    fn overrunning(&self) -> Vec<usize> {
        let is_timed = |work: &Pending| work.class == Class::Kernel && work.is_timed();
        let is_long = |work: &Pending| is_timed(work) && work.end_ns() - work.start_ns > OVERRUN_NS;
        if !self.has_streams || !self.pending.iter().any(is_long) {
            return Vec::new();
        }
        let mut places =
            Vec::from_iter((0..self.pending.len()).filter(|&place| is_timed(&self.pending[place])));
        let stream = |place: usize| (self.pending[place].pid, self.pending[place].queue());
        places.sort_unstable_by_key(|&place| (stream(place), self.pending[place].start_ns));
        let overruns = |pair: &&[usize]| {
            let [first, next] = [pair[0], pair[1]].map(|place| &self.pending[place]);
            // The branches of a graph run side by side, under one id.
            stream(pair[0]) == stream(pair[1])
                && first.correlation < next.correlation
                && first.end_ns() > next.end_ns().saturating_add(OVERRUN_NS)
        };
        places.windows(2).filter(overruns).map(|pair| pair[0]).collect()
    }

    /// Takes out the impossible times, and gives their number. The launches must have been found.
    pub(super) fn weed_times(&mut self) -> u64 {
        let mut count = 0;
        for work in self.pending.iter_mut().filter(|work| work.is_timed()) {
            let is_early =
                work.has_launch() && work.start_ns.saturating_add(EARLIEST_NS) < work.launch_ns;
            if is_early || work.end_ns() - work.start_ns > LONGEST_NS {
                work.forget_time();
                count += 1;
            }
        }
        let overrunning = self.overrunning();
        overrunning.iter().for_each(|&place| self.pending[place].forget_time());
        let spans = self.threads.values_mut().flatten();
        let endless = spans.filter(|span| span.end != NEVER && span.end - span.start > LONGEST_NS);
        endless
            .fold(count + overrunning.len() as u64, |count, span| (span.end = NEVER, count + 1).1)
    }
}
