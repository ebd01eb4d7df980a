//! The list of switches in the process's [`Hub`] with its lock, and the slots that lead to the hub.

use crate::signals::Deferred;
use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicPtr, Ordering::*};
use rangemark_abi::hub::{Hub, Slot};
use rangemark_abi::switch::Switch;
use rangemark_abi::{VERSION, note};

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

/// Visits the slot of each loaded copy of this version, under the loader's lock.
pub fn each_slot(mut visit: &mut dyn FnMut(&Slot)) {
    unsafe extern "C" fn in_object(
        object: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a mapped object, a note of this version leads to a slot, and
        // `visit` is the argument above.
        unsafe {
            let segments =
                core::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            for segment in segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE) {
                let start = (*object).dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
                let notes = core::slice::from_raw_parts(
                    core::ptr::with_exposed_provenance(start),
                    segment.p_memsz as usize,
                );
                for (_, offset) in note::slots(notes, segment.p_align).filter(|it| it.0 == VERSION)
                {
                    let slot =
                        core::ptr::with_exposed_provenance(start.wrapping_add_signed(offset));
                    (*visit.cast::<&mut dyn FnMut(&Slot)>())(&*slot);
                }
            }
        }
        0
    }
    // SAFETY: the callback takes what it is given here.
    unsafe { libc::dl_iterate_phdr(Some(in_object), (&raw mut visit).cast()) };
}
