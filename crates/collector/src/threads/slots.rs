//! Where a started range is kept until it stops.
//!
//! A handle names a slot and its generation, so stopping twice is caught and never reaches a vendor.

use super::started::StartedRange;
use core::cell::UnsafeCell;
use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering::*};
use rangemark_sys::lock::{Lock, RawLock};
use rangemark_sys::memory::{self, Arena};

const INDEX_BITS: u32 = 20;
/// Keeps a handle's id within a varint of the recording.
const GENERATION_BITS: u32 = 40;
const PAGE_SLOTS: usize = 1 << 10;

/// All-zero is a free slot.
#[repr(align(64))]
pub(super) struct Slot {
    /// The handle while the range is open, else 0.
    pub(super) handle: AtomicU64,
    generation: AtomicU64,
    /// How many of the range's polls are in the timeline.
    pub(super) resumes: AtomicU64,
    next_free: AtomicU32,
    /// How many pairs `sums` has room for.
    width: AtomicU32,
    pub(super) range: UnsafeCell<core::mem::MaybeUninit<StartedRange>>,
    /// Room for the sums of the range's polls that are not in the timeline, once it has had any.
    sums: AtomicPtr<[u64; 2]>,
}

impl Slot {
    /// The slot that this handle names, whether or not its range is still open.
    pub(super) fn of(handle: u64) -> Option<&'static Self> {
        slot(index_of(handle))
    }

    /// # Safety
    /// The slot is the caller's for `'a`.
    pub(super) unsafe fn sums<'a>(&self, width: usize) -> Option<&'a mut [[u64; 2]]> {
        if (self.width.load(Relaxed) as usize) < width {
            let room = FREE.lock().arena.array(width, [0; 2])?;
            self.sums.store(room.as_mut_ptr(), Relaxed);
            self.width.store(width as u32, Relaxed);
        }
        // SAFETY: the room has at least `width` pairs, is never freed, and belongs to this slot.
        Some(unsafe { core::slice::from_raw_parts_mut(self.sums.load(Relaxed), width) })
    }
}

type Page = [Slot; PAGE_SLOTS];

static PAGES: [AtomicPtr<Page>; (1 << INDEX_BITS) / PAGE_SLOTS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; (1 << INDEX_BITS) / PAGE_SLOTS];

fn slot(index: u32) -> Option<&'static Slot> {
    // SAFETY: a page is published zeroed, and is never unmapped.
    let page = unsafe { PAGES.get(index as usize / PAGE_SLOTS)?.load(Acquire).as_ref() }?;
    Some(&page[index as usize % PAGE_SLOTS])
}

fn index_of(handle: u64) -> u32 {
    (handle >> 1) as u32 & ((1 << INDEX_BITS) - 1)
}

/// The slots that no thread holds. `first` means nothing while `count` is 0.
struct Free {
    first: u32,
    count: u32,
    made: u32,
    arena: Arena,
}

static FREE: Lock<Free> = Lock::new(Free { first: 0, count: 0, made: 0, arena: Arena::new() });

pub(super) fn lock() -> &'static RawLock {
    &FREE.raw
}

impl Free {
    fn take(&mut self) -> Option<u32> {
        if self.count > 0 {
            self.count -= 1;
            let next = slot(self.first)?.next_free.load(Relaxed);
            return Some(core::mem::replace(&mut self.first, next));
        }
        if slot(self.made).is_none() {
            let page = PAGES.get(self.made as usize / PAGE_SLOTS)?;
            page.store(memory::zeroed(size_of::<Page>()).ok()?.cast().as_ptr(), Release);
        }
        self.made += 1;
        Some(self.made - 1)
    }

    fn give(&mut self, index: u32) {
        let Some(slot) = slot(index) else { return };
        slot.next_free.store(core::mem::replace(&mut self.first, index), Relaxed);
        self.count += 1;
    }
}

/// How many slots move between a thread and the shared list at once.
const BATCH: usize = 32;

/// A thread's own free slots, which spare it the lock.
pub(super) struct Spares {
    indexes: [u32; 2 * BATCH],
    count: usize,
}

impl Spares {
    pub(super) fn new() -> Self {
        Self { indexes: [0; 2 * BATCH], count: 0 }
    }

    /// A free slot, and the handle that is to name it.
    pub(super) fn take(&mut self) -> Option<(u64, &'static Slot)> {
        if self.count == 0 {
            let mut free = FREE.lock();
            for (place, index) in self.indexes.iter_mut().zip((0..BATCH).map_while(|_| free.take()))
            {
                (*place, self.count) = (index, self.count + 1);
            }
        }
        self.count = self.count.checked_sub(1)?;
        let index = *self.indexes.get(self.count)?;
        let slot = slot(index)?;
        let generation = (slot.generation.load(Relaxed) + 1) % (1 << GENERATION_BITS);
        slot.generation.store(generation, Relaxed);
        slot.resumes.store(0, Relaxed);
        Some(((generation << INDEX_BITS | u64::from(index)) << 1 | 1, slot))
    }

    pub(super) fn give(&mut self, handle: u64) {
        if self.count == self.indexes.len() {
            let mut free = FREE.lock();
            self.indexes[BATCH..].iter().for_each(|&index| free.give(index));
            self.count = BATCH;
        }
        self.indexes[self.count] = index_of(handle);
        self.count += 1;
    }
}
