//! Ranges that start on one thread and may stop on another.
//!
//! A handle names a slot and its generation, so stopping twice is caught and never reaches a vendor.

use super::lifecycle;
use super::names::{self, Entry};
use super::ranges::{Marker, dropped};
use super::stack::Frame;
use super::thread::Thread;
use super::vendors::Ids;
use crate::format::tally;
use crate::os::lock::{Lock, RawLock};
use crate::os::memory;
use crate::recorder::header;
use core::cell::UnsafeCell;
use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering::*};

const INDEX_BITS: u32 = 20;
/// Keeps a handle's id within a word of the recording.
const GENERATION_BITS: u32 = 40;
const PAGE_SLOTS: usize = 1 << 10;

#[derive(Clone, Copy)]
struct Range {
    site: &'static Entry,
    /// None if the start was not recorded.
    path: Option<&'static Entry>,
    vendor_ids: Ids,
    forks: u32,
}

impl Range {
    /// The path, if the start is in this process's recording and not in an ancestor's.
    fn recorded_path(&self) -> Option<&'static Entry> {
        self.path.filter(|_| self.forks == lifecycle::forks())
    }
}

/// All-zero is a free slot.
#[repr(align(64))]
struct Slot {
    /// The handle while the range is open, else 0.
    handle: AtomicU64,
    generation: AtomicU64,
    resumes: AtomicU64,
    next_free: AtomicU32,
    range: UnsafeCell<core::mem::MaybeUninit<Range>>,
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
}

static FREE: Lock<Free> = Lock::new(Free { first: 0, count: 0, made: 0 });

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

    fn give(&mut self, index: u32, slot: &Slot) {
        slot.next_free.store(core::mem::replace(&mut self.first, index), Relaxed);
        self.count += 1;
    }
}

/// A thread's own free slots, which spare it the lock.
pub(super) struct Spares {
    indexes: [u32; 16],
    count: usize,
}

impl Spares {
    pub(super) fn new() -> Self {
        Self { indexes: [0; 16], count: 0 }
    }

    fn take(&mut self) -> Option<u32> {
        let Some(count) = self.count.checked_sub(1) else { return FREE.lock().take() };
        self.count = count;
        self.indexes.get(count).copied()
    }

    fn give(&mut self, index: u32, slot: &Slot) {
        let Some(place) = self.indexes.get_mut(self.count) else {
            return FREE.lock().give(index, slot);
        };
        *place = index;
        self.count += 1;
    }
}

impl Thread {
    pub(super) fn start(&mut self, marker: &Marker<'_>) -> u64 {
        self.unmetered(|thread| thread.try_start(marker)).unwrap_or_else(dropped)
    }

    fn try_start(&mut self, marker: &Marker<'_>) -> Option<u64> {
        let site = self.site_of(marker)?;
        let path =
            if self.stream.is_open() { Some(names::path(self.stack.path()?, site)?) } else { None };
        let index = self.spares.take()?;
        let slot = slot(index)?;
        let generation = (slot.generation.load(Relaxed) + 1) % (1 << GENERATION_BITS);
        slot.generation.store(generation, Relaxed);
        slot.resumes.store(0, Relaxed);
        let id = generation << INDEX_BITS | u64::from(index);

        let vendor_ids = self.vendors.start(marker, self.scratch);
        // SAFETY: no handle names the slot yet, so only this thread reaches it.
        unsafe {
            (*slot.range.get()).write(Range { site, path, vendor_ids, forks: lifecycle::forks() })
        };
        slot.handle.store(id << 1 | 1, Release);
        self.record(marker, |thread| {
            path.into_iter().for_each(|path| thread.stream.start(id, path))
        });
        Some(id << 1 | 1)
    }

    pub(super) fn resume(&mut self, handle: u64) -> u64 {
        let slot = slot(index_of(handle)).filter(|slot| slot.handle.load(Acquire) == handle);
        let Some(slot) = slot.filter(|_| !self.stack.is_full()) else { return dropped() };
        // SAFETY: an open range was written, and the handle's owner does not stop it during this call.
        let range = unsafe { (*slot.range.get()).assume_init() };
        self.unmetered(|thread| {
            thread.vendors.push(&Marker::plain(range.site), thread.scratch);
            thread.record_counters();
            let path = range.path.unwrap_or(&names::ROOT);
            if range.recorded_path().is_some() {
                slot.resumes.fetch_add(1, Relaxed);
                thread.stream.resume(handle >> 1, path);
            } else {
                thread.stream.context(path);
            }
            thread.stack.push(Frame::pinned(Some(range.site), Some(path)))
        })
    }

    pub(super) fn stop(&mut self, handle: u64) {
        let time = self.stream.is_open().then(|| self.stream.clock.now());
        let index = index_of(handle);
        let Some(slot) = slot(index)
            .filter(|slot| slot.handle.compare_exchange(handle, 0, AcqRel, Relaxed).is_ok())
        else {
            return header::count(tally::END_WITHOUT_BEGIN);
        };
        // SAFETY: an open range was written, and the exchange made the slot this thread's.
        let range = unsafe { (*slot.range.get()).assume_init() };
        self.unmetered(|thread| {
            thread.vendors.stop(range.site, range.vendor_ids);
            if let (Some(time), Some(_)) = (time, range.recorded_path()) {
                thread.stream.stop(time, handle >> 1, slot.resumes.load(Relaxed));
            }
            thread.spares.give(index, slot);
        });
    }
}
