//! One thread's spans in the order of time, turned into calls. Each launch gets the innermost.

use super::launches::Launches;
use super::{NEVER, Shape, Span, Trace};
use crate::coverage::Anomaly;
use crate::event::{Call, Event, Moment, Origin};
use crate::feed::Feed;
use crate::names::{NodeId, Tree};
use rangemark_format::{MAX_DEPTH, nesting::Measure};
use std::cmp::Reverse;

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
            total_ns,
            self_ns,
            fields,
            spans: &[(thread, span.start, span.end)][..usize::from(!is_started)],
            counters: &[],
            shares: &[],
        };
        feed.emit(origin, Event::Call(node, &call));
    }

    pub(super) fn replay(
        &mut self,
        origin: &Origin,
        thread: u32,
        spans: &mut [Span],
        mut launches: Launches,
        feed: &mut Feed,
    ) {
        // Of two that are equally long, the outer one got its id first.
        spans.sort_unstable_by_key(|span| (span.start, Reverse(span.end), span.correlation));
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
                    false => frame.span.end >= work.launch_ns,
                });
                work.node = Some(frame.map_or(Tree::ROOT, |frame| frame.node));
            }
            // A mark at a range's last instant is still within it.
            let is_mark = span.as_ref().is_some_and(|span| span.shape == Shape::Mark);
            let is_over =
                |frame: &mut OpenSpan| frame.span.end < now || (frame.span.end == now && !is_mark);
            while let Some(ended) = open.pop_if(is_over) {
                self.add(origin, thread, ended, feed);
            }
            let Some(span) = span else { break };
            let parent = open.last().map_or(Tree::ROOT, |parent| parent.node);
            let node = feed.names.tree.child(parent, span.label);
            // One that outlasts its parent cannot have been pushed and popped.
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

/// Of a thread's spans that have been replayed. Those that were never open have no path.
pub(super) fn give_positions(origin: &Origin, thread: u32, spans: &[Span], feed: &mut Feed) {
    let mut open = Vec::<&Span>::new();
    for span in spans.iter().filter(|span| span.node != Tree::ROOT).map(Some).chain([None]) {
        let now = span.map_or(NEVER - 1, |span| span.start);
        while let Some(ended) = open.pop_if(|last| last.end <= now) {
            let node = open.last().map_or(Tree::ROOT, |parent| parent.node);
            feed.emit(origin, Event::Position { thread, node, ns: ended.end });
        }
        if let Some(span) = span {
            feed.emit(origin, Event::Position { thread, node: span.node, ns: now });
            open.push(span);
        }
    }
}
