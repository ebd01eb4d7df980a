//! The span, or for a mark the event, that goes with a marker while there is a layer.
//!
//! The span is entered before the range begins and exited after it ends, so that other layers'
//! work stays outside the range.

use super::callsite::{always_enabled, if_enabled};
use super::counters::Reading;
use super::open::{Local, Marker, Span, local};
use crate::client::route;
use core::mem::ManuallyDrop;
use rangemark_abi::field::Text;
use rangemark_abi::site::{Kinds, Site};
use rangemark_abi::table::{self, Action, Markers, Path};
use std::boxed::Box;
use tracing_core::field::ValueSet;
use tracing_core::span::Attributes;
use tracing_core::{Dispatch, Event, Kind, Metadata, dispatcher};
use tracing_subscriber::registry::{LookupSpan, Registry};

impl Span {
    #[inline(always)]
    fn new(
        subscriber: &Dispatch,
        metadata: &'static Metadata<'static>,
        values: &ValueSet<'_>,
    ) -> Self {
        let id = subscriber.new_span(&Attributes::new(metadata, values));
        Self { id, subscriber: ManuallyDrop::new(subscriber.clone()) }
    }

    /// Gives `keep` the marker's new span, if the filters admit it.
    fn create(call: &table::Event<'_>, mut keep: impl FnMut(Self)) {
        if_enabled(call, Kind::SPAN, |subscriber, metadata, values| {
            keep(Self::new(subscriber, metadata, values))
        });
    }

    #[inline(always)]
    fn close(self) {
        ManuallyDrop::into_inner(self.subscriber).try_close(self.id);
    }

    /// Enters the span, and keeps it with no token yet. Says whether it did.
    #[inline(always)]
    fn enter(self, local: &Local) -> bool {
        self.subscriber.enter(&self.id);
        if !local.markers.make_room() {
            self.subscriber.exit(&self.id);
            self.close();
            return false;
        }
        local.markers.push(Marker { span: self, token: 0, counters: Reading::NONE });
        true
    }
}

/// Gives the span that was just entered the token of its range, or exits it if none began.
#[inline(always)]
fn attach(local: &Local, token: u64) {
    if token == 0 {
        #[cold]
        fn not_begun() {
            exit(0);
        }
        return not_begun();
    }
    let counters = Reading::take();
    local.markers.change_last(|marker| (marker.token, marker.counters) = (token, counters));
}

/// Calls `begin` inside the span that `enter` may enter, and gives its token.
#[inline(always)]
fn inside(enter: impl FnOnce(&Local) -> bool, begin: impl FnOnce() -> u64) -> u64 {
    let local = local();
    let is_entered = local.in_tracing(
        #[inline(always)]
        || enter(local),
    );
    let token = begin();
    if is_entered {
        attach(local, token);
    }
    token
}

/// The spans' table, on the route from the first layer on. It makes no spans while no layer exists.
pub(super) static TABLE: Markers =
    Markers { begin, begin_with, end, deliver, stop, resume, path, enter };
/// The low bits of a handle that has a span.
const TAG: u64 = 4;

#[inline(always)]
fn next() -> &'static Markers {
    route::from(route::SPANS + 1)
}

extern "C" fn begin(site: &Site<'_>) -> u64 {
    let Some(metadata) = always_enabled(site).filter(|_| super::is_wanted()) else {
        return deliver(Action::Begin, &table::Event::new(site, Text::NONE, &[]));
    };
    inside(
        #[inline(always)]
        move |local| {
            let values = metadata.fields().value_set(&[]);
            dispatcher::get_default(
                #[inline(always)]
                |subscriber| Span::new(subscriber, metadata, &values).enter(local),
            )
        },
        || (next().begin)(site),
    )
}

unsafe extern "C" fn begin_with(site: &Site<'_>, kinds: Kinds, values: *const u64) -> u64 {
    // SAFETY: the table's contract.
    let (fields, count) = unsafe { site.fields(kinds, values) };
    // SAFETY: likewise.
    let begin = || unsafe { (next().begin_with)(site, kinds, values) };
    within_span(&table::Event::new(site, Text::NONE, &fields[..count]), begin)
}

fn within_span(call: &table::Event<'_>, begin: impl FnOnce() -> u64) -> u64 {
    let enter = |local: &Local| {
        let mut is_entered = false;
        Span::create(call, |span| is_entered = span.enter(local));
        is_entered
    };
    if super::is_wanted() { inside(enter, begin) } else { begin() }
}

/// A started range with its span, which is entered only while a future is polled.
struct Held(u64, Span);

extern "C" fn deliver(action: Action, call: &table::Event<'_>) -> u64 {
    let pass_on = || (next().deliver)(action, call);
    match action {
        Action::Begin | Action::Push => within_span(call, pass_on),
        Action::Mark if super::is_wanted() => {
            pass_on();
            let emit = |subscriber: &Dispatch, metadata, values: &ValueSet<'_>| {
                subscriber.event(&Event::new(metadata, values))
            };
            local().in_tracing(|| if_enabled(call, Kind::EVENT, emit));
            0
        }
        Action::Start if super::is_wanted() => {
            let mut made = None;
            local().in_tracing(|| Span::create(call, |span| made = Some(span)));
            let handle = pass_on();
            made.map_or(handle, |span| {
                Box::into_raw(Box::new(Held(handle, span))).expose_provenance() as u64 | TAG
            })
        }
        _ => pass_on(),
    }
}

fn held(handle: u64) -> Option<*mut Held> {
    (handle & 7 == TAG).then(|| core::ptr::with_exposed_provenance_mut((handle - TAG) as usize))
}

unsafe extern "C" fn stop(handle: u64) {
    // SAFETY: the table's contract, and a handle with the tag came from a box.
    unsafe {
        let Some(held) = held(handle) else { return (next().stop)(handle) };
        let Held(handle, span) = *Box::from_raw(held);
        (next().stop)(handle);
        local().in_tracing(|| span.close());
    }
}

unsafe extern "C" fn resume(handle: u64) -> u64 {
    // SAFETY: the table's contract, and a handle with the tag came from a box.
    unsafe {
        let Some(Held(handle, span)) = held(handle).map(|held| &*held) else {
            return (next().resume)(handle);
        };
        let shared = || Span {
            id: span.subscriber.clone_span(&span.id),
            subscriber: span.subscriber.clone(),
        };
        inside(|local| shared().enter(local), || (next().resume)(*handle))
    }
}

extern "C" fn path() -> Path {
    (next().path)()
}

unsafe extern "C" fn enter(path: Path) -> u64 {
    // SAFETY: the table's contract.
    unsafe { (next().enter)(path) }
}

extern "C" fn end(token: u64) {
    (next().end)(token);
    exit(token);
}

/// Exits the span of a range that has just ended, if it has one.
#[inline(always)]
fn exit(token: u64) {
    #[cold]
    fn publish(span: &Span, counters: Reading) {
        if let Some(stored) =
            span.subscriber.downcast_ref::<Registry>().and_then(|registry| registry.span(&span.id))
        {
            counters.add_to(stored.extensions_mut());
        }
    }
    let local = local();
    let Some(Marker { span, counters, .. }) = local.markers.take(|marker| marker.token == token)
    else {
        return;
    };
    local.in_tracing(
        #[inline(always)]
        || {
            if !counters.is_empty() {
                publish(&span, counters);
            }
            span.subscriber.exit(&span.id);
            span.close();
        },
    );
}
