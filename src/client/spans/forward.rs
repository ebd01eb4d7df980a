//! `GpuLayer`'s part: ordinary spans become ranges, one call for each entry.

use super::callsite::is_marker;
use super::counters::Reading;
use super::open::{self, Kind, Open};
use super::values::Values;
use crate::GpuLayer;
use crate::client::join::table;
use crate::collector::table::{self, HAS_LISTENER};
use crate::marker::field::{Field, Text};
use core::cell::Cell;
use core::ptr;
use std::vec::Vec;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

fn look_up(metadata: &Metadata<'_>, name: Text<'_>) -> table::Name {
    // SAFETY: both texts are live.
    unsafe { (table().site)(Text::new(metadata.target().as_bytes()), name, HAS_LISTENER) }
}

/// The collector's site for a span, through a small cache that spares hashing its names.
#[inline]
fn site_of(metadata: &'static Metadata<'static>) -> table::Name {
    type Line = Cell<(*const Metadata<'static>, table::Name)>;
    std::thread_local! {
        static CACHE: [Line; 16] = const { [const { Cell::new((ptr::null(), ptr::null())) }; 16] };
    }
    CACHE.with(|cache| {
        let line = &cache[ptr::from_ref(metadata).addr() / size_of::<Metadata<'_>>() % cache.len()];
        if !ptr::eq(line.get().0, metadata) || line.get().1.is_null() {
            line.set((metadata, look_up(metadata, Text::new(metadata.name().as_bytes()))));
        }
        line.get().1
    })
}

fn event<'a>(site: table::Name, name: Text<'a>, fields: &'a [Field<'a>]) -> table::Event<'a> {
    table::Event { site, name, fields: fields.as_ptr(), field_count: fields.len() }
}

fn send_late(token: u64, values: &Values) {
    values.fields().for_each(|field| (table().field)(token, &field));
}

impl GpuLayer {
    fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for GpuLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if attributes.fields().is_empty() || is_marker(attributes.metadata()) {
            return;
        }
        let mut values = Values::default();
        attributes.record(&mut values);
        if let Some(span) = context.span(id) {
            span.extensions_mut().replace(values);
        }
    }

    fn on_record(&self, id: &Id, record: &Record<'_>, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        if is_marker(span.metadata()) {
            let token = open::with(|stack| {
                Some(stack.iter().rfind(|open| open.span_id == id.into_u64())?.token)
            });
            let mut values = Values::default();
            record.record(&mut values);
            send_late(token.unwrap_or(0), &values);
        } else if let Some(values) = span.extensions_mut().get_mut::<Values>() {
            // Sent at the exit, since this may not be the thread that has the span open.
            record.record(values);
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if open::is_in_marker() {
            return;
        }
        let Some(span) = context.span(id).filter(|span| !is_marker(span.metadata())) else {
            return;
        };
        let (span_id, layer) = (id.into_u64(), self.address());
        open::with(|stack| {
            let is_taken = |open: &Open| {
                open.span_id == span_id
                    && matches!(open.kind, Kind::Ordinary { layer: other, .. } if other != layer)
            };
            if stack.last().is_some_and(is_taken) {
                return None;
            }
            let site = site_of(span.metadata());
            let (token, edits) = if span.fields().is_empty() {
                // SAFETY: the site came from this table.
                (unsafe { (table().begin)(site) }, None)
            } else {
                let extensions = span.extensions();
                let values = extensions.get::<Values>();
                let fields: Vec<_> = values.into_iter().flat_map(Values::fields).collect();
                // SAFETY: the site came from this table, and the fields are live.
                (
                    unsafe { (table().begin_with)(&event(site, Text::NONE, &fields)) },
                    values.map(|values| values.edits),
                )
            };
            stack.push(Open {
                span_id,
                token,
                counters: Reading::take(),
                kind: Kind::Ordinary { layer, edits },
            });
            Some(())
        });
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        if open::is_in_marker() {
            return;
        }
        let is_ours = |open: &Open| {
            open.span_id == id.into_u64()
                && matches!(open.kind, Kind::Ordinary { layer, .. } if layer == self.address())
        };
        let Some(Open { token, counters, kind: Kind::Ordinary { edits, .. }, .. }) =
            open::take(is_ours)
        else {
            return;
        };
        if let Some(sent) = edits
            && let Some(span) = context.span(id)
            && let Some(values) =
                span.extensions().get::<Values>().filter(|values| values.edits != sent)
        {
            send_late(token, values);
        }
        (table().end)(token);
        if token != 0
            && !counters.is_empty()
            && let Some(span) = context.span(id)
        {
            counters.add_to(span.extensions_mut());
        }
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
        // SAFETY: the domain came from this table, and the name and fields are live.
        unsafe { (table().mark)(&event(look_up(metadata, Text::NONE), name, &fields)) };
    }
}
