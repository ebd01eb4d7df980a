//! From a client's [`Site`] to the collector's entry for it, which the site then remembers.

use super::ranges::Marker;
use super::thread::Thread;
use crate::names::{self, Entry};
use crate::shapes::Shape;
use crate::tallies;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use rangemark_abi::site::{FOREIGN, Site, UNNAMED};
use rangemark_abi::table::{Event, MAX_NAME};

#[inline(always)]
pub(super) fn known(site: &Site<'_>) -> Option<&'static Entry> {
    // SAFETY: only `register` stores the pointer, and entries are never freed.
    unsafe { site.known.load(Acquire).cast::<Entry>().as_ref() }
}

#[inline(always)]
pub(super) fn shape(site: &Site<'_>) -> Option<&'static Shape> {
    // SAFETY: only `begin_with` stores the pointer, and shapes are never freed.
    unsafe { site.shape.load(Acquire).cast::<Shape>().as_ref() }
}

fn source<'a>(site: &Site<'a>) -> Option<(&'a [u8], u32)> {
    Some((site.file.get()?, site.line))
}

impl Thread {
    /// An unnamed site's entry is called `(null)`, and only gives the domain.
    #[inline(always)]
    pub(super) fn entry(&mut self, site: &Site<'_>) -> Option<&'static Entry> {
        known(site).or_else(|| self.unmetered(|thread| thread.register(site)))
    }

    #[cold]
    fn register(&mut self, site: &Site<'_>) -> Option<&'static Entry> {
        let domain = if site.flags & FOREIGN != 0 {
            super::fast_path::forbid_only_roctx();
            names::foreign_domain(site.domain.bytes())?
        } else {
            let is_recorded = self.outputs.is_recording() || crate::window::has_ever_opened();
            if !(self.sinks.any() || is_recorded)
                && super::lifecycle::hub().is_none_or(|hub| hub.is_heard.swap(1, Relaxed) == 0)
            {
                rangemark_sink::say_that_nothing_listens(site.domain.bytes());
            }
            names::domain(site.domain.bytes()).inspect(|it| self.sinks.introduce(&it.label))?
        };
        let entry = if site.flags & UNNAMED != 0 {
            names::literal(domain, b"(null)")?
        } else {
            let entry = match site.name_of {
                None => names::literal(domain, site.name.bytes()),
                Some(_) => site.with_name(|name| names::literal(domain, name)),
            }?;
            entry.label_for_sinks().inspect(|label| self.sinks.introduce(label));
            source(site).inspect(|&source| entry.locate(source, true));
            entry
        };
        site.known.store(ptr::from_ref(entry).cast_mut().cast(), Release);
        Some(entry)
    }

    #[inline(always)]
    pub(super) fn marker<'a>(&mut self, event: &Event<'a>) -> Option<Marker<'a>> {
        Some(Marker {
            site: self.entry(event.site)?,
            name: event.name.get().map(|name| tallies::truncated(name, MAX_NAME)),
            fields: event.fields(),
            style: event.site.style,
            source: source(event.site),
        })
    }
}
