//! Joining a started range's start, polls and stop, which may come from different threads in any order.

use super::blocks::Index;
use crate::Profile;
use crate::model::{Anomaly, Call, Counted, Fields, Moment, NodeId};
use foldhash::HashMap;

pub(super) const NO_THREAD: &str = "unsupported: a start/stop range belongs to no one thread";

/// The thread and the time, the path, and the fields.
type Start = ((u32, u64), NodeId, Fields);

#[derive(Default)]
struct Pieces {
    start: Option<Start>,
    /// When it stopped, and after how many polls.
    stop: Option<(u64, u64)>,
    polls: u64,
    /// Those set during its polls.
    late_fields: Fields,
    /// The time of the children that ran in its polls.
    covered_ns: u64,
    /// Summed over its polls.
    counters: Vec<(usize, Counted)>,
    shares: Vec<(usize, i128)>,
    /// Its polls, where it matters what happened within them.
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

    pub(super) fn start(&mut self, id: u64, start: Start, profile: &mut Profile) {
        self.update(id, profile, |pieces| pieces.start = Some(start));
    }

    pub(super) fn stop(&mut self, id: u64, time: u64, polls: u64, profile: &mut Profile) {
        self.update(id, profile, |pieces| pieces.stop = Some((time, polls)));
    }

    pub(super) fn poll(&mut self, id: u64, poll: &Call<'_>, profile: &mut Profile) {
        if let Some(lists) = &mut profile.field_lists {
            lists
                .merge(&mut self.pending.entry(id).or_default().late_fields.list, poll.fields.list);
        }
        let keeps_spans = (profile.by.is_some() && poll.origin.has_gpu) || profile.sieve.is_some();
        self.update(id, profile, |pieces| {
            pieces.spans.extend(poll.spans.iter().filter(|_| keeps_spans));
            pieces.covered_ns = pieces.covered_ns.saturating_add(poll.total_ns - poll.self_ns);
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

    fn update(&mut self, id: u64, profile: &mut Profile, change: impl FnOnce(&mut Pieces)) {
        let pieces = self.pending.entry(id).or_default();
        change(pieces);
        if pieces.start.is_some()
            && pieces.stop.is_some_and(|(_, polls)| polls == pieces.polls)
            && let Some(pieces) = self.pending.remove(&id)
        {
            add(pieces, self.index, profile);
        }
    }

    /// Accounts for the ranges of which a piece never came.
    pub(super) fn finish(self, profile: &mut Profile) {
        self.pending.into_values().for_each(|pieces| add(pieces, self.index, profile));
    }
}

fn add(mut pieces: Pieces, index: &Index, profile: &mut Profile) {
    if let (Some(lists), Some((.., fields))) = (&mut profile.field_lists, &mut pieces.start) {
        lists.merge(&mut fields.list, pieces.late_fields.list);
    }
    let start =
        pieces.start.map(|(time, node, fields)| (time, node, pieces.late_fields.or(fields)));
    if let (Some(((thread, _), node, fields)), 0) = (start, pieces.polls) {
        profile.note_unpolled(&index.origin, node, Some(thread), fields.by);
    }
    match (start, pieces.stop) {
        (Some((start, node, fields)), Some((stop, polls))) if polls == pieces.polls => {
            if polls == 0 {
                let sampled = index.series.iter().map(|series| &series.column);
                for &column in index.counters.iter().chain(sampled) {
                    pieces.counters.push((column, Err(profile.reason(NO_THREAD))));
                }
                pieces.counters.extend(
                    index.unavailable.iter().map(|&(column, reason)| (column, Err(reason))),
                );
            }
            let total_ns = stop.saturating_sub(start.1);
            let self_ns = total_ns.saturating_sub(pieces.covered_ns);
            profile.add_call(
                node,
                &Call {
                    origin: &index.origin,
                    start,
                    is_started: true,
                    spans: &pieces.spans,
                    total_ns,
                    self_ns,
                    fields: &fields,
                    counters: &pieces.counters,
                    shares: &pieces.shares,
                },
            );
        }
        // With a poll missing from the file, its self time and counters are unknown.
        (Some(((thread, ns), node, fields)), _) => {
            profile.add_open(&index.origin, Moment { node, thread, ns, fields: &fields })
        }
        (None, Some(_)) => profile.count(Anomaly::EndWithoutBegin, 1),
        (None, None) => {}
    }
}
