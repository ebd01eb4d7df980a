//! The second pass: each thread's records, turned into calls.

use super::blocks::{Chunk, Index};
use super::chunks::{in_order, load};
use super::clock::{Clock, Stretch};
use super::decoder::Decoder;
use super::elsewhere;
use super::frames::{FrameKind, ReplayedFrames};
use super::ledger::{Ledger, Meter, Tap};
use super::quick::Quick;
use super::slots::{self, Slots};
use super::started::{Started, Stop};
use super::totals::{self, NO_SAMPLES};
use crate::analyses::Needs;
use crate::event::{Amount, Call, Counted, Event, Moment};
use crate::feed::Feed;
use crate::names::{Fields, NodeId};
use foldhash::HashMap;
use rangemark_format::{fields, followed_ns, record, tag};
use std::fs::File;
use std::{io, mem};

/// Replays a recording that has no samples, a chunk at a time. Says whether every record could be read.
pub(super) fn replay<'a>(
    file: &File,
    index: &Index,
    feed: &'a mut Feed,
    watch: Option<Watch<'a>>,
) -> io::Result<bool> {
    let Some(clock) = Clock::new(&index.pairs) else { return Ok(index.chunks.is_empty()) };
    let (chunks, has_no_gap) = in_order(&index.chunks);
    let mut replay = Replay::new(index, &clock, &[], has_no_gap);
    let mut outputs = Outputs { feed, meters: &mut [], watch };
    // A thread that has met a fault stays here as None.
    let mut threads: HashMap<u32, Option<Thread<'_>>> = HashMap::default();
    let mut buffer = Vec::new();
    for (chunk, is_last) in chunks {
        let entry = threads.entry(chunk.id.thread).or_insert_with(|| Some(replay.thread()));
        let Some(thread) = entry else { continue };
        outputs.feed.progress.advance(chunk.length.into());
        let is_read = load(file, chunk, &mut buffer)?
            && thread.move_to(chunk).is_some()
            && replay.records(thread, &mut Decoder(&buffer), u64::MAX, &mut outputs).is_some()
            && !chunk.is_cut;
        replay.is_whole &= is_read;
        if is_last || !is_read {
            replay.finish_thread(thread, outputs.feed);
            *entry = None;
        }
        if is_last {
            threads.remove(&chunk.id.thread);
        }
    }
    Ok(replay.finish(outputs.feed))
}

pub(super) struct Thread<'a> {
    pub(super) frames: ReplayedFrames,
    pub(super) ledger: Ledger<'a>,
    pub(super) slots: Slots<'a>,
    pub(super) tid: u32,
    pub(super) ticks: u64,
    pub(super) stretch: Stretch,
    /// The fields of the next begin, start or mark.
    fields: Fields,
    follower: Option<Follower>,
    has_exited: bool,
    /// For each counter, why the counter has stopped counting.
    pub(super) lost: Vec<Option<usize>>,
}

/// A counter that grows with the clock.
#[derive(Clone, Copy)]
struct Follower {
    /// The counter's place among the measures.
    place: usize,
    rate: u64,
    /// The tick at which the counter began to follow the clock, and its value then.
    ticks: u64,
    value: u64,
}

impl Thread<'_> {
    /// None if the chunk starts before the previous chunk ended.
    pub(super) fn move_to(&mut self, chunk: &Chunk) -> Option<()> {
        (chunk.id.base >= self.ticks)
            .then(|| (self.tid, self.ticks) = (chunk.id.tid, chunk.id.base))
    }

    /// Opens a range or a poll.
    #[inline]
    fn begin(
        &mut self,
        kind: FrameKind,
        node: NodeId,
        fields: Fields,
        meters: &mut [Meter],
    ) -> Option<()> {
        self.frames.push(kind, node, fields)?;
        if self.ledger.has_taps() {
            self.ledger.begin(self.frames.now[0], meters);
        }
        Some(())
    }
}

/// Is told each thread's path from each time on.
pub(super) type Watch<'a> = &'a mut dyn FnMut(u32, NodeId, u64);

/// What all the recordings that are replayed together add to.
pub(super) struct Outputs<'a> {
    pub(super) feed: &'a mut Feed,
    pub(super) meters: &'a mut [Meter],
    pub(super) watch: Option<Watch<'a>>,
}

pub(super) struct Replay<'a> {
    index: &'a Index,
    clock: &'a Clock,
    taps: &'a [Tap],
    started: Started<'a>,
    /// The counters of the call that is being ended, and its shares of the devices.
    counted: Vec<(usize, Counted)>,
    shares: Vec<(usize, i128)>,
    quick: Quick<'a>,
    /// For each of autograd's threads, up to when its positions have been given.
    followed: HashMap<u32, u64>,
    pub(super) is_whole: bool,
}

