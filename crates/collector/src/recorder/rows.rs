//! Totals that are kept in the file itself, for what happens past the limit on the timeline.
//!
//! A row has one writer and two copies of its sums. An update fills the older copy between two
//! stamps, so whenever the process is killed one copy is whole.

use super::chunk;
use core::sync::atomic::{AtomicU64, Ordering::*, fence};
use rangemark_format::row::{self, HEAD_WORDS};
use rangemark_sys::list::List;

/// A row's kind, path and name.
pub(crate) type Key = [u64; 3];

#[derive(Clone, Copy)]
pub(crate) struct Row(&'static [AtomicU64]);

/// Goes through a row's sums in order. Those that an update does not take stay as they were.
pub(crate) struct Sums<'a> {
    from: &'a [AtomicU64],
    to: &'a [AtomicU64],
    next: usize,
}

impl Sums<'_> {
    /// Replaces the next sum, and gives what it was.
    #[inline(always)]
    pub(crate) fn change(&mut self, change: impl FnOnce(u64) -> u64) -> u64 {
        let (Some(from), Some(to)) = (self.from.get(self.next), self.to.get(self.next)) else {
            return 0;
        };
        let before = from.load(Relaxed);
        to.store(change(before), Relaxed);
        self.next += 1;
        before
    }

    /// Leaves the next `count` sums as they were.
    #[inline(always)]
    pub(crate) fn keep(&mut self, count: usize) {
        for _ in 0..count {
            self.change(|sum| sum);
        }
    }

    /// Passes over `count` sums that are all 0 in both copies for as long as the first of them is.
    #[inline(always)]
    pub(crate) fn keep_unless_unused(&mut self, count: usize) {
        match self.from.get(self.next).map(|first| first.load(Relaxed)) {
            Some(0) => self.next += count,
            _ => self.keep(count),
        }
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, more: u64) -> u64 {
        self.change(|sum| sum.wrapping_add(more))
    }

    #[inline(always)]
    pub(crate) fn add_float(&mut self, more: f64) {
        let _untrapped = rangemark_sys::float::Untrapped::new();
        self.change(|sum| (f64::from_bits(sum) + more).to_bits());
    }
}

impl Row {
    /// Tells the row from the other rows of its writer.
    #[inline(always)]
    pub(crate) fn address(self) -> usize {
        self.0.as_ptr().addr()
    }

    /// The same row, known to the compiler to have this many sums.
    #[inline(always)]
    pub(crate) fn of_width(self, width: usize) -> Option<Self> {
        (self.0.len() == row::words(width)).then(|| Self(&self.0[..row::words(width)]))
    }

    /// Sets the sum that stands this far from the end, in both copies.
    #[inline(always)]
    fn set_from_end(self, place: usize, value: u64) {
        let last = self.0.len() - 1 - place;
        self.0[last].store(value, Relaxed);
        self.0[last - (self.0.len() - HEAD_WORDS) / 2].store(value, Relaxed);
    }

    /// Of a range's row: names the thread that its calls are on from now on.
    pub(crate) fn set_thread(self, tid: u32) {
        self.set_from_end(1, tid.into());
    }

    /// Counts a range that begins on the row's thread.
    #[inline(always)]
    pub(crate) fn begin(self, now: u64) {
        self.set_from_end(2, now);
        self.count();
    }

    #[inline(always)]
    pub(crate) fn key(self) -> Key {
        [self.0[0].load(Relaxed), self.0[1].load(Relaxed), self.0[2].load(Relaxed)]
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

    /// Takes back the begin of a range that is counted elsewhere.
    pub(crate) fn uncount(self) {
        self.0[row::BEGUN].store(self.0[row::BEGUN].load(Relaxed).saturating_sub(1), Relaxed);
    }

    /// Adds to its first sums.
    pub(crate) fn add<const COUNT: usize>(self, amounts: [u64; COUNT]) {
        self.update(|sums| amounts.into_iter().for_each(|more| _ = sums.add(more)));
    }

    #[inline(always)]
    pub(crate) fn update(self, change: impl FnOnce(&mut Sums<'_>)) {
        let copies = &self.0[HEAD_WORDS..];
        let (a, b) = copies.split_at(copies.len() / 2);
        let (from, to) = if a[0].load(Relaxed) < b[0].load(Relaxed) { (b, a) } else { (a, b) };
        let (from, to) = (&from[..a.len()], &to[..a.len()]);
        let ([stamp, from @ .., _], [first, to @ .., last]) = (from, to) else { return };
        let stamp = stamp.load(Relaxed) + 1;
        last.store(stamp, Relaxed);
        fence(Release);
        let mut sums = Sums { from, to, next: 0 };
        change(&mut sums);
        sums.keep(from.len().saturating_sub(sums.next));
        first.store(stamp, Release);
    }
}

/// One writer's rows in one recording. None of them is to be used once this has dropped.
pub(crate) struct Rows {
    /// Open addressing, at most half full.
    slots: List<Option<Row>>,
    count: usize,
    pages: List<&'static [AtomicU64]>,
    /// What is left of the last page.
    free: &'static [AtomicU64],
    /// The size of the last page. Each page is twice the one before, up to a large chunk's.
    page_bytes: usize,
    pub(crate) era: u32,
}

impl Drop for Rows {
    fn drop(&mut self) {
        if !self.pages.is_empty() && !super::is_open_in(self.era) {
            // SAFETY: the recording is gone, and so are these rows.
            self.pages.iter().for_each(|page| unsafe { super::pages::unmap(page) });
        }
    }
}

impl Rows {
    /// An empty set of rows, which takes no memory yet.
    pub(crate) fn new(era: u32) -> Self {
        Self { slots: List::new(), count: 0, pages: List::new(), free: &[], page_bytes: 0, era }
    }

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
        self.known(key).or_else(|| self.insert(key, width))
    }

    #[inline(always)]
    pub(crate) fn known(&self, key: Key) -> Option<Row> {
        self.slots.get(Self::place(&self.slots, key)).copied().flatten()
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    #[cold]
    fn insert(&mut self, key: Key, width: usize) -> Option<Row> {
        // The file of a window that has ended may lack the key's names.
        if super::recording::any_has_ended() && !super::is_open_in(self.era) {
            return None;
        }
        if 2 * self.count >= self.slots.len() {
            self.grow()?;
        }
        if self.free.len() < row::words(width) {
            self.page_bytes = (2 * self.page_bytes).clamp(chunk::SMALL, chunk::LARGE);
            self.pages.make_room(usize::MAX)?;
            self.free = super::within(self.era, |recording| recording.lend_page(self.page_bytes))?;
            self.pages.push(self.free);
        }
        let words = self.free.split_off(..row::words(width))?;
        words[row::WIDTH].store(width as u64, Relaxed);
        // The kind goes last, as it makes the row count.
        (0..3).rev().for_each(|index| words[index].store(key[index], Release));
        self.put(Row(words));
        self.count += 1;
        Some(Row(words))
    }

    fn put(&mut self, row: Row) {
        let place = Self::place(&self.slots, row.key());
        self.slots[place] = Some(row);
    }

    fn grow(&mut self) -> Option<()> {
        let (mut slots, count) = (List::new(), (2 * self.slots.len()).max(256));
        slots.reset(count)?;
        (0..count).for_each(|_| slots.push(None));
        let old = core::mem::replace(&mut self.slots, slots);
        old.iter().flatten().for_each(|&row| self.put(row));
        Some(())
    }
}
