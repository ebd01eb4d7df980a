//! `GpuLayer`'s part: ordinary spans become ranges, one call for each entry.

use super::callsite::is_marker;
use super::counters::Reading;
use super::open::{Key, NO_FIELDS, Ordinary, local};
use super::values::Values;
use crate::GpuLayer;
use crate::client::join::table;
use core::cell::Cell;
use core::ptr;
use rangemark_abi::field::Text;
use rangemark_abi::table::{self, HAS_LISTENER};
use std::vec::Vec;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::{LookupSpan, SpanRef};

fn look_up(metadata: &Metadata<'_>, name: Text<'_>) -> table::Name {
    // SAFETY: both texts are live.
    unsafe { (table().site)(Text::new(metadata.target().as_bytes()), name, HAS_LISTENER) }
}

/// The collector's site for a span, through a small cache that spares hashing its names.
#[inline(always)]
fn site_of(metadata: &'static Metadata<'static>) -> table::Name {
    type Line = Cell<(*const Metadata<'static>, table::Name)>;
    std::thread_local! {
        static CACHE: [Line; 16] = const { [const { Cell::new((ptr::null(), ptr::null())) }; 16] };
    }
    let index = ptr::from_ref(metadata).addr() / size_of::<Metadata<'_>>() % 16;
    let (known, mut site) = CACHE.with(|cache| cache[index].get());
    if !ptr::eq(known, metadata) || site.is_null() {
        site = look_up(metadata, Text::new(metadata.name().as_bytes()));
        CACHE.with(|cache| cache[index].set((metadata, site)));
    }
    site
}

fn send_late(token: u64, values: &Values) {
    values.fields().for_each(|field| (table().field)(token, &field));
}

/// Begins the range of a span that has to be looked up. Gives its token and its count of edits.
#[inline(never)]
fn begin_stored<S: for<'a> LookupSpan<'a>>(span: Option<SpanRef<'_, S>>) -> (u64, u64) {
    let Some(span) = span.filter(|span| !is_marker(span.metadata())) else { return (0, NO_FIELDS) };
    let site = site_of(span.metadata());
    let extensions = (!span.fields().is_empty()).then(|| span.extensions());
    let Some(values) = extensions.as_ref().and_then(|extensions| extensions.get::<Values>()) else {
        // SAFETY: the site came from this table.
        return (unsafe { (table().begin)(site) }, NO_FIELDS);
    };
    let fields: Vec<_> = values.fields().collect();
    // SAFETY: the site came from this table, and the fields are live.
    (unsafe { (table().begin_with)(&table::Event::new(site, Text::NONE, &fields)) }, values.edits)
}

/// Ends the range of a span that has fields or counters.
#[inline(never)]
fn end_stored<S: for<'a> LookupSpan<'a>>(span: SpanRef<'_, S>, open: Ordinary) {
    if let Some(values) =
        span.extensions().get::<Values>().filter(|values| values.edits != open.edits)
    {
        send_late(open.token, values);
    }
    (table().end)(open.token);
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
        local().newest.set((
            self.key(id),
            if is_bare { site_of(attributes.metadata()) } else { ptr::null() },
        ));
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
        let by_another_layer =
            |open: &Ordinary| Some(open.key.span == key.span && open.key.layer != key.layer);
        if local.is_in_marker()
            || (super::are_several() && local.ordinary.find(by_another_layer) == Some(true))
            || !local.ordinary.make_room()
        {
            return;
        }
        let (token, edits) = match local.newest.get() {
            (newest, site) if newest == key && !site.is_null() => {
                // SAFETY: the site came from this table.
                (unsafe { (table().begin)(site) }, NO_FIELDS)
            }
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
        (table().end)(open.token);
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
        // SAFETY: the site came from this table, and the name and fields are live.
        unsafe { (table().mark)(&table::Event::new(look_up(metadata, Text::NONE), name, &fields)) };
    }
}
