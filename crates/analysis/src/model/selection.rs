//! `--skip`, `--from` and `--to`. A first reading surveys the calls, and a second leaves some out.
//!
//! Readers give calls as they end, thread by thread, so one reading cannot tell which came first.

use super::elapsed::Elapsed;
use super::filter::Place;
use super::slowest::Recount;
use super::{Call, NodeId, Origin, Profile, Tree};
use foldhash::{HashMap, HashSet};
use std::collections::BinaryHeap;

/// Which calls count. The default takes all.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Selection {
    /// Leaves out so many of each path's first calls in each process, and all within them.
    pub skip: usize,
    /// Leaves out what began earlier than this after the run's start.
    pub from_ns: u64,
    /// Leaves out what began this long after the run's start, or later.
    pub to_ns: Option<u64>,
}

/// A thread, and from when until when.
type Span = (u32, u64, u64);
/// In a span: on whichever thread.
const ANY_THREAD: u32 = u32::MAX;

/// One path's first calls in one process.
#[derive(Default)]
struct Skipped {
    /// Each one's start, thread and spans, during the survey.
    calls: BinaryHeap<((u64, u32), Vec<Span>)>,
    /// After it: the start and thread of the last, and all their spans, sorted and joined.
    last: Option<(u64, u32)>,
    spans: Vec<Span>,
    /// Those that ran any call of the path. What another thread did under it is placed by time alone.
    threads: HashSet<u32>,
}

impl Skipped {
    fn join_spans(&mut self) {
        self.spans.sort_unstable();
        self.spans.dedup_by(|next, kept| {
            let overlaps = next.0 == kept.0 && next.1 < kept.2;
            kept.2 = if overlaps { kept.2.max(next.2) } else { kept.2 };
            overlaps
        });
    }

    fn covers(&self, thread: u32, ns: u64) -> bool {
        let before =
            &self.spans[..self.spans.partition_point(|span| (span.0, span.1) <= (thread, ns))];
        before.last().is_some_and(|&(its, from, until)| its == thread && (ns < until || ns == from))
    }
}

#[derive(Default)]
pub(crate) struct Survey {
    selection: Selection,
    places: Vec<Place>,
    /// By the process's number and the path. The root has the spans of all paths.
    skipped: HashMap<(usize, NodeId), Skipped>,
    elapsed: Elapsed,
}

/// What stands between the readers and the totals.
pub(crate) enum Sieve {
    /// Lets nothing through.
    Survey(Survey),
    Choice(Survey),
    /// Lets nothing through.
    Recount(Recount),
}

impl Survey {
    pub(crate) fn of(selection: Selection) -> Self {
        Self { selection, ..Self::default() }
    }

    fn note(&mut self, node: NodeId, call: &Call<'_>) {
        let (thread, start) = call.start;
        let path = self.skipped.entry((call.origin.number, node)).or_default();
        path.threads.extend(call.spans.iter().map(|span| span.0));
        let is_full = path.calls.len() >= self.selection.skip;
        if !is_full || path.calls.peek().is_some_and(|(last, _)| (start, thread) < *last) {
            let whole = (ANY_THREAD, start, start.saturating_add(call.total_ns));
            path.calls.push(((start, thread), [call.spans, &[whole]].concat()));
            if is_full {
                path.calls.pop();
            }
        }
    }

    fn conclude(&mut self) {
        let mut roots = HashMap::<_, Skipped>::default();
        for (&(process, _), path) in &mut self.skipped {
            path.last = path.calls.peek().map(|(last, _)| *last);
            path.spans = path.calls.drain().flat_map(|(_, spans)| spans).collect();
            path.join_spans();
            roots.entry((process, Tree::ROOT)).or_default().spans.extend(&path.spans);
        }
        roots.values_mut().for_each(Skipped::join_spans);
        self.skipped.extend(roots);
    }

    /// Whether to keep what began under the path `parent`, which may not be known.
    fn admits(
        &self,
        tree: &Tree,
        origin: &Origin,
        parent: Option<NodeId>,
        thread: u32,
        ns: u64,
    ) -> bool {
        let start = self.elapsed.start(origin.run, origin.pass);
        let since = ns.wrapping_add(origin.to_real_time).saturating_sub(start);
        let skipped = |node| self.skipped.get(&(origin.number, node));
        let is_skipped = |all: &Skipped| match parent {
            None => all.covers(thread, ns),
            Some(parent) => {
                all.covers(ANY_THREAD, ns)
                    && tree.lineage(parent).filter_map(skipped).any(|path| {
                        path.covers(
                            if path.threads.contains(&thread) { thread } else { ANY_THREAD },
                            ns,
                        )
                    })
            }
        };
        since >= self.selection.from_ns
            && self.selection.to_ns.is_none_or(|to| since < to)
            && !skipped(Tree::ROOT).is_some_and(is_skipped)
    }
}

impl Profile {
    /// Whether work has to come with a start on the ranges' clock.
    pub(crate) fn needs_times(&self) -> bool {
        self.tap.is_some() || self.sieve.is_some()
    }

    /// Whether some calls are only in sums, which what was asked cannot use.
    pub(crate) fn is_timeline_only(&self) -> bool {
        (self.sieve.is_some() || self.slowest.as_ref().is_some_and(|slowest| slowest.is_asked))
            && self.processes.iter().any(super::Process::has_sums)
    }

    pub(crate) fn selection(&self) -> Option<Selection> {
        if let Sieve::Choice(survey) = self.sieve.as_deref()? {
            Some(survey.selection)
        } else {
            None
        }
    }

    /// Sets the sieve for the reading after a survey.
    pub(crate) fn choose_by(&mut self, surveyed: Self) {
        let Some(Sieve::Survey(mut survey)) = surveyed.sieve.map(|sieve| *sieve) else { return };
        survey.conclude();
        self.tree = surveyed.tree.without_calls();
        self.recursion = (survey.selection.from_ns > 0).then(Box::default);
        self.sieve = Some(Sieve::Choice(Survey { elapsed: surveyed.elapsed, ..survey }).into());
    }

    /// For anything but a call that ended. What has no time is in no window.
    #[inline]
    pub(super) fn admits(
        &self,
        origin: &Origin,
        parent: Option<NodeId>,
        thread: u32,
        ns: Option<u64>,
    ) -> bool {
        match self.sieve.as_deref() {
            None => true,
            Some(Sieve::Choice(survey)) => {
                ns.is_some_and(|ns| survey.admits(&self.tree, origin, parent, thread, ns))
            }
            Some(_) => false,
        }
    }

    #[inline(never)]
    pub(super) fn admits_call(&mut self, node: NodeId, call: &Call<'_>) -> bool {
        let (thread, start) = call.start;
        match self.sieve.as_deref_mut() {
            None => return true,
            Some(Sieve::Choice(survey)) => {
                let path = survey.skipped.get(&(call.origin.number, node));
                let parent = Some(self.tree.node(node).parent);
                return path.is_none_or(|path| path.last < Some((start, thread)))
                    && survey.admits(&self.tree, call.origin, parent, thread, start);
            }
            Some(Sieve::Survey(survey)) => {
                self.filter.extend(&mut survey.places, &self.tree);
                if survey.selection.skip > 0 && survey.places[node.0 as usize].is_within {
                    survey.note(node, call);
                }
            }
            Some(Sieve::Recount(recount)) => recount.note(node, call),
        }
        false
    }
}
