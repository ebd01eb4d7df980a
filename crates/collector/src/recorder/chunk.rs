//! A live chunk: the block that one thread at a time writes its records into.
//!
//! At every instant its header describes valid records, since the process may be killed at any instant.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};
use rangemark_format::{self as format, block};

/// What a thread starts with, so that one with few ranges takes little room on disk.
pub(super) const SMALL: usize = 2 << 10;
/// What a busy thread gets. It stays in the second-level cache.
pub(super) const LARGE: usize = 64 << 10;
const HEAD_BYTES: usize = format::BLOCK_HEADER_BYTES + format::CHUNK_HEADER_BYTES;

#[repr(C)]
struct Head {
    kind: AtomicU32,
    length: u32,
    thread: AtomicU32,
    tid: AtomicU32,
    sequence: AtomicU32,
    committed: AtomicU32,
    base: AtomicU64,
}

const _: () = assert!(size_of::<Head>() == HEAD_BYTES);

pub(super) fn block_header(kind: u32, length: usize) -> [u8; format::BLOCK_HEADER_BYTES] {
    (u64::from(kind) | (length as u64) << 32).to_le_bytes()
}

#[derive(Clone, Copy)]
pub(super) struct Chunk {
    memory: NonNull<u8>,
    pub(super) bytes: u32,
    /// The chunk's index among the recording's live chunks.
    pub(super) index: u32,
}

// SAFETY: the header is atomic, and only a chunk's one writer touches bytes past the committed ones.
unsafe impl Send for Chunk {}

impl Chunk {
    /// The block header of a chunk at its full size.
    pub(super) fn empty_block(bytes: usize) -> [u8; format::BLOCK_HEADER_BYTES] {
        block_header(block::CHUNK, bytes - format::BLOCK_HEADER_BYTES)
    }

    /// # Safety
    /// `memory` is `bytes` from `sys::memory` that are aligned, and that only `unmap` unmaps.
    pub(super) unsafe fn new(memory: NonNull<u8>, bytes: usize, index: usize) -> Self {
        Self { memory, bytes: bytes as u32, index: index as u32 }
    }

    /// The bytes of records that it holds.
    #[inline(always)]
    pub(super) fn capacity(self) -> usize {
        self.bytes as usize - HEAD_BYTES
    }

    #[inline(always)]
    fn head(&self) -> &Head {
        // SAFETY: the memory is aligned, and any bytes are a valid `Head`.
        unsafe { self.memory.cast().as_ref() }
    }

    /// Where the records start.
    #[inline(always)]
    pub(super) fn records(self) -> *mut u8 {
        self.memory.as_ptr().wrapping_add(HEAD_BYTES)
    }

    pub(super) fn kind(self) -> u32 {
        self.head().kind.load(Relaxed)
    }

    pub(super) fn tid(self) -> u32 {
        self.head().tid.load(Relaxed)
    }

    /// Sets the thread of a chunk that is empty.
    pub(super) fn set_tid(self, tid: u32) {
        self.head().tid.store(tid, Release);
    }

    /// Differs from an earlier value if records have been added since.
    pub(super) fn progress(self) -> [u32; 3] {
        let head = self.head();
        [&head.thread, &head.sequence, &head.committed].map(|number| number.load(Acquire))
    }

    /// Makes the first `length` bytes of records count.
    #[inline(always)]
    pub(super) fn commit(self, length: usize) {
        self.head().committed.store(length as u32, Release);
    }

    /// Gives an empty chunk to a thread.
    pub(super) fn assign(self, kind: u32, thread: u32, tid: u32, base: u64) {
        let head = self.head();
        head.kind.store(kind, Release);
        head.thread.store(thread, Release);
        head.tid.store(tid, Release);
        head.sequence.store(0, Release);
        head.base.store(base, Release);
    }

    /// Has this empty chunk go on where `other`, which has just advanced, would.
    pub(super) fn succeed(self, other: Self) {
        let head = other.head();
        let [kind, thread, tid] = [&head.kind, &head.thread, &head.tid].map(|n| n.load(Relaxed));
        self.assign(kind, thread, tid, head.base.load(Relaxed));
        self.head().sequence.store(other.sequence(), Release);
    }

    /// How often its thread has filled a chunk.
    pub(super) fn sequence(self) -> u32 {
        self.head().sequence.load(Relaxed)
    }

    /// Empties the chunk, which has been copied, for the same thread's next records.
    pub(super) fn advance(self, base: u64) {
        // An empty chunk leaves no copy, and a reader stops at a gap in the sequence.
        if self.head().committed.swap(0, AcqRel) > 0 {
            self.head().sequence.fetch_add(1, AcqRel);
        }
        self.head().base.store(base, Release);
    }

    /// The committed part as a block of its own. Needs the recorder's lock, which `advance` does too.
    pub(super) fn snapshot(&self) -> ([u8; HEAD_BYTES], &[u8]) {
        let head = self.head();
        let length = self.capacity().min(head.committed.load(Acquire) as usize);
        let copy = Head {
            kind: head.kind.load(Relaxed).into(),
            length: (format::CHUNK_HEADER_BYTES + length) as u32,
            thread: head.thread.load(Relaxed).into(),
            tid: head.tid.load(Relaxed).into(),
            sequence: head.sequence.load(Relaxed).into(),
            committed: (length as u32).into(),
            base: head.base.load(Relaxed).into(),
        };
        // SAFETY: a `Head` has no padding, and committed records do not change until `advance`.
        unsafe {
            (
                core::mem::transmute::<Head, [u8; HEAD_BYTES]>(copy),
                core::slice::from_raw_parts(self.records(), length),
            )
        }
    }

    /// # Safety
    /// No recording has the chunk any more, and no thread uses it again.
    pub(super) unsafe fn unmap(self) {
        // SAFETY: the caller's promise, and see `new`.
        unsafe { rangemark_sys::memory::unmap(self.memory, self.bytes as usize) };
    }

    /// Keeps writes that are already under way out of a file that is finished, or is the parent process's.
    pub(super) fn disown(self) {
        // SAFETY: see `new`; all-zero is an empty chunk.
        unsafe { rangemark_sys::memory::make_private(self.memory, self.bytes as usize) };
    }
}
