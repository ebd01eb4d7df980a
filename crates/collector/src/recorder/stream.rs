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
/// The longest advance of the clock whose varint has two bytes.
const SHORT_ADVANCE: u64 = (1 << 11) - 1;

pub(crate) struct Stream {
    chunk: Option<Chunk>,
    length: usize,
    /// Below this length the fast path's calls may write. It is 0 where they may not.
    fast_limit: usize,
    /// The clock at the last record.
    last: u64,
    pub(crate) clock: Clock,
    /// Set once nothing later will flush this stream.
    writes_through: bool,
}

impl Stream {
    pub(crate) fn closed(clock: Clock) -> Self {
        Self { chunk: None, length: 0, fast_limit: 0, last: 0, clock, writes_through: false }
    }

    /// The calling thread's stream, which is closed if there is no recording.
    /// `allow_fast` says that the recorder is all that a range has to reach.
    pub(crate) fn open(settings: &'static Settings, allow_fast: bool) -> Self {
        Self::open_as(format::block::CHUNK, settings, allow_fast)
    }

    pub(crate) fn open_for_samples(settings: &'static Settings) -> Self {
        Self::open_as(format::block::SAMPLES, settings, false)
    }

    /// Its writer flushes it when the process is exiting.
    pub(crate) fn open_for_gpu(settings: &'static Settings) -> Self {
        Self { writes_through: false, ..Self::open_as(format::block::GPU, settings, false) }
    }

    /// The id of the thread that opened it.
    pub(crate) fn tid(&self) -> Option<u32> {
        self.chunk.map(Chunk::tid)
    }

