//! One thread's records. A record counts only once it is whole, so a kill never leaves half of one.

use super::chunk::Chunk;
use super::clock::Clock;
use super::encoder::{Encoder, VARINT_BYTES};
use super::{Settings, recording};
use crate::names::Entry;
use crate::tallies;
use rangemark_abi::field::Value;
use rangemark_format::{self as format, record, tag};

/// The longest text that a field keeps.
const MAX_TEXT: usize = 4096;
/// Room for a begin, an end or a mark.
const SHORT_RECORD: usize = 2 * VARINT_BYTES;
/// Room for an extended record without its text.
const LONG_RECORD: usize = (6 + format::MAX_COUNTERS) * VARINT_BYTES;
/// Room for whatever one call of the fast path writes.
pub(super) const FAST_ROOM: usize = (5 + rangemark_abi::site::MAX_VALUES) * VARINT_BYTES;

pub(crate) struct Stream {
    pub(super) chunk: Option<Chunk>,
    pub(super) length: usize,
    /// Below this length the fast path's calls may write. It is 0 where they may not.
    pub(super) fast_limit: usize,
    /// The clock at the last record.
    pub(crate) last: u64,
    pub(crate) clock: Clock,
    /// The slot of the next number.
    pub(super) next_slot: u8,
    /// Whether the fast path has seen that a clock pair is due.
    pub(super) owes_pair: bool,
    /// Set once nothing later will flush this stream.
    writes_through: bool,
    /// The thread that its next chunk is to name, if that is no longer the first.
    heir: Option<u32>,
}

impl Stream {
    pub(crate) fn closed(clock: Clock) -> Self {
        Self {
            chunk: None,
            length: 0,
            fast_limit: 0,
            last: 0,
            clock,
            next_slot: 0,
            owes_pair: false,
            writes_through: false,
            heir: None,
        }
    }

    /// The calling thread's stream, in blocks of this kind. It is closed unless the recording of
    /// this era is open.
    pub(crate) fn open(kind: u32, settings: &Settings, era: u32) -> Self {
        let mut stream = Self::closed(settings.clock);
        if settings.is_recording {
            super::open(settings, era);
            stream.last = stream.clock.now();
            stream.chunk = super::within(era, |recording| recording.lend(kind, stream.last));
            stream.prepare_for_exit();
            // The writer of GPU work flushes it when the process is exiting.
            stream.writes_through &= kind != format::block::GPU;
            stream.choose_fast_limit();
        }
        stream
    }

    /// The id of the thread that opened the stream.
    pub(crate) fn tid(&self) -> Option<u32> {
        self.chunk.map(Chunk::tid)
    }

