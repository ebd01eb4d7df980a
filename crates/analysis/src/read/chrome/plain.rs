//! The events of any tool: complete, begin and end, async and instant. An event's category is its domain.
//!
//! Arguments can hold anything, so only `flops`, `bytes` and the one that `--by` names are read.

use super::Taken;
use super::event::{Details, Event};
use crate::coverage::Anomaly;
use crate::event::{Origin, Value};
use crate::feed::Feed;
use crate::read::trace::{NEVER, Name, Shape, Span, ThreadId, Trace, cached};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

/// The domain of events that have no category.
const DOMAIN: &str = "chrome";
/// The first of the numbers that stand for threads, one for each id of async events.
const FIRST_TRACK: u32 = 1 << 31;

pub(super) struct Plain {
    trace: Trace,
    names: HashMap<Box<[u8]>, Name>,
    key: Vec<u8>,
    /// What has begun and not ended.
    open: IndexMap<ThreadId, Vec<Span>, RandomState>,
    /// By category and id. Async events that share both nest, whichever threads they are on.
    tracks: HashMap<Box<[u8]>, u32>,
    /// The process that last began an event on each track. Another process may end the event.
    beginners: HashMap<u32, u32>,
    taken: u64,
    unknown: u64,
    ends_without_begin: u64,
}

impl Plain {
    pub(super) fn new(trace: Trace) -> Self {
        let (names, key, open, tracks, beginners) = Default::default();
        Self {
            trace,
            names,
            key,
            open,
            tracks,
            beginners,
            taken: 0,
            unknown: 0,
            ends_without_begin: 0,
        }
    }

    /// How many events this reader has been given.
    pub(super) fn count(&self) -> u64 {
        self.taken + self.unknown
    }

    fn set_key(&mut self, event: &Event<'_>, rest: &[u8]) {
        self.key.clear();
        [&event.category.0[..], &[0], rest]
            .iter()
            .for_each(|part| self.key.extend_from_slice(part));
    }

    fn name(&mut self, event: &Event<'_>, feed: &mut Feed) -> Name {
        self.set_key(event, &event.name.0);
        cached(&mut self.names, &self.key, |key| {
            let (category, name) = key.split_once('\0').unwrap_or_default();
            self.trace.name(if category.is_empty() { DOMAIN } else { category }, name, feed)
        })
    }

    /// The number of the event's list of fields, or 0 if the event has no fields.
    fn fields(&mut self, event: &Event<'_>, text: &[u8], feed: &mut Feed) -> u32 {
        if !event.arguments.has_amounts
            && event.arguments.bytes.is_none()
            && feed.names.by.is_none()
        {
            return 0;
        }
        let (details, by) = (Details::of(text), feed.names.by.as_deref());
        let field = |key| Some((key, details.field(key)?));
        let amounts = ["flops", "bytes"].into_iter().filter_map(field);
        let amounts = amounts.filter(|(_, value)| matches!(value, Value::Number(_)));
        self.trace.fields(by.and_then(field).into_iter().chain(amounts))
    }

    #[inline]
    pub(super) fn take(&mut self, event: &Event<'_>, text: &[u8], feed: &mut Feed) -> Taken {
        let thread = match event.phase {
            0 => return Ok(()),
            b'X' | b'B' | b'E' | b'i' | b'I' | b'R' => event.thread,
            b'b' | b'e' | b'n' | b'S' | b'F' => {
                self.set_key(event, event.id.map_or("", |id| id.get()).as_bytes());
                let next = FIRST_TRACK | self.tracks.len() as u32;
                cached(&mut self.tracks, &self.key, |_| next)
            }
            _ => {
                self.unknown += 1;
                return Ok(());
            }
        };
        let (start, id) = (event.start_ns()?, (event.pid.number, thread));
        let (end, shape) = match event.phase {
            b'X' => (event.ns()?.map_or(NEVER, |ns| start.saturating_add(ns)), Shape::Unstated),
            b'B' | b'b' | b'S' | b'E' | b'e' | b'F' => (NEVER, Shape::Unstated),
            _ => (start, Shape::Mark),
        };
        self.taken += 1;
        let fields = self.fields(event, text, feed);
        if let b'E' | b'e' | b'F' = event.phase {
            // An async event names the event that it ends.
            let label = (event.phase != b'E' && !event.name.0.is_empty())
                .then(|| self.name(event, feed).label);
            let is_its_own = self.open.get(&id).is_some_and(|open| !open.is_empty())
                || event.id.is_some_and(|id| id.get().contains("\"local\""));
            let id = self
                .beginners
                .get(&thread)
                .filter(|_| !is_its_own)
                .map_or(id, |&pid| (pid, thread));
            let open = self.open.entry(id).or_default();
            let is_it =
                |span: &Span| span.start <= start && label.is_none_or(|label| label == span.label);
            match open.iter().rposition(is_it).map(|place| open.remove(place)) {
                Some(span) => {
                    self.trace.add_span(id, Span { end: start, ..span }.with_fields(fields))
                }
                None => self.ends_without_begin += 1,
            }
            return Ok(());
        }
        let span = Span::new([start, end], self.name(event, feed), shape)
            .with_fields(fields)
            .numbered(self.taken);
        self.beginners.extend(matches!(event.phase, b'b' | b'S').then_some((thread, id.0)));
        match event.phase {
            b'B' | b'b' | b'S' => self.open.entry(id).or_default().push(span),
            _ => self.trace.add_span(id, span),
        }
        Ok(())
    }

    pub(super) fn finish(mut self, origin: &Origin, feed: &mut Feed) -> Trace {
        for (id, spans) in self.open {
            spans.into_iter().for_each(|span| self.trace.add_span(id, span));
        }
        feed.coverage.count(Anomaly::UnknownEvent, self.unknown);
        feed.coverage.count(Anomaly::EndWithoutBegin, self.ends_without_begin);
        (self.trace.origin, self.trace.rounding_ns) = (origin.clone(), super::ROUNDING_NS);
        self.trace
    }
}
