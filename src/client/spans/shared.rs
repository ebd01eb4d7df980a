//! Spans that are entered more than once, or are the parents of spans on other threads.
//!
//! Such a span has to keep its path and its call, which costs as much as the span itself. Every span does,
//! until its site has shown that it has no need to. Should a later span of that site turn out to be
//! shared all the same, its first entry is its call, and its path is worked out from its ancestors.

use super::callsite::is_marker;
use super::forward::{markers, send_late};
use super::open::{Key, NO_FIELDS, SHARED, local};
use super::sites::Known;
use super::values::Values;
use crate::GpuLayer;
use crate::client::join::{for_marker, published};
use core::ptr;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use rangemark_abi::table::{Action, Event, Path, Span};
use tracing_subscriber::registry::{ExtensionsMut, LookupSpan, SpanRef};

pub(super) struct Shared {
    span: Span,
    known: &'static Known,
    /// False if the span was first entered before this state was made.
    is_call: bool,
    names_parent: bool,
    /// Whether another span or thread has asked for its path.
    is_lent: bool,
    /// How many of the span's values had been set when the collector last got them.
    edits: u64,
}

// SAFETY: a path and a site are never freed, and any thread may use them.
unsafe impl Send for Shared {}
// SAFETY: likewise.
unsafe impl Sync for Shared {}

impl Drop for Shared {
    fn drop(&mut self) {
        published().inspect(|table| (table.close_span)(&self.span));
        self.known.note_span(self.span.entries <= 1 && !self.is_lent && self.is_call);
    }
}

impl Shared {
    fn new(known: &'static Known, path: Path) -> Self {
        let span = Span { path, ..Span::default() };
        Self { span, known, is_call: true, names_parent: false, is_lent: false, edits: 0 }
    }

    /// Ends an entry.
    pub(super) fn exit(extensions: &mut ExtensionsMut<'_>, token: u64) -> Option<()> {
        let edits =
            extensions.get_mut::<Self>().filter(|it| it.span.poll == token).map(|it| it.edits);
        if let Some((values, edits)) = extensions.get_mut::<Values>().zip(edits)
            && values.edits != edits
        {
            send_late(token, values);
            let edits = values.edits;
            extensions.get_mut::<Self>()?.edits = edits;
        }
        (published()?.exit_span)(&mut extensions.get_mut::<Self>()?.span, token);
        Some(())
    }
}

impl Key {
    /// Where a span that keeps no state is noted as entered. A registry's ids differ in their high bits
    /// each time that it uses a place again, so without those bits a span overwrites only a closed span's note.
    #[inline(always)]
    fn note(self) -> &'static AtomicU64 {
        static ENTERED: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; 4096];
        &ENTERED[((self.span << 13).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 52) as usize]
    }

    #[inline(always)]
    pub(super) fn set_entered(self, is_entered: bool) {
        self.note().store(if is_entered { self.span } else { 0 }, Relaxed);
    }
}

/// Within `parent`, or else within this thread's path.
fn path_within(event: &Event<'_>, parent: Option<Path>) -> Path {
    // SAFETY: paths come only from the collector.
    for_marker(event.site.domain.bytes())
        .map_or(ptr::null(), |table| unsafe { (table.span_path)(event, parent.as_ref()) })
}

impl GpuLayer {
    fn path<S: for<'a> LookupSpan<'a>>(&self, span: &SpanRef<'_, S>, parent: Option<Path>) -> Path {
        let extensions = span.extensions();
        self.with_event(span.metadata(), extensions.get(), |event| path_within(event, parent))
            .or(parent)
            .unwrap_or(ptr::null())
    }

    /// The path that a span lends to another thread, or to a span that names it as its parent.
    fn lend<S: for<'a> LookupSpan<'a>>(&self, span: &SpanRef<'_, S>) -> Path {
        span.scope().from_root().fold(ptr::null(), |parent, each| {
            let mut extensions = each.extensions_mut();
            let kept = extensions.get_mut::<Shared>().map(|shared| {
                shared.is_lent |= each.id() == span.id();
                shared.span.path
            });
            drop(extensions);
            if kept.is_none() && each.id() == span.id() {
                self.known(each.metadata(), false).inspect(|known| known.note_span(false));
            }
            kept.filter(|path| !path.is_null()).unwrap_or_else(|| self.path(&each, Some(parent)))
        })
    }

    /// Gives a new span its state. One that `names_parent` may name none, and is then outermost.
    pub(super) fn share<S: for<'a> LookupSpan<'a>>(
        &self,
        span: &SpanRef<'_, S>,
        known: &'static Known,
        names_parent: bool,
    ) {
        let parent =
            names_parent.then(|| span.parent().map_or(ptr::null(), |parent| self.lend(&parent)));
        let mut shared = Shared::new(known, self.path(span, parent));
        shared.names_parent = parent.is_some();
        span.extensions_mut().replace(shared);
    }

    /// Any entry but the first of a span that has just been made. Gives its token and its count of edits.
    #[inline(never)]
    pub(super) fn enter_stored<S: for<'a> LookupSpan<'a>>(
        &self,
        span: SpanRef<'_, S>,
        key: Key,
    ) -> Option<(u64, u64)> {
        let metadata = span.metadata();
        if is_marker(metadata) {
            let path = (!local().is_inside(&span.id())).then(|| self.lend(&span))?;
            // SAFETY: the path came from the collector.
            return Some((unsafe { (markers().enter)(path) }, NO_FIELDS));
        }
        let known = self.known(metadata, false)?;
        let is_at_home = span.parent().is_none_or(|parent| local().is_inside(&parent.id()));
        let state = span
            .extensions()
            .get::<Shared>()
            .map(|it| (it.span.entries, it.span.path, it.names_parent));
        let path = match state {
            Some((0, _, false)) if is_at_home => self.path(&span, None),
            Some((_, path, _)) if !path.is_null() => path,
            Some(_) if is_at_home => self.path(&span, None),
            None if key.note().load(Relaxed) != key.span && is_at_home && known.is_plain() => {
                key.set_entered(true);
                return self.begin(&span);
            }
            None if key.note().load(Relaxed) != key.span && is_at_home => self.path(&span, None),
            _ => self.lend(&span),
        };
        let mut extensions = span.extensions_mut();
        let mut shared = extensions.remove::<Shared>().unwrap_or_else(|| {
            let mut shared = Shared::new(known, path);
            shared.is_call = key.note().load(Relaxed) != key.span;
            shared
        });
        let values = extensions.get_mut::<Values>().map(|values| &*values);
        if shared.span.handle == 0 {
            (shared.span.path, shared.edits) = (path, values.map_or(0, |values| values.edits));
        }
        shared.span.entries += 1;
        let token = published().filter(|_| !path.is_null()).and_then(|table| {
            // SAFETY: the path came from this table.
            let enter = |event: &Event<'_>| unsafe {
                (table.enter_span)(&mut shared.span, event, shared.is_call)
            };
            self.with_event(metadata, values, enter)
        });
        extensions.insert(shared);
        drop(extensions);
        token.map(|token| (token, SHARED)).or_else(|| self.begin(&span))
    }

    /// Begins an ordinary range.
    fn begin<S: for<'a> LookupSpan<'a>>(&self, span: &SpanRef<'_, S>) -> Option<(u64, u64)> {
        let extensions = span.extensions();
        let values = extensions.get::<Values>();
        let begin = |event: &Event<'_>| (markers().deliver)(Action::Begin, event);
        let token = self.with_event(span.metadata(), values, begin)?;
        Some((token, values.map_or(NO_FIELDS, |values| values.edits)))
    }
}
