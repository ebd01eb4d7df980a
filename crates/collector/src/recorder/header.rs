//! The file's header, which stays mapped so that its tallies survive SIGKILL.

use super::store::Store;
use crate::tallies::Tallies;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering::*};
use rangemark_format::{self as format, tally};
use rangemark_sys::{errno::Errno, memory};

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

const _: () = assert!(core::mem::offset_of!(Header, state) == format::state::OFFSET);

/// Each recording's header stands here in turn, since any thread may be about to count in the last recording's header.
static PAGE: AtomicPtr<u8> = AtomicPtr::new(ptr::null_mut());

impl Header {
    /// Starts an empty file. Needs the recorder's lock.
    pub(super) fn create(file: &mut Store, state: u32) -> Result<&'static Self, Errno> {
        let content = Self { state: state.into(), ..Self::new(std::process::id()) }.to_bytes();
        let page = NonNull::new(PAGE.load(Relaxed)).map_or_else(|| memory::zeroed(1), Ok)?;
        PAGE.store(page.as_ptr(), Relaxed);
        // SAFETY: the page is never unmapped, and any bytes are a valid header.
        unsafe {
            file.begin(&content, page)?;
            Ok(page.cast().as_ref())
        }
    }

    /// Lets go of the file.
    pub(super) fn close(&'static self) {
        // SAFETY: the header is at the start of the page, and all-zero is a valid header.
        unsafe { memory::make_private(NonNull::from(self).cast(), 1) };
    }

    const fn new(pid: u32) -> Self {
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
