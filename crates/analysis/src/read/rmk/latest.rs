//! The latest calls, in a recording that keeps its latest calls. The rows of totals count these calls too.

use super::blocks::{Chunk, Index};
use super::chunks::{distinct, load};
use super::clock::{Clock, Stretch};
use super::decoder::Decoder;
use super::slots;
use crate::analyses::Needs;
use crate::event::{Call, Event, Moment};
use crate::feed::Feed;
use crate::names::{Fields, NodeId};
use foldhash::HashMap;
use rangemark_format::{latest, record, tag, tally};
use std::fs::File;
use std::{io, mem};

/// The tick from which the timeline lacks no call that has ended.
pub(super) fn first_tick(index: &Index) -> u64 {
    index.header.tallies[tally::OVERWRITTEN_UNTIL]
}

/// By thread and path: the fields of calls that have not ended so far.
pub(super) type OpenFields = HashMap<(u32, NodeId), Fields>;

fn node(records: &mut Decoder<'_>, index: &Index, feed: &mut Feed) -> Option<NodeId> {
    let (path, site) = (index.names.path(records.index()?)?, index.names.site(records.index()?)?);
    Some(feed.names.tree.child(path, site))
}

fn replay(
    chunk: &Chunk,
    mut records: Decoder<'_>,
    index: &Index,
    (clock, open): (&Clock, &mut OpenFields),
    feed: &mut Feed,
) -> Option<()> {
    let (mut ticks, mut stretch, mut fields) =
        (chunk.id.base, Stretch::default(), Fields::default());
    let (origin, mut thread) = (&index.origin, chunk.id.tid);
    while !records.0.is_empty() {
        let word = records.varint()?;
        ticks = ticks.checked_add(word >> 2)?;
        if word & 3 == tag::EXTENDED {
            let (kind, mut payload) = (records.varint()?, Decoder(records.sized()?));
            match kind {
                record::FIELD => slots::field(&mut fields, payload, &index.names, feed)?,
                record::OPEN_FIELD => {
                    let fields =
                        open.entry((thread, node(&mut payload, index, feed)?)).or_default();
                    slots::field(fields, payload, &index.names, feed)?
                }
                record::AMOUNTS => {
                    for key in ["flops", "bytes"] {
                        if let Some(amount) = payload.varint()?.checked_sub(1) {
                            slots::amount(&mut fields, key, amount, feed);
                        }
                    }
                }
                record::THREAD => thread = payload.varint()? as u32,
                _ => {}
            }
            continue;
        }
        let node = node(&mut records, index, feed)?;
        if let Some(earlier) = (!open.is_empty()).then(|| open.remove(&(thread, node))).flatten() {
            feed.names
                .field_lists
                .iter_mut()
                .for_each(|lists| lists.merge(&mut fields.list, earlier.list));
            fields = fields.or(earlier);
        }
        let (ns, fields) = (clock.ns(ticks, &mut stretch), &mem::take(&mut fields));
        let times = if word & 3 == latest::MARK {
            None
        } else {
            Some([records.varint()?, records.varint()?])
        };
        match times {
            _ if ticks < first_tick(index) => feed.names.release(fields),
            None => feed.emit(origin, Event::SummedMark(Moment { node, thread, ns, fields })),
            Some([total, covered]) => {
                // The start is placed as the end is, so that calls nest as they did.
                let start = clock.ns(ticks.checked_sub(total)?, &mut Stretch::default()).min(ns);
                let (total_ns, is_started) = (ns - start, word & 3 == latest::STARTED);
                let self_ns = total_ns.saturating_sub(index.ns_past_limit(clock, covered));
                let spans: &[_] = if is_started { &[] } else { &[(thread, start, ns)] };
                let (start, counters, shares) = ((thread, start), &[], &[]);
                let call = Call {
                    start,
                    is_started,
                    polled_ns: None,
                    spans,
                    total_ns,
                    self_ns,
                    fields,
                    counters,
                    shares,
                };
                feed.emit(origin, Event::SummedCall(node, &call));
            }
        }
    }
    Some(())
}

/// Reads the latest calls, and says whether every record could be read.
pub(super) fn read(
    file: &File,
    index: &Index,
    open: &mut OpenFields,
    feed: &mut Feed,
) -> io::Result<bool> {
    let Some(clock) = Clock::new(&index.pairs)
        .filter(|_| feed.needs.intersects(Needs::EACH_CALL | Needs::SOME_CALLS))
    else {
        return Ok(true);
    };
    let (mut chunks, mut buffer, mut is_whole) = (distinct(&index.latest_chunks), Vec::new(), true);
    chunks.sort_by_key(|chunk| chunk.id.base);
    for chunk in chunks {
        feed.progress.advance(chunk.length.into());
        is_whole &= load(file, chunk, &mut buffer)?
            && replay(chunk, Decoder(&buffer), index, (&clock, open), feed).is_some();
    }
    Ok(is_whole)
}
