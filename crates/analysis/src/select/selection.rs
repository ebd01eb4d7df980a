//! `--skip`, `--from` and `--to`. A first reading surveys the calls, and a second leaves some out.
//!
//! Readers give calls as they end, thread by thread, so one reading cannot tell which came first.

use super::filter::{Filter, Place};
use crate::analyses::elapsed::Elapsed;
use crate::event::{Call, Event, Launch, Moment, Origin};
use crate::names::{NodeId, Tree};
use foldhash::{HashMap, HashSet};
use std::collections::BinaryHeap;

/// Which calls count. The default takes all.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Selection {
    /// Leaves out this many of each outermost path's first calls in each process, and all within them.
    pub skip: usize,
    /// Leaves out what began earlier than this after the run's start.
    pub from_ns: u64,
    /// Leaves out what began this long after the run's start, or later.
    pub to_ns: Option<u64>,
}

/// A thread, and from when until when.
type Span = (u32, u64, u64);
/// The thread of a span that applies to every thread.
const ANY_THREAD: u32 = u32::MAX;

/// One path's first calls in one process.
#[derive(Default)]
struct Skipped {
    /// Each call's start, thread and spans, during the survey.
    calls: BinaryHeap<((u64, u32), Vec<Span>)>,
    /// After the survey: the start and thread of the last skipped call, and all the calls' spans, sorted and joined.
    last: Option<(u64, u32)>,
    spans: Vec<Span>,
    /// The threads that ran any call of the path. What another thread did under the path is placed by time alone.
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

    fn has(&self, thread: u32, ns: u64) -> bool {
        self.covers(if self.threads.contains(&thread) { thread } else { ANY_THREAD }, ns)
    }

    fn covers(&self, thread: u32, ns: u64) -> bool {
        let before =
            &self.spans[..self.spans.partition_point(|span| (span.0, span.1) <= (thread, ns))];
        before.last().is_some_and(|&(its, from, until)| its == thread && (ns < until || ns == from))
    }
}

/// What stands between the readers and the analyses.
pub(crate) enum Gate {
    /// Finds each path's first calls, and lets none through.
    Survey(Survey),
    Choice(Survey),
    /// Lets no call through.
    Closed,
}

#[derive(Default)]
pub(crate) struct Survey {
    selection: Selection,
    /// Says which paths `--skip` counts the calls of.
    filter: Filter,
    places: Vec<Place>,
    /// By the process's number and the path. The root has the spans of all paths.
    skipped: HashMap<(usize, NodeId), Skipped>,
    /// When each run started.
    elapsed: Elapsed,
}

impl Survey {
    pub(crate) fn new(selection: Selection, filter: Filter, elapsed: Elapsed) -> Self {
        Self { selection, filter, elapsed, ..Self::default() }
    }

    fn note(&mut self, origin: &Origin, node: NodeId, call: &Call<'_>) {
        let (thread, start) = call.start;
        let path = self.skipped.entry((origin.number, node)).or_default();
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

    fn conclude(&mut self, tree: &Tree) {
        // A call that is kept stays whole, also where it is the first to run some child.
        let counted = HashSet::from_iter(self.skipped.keys().copied());
        self.skipped.retain(|&(process, node), _| {
            !tree.lineage(tree.parent(node)).any(|above| counted.contains(&(process, above)))
        });
        let mut roots = HashMap::<_, Skipped>::default();
        for (&(process, _), path) in &mut self.skipped {
            path.last = path.calls.peek().map(|(last, _)| *last);
            path.spans = path.calls.drain().flat_map(|(_, spans)| spans).collect();
            path.join_spans();
            let root = roots.entry((process, Tree::ROOT)).or_default();
            root.spans.extend(&path.spans);
            root.threads.extend(&path.threads);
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
            None => all.has(thread, ns),
            Some(parent) => {
                all.covers(ANY_THREAD, ns)
                    && tree.lineage(parent).filter_map(skipped).any(|path| path.has(thread, ns))
            }
        };
        since >= self.selection.from_ns
            && self.selection.to_ns.is_none_or(|to| since < to)
            && !skipped(Tree::ROOT).is_some_and(is_skipped)
    }
}

impl Gate {
    /// What a survey's gate becomes for the next reading.
    pub(crate) fn chosen(self, tree: &Tree) -> Self {
        let Self::Survey(mut survey) = self else { return self };
        survey.conclude(tree);
        Self::Choice(survey)
    }

    /// What has no time is in no window.
    fn admits(&self, tree: &Tree, origin: &Origin, Launch { node, thread, ns }: Launch) -> bool {
        let Self::Choice(survey) = self else { return false };
        ns.is_some_and(|ns| survey.admits(tree, origin, node, thread, ns))
    }

    fn admits_call(&mut self, tree: &Tree, origin: &Origin, node: NodeId, call: &Call<'_>) -> bool {
        let (thread, start) = call.start;
        match self {
            Self::Choice(survey) => {
                let path = survey.skipped.get(&(origin.number, node));
                path.is_none_or(|path| path.last < Some((start, thread)))
                    && survey.admits(tree, origin, Some(tree.parent(node)), thread, start)
            }
            Self::Survey(survey) => {
                survey.filter.extend(&mut survey.places, tree);
                if survey.places[node.index()].is_within {
                    survey.note(origin, node, call);
                }
                false
            }
            Self::Closed => false,
        }
    }

    /// What the analyses get in place of an event. Sums are not read, so a call that is in sums too counts as a plain call.
    #[inline(never)]
    pub(crate) fn pass<'a>(
        &mut self,
        tree: &Tree,
        origin: &Origin,
        event: Event<'a>,
    ) -> Option<Event<'a>> {
        let admits = |launch| self.admits(tree, origin, launch);
        let begins = |Moment { node, thread, ns, .. }| {
            admits(Launch { node: Some(tree.parent(node)), thread, ns: Some(ns) })
        };
        match event {
            Event::Call(node, call) | Event::SummedCall(node, call) => {
                Some(match self.admits_call(tree, origin, node, call) {
                    true => Event::Call(node, call),
                    false => Event::SkippedCall(node, call),
                })
            }
            Event::Open(open) | Event::SummedOpen(open) => {
                begins(open).then_some(Event::Open(open))
            }
            Event::Mark(mark) | Event::SummedMark(mark) => {
                begins(mark).then_some(Event::Mark(mark))
            }
            Event::Elsewhere { path, start: (thread, ns), .. }
            | Event::Poll { node: path, start: (thread, ns), .. }
            | Event::Entered { node: path, start: Some((thread, ns)), .. } => {
                admits(Launch { node: Some(path), thread, ns: Some(ns) }).then_some(event)
            }
            Event::Values { launch, .. }
            | Event::Backward { forward: launch, .. }
            | Event::Allocated { place: launch, .. } => admits(launch).then_some(event),
            Event::Work(work) => {
                let ns = work.launch.ns.or(work.ns.map(|_| work.start_ns));
                match admits(Launch { ns, ..work.launch }) {
                    true => Some(event),
                    false => matches!(self, Self::Choice(_)).then_some(Event::SkippedWork(work)),
                }
            }
            _ => Some(event),
        }
    }
}
