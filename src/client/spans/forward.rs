//! `GpuLayer`'s part: ordinary spans become ranges, one call for each entry.

use super::callsite::is_marker;
use super::counters::Reading;
use super::open::{Key, NO_FIELDS, Ordinary, local};
use super::values::Values;
use crate::client::{join::published, route};
use crate::{Domain, GpuLayer};
use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::*};
use rangemark_abi::field::Text;
use rangemark_abi::site::{Site, UNNAMED};
use rangemark_abi::table::{self, Action, Markers};
use std::vec::Vec;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::{LookupSpan, SpanRef};

/// Ordinary spans are no markers, so they pass by a capture and by the markers' own spans.
#[inline(always)]
fn markers() -> &'static Markers {
    route::from(route::LAST)
}

/// The site of a span or an event, through a small cache that spares the lock.
#[inline(always)]
fn site_of(metadata: &'static Metadata<'static>) -> &'static Site<'static> {
    type Line = Cell<Option<(*const Metadata<'static>, &'static Site<'static>)>>;
    std::thread_local!(static CACHE: [Line; 64] = const { [const { Cell::new(None) }; 64] });
    #[cold]
    fn look_up(metadata: &'static Metadata<'static>) -> &'static Site<'static> {
        // A list that only grows needs no lock, which a fork could leave held.
        struct Known(*const Metadata<'static>, Site<'static>, *mut Known);
        static LISTS: [AtomicPtr<Known>; 256] = [const { AtomicPtr::new(ptr::null_mut()) }; 256];
        let list = &LISTS[ptr::from_ref(metadata).addr() / size_of::<Metadata<'_>>() % 256];
        // SAFETY: the lists have only what has been leaked.
        let follow = |link: *mut Known| unsafe { link.as_ref::<'static>() };
        let mut all = core::iter::successors(follow(list.load(Acquire)), |known| follow(known.2));
        all.find(|known| ptr::eq(known.0, metadata)).map(|known| &known.1).unwrap_or_else(|| {
            let flags = if metadata.is_span() { 0 } else { UNNAMED };
            let mut site =
                Site::new(metadata.target().as_bytes(), metadata.name().as_bytes(), flags);
            site.file = metadata.file().map_or(Text::NONE, |file| Text::new(file.as_bytes()));
            site.line = metadata.line().unwrap_or(0);
            let known = rangemark_sys::heap::leak(Known(metadata, site, list.load(Acquire)));
            list.store(known, Release);
            &known.1
        })
    }
    let index = ptr::from_ref(metadata).addr() / size_of::<Metadata<'_>>() % 64;
    let cached =
        CACHE.with(|cache| cache[index].get()).filter(|(known, _)| ptr::eq(*known, metadata));
    cached.map(|(_, site)| site).unwrap_or_else(|| {
        let site = look_up(metadata);
        CACHE.with(|cache| cache[index].set(Some((metadata, site))));
        site
    })
}

fn send_late(token: u64, values: &Values) {
    published().inspect(|table| values.fields().for_each(|field| (table.field)(token, &field)));
}

/// Begins the range of a span that has to be looked up. Gives its token and its count of edits.
#[inline(never)]
fn begin_stored<S: for<'a> LookupSpan<'a>>(span: Option<SpanRef<'_, S>>) -> (u64, u64) {
    let Some(span) = span.filter(|span| !is_marker(span.metadata())) else { return (0, NO_FIELDS) };
    let site = site_of(span.metadata());
    let extensions = (!span.fields().is_empty()).then(|| span.extensions());
    let Some(values) = extensions.as_ref().and_then(|extensions| extensions.get::<Values>()) else {
        return ((markers().begin)(site), NO_FIELDS);
    };
    let fields: Vec<_> = values.fields().collect();
    (
        (markers().deliver)(Action::Begin, &table::Event::new(site, Text::NONE, &fields)),
        values.edits,
    )
}

/// Ends the range of a span that has fields or counters.
#[inline(never)]
fn end_stored<S: for<'a> LookupSpan<'a>>(span: SpanRef<'_, S>, open: Ordinary) {
    if let Some(values) =
        span.extensions().get::<Values>().filter(|values| values.edits != open.edits)
    {
        send_late(open.token, values);
    }
    (markers().end)(open.token);
    if !open.counters.is_empty() {
        open.counters.add_to(span.extensions_mut());
    }
}

impl GpuLayer {
    #[inline(always)]
    fn key(&self, id: &Id) -> Key {
        Key { span: id.into_u64(), layer: ptr::from_ref(self).addr() }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for GpuLayer {
    #[inline]
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let is_marker = is_marker(attributes.metadata());
        let is_bare = !is_marker && attributes.fields().is_empty();
        local().newest.set((self.key(id), is_bare.then(|| site_of(attributes.metadata()))));
        if !is_marker
            && !is_bare
            && let Some(span) = context.span(id)
        {
            let mut values = Values::default();
            attributes.record(&mut values);
            span.extensions_mut().replace(values);
        }
    }

    fn on_record(&self, id: &Id, record: &Record<'_>, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        if is_marker(span.metadata()) {
            let token =
                local().markers.find(|marker| (marker.span.id == *id).then_some(marker.token));
            let mut values = Values::default();
            record.record(&mut values);
            send_late(token.unwrap_or(0), &values);
        } else if let Some(values) = span.extensions_mut().get_mut::<Values>() {
            // Sent at the exit, since this may not be the thread that has the span open.
            record.record(values);
        }
    }

    #[inline]
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let (local, key) = (local(), self.key(id));
        // Spans need no switch, but `rangemark attach` reaches a process only through one.
        static SPANS: Domain = Domain::new("tracing", "RANGEMARK_SPANS");
        SPANS.is_enabled();
        let by_another_layer =
            |open: &Ordinary| Some(open.key.span == key.span && open.key.layer != key.layer);
        if local.is_in_marker()
            || (super::are_several() && local.ordinary.find(by_another_layer) == Some(true))
            || !local.ordinary.make_room()
        {
            return;
        }
        let (token, edits) = match local.newest.get() {
            (newest, Some(site)) if newest == key => ((markers().begin)(site), NO_FIELDS),
            _ => begin_stored(context.span(id)),
        };
        let counters = if token == 0 { Reading::NONE } else { Reading::take() };
        local.ordinary.push(Ordinary { key, token, counters, edits });
    }

    #[inline]
    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let (local, key) = (local(), self.key(id));
        if local.is_in_marker() {
            return;
        }
        let Some(open) = local.ordinary.take(|open| open.key == key) else { return };
        if (open.edits != NO_FIELDS || !open.counters.is_empty())
            && let Some(span) = context.span(id)
        {
            return end_stored(span, open);
        }
        (markers().end)(open.token);
    }

    fn on_event(&self, tracing_event: &Event<'_>, _: Context<'_, S>) {
        let metadata = tracing_event.metadata();
        if !self.events_as_marks || is_marker(metadata) {
            return;
        }
        let mut values = Values::default();
        tracing_event.record(&mut values);
        let message = values.take_message();
        let name = Text::new(message.as_deref().unwrap_or(metadata.name()).as_bytes());
        let fields: Vec<_> = values.fields().collect();
        (markers().deliver)(Action::Mark, &table::Event::new(site_of(metadata), name, &fields));
    }
}
