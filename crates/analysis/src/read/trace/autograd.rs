//! Finding autograd's threads in a trace, and each forward operator's backward pass.

use super::launches::Launches;
use super::{NEVER, Span, ThreadId, Trace};
use crate::event::{Event, Launch, Origin};
use crate::feed::Feed;
use crate::names::{LabelId, Tree};
use crate::read::autograd::{Claim, is_around_backward, is_of_backward_pass};
use crate::select::STEP;
use foldhash::{HashMap, HashSet};
use std::cmp::Reverse;

/// The start of a forward operator, and that of its backward pass.
pub(super) type Flow = [Option<(ThreadId, u64)>; 2];

/// The spans that are within no other. They are sorted.
fn outermost(spans: &[Span]) -> impl Iterator<Item = &Span> {
    let mut reach = 0;
    spans.iter().filter(move |span| span.start >= reach && (reach = span.end, true).1)
}

/// The time that a thread spent in some of its spans.
struct Cover(Vec<Span>);

impl Cover {
    fn of(spans: &[Span], passes: impl FnMut(&Span) -> bool) -> Self {
        let chosen = Vec::from_iter(spans.iter().copied().filter(passes));
        Self(outermost(&chosen).copied().collect())
    }

    fn has(&self, ns: u64) -> bool {
        let begun = &self.0[..self.0.partition_point(|span| span.start <= ns)];
        begun.last().is_some_and(|span| ns < span.end)
    }
}

/// The spans that start at this instant, the outermost first.
fn starting_at(spans: &[Span], ns: u64) -> impl DoubleEndedIterator<Item = &Span> {
    let [first, last] = [ns, ns + 1].map(|ns| spans.partition_point(|span| span.start < ns));
    spans[first..last].iter().filter(|span| span.node != Tree::ROOT)
}

impl Trace {
    /// For each of autograd's threads, the place in `threads` of the thread that called `backward`.
    pub(super) fn autograd_callers(
        &self,
        launches: &HashMap<ThreadId, Launches>,
        tree: &Tree,
    ) -> HashMap<ThreadId, usize> {
        let labels = |passes: fn(&str) -> bool| {
            HashSet::<LabelId>::from_iter(
                tree.all_labels().filter(|its| passes(its.1)).map(|its| its.0),
            )
        };
        let (engines, around) = (labels(is_of_backward_pass), labels(is_around_backward));
        if engines.is_empty() && around.is_empty() && self.autograd_threads.is_empty() {
            return HashMap::default();
        }
        let steps = labels(|name| name.starts_with(STEP));
        let mut forward = HashMap::<_, usize>::default();
        self.flows
            .values()
            .filter_map(|flow| flow[0])
            .for_each(|(id, _)| *forward.entry(id).or_default() += 1);

        // rocprofv3 names no thread, and with no ranges an autograd thread shows only by when it launches.
        let launches_only_in_backward = |id: &ThreadId| {
            let mut others = self.threads.iter().filter(|(other, _)| other.0 == id.0);
            others.any(|(_, spans)| {
                let calls = Cover::of(spans, |span| around.contains(&span.label));
                launches.get(id).is_some_and(|all| {
                    all.iter().all(|&(place, _)| calls.has(self.pending[place as usize].launch_ns))
                })
            })
        };
        let is_autograds = |id: &ThreadId, spans: &[Span]| {
            let ended = outermost(spans).filter(|span| span.end != NEVER);
            let lead = |span: &Span| {
                i128::from(span.end - span.start)
                    * if engines.contains(&span.label) { 1 } else { -1 }
            };
            self.autograd_threads.contains(id)
                || (id.0 != id.1 && spans.is_empty() && launches_only_in_backward(id))
                || (id.0 != id.1 && ended.map(lead).sum::<i128>() > 0)
        };
        let (theirs, others): (Vec<_>, Vec<_>) =
            self.threads.iter().enumerate().partition(|(_, (id, spans))| is_autograds(id, spans));
        let claim = |&&(_, (id, spans)): &&(usize, (&ThreadId, &Vec<Span>))| Claim {
            forward_operators: forward.get(id).copied().unwrap_or(0),
            has_training_range: spans
                .iter()
                .any(|span| steps.contains(&span.label) || around.contains(&span.label)),
            launches: launches.get(id).map_or(0, Vec::len),
            is_main: id.0 == id.1,
        };
        let with_caller = |(_, (&id, _)): (usize, (&ThreadId, _))| {
            let rivals =
                others.iter().filter(|(_, (other, spans))| other.0 == id.0 && !spans.is_empty());
            let best = rivals.max_by_key(claim)?;
            // A thread that ran its own forward pass called `backward` itself.
            (forward.get(&id).copied().unwrap_or(0) <= claim(&best).forward_operators)
                .then_some((id, best.0))
        };
        theirs.into_iter().filter_map(with_caller).collect()
    }

    /// Gives the GPU time of each backward pass to its forward operator. The spans have been replayed.
    pub(super) fn give_backward_passes(
        &self,
        origin_of: impl Fn(u32) -> Option<Origin>,
        feed: &mut Feed,
    ) {
        let tree = &feed.names.tree;
        let pass = |&[forward, backward]: &Flow| {
            let ((forward, from), (backward, at)) = (forward?, backward?);
            let operator = starting_at(self.threads.get(&forward)?, from).next_back()?;
            let is_node =
                |span: &&Span| !tree.label_of(span.node).name.starts_with("autograd::engine::");
            let node = starting_at(self.threads.get(&backward)?, at).find(is_node)?;
            let launch = Launch { node: Some(operator.node), thread: forward.1, ns: Some(from) };
            Some((backward, [node.start, node.end], launch, [0u64; 2]))
        };
        let mut passes = Vec::from_iter(self.flows.values().filter_map(pass));
        passes.sort_by_key(|&(id, [start, end], ..)| (id, start, Reverse(end)));
        let launched = self
            .pending
            .iter()
            .filter(|work| !passes.is_empty() && work.is_launched() && work.is_timed());
        let launched = launched.filter_map(|work| {
            Some(((work.pid?, work.thread), work.launch_ns, work.end_ns() - work.start_ns))
        });
        let mut launched = Vec::from_iter(launched);
        launched.sort_unstable();
        let mut forward = HashMap::default();
        let mut is_forward = |id: ThreadId, at: u64| {
            let spans = || self.threads.get(&id).map_or(&[][..], Vec::as_slice);
            forward.entry(id).or_insert_with(|| Cover::of(spans(), |span| span.is_forward)).has(at)
        };
        // A checkpoint's backward pass has other passes within it, and work goes to the innermost.
        let (mut open, mut next) = (Vec::<usize>::new(), 0);
        for (id, at, ns) in launched {
            while passes.get(next).is_some_and(|&(its, [start, _], ..)| (its, start) <= (id, at)) {
                open.push(next);
                next += 1;
            }
            while open.pop_if(|&mut last| (passes[last].0, passes[last].1[1]) <= (id, at)).is_some()
            {
            }
            open.last().inspect(|&&last| {
                crate::add(&mut passes[last].3[usize::from(is_forward(id, at))], ns)
            });
        }
        for ((pid, _), _, forward, [own_ns, forward_ns]) in passes {
            // Beside a pass's own work, forward operators are a checkpoint that it happened to recompute.
            // With `create_graph`, forward operators are all that the pass has.
            let ns = if own_ns > 0 { own_ns } else { forward_ns };
            origin_of(pid)
                .filter(|_| ns > 0)
                .inspect(|origin| feed.emit(origin, Event::Backward { forward, ns }));
        }
    }
}
