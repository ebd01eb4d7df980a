//! A window: a stretch of a running process that is recorded, and how `rangemark attach` asks for one.
//!
//! The command writes a [`Request`] into the hub and alerts the switches. The next marker starts a
//! thread, which loads the collector, opens the window, waits for its end and finishes the file.

use crate::field::Text;
use core::cell::UnsafeCell;
use core::sync::atomic::AtomicU64;

/// What a window is to record.
#[repr(C)]
pub struct Window<'a> {
    /// Where the recording goes.
    pub directory: Text<'a>,
    /// As in `RANGEMARK_DOMAINS`.
    pub domains: Text<'a>,
    /// As in `RANGEMARK_COUNTERS`.
    pub counters: Text<'a>,
    /// The highest level that is on.
    pub level: u64,
    /// The run that ends its files' names, or 0 for a new one.
    pub run: u32,
    /// Another process's window, which this one is part of and ends with.
    pub host: Option<&'a Invitation>,
}

/// How a process that was not forked joins a window: its host's pid, a descriptor there, and the run.
pub type Invitation = [u32; 3];

/// Why there is no window: one of the constants below, or else an `errno` about the directory.
pub type Refusal = i32;
/// The process is recording already.
pub const BUSY: Refusal = -1;
/// The process cannot load `librangemark.so`.
pub const NO_LIBRARY: Refusal = -2;
/// The process cannot start a thread.
pub const NO_THREAD: Refusal = -3;

/// The values of [`Request::answer`] besides 0, for none yet, and a [`Refusal`] as an `i64`.
pub mod answer {
    /// The window is open.
    pub const OPEN: u64 = 1 << 32;
    /// The window has ended, and its files are finished.
    pub const CLOSED: u64 = 2 << 32;
}

/// Room for a request's texts.
pub const TEXT_BYTES: usize = 3000;
/// Room for the first instructions of a request's thread.
pub const CODE_BYTES: usize = 512;

/// The command writes its part while `asked` is 0, and `asked` last.
#[repr(C)]
pub struct Request {
    /// From the command: the process's pid in the high half and the run in the low, or 0 to end.
    pub asked: AtomicU64,
    /// From the marker that has started the thread: a copy of `asked`.
    pub taken: AtomicU64,
    /// From the window's thread, or from the marker if no thread can be started.
    pub answer: AtomicU64,
    /// From the command: the second of the Unix epoch after which the request is void and its window ends.
    pub until: AtomicU64,
    /// From markers: how many have left the request to a later marker, as they may be in a signal handler.
    pub doubts: AtomicU64,
    /// From the command: the complement of a word that every signal frame on a stack has.
    pub signal_frame: AtomicU64,
    /// From the command: the start and the end of the object that has the process's `malloc`, if that is
    /// marked. Its markers may stand inside the allocator, so they do not take the request.
    pub allocator: [AtomicU64; 2],
    /// From the marker: `dlopen`, `dlsym`, and the page that the code runs from.
    pub loader: [AtomicU64; 3],
    /// From the command: where the thread starts. The marker runs it from a page of its own, since
    /// the marker's library may be unloaded before the thread is scheduled.
    pub code: UnsafeCell<[u8; CODE_BYTES]>,
    /// From the command: the flags with which `code` opens the library.
    pub flags: AtomicU64,
    /// From the command: the function to call, counted from that library's base. With 0 it is
    /// `rangemark_attend_3`, and with no library it is an address.
    pub entry: AtomicU64,
    /// From the command: whether `code` gives its thread a table of descriptors of its own.
    pub is_apart: AtomicU64,
    /// From `code`: a copy of `taken`, until the thread has loaded all that it will.
    pub loading: AtomicU64,
    /// From `code`: its handler of `fork`, once registered, which waits for the loading to end. 1 for no handler.
    pub fork_guard: AtomicU64,
    /// From the command: as in a [`Window`].
    pub level: AtomicU64,
    /// From the thread: how many nanoseconds the window lasted.
    pub lasted: AtomicU64,
    /// From the command, as C strings: the library's path, and then a [`Window`]'s texts in their order.
    pub text: UnsafeCell<[u8; TEXT_BYTES]>,
}

// SAFETY: only another process writes the code and the text, and only while no thread here reads them.
unsafe impl Sync for Request {}
