//! A number that changes whenever threads have to leave the fast path and look around.
//!
//! The kernel clears it in every child, also in one that `_Fork` or `clone` made without the fork
//! handlers. So no child's marker can reach its parent's file.

use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::*};

/// A page of its own, in the part of the library's memory that no file backs.
#[cfg_attr(target_arch = "x86_64", repr(align(4096)))]
#[cfg_attr(not(target_arch = "x86_64"), repr(align(65536)))]
struct Page(AtomicU64);

static EPOCH: Page = Page(AtomicU64::new(0));
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static ERA: AtomicU32 = AtomicU32::new(0);

/// 0 before the collector starts, and in a child that has not let go of its parent's recording.
#[inline(always)]
pub(crate) fn current() -> u64 {
    EPOCH.0.load(Relaxed)
}

/// Changes with the recording: in a forked child, and as a window opens and as it closes.
pub(crate) fn era() -> u32 {
    ERA.load(Acquire)
}

pub(crate) fn next_era() {
    ERA.fetch_add(1, SeqCst);
    advance();
}

pub(crate) fn is_in_unsettled_child() -> bool {
    HAS_BEGUN.load(Acquire) && current() == 0
}

/// When the collector starts. Before Linux 4.14 the advice fails, and such children go unnoticed.
pub(crate) fn begin() {
    let page = (&raw const EPOCH).cast_mut().cast();
    // SAFETY: the page holds only the number, of which 0 is a valid value.
    unsafe { libc::madvise(page, size_of::<Page>(), libc::MADV_WIPEONFORK) };
    if !HAS_BEGUN.load(Acquire) {
        let _ = EPOCH.0.compare_exchange(0, 1, Release, Relaxed);
        HAS_BEGUN.store(true, Release);
    }
}

/// In a child: a number that no ancestor has had.
pub(crate) fn begin_in_child() {
    let era = ERA.fetch_add(1, SeqCst).wrapping_add(1);
    EPOCH.0.store(u64::from(era) << 32 | 1, Release);
}

/// Sends each thread's next marker down the slow path.
pub(crate) fn advance() {
    EPOCH.0.fetch_add(1, SeqCst);
}
