//! A window: a stretch of a running process that is recorded, and how `rangemark attach` asks for one.

use crate::field::Text;
use core::cell::UnsafeCell;
use core::sync::atomic::AtomicUsize;

/// What a window is to record.
#[repr(C)]
pub struct Window<'a> {
    /// Where the recording goes.
    pub directory: Text<'a>,
    /// As in `RANGEMARK_DOMAINS`.
    pub domains: Text<'a>,
    /// As in `RANGEMARK_COUNTERS`.
    pub counters: Text<'a>,
    /// As in `RANGEMARK_RUN`.
    pub run: Text<'a>,
    /// The highest level that is on.
    pub level: u64,
    /// The first value of [`Control::until`].
    pub until: u64,
}

/// Why there is no window: one of the constants below, or else an `errno` about the directory.
pub type Refusal = i32;
/// The process is recording already.
pub const BUSY: Refusal = -1;
/// Its collector is of a release that has no windows.
pub const OLDER_COLLECTOR: Refusal = -2;
/// That, for a user.
pub const OLDER_COLLECTOR_CAUSE: &str = "a library with an earlier release of rangemark collects for the process; rebuild it, or start the process with RANGEMARK_LIBRARY set";
/// It cannot load `librangemark.so`.
pub const NO_LIBRARY: Refusal = -3;

/// What stays at one address for as long as the process lives, so the command can write it safely.
#[repr(C)]
pub struct Control {
    /// The window's mark. Storing 0 ends it.
    pub mark: AtomicUsize,
    /// The second of the Unix epoch after which it ends by itself, or 0 for never.
    pub until: AtomicUsize,
}

/// The states of a [`Request`], which starts at 0.
pub mod state {
    /// The command has written it.
    pub const ASKED: usize = 1;
    /// A marker is seeing to it.
    pub const TAKEN: usize = 2;
    /// The answer is the address of the window's [`Control`](super::Control).
    pub const OPENED: usize = 3;
    /// The answer is a [`Refusal`](super::Refusal).
    pub const REFUSED: usize = 4;
}

/// The bytes of a slot before its request. A slot of the first release ends there.
pub const REQUEST_OFFSET: usize = 40;
/// Room for a request's texts.
pub const TEXT_BYTES: usize = 2000;

/// What the command writes into a slot, its state last.
#[repr(C)]
pub struct Request {
    /// One of [`state`].
    pub state: AtomicUsize,
    /// From the process.
    pub answer: AtomicUsize,
    /// The process that it is for, as that knows itself. A forked child has a copy.
    pub pid: AtomicUsize,
    /// The second of the Unix epoch after which it is void.
    pub until: AtomicUsize,
    /// As in a [`Window`].
    pub level: AtomicUsize,
    /// C strings: the path of `librangemark.so`, and then a [`Window`]'s texts in their order.
    pub text: UnsafeCell<[u8; TEXT_BYTES]>,
}

// SAFETY: only another process writes the text, and only before the state says that it is there.
unsafe impl Sync for Request {}

impl Request {
    /// None has been made.
    #[expect(clippy::new_without_default, reason = "there is one, in a static")]
    pub const fn new() -> Self {
        let [state, answer, pid, until, level] = [const { AtomicUsize::new(0) }; 5];
        Self { state, answer, pid, until, level, text: UnsafeCell::new([0; TEXT_BYTES]) }
    }
}
