//! One thread's spans in the order of time, turned into calls. Each launch gets the innermost open span.

use super::launches::Launches;
use super::{NEVER, Shape, Span, Trace};
use crate::coverage::Anomaly;
use crate::event::{Call, Event, Moment, Origin};
use crate::feed::Feed;
use crate::names::{NodeId, Tree};
use crate::read::autograd::parent_within;
use itertools::Itertools;
use rangemark_format::{MAX_DEPTH, nesting::Measure};
use std::cmp::Reverse;
use std::iter::Peekable;

struct OpenSpan {
    node: NodeId,
    span: Span,
    time: Measure,
}

impl Trace {
    fn add(&self, origin: &Origin, thread: u32, ended: OpenSpan, feed: &mut Feed) {
        let OpenSpan { node, span, time } = ended;
        let fields = &feed.names.fields_of(&self.fields[span.fields as usize]);
        let moment = Moment { node, thread, ns: span.start, fields };
        let is_started = span.shape == Shape::Started;
        if is_started {
            feed.emit(origin, Event::Unpolled { node, thread: Some(thread), by: fields.by });
        }
        if span.shape == Shape::Mark {
            return feed.emit(origin, Event::Mark(moment));
        } else if span.end == NEVER {
            return feed.emit(origin, Event::Open(moment));
        }
        let [total_ns, self_ns] = time.total_and_own(span.end);
        let call = Call {
            start: (thread, span.start),
            is_started,
            polled_ns: None,
            total_ns,
            self_ns,
            fields,
            spans: &[(thread, span.start, span.end)][..usize::from(!is_started)],
            counters: &[],
            shares: &[],
        };
        feed.emit(origin, Event::Call(node, &call));
    }

    /// `spans` are sorted. For one of autograd's threads, `caller` has the spans of the thread that called `backward`.
    pub(super) fn replay(
        &mut self,
        (origin, thread): (&Origin, u32),
        [spans, caller]: [&mut [Span]; 2],
        mut launches: Launches,
        feed: &mut Feed,
    ) {
        let mut caller = Cursor::new(positions(caller));
        launches
            .sort_unstable_by_key(|&(place, _)| Reverse(self.pending[place as usize].launch_ns));
        let mut open = Vec::<OpenSpan>::new();
        for span in spans.iter_mut().map(Some).chain([None]) {
            let now = span.as_ref().map_or(NEVER, |span| span.start);
            while let Some((place, is_span)) =
                launches.pop_if(|&mut (place, _)| self.pending[place as usize].launch_ns < now)
            {
                let work = &mut self.pending[place as usize];
                let frame = open.iter().rev().find(|frame| match is_span {
                    true => frame.span.correlation == work.correlation,
                    // A launch at the instant that a range ends is not within it.
                    false => frame.span.end > work.launch_ns || frame.span.start == work.launch_ns,
                });
                let root = || parent_within(&feed.names.tree, caller.at(work.launch_ns));
                work.node = Some(frame.map_or_else(root, |frame| frame.node));
            }
            // A mark at a range's last instant is still within it.
            let is_mark = span.as_ref().is_some_and(|span| span.shape == Shape::Mark);
            let (end, slack) = (span.as_ref().map_or(NEVER, |span| span.end), self.rounding_ns);
            let is_over = |frame: &mut OpenSpan| match frame.span.end.checked_sub(now) {
                Some(0) => !is_mark,
                // Rounding may make a range overlap the one before it, or outlast its parent.
                Some(overlap) => overlap <= slack && overlap < end.saturating_sub(frame.span.end),
                None => true,
            };
            while let Some(ended) = open.pop_if(is_over) {
                self.add(origin, thread, ended, feed);
            }
            let Some(span) = span else { break };
            let root = || parent_within(&feed.names.tree, caller.at(now));
            let parent = open.last().map_or_else(root, |parent| parent.node);
            let node = feed.names.tree.child(parent, span.label);
            if let Some(parent) =
                open.last().filter(|parent| end.saturating_sub(parent.span.end) <= slack)
            {
                span.end = end.min(parent.span.end);
            }
            // A range that outlasts its parent cannot have been pushed and popped.
            if matches!(span.shape, Shape::Nested | Shape::Unstated)
                && open.last().is_some_and(|parent| span.end > parent.span.end)
            {
                feed.coverage.count(Anomaly::CrossedRange, (span.shape == Shape::Unstated).into());
                span.shape = Shape::Started;
            }
            let begun = OpenSpan { node, span: *span, time: Measure::starting_at(span.start) };
            match span.shape {
                Shape::Mark | Shape::Started => self.add(origin, thread, begun, feed),
                _ if open.len() >= MAX_DEPTH => feed.coverage.dropped += 1,
                Shape::Nested | Shape::Unstated => {
                    if let Some(parent) = open.last_mut().filter(|_| span.end != NEVER) {
                        parent.time.cover(span.end - span.start);
                    }
                    span.node = node;
                    open.push(begun);
                }
            }
        }
    }
}

/// The path that a thread is in, from each time on. Its spans have been replayed, and those that were never open have no path.
fn positions(spans: &[Span]) -> impl Iterator<Item = (u64, NodeId)> {
    let (mut open, mut rest) =
        (Vec::<&Span>::new(), spans.iter().filter(|span| span.node != Tree::ROOT).peekable());
    std::iter::from_fn(move || {
        let next = rest.peek();
        let now = next.map_or(NEVER - 1, |span| span.start);
        if let Some(ended) =
            open.pop_if(|last| last.end <= now || next.is_some_and(|next| next.end > last.end))
        {
            return Some((
                ended.end.min(now),
                open.last().map_or(Tree::ROOT, |parent| parent.node),
            ));
        }
        open.push(rest.next()?);
        Some((now, open.last()?.node))
    })
}

/// A thread's positions, and where the caller of `backward` is while the thread is in no range.
pub(super) fn all_positions([spans, caller]: [&[Span]; 2]) -> impl Iterator<Item = (u64, NodeId)> {
    let [own, callers] = [(spans, 0), (caller, 1)]
        .map(|(spans, whose)| positions(spans).map(move |its| (its, whose)));
    own.merge_by(callers, |a, b| a.0.0 <= b.0.0).scan(
        [Tree::ROOT; 2],
        |nodes, ((ns, node), whose): (_, usize)| {
            nodes[whose] = node;
            Some((ns, nodes[usize::from(nodes[0] == Tree::ROOT)]))
        },
    )
}

/// Tells where a thread was, at times that never go back.
pub(super) struct Cursor<I: Iterator>(Peekable<I>, NodeId);

impl<I: Iterator<Item = (u64, NodeId)>> Cursor<I> {
    pub(super) fn new(positions: I) -> Self {
        Self(positions.peekable(), Tree::ROOT)
    }

    pub(super) fn at(&mut self, ns: u64) -> NodeId {
        while let Some((_, node)) = self.0.next_if(|&(since, _)| since <= ns) {
            self.1 = node;
        }
        self.1
    }
}
