//! The list of switches in the process's [`Hub`], and its lock.

use crate::signals::Deferred;
use core::sync::atomic::{AtomicPtr, Ordering::*};
use rangemark_abi::hub::Hub;
use rangemark_abi::switch::Switch;

/// Keeps the list as it is, and its switches' libraries loaded. Its holder calls nothing that could wait.
pub struct Listed<'a> {
    hub: &'a Hub,
    _deferred: Deferred,
}

/// Gives up the processor for a moment. As a system call it is no cancellation point.
pub fn pause() {
    let moment = libc::timespec { tv_sec: 0, tv_nsec: 50_000 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::syscall(libc::SYS_nanosleep, &raw const moment, 0usize) };
}

impl<'a> Listed<'a> {
    #[inline(never)]
    pub fn lock(hub: &'a Hub) -> Self {
        let (_deferred, pid) = (Deferred::new(), u64::from(crate::host::pid()));
        while hub.lock.swap(pid, Acquire) == pid {
            pause();
        }
        Self { hub, _deferred }
    }

    pub fn switches(&self) -> impl Iterator<Item = &Switch> {
        // SAFETY: a library takes its switches off the list, under the lock, before it is unloaded.
        let follow = |link: &AtomicPtr<Switch>| unsafe { link.load(SeqCst).as_ref() };
        core::iter::successors(follow(&self.hub.switches), move |switch| follow(&switch.next))
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.hub.lock.store(0, Release);
    }
}
