//! The file's header, which stays mapped so that its tallies survive SIGKILL.

use crate::tallies::Tallies;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};
use rangemark_format::{self as format, tally};

#[repr(C)]
pub(super) struct Header {
    magic: [u8; 8],
    version: u32,
    bytes: u32,
    pid: u32,
    state: AtomicU32,
    /// The file's length after the last append.
    pub(super) length: AtomicU64,
    pub(super) tallies: Tallies,
}

const _: () = assert!(size_of::<Header>() == format::HEADER_BYTES);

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
}
