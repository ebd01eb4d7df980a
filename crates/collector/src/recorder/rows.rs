//! Totals that are kept in the file itself, for what happens past the limit on the timeline.
//!
//! A row has one writer and two copies of its sums. An update fills the older copy between two
//! stamps, so whenever the process is killed one copy is whole.

use super::chunk;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering::*, fence};
use rangemark_format::row::{self, HEAD_WORDS};
use rangemark_sys::memory;

/// A row's kind, path and name.
pub(crate) type Key = [u64; 3];

#[derive(Clone, Copy)]
pub(crate) struct Row(&'static [AtomicU64]);

/// Goes through a row's sums in order. Those that an update does not take stay as they were.
pub(crate) struct Sums<'a>(core::iter::Zip<Words<'a>, Words<'a>>);
type Words<'a> = core::slice::Iter<'a, AtomicU64>;

impl Sums<'_> {
    /// Replaces the next sum, and gives what it was.
    #[inline(always)]
    pub(crate) fn change(&mut self, change: impl FnOnce(u64) -> u64) -> u64 {
        let Some((from, to)) = self.0.next() else { return 0 };
        let before = from.load(Relaxed);
        to.store(change(before), Relaxed);
        before
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, more: u64) -> u64 {
        self.change(|sum| sum.wrapping_add(more))
    }

    #[inline(always)]
    pub(crate) fn add_float(&mut self, more: f64) {
        self.change(|sum| (f64::from_bits(sum) + more).to_bits());
    }
}

impl Row {
    #[inline(always)]
    fn key(self) -> Key {
        [0, 1, 2].map(|index| self.0[index].load(Relaxed))
    }

    /// Comparing the arrays would go through the stack, and stall on it.
    #[inline(always)]
    fn has(self, [kind, path, name]: Key) -> bool {
        let own = self.key();
        (own[0] ^ kind) | (own[1] ^ path) | (own[2] ^ name) == 0
    }

    /// Counts a range that has begun, or a mark.
    #[inline(always)]
    pub(crate) fn count(self) {
        self.0[row::BEGUN].store(self.0[row::BEGUN].load(Relaxed) + 1, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn update(self, change: impl FnOnce(&mut Sums<'_>)) {
        let copies = &self.0[HEAD_WORDS..];
        let (a, b) = copies.split_at(copies.len() / 2);
        let (from, to) = if a[0].load(Relaxed) < b[0].load(Relaxed) { (b, a) } else { (a, b) };
        let ([stamp, from @ .., _], [first, to @ .., last]) = (from, to) else { return };
        let stamp = stamp.load(Relaxed) + 1;
        last.store(stamp, Relaxed);
        fence(Release);
        let mut sums = Sums(from.iter().zip(to));
        change(&mut sums);
        sums.0.for_each(|(from, to)| to.store(from.load(Relaxed), Relaxed));
        first.store(stamp, Release);
    }
}

/// One writer's rows. The default has none, and no memory.
#[derive(Default)]
pub(crate) struct Rows {
    /// Open addressing, at most half full.
    slots: &'static mut [Option<Row>],
    count: usize,
    /// What is left of the last page.
    free: &'static [AtomicU64],
    /// The size of that page. Each is twice the one before, up to a large chunk's.
    page_bytes: usize,
}

impl Rows {
    #[inline(always)]
    fn place(slots: &[Option<Row>], key: Key) -> usize {
        let hash = (key[0] << 56 ^ key[1] << 28 ^ key[2]).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mask = slots.len().wrapping_sub(1);
        let mut place = (hash >> 40 ^ hash >> 20) as usize & mask;
        while slots.get(place).copied().flatten().is_some_and(|row| !row.has(key)) {
            place = (place + 1) & mask;
        }
        place
    }

    /// The row with this key, which has `width` sums. None if the file can take no more.
    #[inline(always)]
    pub(crate) fn find(&mut self, key: Key, width: usize) -> Option<Row> {
        let found = self.slots.get(Self::place(self.slots, key)).copied().flatten();
        found.or_else(|| self.insert(key, width))
    }

    #[cold]
    fn insert(&mut self, key: Key, width: usize) -> Option<Row> {
        if 2 * self.count >= self.slots.len() {
            self.grow()?;
        }
        if self.free.len() < row::words(width) {
            self.page_bytes = (2 * self.page_bytes).clamp(chunk::SMALL, chunk::LARGE);
            self.free = super::with(|recording| recording.lend_page(self.page_bytes))?;
        }
        let words = self.free.split_off(..row::words(width))?;
        words[row::WIDTH].store(width as u64, Relaxed);
        // The kind goes last, as it makes the row count.
        (0..3).rev().for_each(|index| words[index].store(key[index], Release));
        self.slots[Self::place(self.slots, key)] = Some(Row(words));
        self.count += 1;
        Some(Row(words))
    }

    fn grow(&mut self) -> Option<()> {
        let slots = memory::filled((2 * self.slots.len()).max(256), None)?;
        let old = core::mem::replace(&mut self.slots, slots);
        for &row in old.iter().flatten() {
            self.slots[Self::place(self.slots, row.key())] = Some(row);
        }
        if !old.is_empty() {
            let bytes = size_of_val(old);
            // SAFETY: the slots came from `memory::filled`, and this was the only reference.
            unsafe { memory::unmap(NonNull::from(old).cast(), bytes) };
        }
        Some(())
    }
}
