//! When each run started, and how long the runs took.

use super::{Analysis, Context};
use crate::event::Event;
use crate::names::Places;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

type Span = [u64; 2];

/// All times are on `CLOCK_REALTIME`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Option<Vec<Span>>", into = "Option<Vec<Span>>")]
pub(crate) struct Elapsed {
    /// The first and the last instant that was recorded, by run and pass.
    runs: HashMap<(usize, usize), Span>,
    /// The spans of the runs in totals files.
    saved: Vec<Span>,
    /// Whether some totals file does not say when its runs were.
    is_unknown: bool,
}

impl From<Option<Vec<Span>>> for Elapsed {
    fn from(spans: Option<Vec<Span>>) -> Self {
        Self { is_unknown: spans.is_none(), saved: spans.unwrap_or_default(), ..Self::default() }
    }
}

impl From<Elapsed> for Option<Vec<Span>> {
    fn from(elapsed: Elapsed) -> Self {
        elapsed.spans()
    }
}

impl Elapsed {
    pub(crate) fn start(&self, run: usize, pass: usize) -> u64 {
        self.runs.get(&(run, pass)).map_or(0, |[start, _]| *start)
    }

    /// The number and span of `run`, by default the first. None if some runs are only in totals.
    pub(crate) fn span(&self, run: Option<usize>) -> Option<(usize, Span)> {
        let run = run.or_else(|| self.runs.keys().map(|(run, _)| *run).min())?;
        Some((
            run,
            *self.runs.get(&(run, 0)).filter(|_| self.saved.is_empty() && !self.is_unknown)?,
        ))
    }

    pub(crate) fn run_count(&self) -> usize {
        self.runs.keys().filter(|(_, pass)| *pass == 0).count()
    }

    pub(crate) fn first(&self) -> Option<u64> {
        Some(self.spans()?.first()?[0])
    }

    /// The spans of the first pass, in order. None unless all are known.
    fn spans(&self) -> Option<Vec<Span>> {
        let first = self.runs.iter().filter(|((_, pass), _)| *pass == 0).map(|(_, span)| span);
        let mut spans = Vec::from_iter(first.chain(&self.saved).copied());
        spans.sort_unstable();
        (!self.is_unknown).then_some(spans)
    }

    fn widen(&mut self, run: (usize, usize), [start, end]: Span) {
        let [first, last] = self.runs.entry(run).or_insert([start, end]);
        (*first, *last) = (start.min(*first), end.max(*last));
    }

    /// From the first instant that was recorded to the last, without the pauses between runs.
    pub(crate) fn ns(&self) -> Option<u64> {
        let (mut sum, mut reached) = (None, 0);
        for [start, end] in self.spans()? {
            sum = Some(sum.unwrap_or(0) + end.saturating_sub(start.max(reached)));
            reached = reached.max(end);
        }
        sum
    }
}

impl Analysis for Elapsed {
    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, Context { origin, .. }: &mut Context<'_>) {
        if let Event::Alive(ns) = *event {
            self.widen((origin.run, origin.pass), [ns.wrapping_add(origin.to_real_time); 2]);
        }
    }

    fn merge(&mut self, other: Self, _: &Places) -> Option<()> {
        other.runs.into_iter().for_each(|(run, span)| self.widen(run, span));
        self.saved.extend(other.saved);
        self.is_unknown |= other.is_unknown;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use crate::analyses::testing::{Script, merged};
    use crate::event::Event;

    #[test]
    fn the_processes_of_a_run_overlap_and_the_pause_between_runs_is_left_out() {
        let process = |run, times: [u64; 2]| {
            let mut script = Script::default();
            script.origin.run = run;
            times.into_iter().for_each(|ns| script.emit(Event::Alive(ns)));
            script
        };
        let profile = merged([process(0, [10, 20]), process(0, [40, 50]), process(1, [900, 905])]);
        assert_eq!(profile.analyses.elapsed.ns(), Some(45));
        assert_eq!(profile.analyses.elapsed.start(1, 0), 900);
    }
}
