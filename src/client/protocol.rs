//! How the copies of rangemark in a process agree on one collector, and on a switch of one name.
//!
//! It takes its atomics and its view of the process from outside, so that `tests/interleavings.rs`
//! can run it under loom.

use super::{AtomicBool, AtomicPtr, AtomicU64, Table, Text};
use core::ptr;
use core::sync::atomic::Ordering::*;
pub(super) use rangemark_abi::switch::UNREAD;

/// What one copy shows the others. It starts with its size and only grows at its end.
#[repr(C)]
pub(super) struct Slot {
    pub(super) size: usize,
    /// The process's collector, once any copy has published one.
    pub(super) table: AtomicPtr<Table>,
    /// The collector that this copy could start. A C library has none, and borrows one.
    pub(super) offered: AtomicPtr<Table>,
    /// The first of this copy's switches that have been used.
    pub(super) switches: AtomicPtr<Shared>,
    /// Not 0 if this copy has said that nothing listens.
    pub(super) has_hinted: AtomicU64,
}

impl Slot {
    /// For use during a walk.
    pub(super) fn switches(&self) -> impl Iterator<Item = &Shared> {
        // SAFETY: a switch lives as long as the object that lists it, which stays during the walk.
        let follow = |link: &AtomicPtr<Shared>| unsafe { link.load(SeqCst).as_ref() };
        core::iter::successors(follow(&self.switches), move |switch| follow(&switch.next))
    }
}

/// The part of a switch that other copies read and write, `rangemark.h` among them.
#[repr(C)]
pub(super) struct Shared {
    pub(super) level: AtomicU64,
    pub(super) name: Text<'static>,
    pub(super) next: AtomicPtr<Shared>,
}

// SAFETY: the name is a `&'static str`, and the rest is atomic.
unsafe impl Sync for Shared {}
// SAFETY: likewise.
unsafe impl Send for Shared {}

#[repr(C)]
pub(super) struct Words {
    /// What markers read.
    pub(super) gate: Shared,
    /// Takes the gate's place once this copy holds its gates open.
    pub(super) aside: Shared,
    pub(super) is_listed: AtomicBool,
}

/// The process, as one copy sees it.
pub(super) trait Process {
    fn own(&self) -> &Slot;
    /// Whether [`hold_gates_open`] has run in this copy.
    fn holds_gates_open(&self) -> &AtomicBool;
    /// Visits every copy's slot once, in an order that is the same for all.
    fn for_each(&self, visit: &mut dyn FnMut(&Slot));
    /// Runs `work` while no other copy is within this or within `for_each`.
    fn alone(&self, work: &mut dyn FnMut());
}

/// The first table that any slot has wins, else `candidate`. Every later slot gets the winner, so
/// it is still found when the objects before it have been closed.
pub(super) fn publish(process: &impl Process, mut candidate: *mut Table) -> *mut Table {
    process.for_each(&mut |slot| {
        let before = slot.table.compare_exchange(ptr::null_mut(), candidate, SeqCst, SeqCst);
        candidate = before.err().unwrap_or(candidate);
    });
    candidate
}

impl Words {
    /// Lists this switch where other copies find it, and gives the word that has its level.
    fn list(&'static self, process: &impl Process) -> &'static AtomicU64 {
        let is_aside = process.holds_gates_open().load(SeqCst);
        let shared = if is_aside { &self.aside } else { &self.gate };
        if !self.is_listed.swap(true, SeqCst) {
            let link = |first| {
                shared.next.store(first, SeqCst);
                let gate = ptr::from_ref(self).cast::<Shared>();
                Some(if is_aside { ptr::from_ref(shared) } else { gate }.cast_mut())
            };
            let _ = process.own().switches.fetch_update(SeqCst, SeqCst, link);
        }
        &shared.level
    }

    /// The word that has its level, once it has been used.
    pub(super) fn in_use(&self) -> &AtomicU64 {
        if self.aside.level.load(SeqCst) == UNREAD { &self.gate.level } else { &self.aside.level }
    }

    fn for_each_namesake(&self, process: &impl Process, mut visit: impl FnMut(&AtomicU64)) {
        process.for_each(&mut |slot| {
            slot.switches()
                .filter(|other| other.name.get() == self.gate.name.get())
                .for_each(|other| visit(&other.level));
        });
    }

    /// Sets every switch of this name.
    pub(super) fn set(&'static self, process: &impl Process, level: u64) {
        process.alone(&mut || {
            // A marker in a signal handler may have interrupted the listing.
            self.list(process).store(level, SeqCst);
            self.for_each_namesake(process, |other| other.store(level, SeqCst));
        });
    }

    /// Takes the level of a namesake that has one, or else `otherwise`. A level that is set stands.
    pub(super) fn settle(&'static self, process: &impl Process, otherwise: u64) -> u64 {
        let mut level = UNREAD;
        process.alone(&mut || {
            let own = self.list(process);
            self.for_each_namesake(process, |other| {
                if level == UNREAD {
                    level = other.load(SeqCst);
                }
            });
            let wanted = if level == UNREAD { otherwise } else { level };
            level = own.compare_exchange(UNREAD, wanted, SeqCst, SeqCst).err().unwrap_or(wanted);
        });
        level
    }
}

/// From now on each of this copy's markers leaves the fast path, where a capture can take it.
pub(super) fn hold_gates_open(process: &impl Process) {
    process.alone(&mut || {
        if process.holds_gates_open().swap(true, SeqCst) {
            return;
        }
        let mut link = &process.own().switches;
        // SAFETY: until now this copy has listed only gates, each by a pointer to its whole switch.
        while let Some(words) = unsafe { link.load(SeqCst).cast::<Words>().as_ref() } {
            words.aside.level.store(words.gate.level.swap(UNREAD, SeqCst), SeqCst);
            words.aside.next.store(words.gate.next.load(SeqCst), SeqCst);
            link.store(ptr::from_ref(&words.aside).cast_mut(), SeqCst);
            link = &words.aside.next;
        }
    });
}
