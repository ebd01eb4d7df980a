//! The span, or for a mark the event, that goes with a marker while there is a layer.

use super::callsite::if_enabled;
use super::counters::Reading;
use super::open::{self, Kind, Open, in_tracing};
use crate::client::markers::Call;
use core::mem::ManuallyDrop;
use core::sync::atomic::Ordering::Relaxed;
use std::boxed::Box;
use tracing::{Event, Span};
use tracing_subscriber::registry::{LookupSpan, Registry};

#[inline]
pub(crate) fn new_span(call: &Call<'_>) -> Option<Span> {
    in_tracing(|| if_enabled(call, tracing_core::Kind::SPAN, Span::new))
        .filter(|span| !span.is_disabled())
}

pub(crate) fn emit_event(call: &Call<'_>) {
    if super::is_wanted() {
        in_tracing(|| {
            if_enabled(call, tracing_core::Kind::EVENT, |metadata, values| {
                Event::dispatch(metadata, values)
            })
        });
    }
}

/// Enters `span` and then calls `begin`, so that other layers' work stays outside the range.
/// The span is exited when the token that `begin` gives is passed to [`leave`].
#[inline]
pub(crate) fn inside(span: Option<Span>, begin: impl FnOnce() -> u64) -> u64 {
    let mut span = span.map(ManuallyDrop::new);
    let span_id = span.as_ref().and_then(|span| {
        in_tracing(|| {
            span.with_subscriber(|(id, subscriber)| {
                subscriber.enter(id);
                id.into_u64()
            })
        })
    });
    let token = begin();
    if let Some(span_id) = span_id.filter(|_| token != 0) {
        let counters = Reading::take();
        open::with(|stack| {
            stack.push(Open { span_id, token, counters, kind: Kind::Marker(span.take()?) });
            Some(())
        });
    }
    if let Some(span) = span {
        exit(span, None);
    }
    token
}

/// Exits the span of a range that has just ended, if it has one.
#[inline]
pub(crate) fn leave(token: u64) {
    #[inline(never)]
    fn look(token: u64) {
        if let Some(Open { kind: Kind::Marker(span), counters, .. }) =
            open::take(|open| open.token == token)
        {
            exit(span, Some(counters).filter(|counters| !counters.is_empty()));
        }
    }
    if super::HAS_HAD_LAYER.load(Relaxed) {
        look(token);
    }
}

#[inline]
fn exit(span: ManuallyDrop<Span>, counters: Option<Reading>) {
    in_tracing(|| {
        ManuallyDrop::into_inner(span).with_subscriber(|(id, subscriber)| {
            if let Some(counters) = counters
                && let Some(stored) =
                    subscriber.downcast_ref::<Registry>().and_then(|registry| registry.span(id))
            {
                counters.add_to(stored.extensions_mut());
            }
            subscriber.exit(id);
        })
    });
}

/// The span of a started range, which is entered only while a future is polled.
#[derive(Debug)]
pub(crate) struct HeldSpan(Option<ManuallyDrop<Box<Span>>>);

impl HeldSpan {
    pub(crate) const NONE: Self = Self(None);

    pub(crate) fn new(call: &Call<'_>) -> Self {
        let span = if super::is_wanted() { new_span(call) } else { None };
        Self(span.map(|span| ManuallyDrop::new(Box::new(span))))
    }

    pub(crate) fn share(&self) -> Option<Span> {
        let span = self.0.as_ref()?;
        in_tracing(|| Some(Span::clone(span)))
    }

    pub(crate) fn close(&mut self) {
        if let Some(span) = self.0.take() {
            in_tracing(|| {
                drop(ManuallyDrop::into_inner(span));
                Some(())
            });
        }
    }
}
