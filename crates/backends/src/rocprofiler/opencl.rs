//! ROCm's OpenCL runs its commands through HSA's queues, so the SDK sees them as well as our layer.
//!
//! The layer records them, as it knows their ranges: the runtime dispatches on threads of its own.
//! The SDK only measures their counters.

use crate::launches::lock;
use foldhash::HashMap;
use rangemark_collector::devices::{self, Launch};
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

/// The name of the runtime's platform.
pub(crate) const PLATFORM: &str = "AMD Accelerated Parallel Processing";
/// The most launches of one kernel that wait for a dispatch. More pile up only if the SDK sees no dispatch.
const MOST_WAITING: usize = 1 << 16;

type Waiting = HashMap<Box<[u8]>, VecDeque<Launch>>;

static HAS_QUEUE: AtomicBool = AtomicBool::new(false);
/// By name, the kernels that have been enqueued and not dispatched, oldest first.
static WAITING: LazyLock<Mutex<Waiting>> = LazyLock::new(Mutex::default);

thread_local!(static HAS_CALLED_HIP: Cell<bool> = const { Cell::new(false) });

pub(crate) fn note_queue() {
    HAS_QUEUE.store(true, Relaxed);
}

pub(super) fn note_hip_call() {
    HAS_CALLED_HIP.set(true);
}

/// Whether what this thread dispatches or copies is OpenCL's. HIP dispatches on its caller's thread.
pub(super) fn owns_this_thread() -> bool {
    HAS_QUEUE.load(Relaxed) && !HAS_CALLED_HIP.get()
}

/// Whether [`expect`] has a use.
pub(crate) fn is_counting() -> bool {
    HAS_QUEUE.load(Relaxed) && !devices::counters_of(super::PER_DISPATCH).is_empty()
}

/// Before a kernel is enqueued, as the runtime may dispatch it at once.
pub(crate) fn expect(name: &[u8], launch: Launch) {
    let mut waiting = lock(&WAITING);
    let launches = waiting.entry(name.into()).or_default();
    launches.extend((launches.len() < MOST_WAITING).then_some(launch));
}

/// For a kernel that the runtime has refused.
pub(crate) fn take_back(name: &[u8]) {
    lock(&WAITING).get_mut(name).map(VecDeque::pop_back);
}

/// Where the kernel that is being dispatched was enqueued. None for the runtime's own, which copy and fill.
pub(super) fn launch_of(name: &[u8]) -> Option<Launch> {
    lock(&WAITING).get_mut(name)?.pop_front()
}
