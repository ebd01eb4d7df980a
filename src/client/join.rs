//! Finding the process's one collector, or publishing one.
//!
//! Any number of threads and copies may race here: nothing waits, and one compare-and-swap on the
//! first slot decides. A table's owner is pinned before the table is published.

use super::fallback;
use super::protocol::{Process, publish};
use super::slot::{self, Loaded};
use crate::Domain;
use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};
use rangemark_abi::absent::ABSENT;
use rangemark_abi::table::{self, Table};
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::library::{self, Library};
use rangemark_sys::lock::Uncancellable;
use rangemark_sys::message::warn_once;
use rangemark_sys::signals::Deferred;
use rangemark_sys::{env, host, stack};
use std::boxed::Box;

/// Null, or a table that has every function that this copy knows.
static JOINED: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());

/// The collector's table, or one that does nothing if there can be none. Using it starts the collector.
#[inline(always)]
pub fn table() -> &'static Table {
    joined().or_else(|| join(None)).unwrap_or(&ABSENT)
}

/// The collector for a marker of this domain. None where the marker has to be forwarded or dropped.
#[inline(always)]
pub(super) fn collector(domain: &Domain) -> Option<&'static Table> {
    joined().or_else(|| join(Some(domain)))
}

#[inline(always)]
pub(super) fn joined() -> Option<&'static Table> {
    // SAFETY: a table lives as long as the process.
    unsafe { JOINED.load(Acquire).as_ref() }
}

/// The table if this copy has joined one, else one that does nothing.
#[inline(always)]
pub(super) fn table_so_far() -> &'static Table {
    joined().unwrap_or(&ABSENT)
}

/// The collector, also for a copy that has been forwarding for lack of one.
pub(super) fn collector_if_possible() -> Option<&'static Table> {
    joined().or_else(|| look(None))
}

/// The table if any copy has published one, else one that does nothing.
pub fn table_if_any() -> &'static Table {
    static HAS_LOOKED: AtomicBool = AtomicBool::new(false);
    // One that is published after this copy was loaded arrives in its slot.
    if !HAS_LOOKED.load(Acquire) {
        publish(&Loaded, ptr::null_mut());
        HAS_LOOKED.store(true, Release);
    }
    if slot::own().table.load(Acquire).is_null() { &ABSENT } else { table() }
}

/// Whether a C library has already said that nothing listens.
pub(super) fn has_hinted() -> bool {
    slot::own().has_hinted.load(Relaxed) != 0
}

#[cold]
fn join(domain: Option<&Domain>) -> Option<&'static Table> {
    if fallback::is_in_use() { None } else { look(domain) }
}

fn look(domain: Option<&Domain>) -> Option<&'static Table> {
    std::thread_local!(static IS_JOINING: Cell<bool> = const { Cell::new(false) });
    // The loader calls the allocator, which may have markers.
    if IS_JOINING.get() {
        return None;
    }
    let _guest = (ErrnoLocation::here().keep(), Uncancellable::new(), Deferred::new());
    IS_JOINING.set(true);
    let table = stack::roomy(|| find_or_publish(domain));
    IS_JOINING.set(false);
    table
}

/// Inside `dlclose` no collector can be started.
fn find_or_publish(domain: Option<&Domain>) -> Option<&'static Table> {
    let mut winner = publish(&Loaded, ptr::null_mut());
    if winner.is_null() && library::is_in_dlclose() {
        return None;
    }
    Loaded.for_each(&mut |other| {
        _ = slot::own().has_hinted.fetch_or(other.has_hinted.load(Relaxed), Relaxed)
    });
    if winner.is_null() {
        let candidate = shared_library().or_else(|| fallback::collector(domain))?;
        winner = publish(&Loaded, candidate.cast_mut());
    }
    // SAFETY: a published table starts with its size, and its owner is pinned.
    let table = unsafe { padded(winner) };
    JOINED.store(ptr::from_ref(table).cast_mut(), Release);
    Some(table)
}

/// `librangemark.so` is preferred as it is the newest, so an old library never holds a process back.
fn shared_library() -> Option<*const Table> {
    if host::is_static() {
        return None;
    }
    let table_of = |path: &[u8]| {
        // SAFETY: the type is the one in `rangemark_api.h`.
        let entry = unsafe {
            Library::open(path)?.function::<extern "C" fn() -> *const Table>(c"rangemark_collector")
        };
        entry
            .map(|entry| entry())
            .ok_or_else(|| std::string::String::from("it does not export rangemark_collector"))
    };
    let named = env::path(c"RANGEMARK_LIBRARY").map(|path| table_of(path.to_bytes()));
    let named = named.and_then(|found| {
        let complain = |why| {
            warn_once!("cannot use RANGEMARK_LIBRARY: {why}");
            fallback::note_complaint();
        };
        found.map_err(complain).ok()
    });
    named.or_else(|| table_of(b"librangemark.so.0").ok())
}

/// An older collector's table, with functions that do nothing in place of those that it lacks.
///
/// # Safety
/// `table` starts with its size, and lives as long as the process.
unsafe fn padded(table: *const Table) -> &'static Table {
    // SAFETY: the caller's promise. Its functions are the first of ours, in the same order.
    unsafe {
        let size = table.cast::<usize>().read();
        if size >= size_of::<Table>() {
            return &*table;
        }
        let padded = Box::leak(Box::new(Table { ..ABSENT }));
        if size >= table::LEAST_SIZE {
            ptr::from_mut(padded)
                .cast::<usize>()
                .copy_from_nonoverlapping(table.cast(), size / size_of::<usize>());
        }
        padded
    }
}
