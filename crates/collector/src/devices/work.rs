//! One piece of a device's work, and where it came from.

use crate::names::{self, Entry};
use once_cell::race::OnceRef;
use rangemark_format::work::Class;
use rangemark_sys::text::StackText;

/// Where and when work was launched. The default says that this is not known.
#[derive(Clone, Copy, Default)]
pub struct Launch {
    /// The path's id plus 1.
    pub(super) path: u32,
    /// The kernel's id of the thread.
    pub thread: u32,
    pub(super) ticks: u64,
}

impl Launch {
    pub(crate) fn new(path: &Entry, thread: u32, ticks: u64) -> Self {
        Self { path: path.id as u32 + 1, thread, ticks }
    }

    /// A launch whose work is not to be recorded, as it came during a pause or is recorded in another way.
    pub fn left_out(thread: u32) -> Self {
        Self { path: u32::MAX, thread, ticks: 0 }
    }

    pub(super) fn is_left_out(self) -> bool {
        self.path == u32::MAX
    }

    /// For what is itself work of this thread, and belongs to no launch.
    pub fn on_thread(thread: u32) -> Self {
        Self { thread, ..Self::default() }
    }

    pub(super) fn numbers(self) -> [u64; 3] {
        [self.path.into(), self.thread.into(), self.ticks]
    }
}

/// A kind of work, as its backend describes it to the recording.
pub struct WorkKind {
    runtime: &'static str,
    class: Class,
    name: &'static str,
    details: &'static [&'static str],
    id: OnceRef<'static, Entry>,
}

impl WorkKind {
    /// `name` and each of `details` are one word.
    pub const fn new(
        runtime: &'static str,
        class: Class,
        name: &'static str,
        details: &'static [&'static str],
    ) -> Self {
        Self { runtime, class, name, details, id: OnceRef::new() }
    }

    /// The kind's id in records. The first call describes the kind in the recording.
    pub fn id(&self, _: &super::Journal) -> KindId {
        let define =
            || KindId::define(self.runtime.as_bytes(), self.class, self.name, self.details);
        KindId(self.id.get_or_try_init(|| define().0.ok_or(())).ok())
    }
}

/// A kind of work that the recording knows, unless the limit on names has been reached.
#[derive(Clone, Copy, Default)]
pub struct KindId(pub(super) Option<&'static Entry>);

impl KindId {
    pub(super) fn define(runtime: &[u8], class: Class, name: &str, details: &[&str]) -> Self {
        let mut text = StackText::<512>::new();
        text.push(class.word().as_bytes());
        for word in [name].iter().chain(details) {
            text.push(b" ");
            text.push(word.as_bytes());
        }
        Self(names::runtime(runtime).and_then(|runtime| names::work_kind(runtime, text.as_bytes())))
    }
}

/// Something that a device or its runtime did.
#[derive(Clone, Copy, Default)]
pub struct Work<'a> {
    /// From [`WorkKind::id`].
    pub kind: KindId,
    /// From [`Journal::text`](super::Journal::text).
    pub name: u64,
    /// The launch that caused the work.
    pub launch: Launch,
    /// Its start and end in nanoseconds on the runtime's clock, if it was timed.
    pub time: Option<[u64; 2]>,
    /// The runtime's number for the device.
    pub device: u64,
    /// The runtime's number for the stream or queue.
    pub queue: u64,
    /// The runtime's number for the call that launched it.
    pub correlation: u64,
    /// The bytes that were copied or set.
    pub bytes: u64,
    /// Further copies that were done in one batch with this copy. The detail `count` has to take them in.
    pub batched: u64,
    /// The values of the first details that the work's kind names.
    pub details: &'a [u64],
}