impl<'a> Replay<'a> {
    pub(super) fn new(index: &'a Index, clock: &'a Clock, taps: &'a [Tap], is_whole: bool) -> Self {
        let started = Started::new(index);
        Self {
            index,
            clock,
            taps,
            started,
            counted: Vec::new(),
            shares: Vec::new(),
            quick: Quick::default(),
            followed: index.autograd.threads.iter().map(|&thread| (thread, 0)).collect(),
            is_whole,
        }
    }

    pub(super) fn thread(&self) -> Thread<'a> {
        Thread {
            frames: ReplayedFrames::new(self.index.counters.len()),
            ledger: Ledger::new(self.taps),
            tid: 0,
            ticks: 0,
            stretch: Stretch::default(),
            slots: Slots::default(),
            follower: None,
            has_exited: false,
            fields: Fields::default(),
            lost: vec![None; self.index.counters.len()],
        }
    }

    /// Takes the records up to `until`, and gives the time of the next record. None at the first
    /// invalid record.
    pub(super) fn records(
        &mut self,
        thread: &mut Thread<'a>,
        records: &mut Decoder<'_>,
        until: u64,
        outputs: &mut Outputs<'_>,
    ) -> Option<Option<u64>> {
        let index = self.index;
        let is_autograds = self.followed.contains_key(&thread.tid);
        let is_quick = index.counters.is_empty()
            && !is_autograds
            && index.unavailable.is_empty()
            && self.taps.is_empty()
            && until == u64::MAX
            && index.origin.pass == 0
            && !outputs.feed.needs.contains(Needs::EACH_CALL);
        loop {
            let Fields { flops, bytes, list, .. } = &thread.fields;
            if is_quick && flops.is_none() && bytes.is_none() && list.is_none() {
                self.quick.take(thread, records, (index, self.clock), outputs.feed)?;
            }
            if records.0.is_empty() {
                return Some(None);
            }
            let (unread, word) = (records.0, records.varint()?);
            if word & 3 == tag::NUMBER && index.header.version > 1 {
                let frame = thread.frames.open.last_mut()?;
                thread.slots.take(word >> 2)?.set_in(&mut frame.fields, outputs.feed);
                continue;
            }
            let ticks = thread.ticks.checked_add(word >> 2)?;
            let now = self.clock.ns(ticks, &mut thread.stretch);
            if now > until {
                records.0 = unread;
                return Some(Some(now));
            }
            (thread.ticks, thread.frames.now[0]) = (ticks, now);
            if is_autograds {
                self.follow_caller(thread, outputs.feed);
            }
            if let Some(Follower { place, rate, ticks: since, value }) = thread.follower {
                thread.frames.now[place] = value.checked_add(followed_ns(ticks - since, rate))?;
            }
            match word & 3 {
                tag::END => self.end(thread, 0, outputs)?,
                tag::BEGIN => {
                    let site = records.varint()?;
                    let label = index.names.site(site as usize)?;
                    thread.slots.next = fields::first_slot(site);
                    let node = outputs.feed.names.tree.child(thread.frames.base(), label);
                    let fields = mem::take(&mut thread.fields);
                    thread.begin(FrameKind::Range(label), node, fields, outputs.meters)?;
                }
                tag::MARK_1 => self.mark(thread, records.index()?, outputs.feed)?,
                _ => {
                    self.extended(thread, records.varint()?, Decoder(records.sized()?), outputs)?
                }
            }
            if outputs.feed.needs.contains(Needs::POSITIONS) {
                let (node, thread) = (thread.frames.base(), thread.tid);
                outputs.feed.emit(&index.origin, Event::Position { thread, node, ns: now });
            }
            outputs.watch.iter_mut().for_each(|watch| watch(thread.tid, thread.frames.base(), now));
        }
    }

    #[cold]
    fn follow_caller(&mut self, thread: &mut Thread<'a>, feed: &mut Feed) {
        let (Index { autograd, origin, .. }, now) = (self.index, thread.frames.now[0]);
        let since = self.followed.insert(thread.tid, now).unwrap_or(0);
        if thread.frames.open.is_empty() {
            thread.frames.root = autograd.parent(now);
            autograd.give_positions(origin, thread.tid, [since, now], feed);
        }
    }

    fn mark(&self, thread: &mut Thread<'a>, site: usize, feed: &mut Feed) -> Option<()> {
        let node = feed.names.tree.child(thread.frames.base(), self.index.names.site(site)?);
        let (ns, fields) = (thread.frames.now[0], &mem::take(&mut thread.fields));
        feed.emit(&self.index.origin, Event::Mark(Moment { node, thread: thread.tid, ns, fields }));
        Some(())
    }

    fn extended(
        &mut self,
        thread: &mut Thread<'a>,
        kind: u64,
        mut payload: Decoder<'_>,
        outputs: &mut Outputs<'_>,
    ) -> Option<()> {
        let now = thread.frames.now[0];
        match kind {
            record::END_BELOW => self.end(thread, payload.index()?, outputs)?,
            record::FIELD => {
                slots::field(&mut thread.fields, payload, &self.index.names, outputs.feed)?
            }
            record::MARK => self.mark(thread, payload.index()?, outputs.feed)?,
            record::SLOT => thread.slots.fill(payload, &self.index.names)?,
            record::FOLLOW if !payload.0.is_empty() => {
                let (place, rate) = (payload.index()? + 1, payload.varint()?);
                let value = *thread.frames.now.get(place)?;
                thread.follower = Some(Follower { place, rate, ticks: thread.ticks, value });
            }
            record::LATE_FIELD => {
                let index = thread.frames.index(payload.index()?)?;
                slots::field(
                    &mut thread.frames.open[index].fields,
                    payload,
                    &self.index.names,
                    outputs.feed,
                )?;
            }
            record::COUNTERS => {
                thread.follower = None;
                for value in &mut thread.frames.now[1..] {
                    *value = value.checked_add(payload.varint()?)?;
                }
            }
            record::COUNTER_LOST => {
                let lost = thread.lost.get_mut(payload.index()?)?;
                *lost = Some(outputs.feed.names.reason(&payload.text()?));
            }
            record::START => {
                let (id, node) = (payload.varint()?, self.index.names.path(payload.index()?)?);
                let start = ((thread.tid, now), node, mem::take(&mut thread.fields));
                self.started.start(id, start, payload.varint() == Some(1), outputs.feed);
            }
            record::STOP => {
                let (id, polls) = (payload.varint()?, payload.varint()?);
                let [since, entries] = [(); 2].map(|()| payload.varint().unwrap_or(0));
                let ns = match since {
                    0 => now,
                    _ => self.clock.ns(thread.ticks.checked_sub(since)?, &mut Stretch::default()),
                };
                self.started.stop(id, Stop { ns, polls, entries }, outputs.feed)
            }
            record::STARTED_FIELD => {
                let fields = self.started.late_fields(payload.varint()?);
                slots::field(fields, payload, &self.index.names, outputs.feed)?
            }
            record::EXCHANGE => {
                let (place, from) =
                    ((thread.frames.base(), thread.tid, thread.ticks), (self.index, self.clock));
                let call = super::gpu::exchange(payload, place, from, &mut Stretch::default())?;
                outputs.feed.emit(&self.index.origin, Event::Work(&call));
            }
            record::THREAD_EXIT => thread.has_exited = true,
            record::RESUME => {
                let (id, node) = (payload.varint()?, self.index.names.path(payload.index()?)?);
                let kind = FrameKind::Resume { id, covers: payload.varint() == Some(1) };
                thread.begin(kind, node, Fields::default(), outputs.meters)?;
            }
            record::CONTEXT => {
                let node = self.index.names.path(payload.index()?)?;
                let kind = FrameKind::Context { is_entry: payload.varint() == Some(1) };
                thread.frames.push(kind, node, Fields::default())?
            }
            record::COVERED => {
                let mut amounts = payload.all_wides()?;
                *amounts.first_mut()? = self.index.ns_past_limit(self.clock, *amounts.first()?);
                thread.frames.cover(&amounts)?;
            }
            record::POLLS => self.polls_past_limit(thread, &payload.all_wides()?, outputs.feed)?,
            _ => {}
        }
        Some(())
    }

    #[cold]
    fn polls_past_limit(
        &mut self,
        thread: &mut Thread<'a>,
        numbers: &[u64],
        feed: &mut Feed,
    ) -> Option<()> {
        let (&[id, lost, total, own], values) = numbers.split_first_chunk()?;
        let mut counters =
            totals::counted(self.index, (values, lost), |place| thread.lost[place], feed)?;
        counters
            .extend(self.taps.iter().map(|tap| (tap.column, Err(feed.names.reason(NO_SAMPLES)))));
        let polls = Call {
            start: (thread.tid, thread.frames.now[0]),
            is_started: false,
            polled_ns: None,
            spans: &[],
            total_ns: self.index.ns_past_limit(self.clock, total),
            self_ns: self.index.ns_past_limit(self.clock, own.min(total)),
            fields: &mem::take(&mut thread.fields),
            counters: &counters,
            shares: &[],
        };
        self.started.poll(id, &polls, feed);
        Some(())
    }

    #[inline]
    fn end(
        &mut self,
        thread: &mut Thread<'a>,
        above: usize,
        outputs: &mut Outputs<'_>,
    ) -> Option<()> {
        let (index, has_counters) = (thread.frames.index(above)?, !self.index.counters.is_empty());
        if has_counters {
            elsewhere::credit(thread, index, 1, self.index, outputs.feed);
        }
        let Thread { frames, ledger, lost, tid, .. } = thread;
        frames.settle(index);
        let frame = &frames.open[index];
        if let FrameKind::Context { is_entry: true } = frame.kind {
            let (node, start) = (frame.node, (*tid, frames.start_ns(index)));
            let (total_ns, ns) = frames.values(index).next()?;
            let entered = Event::Entered { node, start: Some(start), replaces_ns: 0, ns };
            outputs.feed.emit(&self.index.origin, entered);
            outputs.feed.emit(&self.index.origin, Event::Poll { node, start, ns: total_ns });
        } else if !matches!(frame.kind, FrameKind::Context { .. }) {
            let mut values = frames.values(index);
            let (total_ns, self_ns) = values.next()?;
            self.counted.clear();
            for ((&column, lost), (total, own)) in
                self.index.counters.iter().zip(&*lost).zip(values)
            {
                let amount = Amount { total: total.into(), own: own.into(), ..Amount::default() };
                self.counted.push((column, lost.map_or(Ok(amount), Err)));
            }
            for &(column, reason) in &self.index.unavailable {
                self.counted.push((column, Err(reason)));
            }
            if ledger.has_taps() {
                let inside = frames.open[index + 1..].iter();
                let above =
                    inside.filter(|frame| !matches!(frame.kind, FrameKind::Context { .. })).count();
                self.shares.clear();
                ledger.end(
                    (above, frames.now[0]),
                    outputs.meters,
                    &mut self.counted,
                    &mut self.shares,
                );
            }
            let (origin, counters, shares) = (&self.index.origin, &self.counted, &self.shares);
            let start = (*tid, frames.now[0].wrapping_sub(total_ns));
            let spans = &[(*tid, start.1, frames.now[0])];
            let call = Call {
                start,
                is_started: false,
                polled_ns: None,
                spans,
                total_ns,
                self_ns,
                fields: &frame.fields,
                counters,
                shares,
            };
            match frame.kind {
                FrameKind::Resume { id, .. } => {
                    outputs
                        .feed
                        .emit(origin, Event::Poll { node: frame.node, start, ns: total_ns });
                    self.started.poll(id, &call, outputs.feed)
                }
                _ => outputs.feed.emit(origin, Event::Call(frame.node, &call)),
            }
        }
        frames.remove(index, &mut outputs.feed.names.tree);
        if has_counters && above > 0 {
            elsewhere::credit(thread, index, -1, self.index, outputs.feed);
        }
        Some(())
    }

    pub(super) fn finish_thread(&mut self, thread: &Thread<'_>, feed: &mut Feed) {
        if let last @ 1.. = thread.frames.now[0] {
            feed.emit(&self.index.origin, Event::Alive(last));
        }
        for (index, frame) in thread.frames.open.iter().enumerate() {
            let (node, ns) = (frame.node, thread.frames.start_ns(index));
            if !matches!(frame.kind, FrameKind::Context { .. }) && !thread.has_exited {
                feed.emit(&self.index.origin, Event::Inside { thread: thread.tid, node, ns });
            }
            if let FrameKind::Resume { id, .. } = frame.kind {
                self.started.note_open_poll(id);
            } else if matches!(frame.kind, FrameKind::Range(_)) {
                let open = Moment { node, thread: thread.tid, ns, fields: &frame.fields };
                feed.emit(&self.index.origin, Event::Open(open));
            }
        }
    }

    /// Ends the replay, and says whether every record could be read.
    pub(super) fn finish(self, feed: &mut Feed) -> bool {
        for (thread, since) in self.followed {
            self.index.autograd.give_positions(&self.index.origin, thread, [since, u64::MAX], feed);
        }
        self.started.finish(feed);
        self.is_whole
    }
}
