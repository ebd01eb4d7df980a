//! A stream's records for the fast path: no check of room but one, no lock and no system call.

use super::stream::Stream;
use super::{encoder, recording};
use crate::names::Entry;
use rangemark_format::{self as format, tag};

/// The longest advance of the clock whose varint has two bytes.
const SHORT_ADVANCE: u64 = (1 << 11) - 1;

/// Room for one record and its numbers. They count once it drops.
pub(crate) struct FastWriter<'a> {
    stream: &'a mut Stream,
    records: *mut u8,
    length: usize,
}

impl Stream {
    /// Whether [`fast`](Self::fast) may be called, once.
    #[inline(always)]
    pub(crate) fn is_fast(&self) -> bool {
        self.length < self.fast_limit
    }

    /// # Safety
    /// [`Self::is_fast`] has just held, and the caller writes at most `FAST_ROOM` bytes of varints.
    #[inline(always)]
    pub(crate) unsafe fn fast(&mut self) -> FastWriter<'_> {
        // SAFETY: a limit above 0 means that there is a chunk.
        let records = unsafe { self.chunk.unwrap_unchecked() }.records();
        FastWriter { length: self.length, stream: self, records }
    }

    /// Whether [`keep_time`](Self::keep_time) has work to do.
    #[inline(always)]
    pub(crate) fn owes_pair(&self) -> bool {
        self.owes_pair
    }

    /// Whether [`keep_totals`](Self::keep_totals) may have work to do.
    #[inline(always)]
    pub(crate) fn owes_totals(&self, now: u64) -> bool {
        recording::is_pair_due(now)
    }
}

impl FastWriter<'_> {
    #[inline(always)]
    fn put(&mut self, (word, length): (u64, usize)) {
        // SAFETY: see `Stream::fast`.
        unsafe { self.records.add(self.length).cast::<u64>().write_unaligned(word) };
        self.length += length;
    }

    #[inline(always)]
    pub(crate) fn varint(&mut self, number: u64) {
        self.put(encoder::varint(number));
    }

    /// Starts a record.
    #[inline(always)]
    pub(crate) fn edge(&mut self, tag: u64, now: u64) {
        let advance = now.wrapping_sub(self.stream.last);
        if advance <= SHORT_ADVANCE {
            self.stream.last = now;
            self.put((advance << 5 | tag << 3 | 1, 2));
        } else {
            let advance = self.stream.advance_to(now);
            self.stream.owes_pair = recording::is_pair_due(now);
            self.varint(advance << 2 | tag);
        }
    }

    #[inline(always)]
    pub(crate) fn begin(&mut self, site: &Entry, now: u64) {
        self.edge(tag::BEGIN, now);
        self.put(site.id_varint);
    }

    /// The integers `flops` and `bytes` of the latest call that follows, each plus 1, or 0 for none.
    #[inline(always)]
    pub(crate) fn amounts(&mut self, amounts: [u64; 2]) {
        let (flops, bytes) = (encoder::varint(amounts[0]), encoder::varint(amounts[1]));
        let length = (flops.1 + bytes.1) as u64;
        self.put((tag::EXTENDED << 3 | format::record::AMOUNTS << 11 | length << 19, 3));
        self.put(flops);
        self.put(bytes);
    }

    /// The record of [`Stream::exchange`].
    #[inline(always)]
    pub(crate) fn exchange(&mut self, end: u64, name: &Entry, ticks: u64, size: [u64; 2]) {
        let [ticks, bytes, ranks] = [ticks, size[0], size[1]].map(encoder::varint);
        let has_size = size[1] != 0;
        self.edge(tag::EXTENDED, end);
        self.varint(format::record::EXCHANGE);
        self.varint(
            (name.id_varint.1 + ticks.1 + if has_size { bytes.1 + ranks.1 } else { 0 }) as u64,
        );
        self.put(name.id_varint);
        self.put(ticks);
        if has_size {
            self.put(bytes);
            self.put(ranks);
        }
    }

    /// A slot's number, by its difference from the last.
    #[inline(always)]
    pub(crate) fn number(&mut self, difference: u64) {
        self.varint(difference << 2 | tag::NUMBER);
    }

    /// Writes `COUNT` numbers that equal their slots' last values, as most numbers do.
    #[inline(always)]
    pub(crate) fn unchanged<const COUNT: usize>(&mut self) {
        if COUNT > 0 {
            self.put(((tag::NUMBER << 3) * 0x0101_0101, COUNT));
        }
    }

    /// Notes the slot that a reader has come to.
    #[inline(always)]
    pub(crate) fn point_at(&mut self, slot: u8) {
        self.stream.next_slot = slot;
    }
}

impl Drop for FastWriter<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.stream.length = self.length;
        // SAFETY: as in `Stream::fast`.
        unsafe { self.stream.chunk.unwrap_unchecked() }.commit(self.length);
    }
}
