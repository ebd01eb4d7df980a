//! `GpuLayer`'s part: ordinary spans become ranges. Those that are entered once take the short way here.

use super::callsite::is_marker;
use super::counters::Reading;
use super::open::{Key, NO_FIELDS, Ordinary, SHARED, local};
use super::shared::Shared;
use super::sites::{Known, Source};
use super::values::Values;
use crate::client::{join::published, route};
use crate::layer::NAME_FIELD;
use crate::{Domain, GpuLayer};
use core::ptr;
use rangemark_abi::field::Text;
use rangemark_abi::table::{self, Action, Markers};
use std::vec::Vec;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::{LookupSpan, SpanRef};

/// Ordinary spans are no markers, so they pass by a capture and by the markers' own spans.
#[inline(always)]
pub(super) fn markers() -> &'static Markers {
    route::from(route::LAST)
}

pub(super) fn send_late(token: u64, values: &Values) {
    published().inspect(|table| values.fields().for_each(|field| (table.field)(token, &field)));
}

/// Ends the range of a span that has state, fields or counters.
#[inline(never)]
fn end_stored<S: for<'a> LookupSpan<'a>>(span: SpanRef<'_, S>, open: Ordinary) {
    let mut extensions = span.extensions_mut();
    if open.edits == SHARED {
        Shared::exit(&mut extensions, open.token);
    } else {
        let values = extensions.get_mut::<Values>();
        let is_late = |values: &&mut Values| ![values.edits, NO_FIELDS].contains(&open.edits);
        values.filter(is_late).inspect(|values| send_late(open.token, values));
        (markers().end)(open.token);
    }
    if !open.counters.is_empty() {
        open.counters.add_to(extensions);
    }
}

impl GpuLayer {
    #[inline(always)]
    fn key(&self, id: &Id) -> Key {
        Key { span: id.into_u64(), layer: ptr::from_ref(self).addr() }
    }

    #[inline(always)]
    fn is_on(&self) -> bool {
        self.domain.is_none_or(Domain::is_enabled)
    }

    /// None if the layer has no domain of its own, and the target's domain is not chosen.
    #[inline(always)]
    pub(super) fn known(
        &self,
        metadata: &'static Metadata<'static>,
        is_unnamed: bool,
    ) -> Option<&'static Known> {
        // `rangemark attach` reaches a process only through a switch.
        static SPANS: Domain = Domain::new("tracing", "RANGEMARK_SPANS");
        let known = Source { metadata, domain: self.domain, is_unnamed }.known();
        (self.domain.is_some() || SPANS.is_enabled() || !known.is_left_out).then_some(known)
    }

    /// Gives `work` a span as the collector takes it, unless it is left out.
    pub(super) fn with_event<R>(
        &self,
        metadata: &'static Metadata<'static>,
        values: Option<&Values>,
        work: impl FnOnce(&table::Event<'_>) -> R,
    ) -> Option<R> {
        let key = if is_marker(metadata) { NAME_FIELD } else { self.name_field };
        let name = values.and_then(|values| values.text(key));
        let site = &self.known(metadata, name.is_some())?.site;
        let fields = Vec::from_iter(values.into_iter().flat_map(Values::fields));
        let name = name.map_or(Text::NONE, |name| Text::new(name.as_bytes()));
        Some(work(&table::Event::new(site, name, &fields)))
    }

    /// For a span that is not plain, or has fields.
    #[inline(never)]
    fn store<S: for<'a> LookupSpan<'a>>(
        &self,
        attributes: &Attributes<'_>,
        span: SpanRef<'_, S>,
        known: &'static Known,
    ) {
        if !attributes.fields().is_empty() {
            let mut values = Values::default();
            attributes.record(&mut values);
            span.extensions_mut().replace(values);
        }
        let names_parent = !attributes.is_contextual();
        if names_parent || !known.is_plain() {
            self.share(&span, known, names_parent);
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for GpuLayer {
    #[inline]
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let (metadata, key) = (attributes.metadata(), self.key(id));
        let Some(known) = self.is_on().then(|| self.known(metadata, false)).flatten() else {
            return;
        };
        let is_plain = known.is_plain() && attributes.is_contextual();
        key.set_entered(false);
        if is_plain && is_marker(metadata) {
            local().newest.set((key, None));
        } else if is_plain && attributes.fields().is_empty() {
            local().newest.set((key, Some(&known.site)));
        } else if let Some(span) = context.span(id) {
            self.store(attributes, span, known);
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
        let is_on = self.is_on();
        // Within a range, an entry while off is kept too, so that its exit ends no other entry.
        if !is_on && local.ordinary.find(|_| Some(())).is_none() {
            return;
        }
        let by_another_layer = |open: &Ordinary| {
            Some(open.key.span == key.span && open.key.layer != key.layer && open.token != 0)
        };
        if local.is_in_marker()
            || (super::are_several() && local.ordinary.find(by_another_layer) == Some(true))
            || !local.ordinary.make_room()
        {
            return;
        }
        let (token, edits) = match local.newest.replace((key, None)) {
            _ if !is_on => (0, NO_FIELDS),
            (newest, Some(site)) if newest == key => {
                key.set_entered(true);
                ((markers().begin)(site), NO_FIELDS)
            }
            _ => (context.span(id).and_then(|span| self.enter_stored(span, key)))
                .unwrap_or((0, NO_FIELDS)),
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
        let open = local.ordinary.take(|open| open.key == key);
        let Some(open) = open.filter(|open| open.token != 0) else { return };
        local.newest.set((key, None));
        if (open.edits != NO_FIELDS || !open.counters.is_empty())
            && let Some(span) = context.span(id)
        {
            return end_stored(span, open);
        }
        (markers().end)(open.token);
    }

    fn on_event(&self, tracing_event: &Event<'_>, _: Context<'_, S>) {
        let metadata = tracing_event.metadata();
        if !self.events_as_marks || is_marker(metadata) || !self.is_on() {
            return;
        }
        let Some(Known { site, .. }) = self.known(metadata, true) else { return };
        let mut values = Values::default();
        tracing_event.record(&mut values);
        let message = values.take_message();
        let name = Text::new(message.as_deref().unwrap_or(metadata.name()).as_bytes());
        let fields: Vec<_> = values.fields().collect();
        (markers().deliver)(Action::Mark, &table::Event::new(site, name, &fields));
    }
}
