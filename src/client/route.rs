//! The one route of this copy's markers: the table that they call.
//!
//! That is the collector's own, unless something stands in front of it: a capture, then `GpuLayer`'s
//! spans, and until there is a collector [`UNJOINED`]. Each passes on what is not its own, and costs
//! nothing until it is first used. Its handles and tokens are even, and no multiple of 8.

use super::{fallback, join};
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::*};
use rangemark_abi::field::Text;
use rangemark_abi::site::{Kinds, Site};
use rangemark_abi::table::{Action, Event, Markers, Path};

/// The places on the route, from the first to the last.
pub(super) const CAPTURE: usize = 0;
#[cfg(feature = "layer")]
pub(super) const SPANS: usize = 1;
pub(super) const LAST: usize = 2;

static PLACES: [AtomicPtr<Markers>; 3] = [const { AtomicPtr::new(ptr::null_mut()) }; 3];
static FIRST: AtomicPtr<Markers> = AtomicPtr::new((&raw const UNJOINED).cast_mut());

#[inline(always)]
pub(super) fn first() -> &'static Markers {
    // SAFETY: the pointer is never null, and a table lives as long as this copy.
    unsafe { &*FIRST.load(Acquire) }
}

/// The table at this place, or else the next one.
#[inline]
pub(super) fn from(place: usize) -> &'static Markers {
    // SAFETY: a table lives as long as this copy.
    let taken = PLACES.iter().skip(place).find_map(|table| unsafe { table.load(SeqCst).as_ref() });
    taken.unwrap_or(&UNJOINED)
}

pub(super) fn install(place: usize, table: &'static Markers) {
    PLACES[place].store(ptr::from_ref(table).cast_mut(), SeqCst);
    // Another thread may be installing a table too.
    while !ptr::eq(FIRST.swap(ptr::from_ref(from(0)).cast_mut(), SeqCst), from(0)) {}
}

/// [`Markers::begin_with`], for a table that implements it with [`Markers::deliver`].
///
/// # Safety
/// As for [`Site::fields`].
#[inline(never)]
pub(super) unsafe fn begin_by(
    deliver: extern "C" fn(Action, &Event<'_>) -> u64,
    site: &Site<'_>,
    (kinds, values): (Kinds, *const u64),
) -> u64 {
    // SAFETY: the caller's promise.
    let (fields, count) = unsafe { site.fields(kinds, values) };
    deliver(Action::Begin, &Event::new(site, Text::NONE, fields.get(..count).unwrap_or_default()))
}

/// Looks for the collector, and without one forwards to the vendors. Once it has forwarded it stays on the
/// route, to end what it has begun.
static UNJOINED: Markers = Markers { begin, begin_with, end, deliver, stop, resume, path, enter };

extern "C" fn begin(site: &Site<'_>) -> u64 {
    fallback::begin_known(site)
        .unwrap_or_else(|| deliver(Action::Begin, &Event::new(site, Text::NONE, &[])))
}

unsafe extern "C" fn begin_with(site: &Site<'_>, kinds: Kinds, values: *const u64) -> u64 {
    // SAFETY: the table's contract.
    unsafe { begin_by(deliver, site, (kinds, values)) }
}

extern "C" fn deliver(action: Action, event: &Event<'_>) -> u64 {
    match join::for_marker(event.site.domain.bytes()) {
        Some(table) => (table.markers.deliver)(action, event),
        None => fallback::deliver(action, event),
    }
}

extern "C" fn end(token: u64) {
    if !fallback::end(token) {
        join::published().inspect(|table| (table.markers.end)(token));
    }
}

unsafe extern "C" fn stop(handle: u64) {
    // SAFETY: the table's contract.
    unsafe {
        fallback::stop(handle)
            .or_else(|| join::published().map(|table| (table.markers.stop)(handle)))
    };
}

unsafe extern "C" fn resume(handle: u64) -> u64 {
    // SAFETY: the table's contract.
    unsafe {
        fallback::resume(handle).or_else(|| Some((join::published()?.markers.resume)(handle)))
    }
    .unwrap_or(0)
}

extern "C" fn path() -> Path {
    join::published().map_or(ptr::null(), |table| (table.markers.path)())
}

unsafe extern "C" fn enter(path: Path) -> u64 {
    // SAFETY: the table's contract.
    join::published().map_or(0, |table| unsafe { (table.markers.enter)(path) })
}
