//! When each run started, and how long the runs took.

use super::{Origin, Profile};
use foldhash::HashMap;

/// All times are on `CLOCK_REALTIME`.
#[derive(Default)]
pub(super) struct Elapsed {
    /// The first and the last instant that was recorded, by run and pass.
    runs: HashMap<(usize, usize), [u64; 2]>,
    /// Those of the runs in totals files.
    saved: Vec<[u64; 2]>,
    /// Whether some totals file does not say.
    is_unknown: bool,
}

impl Elapsed {
    pub(super) fn start(&self, run: usize, pass: usize) -> u64 {
        self.runs.get(&(run, pass)).map_or(0, |[start, _]| *start)
    }

    /// Those of the first pass, in order. None unless all are known.
    pub(super) fn spans(&self) -> Option<Vec<[u64; 2]>> {
        let first = self.runs.iter().filter(|((_, pass), _)| *pass == 0).map(|(_, span)| span);
        let mut spans = Vec::from_iter(first.chain(&self.saved).copied());
        spans.sort_unstable();
        (!self.is_unknown).then_some(spans)
    }

    pub(super) fn merge(&mut self, spans: Option<Vec<[u64; 2]>>) {
        self.is_unknown |= spans.is_none();
        self.saved.extend(spans.into_iter().flatten());
    }
}

impl Profile {
    /// Notes that a process was running at this time on its own clock.
    pub(crate) fn note_time(&mut self, origin: &Origin, ns: u64) {
        let real = ns.wrapping_add(origin.to_real_time);
        self.stacks.iter_mut().for_each(|stacks| stacks.note_time(origin, real));
        let [start, end] = self.elapsed.runs.entry((origin.run, origin.pass)).or_insert([real; 2]);
        (*start, *end) = (real.min(*start), real.max(*end));
    }

    /// From the first instant that was recorded to the last, without the pauses between runs.
    pub(crate) fn elapsed_ns(&self) -> Option<u64> {
        let (mut sum, mut reached) = (None, 0);
        for [start, end] in self.elapsed.spans()? {
            sum = Some(sum.unwrap_or(0) + end.saturating_sub(start.max(reached)));
            reached = reached.max(end);
        }
        sum
    }
}
