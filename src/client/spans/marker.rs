//! The span, or for a mark the event, that goes with a marker while there is a layer.
//!
//! The span is entered before the range begins and exited after it ends, so that other layers'
//! work stays outside the range.

use super::callsite::{always_enabled, if_enabled};
use super::counters::Reading;
use super::open::{Local, Marker, Span, local};
use crate::client::markers::Invocation;
use crate::marker::site::Site;
use core::mem::ManuallyDrop;
use core::sync::atomic::Ordering::Relaxed;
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
    fn create(call: &Invocation<'_>, mut keep: impl FnMut(Self)) {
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

/// Begins a range inside a span of its own.
#[inline(never)]
pub(crate) fn begin(call: &Invocation<'_>) -> u64 {
    let enter = |local: &Local| {
        let mut is_entered = false;
        Span::create(call, |span| is_entered = span.enter(local));
        is_entered
    };
    inside(enter, || call.begin())
}

/// The fast path of [`begin`], for a marker with no arguments. None if the filters have to be asked.
#[inline(always)]
pub(crate) fn begin_bare(site: &Site, begin: impl FnOnce() -> u64) -> Option<u64> {
    let metadata = always_enabled(site)?;
    Some(inside(
        #[inline(always)]
        move |local| {
            let values = metadata.fields().value_set(&[]);
            dispatcher::get_default(
                #[inline(always)]
                |subscriber| Span::new(subscriber, metadata, &values).enter(local),
            )
        },
        begin,
    ))
}

/// Exits the span of a range that has just ended, if it has one.
#[inline(always)]
pub(crate) fn leave(token: u64) {
    if super::HAS_HAD_LAYER.load(Relaxed) {
        exit(token);
    }
}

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

pub(crate) fn emit_event(call: &Invocation<'_>) {
    if super::is_wanted() {
        local().in_tracing(|| {
            if_enabled(call, Kind::EVENT, |subscriber, metadata, values| {
                subscriber.event(&Event::new(metadata, values))
            })
        });
    }
}

/// The span of a started range, which is entered only while a future is polled.
#[derive(Debug)]
pub(crate) struct HeldSpan(Option<ManuallyDrop<Box<Span>>>);

// Another crate may turn `layer` on, and that must not take a trait from a library's types.
impl core::panic::UnwindSafe for HeldSpan {}
impl core::panic::RefUnwindSafe for HeldSpan {}

impl HeldSpan {
    pub(crate) const NONE: Self = Self(None);

    pub(crate) fn new(call: &Invocation<'_>) -> Self {
        let mut held = Self::NONE;
        if super::is_wanted() {
            local().in_tracing(|| {
                Span::create(call, |span| held.0 = Some(ManuallyDrop::new(Box::new(span))))
            });
        }
        held
    }

    /// Enters the span until the token that `resume` gives is ended.
    pub(crate) fn enter(&self, resume: impl FnOnce() -> u64) -> u64 {
        let shared = |span: &Span| Span {
            id: span.subscriber.clone_span(&span.id),
            subscriber: span.subscriber.clone(),
        };
        inside(|local| self.0.as_ref().is_some_and(|span| shared(span).enter(local)), resume)
    }

    pub(crate) fn close(&mut self) {
        if let Some(span) = self.0.take() {
            local().in_tracing(|| ManuallyDrop::into_inner(span).close());
        }
    }
}
