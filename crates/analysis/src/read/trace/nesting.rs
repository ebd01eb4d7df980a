//! One thread's spans in the order of time, turned into calls. Each launch gets the innermost.

use super::launches::Launches;
use super::{NEVER, Shape, Span, Trace};
use crate::Profile;
use crate::model::{Anomaly, Call, Moment, NodeId, Origin, Tree};
use rangemark_format::{MAX_DEPTH, nesting::Measure};
use std::cmp::Reverse;

struct OpenSpan {
    node: NodeId,
    span: Span,
    time: Measure,
}

impl Trace {
    fn add(&self, origin: &Origin, thread: u32, ended: OpenSpan, profile: &mut Profile) {
        let OpenSpan { node, span, time } = ended;
        let fields = &profile.fields_of(&self.fields[span.fields as usize]);
        let moment = Moment { node, thread, ns: span.start, fields };
        let is_started = span.shape == Shape::Started;
        if is_started {
            profile.note_unpolled(origin, node, Some(thread), fields.by);
        }
        if span.shape == Shape::Mark {
            return profile.add_mark(origin, moment);
        } else if span.end == NEVER {
            return profile.add_open(origin, moment);
        }
        let [total_ns, self_ns] = time.total_and_own(span.end);
        let call = Call {
            origin,
            start: (thread, span.start),
            is_started,
            total_ns,
            self_ns,
            fields,
            spans: &[(thread, span.start, span.end)][..usize::from(!is_started)],
            counters: &[],
            shares: &[],
        };
        profile.add_call(node, &call);
    }

    pub(super) fn replay(
        &mut self,
        origin: &Origin,
        thread: u32,
        mut spans: Vec<Span>,
        mut launches: Launches,
        profile: &mut Profile,
    ) {
        // Of two that are equally long, the outer one got its id first.
        spans.sort_unstable_by_key(|span| (span.start, Reverse(span.end), span.correlation));
        launches
            .sort_unstable_by_key(|&(place, _)| Reverse(self.pending[place as usize].launch_ns));
        let mut open = Vec::<OpenSpan>::new();
        for span in spans.into_iter().map(Some).chain([None]) {
            let now = span.map_or(NEVER, |span| span.start);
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
            let is_mark = span.is_some_and(|span| span.shape == Shape::Mark);
            let is_over =
                |frame: &mut OpenSpan| frame.span.end < now || (frame.span.end == now && !is_mark);
            while let Some(ended) = open.pop_if(is_over) {
                self.add(origin, thread, ended, profile);
            }
            let Some(mut span) = span else { break };
            let parent = open.last().map_or(Tree::ROOT, |parent| parent.node);
            let node = profile.tree.child(parent, span.label);
            // One that outlasts its parent cannot have been pushed and popped.
            if matches!(span.shape, Shape::Nested | Shape::Unstated)
                && open.last().is_some_and(|parent| span.end > parent.span.end)
            {
                profile.count(Anomaly::CrossedRange, (span.shape == Shape::Unstated).into());
                span.shape = Shape::Started;
            }
            let begun = OpenSpan { node, span, time: Measure::starting_at(span.start) };
            match span.shape {
                Shape::Mark | Shape::Started => self.add(origin, thread, begun, profile),
                _ if open.len() >= MAX_DEPTH => profile.dropped += 1,
                Shape::Nested | Shape::Unstated => {
                    if let Some(parent) = open.last_mut().filter(|_| span.end != NEVER) {
                        parent.time.cover(span.end - span.start);
                    }
                    open.push(begun);
                }
            }
        }
    }
}