    fn choose_fast_limit(&mut self) {
        let chunk = self.chunk.filter(|_| self.clock.is_counter() && !self.writes_through);
        self.fast_limit = chunk.map_or(0, |chunk| chunk.capacity() - FAST_ROOM);
    }

    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.chunk.is_some()
    }

    /// Once the process is exiting, records that would stay in memory are written one by one.
    pub(crate) fn prepare_for_exit(&mut self) {
        let is_late = super::with(|recording| {
            Some(recording.is_buffered() && recording.header.has(format::state::EXITED))
        });
        if is_late == Some(true) {
            (self.writes_through, self.fast_limit) = (true, 0);
        }
    }

    /// For a thread that exits, or whose recording is gone.
    pub(crate) fn close(&mut self) {
        if let Some(chunk) = core::mem::replace(self, Self::closed(self.clock)).chunk
            && super::with(|recording| recording.take_back(chunk)).is_none()
        {
            super::release(chunk);
        }
    }

    /// Rotates now if the next few records would have to.
    #[inline]
    pub(crate) fn make_room(&mut self) {
        const ROOM: usize = LONG_RECORD + 2 * FAST_ROOM;
        if let Some(chunk) = self.chunk.filter(|chunk| self.length + ROOM > chunk.capacity()) {
            self.rotate(chunk, ROOM);
        }
    }

    /// Writes a clock pair if one is due. Called after an end, where it lengthens the fewest ranges.
    #[inline]
    pub(crate) fn keep_time(&mut self) {
        self.owes_pair = false;
        if recording::is_pair_due(self.last) {
            super::with(recording::Recording::write_pair_if_due);
        }
    }

    /// Like [`keep_time`](Self::keep_time), after an update of totals. It writes the totals where they are not mapped.
    #[inline]
    pub(crate) fn keep_totals(&self, now: u64) {
        if self.writes_through {
            super::flush();
        } else if recording::is_pair_due(now) {
            super::with(recording::Recording::write_pair_if_due);
        }
    }

    /// A thread that moves between cores may see the counter step back a little.
    #[inline(always)]
    pub(super) fn advance_to(&mut self, now: u64) -> u64 {
        let advance = now.saturating_sub(self.last);
        self.last += advance;
        advance
    }

    #[cold]
    fn rotate(&mut self, chunk: Chunk, room: usize) {
        let Some(next) = super::with(|recording| recording.rotate(chunk, self.last, room)) else {
            super::release(chunk);
            return *self = Self::closed(self.clock);
        };
        self.heir.take().inspect(|&tid| next.set_tid(tid));
        (self.chunk, self.length) = (Some(next), 0);
        self.choose_fast_limit();
    }

    /// Writes one record of at most `room` bytes. `time` is asked only once there is room.
    #[inline(always)]
    fn write(&mut self, room: usize, tag: u64, time: Time, rest: impl FnOnce(&mut Encoder<'_>)) {
        // The fast path stops `FAST_ROOM` short of the chunk's end, and would not start again.
        let room = room.max(FAST_ROOM + 1);
        if let Some(chunk) = self.chunk.filter(|chunk| self.length + room > chunk.capacity()) {
            self.rotate(chunk, room);
        }
        let Some(chunk) = self.chunk else { return };
        let advance = match time {
            Time::Now => self.advance_to(self.clock.now()),
            Time::At(time) => self.advance_to(time),
            Time::Unchanged => 0,
            Time::Replaced(number) => number,
        };
        // SAFETY: the bytes past the committed ones are this thread's alone.
        let free = unsafe {
            core::slice::from_raw_parts_mut(
                chunk.records().add(self.length),
                chunk.capacity() - self.length,
            )
        };
        let mut encoder = Encoder::new(free);
        encoder.varint(advance << 2 | tag);
        rest(&mut encoder);
        self.length += encoder.finish().map_or(0, <[u8]>::len);
        chunk.commit(self.length);
        if self.writes_through {
            self.rotate(chunk, 0);
            super::flush();
        }
    }

    #[inline(always)]
    fn extended(
        &mut self,
        kind: u64,
        time: Time,
        text: usize,
        payload: impl FnOnce(&mut Encoder<'_>),
    ) {
        self.write(
            LONG_RECORD + text,
            tag::EXTENDED,
            time,
            #[inline(always)]
            |record| {
                record.varint(kind);
                record.sized(payload);
            },
        );
    }

    fn numbers<const N: usize>(&mut self, kind: u64, time: Time, numbers: [u64; N]) {
        self.extended(kind, time, 0, |payload| {
            numbers.into_iter().for_each(|number| payload.varint(number))
        });
    }

    #[inline(never)]
    pub(crate) fn begin(&mut self, site: &Entry) {
        self.next_slot = format::fields::first_slot(site.id);
        self.write(SHORT_RECORD, tag::BEGIN, Time::Now, |record| record.varint(site.id));
    }

    /// Ends the frame that has `above` open frames inside it.
    #[inline(never)]
    pub(crate) fn end(&mut self, time: u64, above: usize) {
        match above {
            0 => self.write(SHORT_RECORD, tag::END, Time::At(time), |_| {}),
            _ => self.numbers(record::END_BELOW, Time::At(time), [above as u64]),
        }
        self.keep_time();
    }

    pub(crate) fn mark(&mut self, site: &Entry) {
        self.numbers(record::MARK, Time::Now, [site.id]);
        self.keep_time();
    }

    /// One of the latest calls, or a mark: the tag is one of `format::latest`.
    pub(crate) fn latest(&mut self, tag: u64, time: u64, numbers: &[u64]) {
        self.write(FAST_ROOM, tag, Time::At(time), |record| {
            numbers.iter().for_each(|&number| record.varint(number))
        });
    }

    pub(super) fn slot(&mut self, slot: u8, key: &Entry, value: &Value<'_>) {
        self.extended(record::SLOT, Time::Unchanged, 0, |payload| {
            [slot.into(), key.id].into_iter().for_each(|number| payload.varint(number));
            payload.value(value, 0);
        });
    }

    /// The next slot's number, by how it differs from the last.
    pub(super) fn difference(&mut self, difference: u64) {
        self.next_slot = self.next_slot.wrapping_add(1);
        self.write(SHORT_RECORD, tag::NUMBER, Time::Replaced(difference), |_| {});
    }

    /// From `time` on, the counter at `index` grows with the clock. With none, only the clock moves.
    pub(crate) fn follow(&mut self, time: u64, index: Option<usize>, rate: u64) {
        self.extended(record::FOLLOW, Time::At(time), 0, |payload| {
            let numbers = index.into_iter().flat_map(|index| [index as u64, rate]);
            numbers.for_each(|number| payload.varint(number));
        });
    }

    pub(crate) fn start(&mut self, id: u64, path: &Entry, is_span: bool) {
        self.numbers(record::START, Time::Now, [id, path.id, is_span.into()]);
    }

    pub(crate) fn stop(&mut self, time: u64, [id, resumes]: [u64; 2], [since, entries]: [u64; 2]) {
        self.numbers(record::STOP, Time::At(time), [id, resumes, since, entries]);
        self.keep_time();
    }

    pub(crate) fn resume(&mut self, id: u64, path: &Entry, covers: bool) {
        self.numbers(record::RESUME, Time::Now, [id, path.id, covers.into()]);
    }

    /// `size` is as the table has it.
    #[inline]
    pub(crate) fn exchange(&mut self, end: u64, [name, ticks]: [u64; 2], size: [u64; 2]) {
        match size {
            [_, 0] => self.numbers(record::EXCHANGE, Time::At(end), [name, ticks]),
            [bytes, ranks] => {
                self.numbers(record::EXCHANGE, Time::At(end), [name, ticks, bytes, ranks])
            }
        }
        self.keep_time();
    }

    pub(crate) fn context(&mut self, path: &Entry) {
        self.numbers(record::CONTEXT, Time::Now, [path.id]);
    }

    /// A context whose time is that of the span at `path`.
    pub(crate) fn entry(&mut self, path: &Entry) {
        self.numbers(record::CONTEXT, Time::Now, [path.id, 1]);
    }

    /// A field of the next begin, start or mark, or of the frame with `above` frames inside it.
    #[inline(always)]
    pub(crate) fn field(&mut self, above: Option<usize>, key: &Entry, value: &Value<'_>) {
        match above {
            Some(above) => self.field_of(record::LATE_FIELD, &[above as u64], key, value),
            None => self.field_of(record::FIELD, &[], key, value),
        }
    }

    /// A field, after the numbers that say whose it is.
    #[inline(always)]
    pub(crate) fn field_of(&mut self, kind: u64, owner: &[u64], key: &Entry, value: &Value<'_>) {
        self.extended(
            kind,
            Time::Unchanged,
            value.text.get().map_or(0, <[u8]>::len).min(MAX_TEXT),
            #[inline(always)]
            |payload| {
                owner.iter().chain([&key.id]).for_each(|&number| payload.varint(number));
                payload.value(value, MAX_TEXT);
            },
        );
    }

    /// Says that the thread has exited, so that its open ranges will stay open.
    pub(crate) fn thread_exit(&mut self) {
        self.numbers(record::THREAD_EXIT, Time::Now, []);
    }

    /// Goes on with the records of another thread, which has taken over this one's state.
    pub(crate) fn hand_over(&mut self, tid: u32) {
        self.heir = Some(tid);
        self.numbers(record::THREAD, Time::Now, [tid.into()]);
    }

    fn lost(&mut self, kind: u64, number: u64, reason: &[u8]) {
        let reason = tallies::truncated(reason, MAX_TEXT);
        self.extended(kind, Time::Unchanged, reason.len(), |payload| {
            payload.varint(number);
            payload.text(reason);
        });
    }

    pub(crate) fn series_lost(&mut self, series: u64, reason: &[u8]) {
        self.lost(record::SERIES_LOST, series, reason);
    }

    pub(crate) fn sample(&mut self, time: u64, series: u64, value: u64) {
        self.extended(record::SAMPLE, Time::At(time), 0, |payload| {
            payload.varint(series);
            payload.wide(value);
        });
    }

    /// A record of any `u64`s.
    pub(crate) fn wides(&mut self, kind: u64, parts: &[&[u64]]) {
        let count: usize = parts.iter().map(|part| part.len()).sum();
        self.extended(kind, Time::Now, count * (1 + VARINT_BYTES), |payload| {
            parts.iter().copied().flatten().for_each(|&number| payload.wide(number));
        });
        self.keep_time();
    }

    /// A record of up to three `u64`s for the time and for each counter.
    pub(crate) fn wides_of(&mut self, kind: u64, numbers: impl Iterator<Item = u64>) {
        const ROOM: usize = 3 * (1 + format::MAX_COUNTERS) * (1 + VARINT_BYTES);
        self.extended(kind, Time::Unchanged, ROOM, |payload| {
            numbers.for_each(|number| payload.wide(number));
        });
    }

    pub(crate) fn counter_lost(&mut self, index: usize, reason: &[u8]) {
        self.lost(record::COUNTER_LOST, index as u64, reason);
    }

    /// How far each counter has advanced, up to the edge that comes next.
    #[inline]
    pub(crate) fn counters(&mut self, advances: impl Iterator<Item = u64>) {
        self.extended(record::COUNTERS, Time::Unchanged, 0, |payload| {
            advances.for_each(|advance| payload.varint(advance));
        });
    }
}

/// When a record happened.
#[derive(Clone, Copy)]
enum Time {
    Now,
    At(u64),
    /// At the time of the record before it.
    Unchanged,
    /// At the time of the record before it, and this number stands in place of the advance.
    Replaced(u64),
}
