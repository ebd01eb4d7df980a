//! Finding the process's one collector, or publishing one.
//!
//! Any number of threads and copies may race here: nothing waits, and one compare-and-swap in the
//! hub decides. A table's owner is pinned before the table is published.

use super::slot::{self, hub};
use super::{fallback, route};
use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::*};
use rangemark_abi::COLLECTOR;
use rangemark_abi::hub::stage;
use rangemark_abi::table::Table;
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::library::{self, Library};
use rangemark_sys::lock::Uncancellable;
use rangemark_sys::message::say;
use rangemark_sys::{env, host, stack};

static JOINED: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());

/// The collector, if any copy has published one.
#[inline(always)]
pub fn published() -> Option<&'static Table> {
    #[inline(never)]
    fn adopt() -> Option<&'static Table> {
        // SAFETY: a table lives as long as the process.
        let table = unsafe { hub().table.load(Acquire).as_ref() }?;
        (table.prepare)(hub(), false);
        JOINED.store(ptr::from_ref(table).cast_mut(), Release);
        if !fallback::has_looked() {
            route::install(route::LAST, &table.markers);
        }
        Some(table)
    }
    // SAFETY: a table lives as long as the process.
    unsafe { JOINED.load(Acquire).as_ref() }.or_else(adopt)
}

/// The collector. Starts one if none exists yet and one can be started.
#[inline(always)]
pub fn collector() -> Option<&'static Table> {
    published().or_else(|| look(Occasion::Call))
}

/// The collector for a marker of this domain. None where the marker has to be forwarded or dropped.
pub(super) fn for_marker(domain: &[u8]) -> Option<&'static Table> {
    // Before the constructors only the loader and the allocator run, and nothing can be loaded there.
    let may_look = || !fallback::has_looked() && slot::own().stage.load(Acquire) >= stage::LOADED;
    published().or_else(|| may_look().then(|| look(Occasion::Marker(domain)))?)
}

/// In a process that is to record: loads now what the first marker would otherwise load.
pub(super) fn while_loading() {
    published().or_else(|| look(Occasion::Loading)).inspect(|table| (table.prepare)(hub(), true));
}

#[derive(Clone, Copy)]
enum Occasion<'a> {
    Loading,
    Call,
    Marker(&'a [u8]),
}

#[cold]
fn look(occasion: Occasion<'_>) -> Option<&'static Table> {
    std::thread_local!(static IS_LOOKING: Cell<bool> = const { Cell::new(false) });
    // The loader calls the allocator, which may have markers.
    if IS_LOOKING.replace(true) {
        return None;
    }
    let _guest = (ErrnoLocation::here().keep(), Uncancellable::new());
    stack::on_roomy(&mut || {
        // Within `dlclose`, a library that is about to be unloaded can still be opened.
        if !library::is_in_dlclose() {
            match (shared_library(occasion).or_else(fallback::collector), occasion) {
                (Some(table), _) => {
                    _ = hub().table.compare_exchange(
                        ptr::null_mut(),
                        table.cast_mut(),
                        SeqCst,
                        SeqCst,
                    )
                }
                (None, Occasion::Marker(domain)) => fallback::start(domain),
                (None, _) => {}
            }
        }
        IS_LOOKING.set(false);
    });
    published()
}

/// `librangemark.so` is preferred, as it has the vendors' backends.
fn shared_library(occasion: Occasion<'_>) -> Option<*const Table> {
    let table_of = |path: &[u8], is_named: bool| {
        let library = Library::open(path);
        // SAFETY: the type is the one in `rangemark_api.h`.
        let entry = |library: &Library| unsafe {
            library.function::<extern "C" fn() -> *const Table>(COLLECTOR)
        };
        let table = library.as_ref().ok().and_then(entry).map(|entry| entry());
        // Without a collector of its own, this copy looks again at its first marker.
        let is_due = cfg!(feature = "std") || !matches!(occasion, Occasion::Loading);
        if table.is_none()
            && (is_named || library.is_ok())
            && is_due
            && hub().is_heard.swap(1, SeqCst) == 0
        {
            let why = "it is of another release; rebuild the marked library with that release";
            let name = if is_named { "RANGEMARK_LIBRARY" } else { "librangemark.so" };
            say(format_args!(
                "cannot use {name}: {}",
                library.as_ref().err().map_or(why, |why| why)
            ));
        }
        table
    };
    let named = || env::path(c"RANGEMARK_LIBRARY").and_then(|path| table_of(&path, true));
    (!host::is_static()).then(|| named().or_else(|| table_of(b"librangemark.so.0", false)))?
}