    fn open_as(kind: u32, settings: &'static Settings, allow_fast: bool) -> Self {
        let mut stream = Self::closed(settings.clock);
        if let Some(destination) = &settings.destination {
            super::open(destination, settings);
            stream.last = stream.clock.now();
            stream.chunk = super::with(|recording| recording.lend(kind, stream.last));
            if let Some(chunk) = stream.chunk.filter(|_| allow_fast && stream.clock.is_tsc()) {
                stream.fast_limit = chunk.capacity() - SHORT_RECORD;
            }
            stream.prepare_for_exit();
        }
        stream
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

    /// From here on the fast path's calls may not write.
    pub(crate) fn slow_down(&mut self) {
        self.fast_limit = 0;
    }

    /// For a thread that exits.
    pub(crate) fn close(&mut self) {
        if let Some(chunk) = core::mem::replace(self, Self::closed(self.clock)).chunk {
            super::with(|recording| recording.take_back(chunk));
        }
    }

    /// In a forked child, where the chunk is the parent's.
    pub(crate) fn disown(&mut self) {
        if let Some(chunk) = core::mem::replace(self, Self::closed(self.clock)).chunk {
            chunk.disown();
        }
    }

    /// Whether `fast_begin` and `fast_end` may be called, once.
    #[inline(always)]
    pub(crate) fn is_fast(&self) -> bool {
        self.length < self.fast_limit
    }

    /// Writes the clock's advance and `tag`, then the site's id if there is one.
    ///
    /// # Safety
    /// [`Self::is_fast`] has just held.
    #[inline(always)]
    unsafe fn write_fast(&mut self, tag: u64, site: Option<&Entry>) -> u64 {
        let now = Clock::tsc();
        let mut advance = now.wrapping_sub(self.last);
        let (word, mut length) = if advance <= SHORT_ADVANCE {
            self.last = now;
            (advance << 5 | tag << 3 | 1, 2)
        } else {
            advance = self.advance_to(now);
            format::encode_varint(advance << 2 | tag)
        };
        // SAFETY: a limit above 0 means that there is a chunk, with room for two varints.
        unsafe {
            let chunk = self.chunk.unwrap_unchecked();
            let start = chunk.records().add(self.length);
            start.cast::<u64>().write_unaligned(word);
            if let Some(site) = site {
                start.add(length).cast::<u64>().write_unaligned(site.id_varint.0);
                length += site.id_varint.1;
            }
            self.length += length;
            chunk.commit(self.length);
        }
        advance
    }

    /// # Safety
    /// [`Self::is_fast`] has just held.
    #[inline(always)]
    pub(crate) unsafe fn fast_begin(&mut self, site: &Entry) {
        // SAFETY: the caller's promise.
        unsafe { self.write_fast(tag::BEGIN, Some(site)) };
    }

    /// Returns whether [`Self::keep_time`] has work to do.
    ///
    /// # Safety
    /// [`Self::is_fast`] has just held.
    #[inline(always)]
    pub(crate) unsafe fn fast_end(&mut self) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            self.write_fast(tag::END, None) > SHORT_ADVANCE && recording::is_pair_due(self.last)
        }
    }

    /// Writes a clock pair if one is due. Called after an end, where it lengthens the fewest ranges.
    #[inline]
    pub(crate) fn keep_time(&self) {
        if recording::is_pair_due(self.last) {
            super::with(recording::Recording::write_pair_if_due);
        }
    }

    /// Like [`keep_time`](Self::keep_time), after an update of totals. It writes them where they are not mapped.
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
    fn advance_to(&mut self, now: u64) -> u64 {
        let advance = now.saturating_sub(self.last);
        self.last += advance;
        advance
    }

    #[cold]
    fn rotate(&mut self, chunk: Chunk, room: usize) {
        let Some(next) = super::with(|recording| recording.rotate(chunk, self.last, room)) else {
            return *self = Self::closed(self.clock);
        };
        (self.chunk, self.length) = (Some(next), 0);
        if self.fast_limit > 0 {
            self.fast_limit = next.capacity() - SHORT_RECORD;
        }
    }

    /// Writes one record of at most `room` bytes. `time` is asked only once there is room.
    #[inline(always)]
    fn write(&mut self, room: usize, tag: u64, time: Time, rest: impl FnOnce(&mut Encoder<'_>)) {
        if let Some(chunk) = self.chunk.filter(|chunk| self.length + room > chunk.capacity()) {
            self.rotate(chunk, room);
        }
        let Some(chunk) = self.chunk else { return };
        let advance = match time {
            Time::Now => self.advance_to(self.clock.now()),
            Time::At(time) => self.advance_to(time),
            Time::Unchanged => 0,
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
        if self.is_fast() {
            // SAFETY: checked just now.
            return unsafe { self.fast_begin(site) };
        }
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
        self.write(SHORT_RECORD, tag::MARK, Time::Now, |record| record.varint(site.id));
    }

    pub(crate) fn start(&mut self, id: u64, path: &Entry) {
        self.numbers(record::START, Time::Now, [id, path.id]);
    }

    pub(crate) fn stop(&mut self, time: u64, id: u64, resumes: u64) {
        self.numbers(record::STOP, Time::At(time), [id, resumes]);
        self.keep_time();
    }

    pub(crate) fn resume(&mut self, id: u64, path: &Entry) {
        self.numbers(record::RESUME, Time::Now, [id, path.id]);
    }

    pub(crate) fn context(&mut self, path: &Entry) {
        self.numbers(record::CONTEXT, Time::Now, [path.id]);
    }

    /// A field of the next begin, start or mark, or of the frame with `above` frames inside it.
    #[inline(always)]
    pub(crate) fn field(&mut self, above: Option<usize>, key: &Entry, value: &Value<'_>) {
        let kind = if above.is_some() { record::LATE_FIELD } else { record::FIELD };
        self.extended(
            kind,
            Time::Unchanged,
            value.text.get().map_or(0, <[u8]>::len).min(MAX_TEXT),
            #[inline(always)]
            |payload| {
                if let Some(above) = above {
                    payload.varint(above as u64);
                }
                payload.varint(key.id);
                payload.value(value, MAX_TEXT);
            },
        );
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
    /// With the record before it.
    Unchanged,
}
