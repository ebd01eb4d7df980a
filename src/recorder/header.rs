//! The file's header, which stays mapped so that its tallies survive SIGKILL.

use crate::format::{self, tally};
use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering::*};

#[repr(C)]
pub(super) struct Header {
    magic: [u8; 8],
    version: u32,
    bytes: u32,
    pid: u32,
    state: AtomicU32,
    /// The file's length after the last append.
    pub(super) length: AtomicU64,
    tallies: [AtomicU64; tally::COUNT],
}

const _: () = assert!(size_of::<Header>() == format::HEADER_BYTES);

/// Takes the tallies while there is no file.
static STAND_IN: Header = Header::new(0);
static CURRENT: AtomicPtr<Header> = AtomicPtr::new(ptr::from_ref(&STAND_IN).cast_mut());

impl Header {
    pub(super) const fn new(pid: u32) -> Self {
        Self {
            magic: format::MAGIC,
            version: format::VERSION,
            bytes: format::HEADER_BYTES as u32,
            pid,
            state: AtomicU32::new(0),
            length: AtomicU64::new(0),
            tallies: [const { AtomicU64::new(0) }; tally::COUNT],
        }
    }

    pub(super) fn set(&self, state: u32) {
        self.state.fetch_or(state, Relaxed);
    }

    pub(super) fn has(&self, state: u32) -> bool {
        self.state.load(Relaxed) & state != 0
    }

    /// The header as it stands in the file.
    pub(super) fn to_bytes(&self) -> [u8; format::HEADER_BYTES] {
        let copy = Self {
            state: self.state.load(Relaxed).into(),
            length: self.length.load(Relaxed).into(),
            tallies: self.tallies.each_ref().map(|tally| tally.load(Relaxed).into()),
            ..Self::new(self.pid)
        };
        // SAFETY: the sizes are equal, and the fields are integers with no padding between them.
        unsafe { core::mem::transmute(copy) }
    }

    /// Sends tallies to this header, with those counted so far.
    pub(super) fn publish(&'static self) {
        CURRENT.store(ptr::from_ref(self).cast_mut(), Release);
        for (ours, early) in self.tallies.iter().zip(&STAND_IN.tallies) {
            ours.fetch_add(early.swap(0, Relaxed), Relaxed);
        }
    }

    pub(super) fn withdraw() {
        CURRENT.store(ptr::from_ref(&STAND_IN).cast_mut(), Release);
    }
}

/// Adds one to a tally. Async-signal-safe.
#[cold]
pub(crate) fn count(tally: usize) {
    add(tally, 1);
}

pub(crate) fn add(tally: usize, count: u64) {
    // SAFETY: the pointer is always to a header that lives as long as the process.
    let header = unsafe { &*CURRENT.load(Acquire) };
    header.tallies[tally % tally::COUNT].fetch_add(count, Relaxed);
}

/// Cuts `text` at `limit`, between characters, and counts that it did.
#[inline]
pub(crate) fn within(text: &[u8], limit: usize) -> &[u8] {
    if text.len() <= limit {
        return text;
    }
    count(tally::TRUNCATED);
    let continuation_bytes =
        text[..=limit].iter().rev().take(3).take_while(|&&byte| byte & 0xC0 == 0x80).count();
    &text[..limit.saturating_sub(continuation_bytes)]
}
