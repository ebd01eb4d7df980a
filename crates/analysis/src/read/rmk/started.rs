//! Joining a started range's start, polls and stop, which may come from different threads in any order.

use super::blocks::Index;
use crate::coverage::Anomaly;
use crate::event::{Call, Counted, Event, Moment};
use crate::feed::Feed;
use crate::names::{Fields, NodeId};
use foldhash::HashMap;

pub(super) const NO_THREAD: &str = "unsupported: a start/stop range belongs to no one thread";

/// A range's start: the thread and the time, the path, and the fields.
type Start = ((u32, u64), NodeId, Fields);

#[derive(Clone, Copy)]
pub(super) struct Stop {
    pub(super) ns: u64,
    pub(super) polls: u64,
    /// How often the range was entered, if it is a span of `tracing`. Some entries are no polls.
    pub(super) entries: u64,
}

#[derive(Default)]
struct Pieces {
    start: Option<Start>,
    stop: Option<Stop>,
    is_span: bool,
    /// The thread, the start and the end of the poll that ended last.
    last_poll: Option<(u32, u64, u64)>,
    has_open_poll: bool,
    polls: u64,
    /// The fields that were set after the range's start.
    late_fields: Fields,
    /// The time of the children that ran in the range's polls.
    covered_ns: u64,
    /// The polls' time that no child covered.
    polled_ns: u64,
    /// The counters, summed over the range's polls.
    counters: Vec<(usize, Counted)>,
    shares: Vec<(usize, i128)>,
    /// The range's polls, where it matters what happened within them.
    spans: Vec<(u32, u64, u64)>,
}

/// Holds a range only until all of it has been seen.
pub(super) struct Started<'a> {
    pending: HashMap<u64, Pieces>,
    index: &'a Index,
}

impl<'a> Started<'a> {
    pub(super) fn new(index: &'a Index) -> Self {
        Self { pending: HashMap::default(), index }
    }

    pub(super) fn start(&mut self, id: u64, start: Start, is_span: bool, feed: &mut Feed) {
        self.update(id, feed, |pieces| (pieces.start, pieces.is_span) = (Some(start), is_span));
    }

    pub(super) fn stop(&mut self, id: u64, stop: Stop, feed: &mut Feed) {
        self.update(id, feed, |pieces| pieces.stop = Some(stop));
    }

    pub(super) fn note_open_poll(&mut self, id: u64) {
        self.pending.entry(id).or_default().has_open_poll = true;
    }

    /// The late fields of a range whose stop is still to come.
    pub(super) fn late_fields(&mut self, id: u64) -> &mut Fields {
        &mut self.pending.entry(id).or_default().late_fields
    }

    pub(super) fn poll(&mut self, id: u64, poll: &Call<'_>, feed: &mut Feed) {
        if let Some(lists) = &mut feed.names.field_lists {
            lists
                .merge(&mut self.pending.entry(id).or_default().late_fields.list, poll.fields.list);
        }
        let keeps_spans = (feed.names.by.is_some()
            && (self.index.origin.has_gpu || self.index.origin.has_mpi))
            || feed.gate.is_some();
        self.update(id, feed, |pieces| {
            pieces.spans.extend(poll.spans.iter().filter(|_| keeps_spans));
            let both = pieces.last_poll.iter().chain(poll.spans);
            pieces.last_poll = both.max_by_key(|poll| poll.2).copied();
            pieces.covered_ns = pieces.covered_ns.saturating_add(poll.total_ns - poll.self_ns);
            crate::add(&mut pieces.polled_ns, poll.self_ns);
            if pieces.polls == 0 {
                pieces.counters.extend(poll.counters);
                pieces.shares.extend(poll.shares);
            } else {
                for ((_, sum), (_, more)) in pieces.counters.iter_mut().zip(poll.counters) {
                    match (&mut *sum, more) {
                        (Ok(sum), Ok(more)) => sum.add(more),
                        _ => *sum = sum.and(*more),
                    }
                }
                for ((_, sum), (_, more)) in pieces.shares.iter_mut().zip(poll.shares) {
                    *sum = sum.wrapping_add(*more);
                }
            }
            pieces.late_fields = poll.fields.or(pieces.late_fields);
            pieces.polls += 1;
        });
    }

    fn update(&mut self, id: u64, feed: &mut Feed, change: impl FnOnce(&mut Pieces)) {
        let pieces = self.pending.entry(id).or_default();
        change(pieces);
        if pieces.start.is_some()
            && pieces.stop.is_some_and(|stop| stop.polls == pieces.polls)
            && let Some(pieces) = self.pending.remove(&id)
        {
            add(pieces, self.index, feed);
        }
    }

    /// Accounts for the ranges of which a piece never came.
    pub(super) fn finish(self, feed: &mut Feed) {
        self.pending.into_values().for_each(|pieces| add(pieces, self.index, feed));
    }
}

fn add(mut pieces: Pieces, index: &Index, feed: &mut Feed) {
    if let (Some(lists), Some((.., fields))) = (&mut feed.names.field_lists, &mut pieces.start) {
        lists.merge(&mut fields.list, pieces.late_fields.list);
    }
    let start =
        pieces.start.map(|(time, node, fields)| (time, node, pieces.late_fields.or(fields)));
    if let (Some(((thread, _), node, fields)), 0) = (start, pieces.polls) {
        feed.emit(&index.origin, Event::Unpolled { node, thread: Some(thread), by: fields.by });
    }
    // A span that is never dropped has ended at its last exit all the same.
    let last_exit = pieces.last_poll.filter(|_| pieces.is_span && !pieces.has_open_poll);
    let unclosed =
        last_exit.map(|(.., ns)| Stop { ns, polls: pieces.polls, entries: pieces.polls });
    match (start, pieces.stop.or(unclosed)) {
        (Some((start, node, fields)), Some(Stop { ns, polls, entries }))
            if polls == pieces.polls =>
        {
            // A span that was entered once is a call like any other.
            let only = pieces.last_poll.filter(|_| entries == 1);
            let (start, stop) = only.map_or((start, ns), |(thread, from, to)| ((thread, from), to));
            if polls == 0 {
                let sampled = index.series.iter().map(|series| &series.column);
                for &column in index.counters.iter().chain(sampled) {
                    pieces.counters.push((column, Err(feed.names.reason(NO_THREAD))));
                }
                pieces.counters.extend(
                    index.unavailable.iter().map(|&(column, reason)| (column, Err(reason))),
                );
            }
            let total_ns = stop.saturating_sub(start.1);
            let self_ns = total_ns.saturating_sub(pieces.covered_ns);
            let call = Call {
                start,
                is_started: only.is_none(),
                spans: if only.is_some() { only.as_slice() } else { &pieces.spans },
                total_ns,
                self_ns,
                polled_ns: (polls > 0).then_some(pieces.polled_ns),
                fields: &fields,
                counters: &pieces.counters,
                shares: &pieces.shares,
            };
            feed.emit(&index.origin, Event::Call(node, &call));
        }
        // With a poll missing from the file, its self time and counters are unknown.
        (Some(((thread, ns), node, fields)), _) => {
            feed.emit(&index.origin, Event::Open(Moment { node, thread, ns, fields: &fields }))
        }
        (None, Some(_)) => feed.coverage.count(Anomaly::EndWithoutBegin, 1),
        (None, None) => {}
    }
}
