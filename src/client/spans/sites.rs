//! The sites of ordinary spans and events, each made at its first use.

use super::callsite::is_marker;
use crate::Domain;
use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU32, Ordering::*};
use rangemark_abi::field::Text;
use rangemark_abi::site::{Site, UNNAMED};
use tracing_core::Metadata;

/// What a site is made from.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub(super) metadata: &'static Metadata<'static>,
    /// If None, the target names the domain.
    pub(super) domain: Option<&'static Domain>,
    /// Whether each call brings its name.
    pub(super) is_unnamed: bool,
}

pub(super) struct Known {
    source: Source,
    pub(super) site: Site<'static>,
    /// Whether `RANGEMARK_DOMAINS` is set and leaves the site's domain out.
    pub(super) is_left_out: bool,
    /// How many of the site's spans have been entered at most once, and were no parent by name.
    plain_spans: AtomicU32,
    next: *mut Known,
}

/// After this many plain spans and no other, a site's spans keep no state.
const ENOUGH: u32 = 256;
const NEVER_PLAIN: u32 = u32::MAX;

impl Known {
    #[inline(always)]
    pub(super) fn is_plain(&self) -> bool {
        self.plain_spans.load(Relaxed) == ENOUGH
    }

    pub(super) fn note_span(&self, was_plain: bool) {
        let next = |count| match was_plain {
            true => (count < ENOUGH).then(|| count + 1),
            false => (count != NEVER_PLAIN).then_some(NEVER_PLAIN),
        };
        let _ = self.plain_spans.fetch_update(Relaxed, Relaxed, next);
    }
}

impl Source {
    #[inline(always)]
    fn key(self) -> (*const Metadata<'static>, Option<*const Domain>, bool) {
        (self.metadata, self.domain.map(ptr::from_ref), self.is_unnamed)
    }

    #[inline(always)]
    fn number(self) -> usize {
        ptr::from_ref(self.metadata).addr() / size_of::<Metadata<'_>>()
    }

    /// Goes through a small cache of the thread's.
    #[inline(always)]
    pub(super) fn known(self) -> &'static Known {
        type Line = Cell<Option<&'static Known>>;
        std::thread_local!(static CACHE: [Line; 64] = const { [const { Cell::new(None) }; 64] });
        let cached = CACHE.with(|cache| cache[self.number() % 64].get());
        cached.filter(|known| known.source.key() == self.key()).unwrap_or_else(|| {
            let known = self.look_up();
            CACHE.with(|cache| cache[self.number() % 64].set(Some(known)));
            known
        })
    }

    #[cold]
    fn look_up(self) -> &'static Known {
        // A list that only grows needs no lock, which a fork could leave held.
        static LISTS: [AtomicPtr<Known>; 256] = [const { AtomicPtr::new(ptr::null_mut()) }; 256];
        let (list, metadata) = (&LISTS[self.number() % 256], self.metadata);
        // SAFETY: the lists have only what has been leaked.
        let follow = |link: *mut Known| unsafe { link.as_ref::<'static>() };
        let mut all = core::iter::successors(follow(list.load(Acquire)), |one| follow(one.next));
        all.find(|known| known.source.key() == self.key()).unwrap_or_else(|| {
            let of_marker = metadata.module_path().filter(|_| is_marker(metadata));
            let chosen = of_marker.or(self.domain.map(|domain| domain.name));
            let domain = chosen.unwrap_or(metadata.target()).as_bytes();
            let flags = if self.is_unnamed { UNNAMED } else { 0 };
            let mut site = Site::new(domain, metadata.name().as_bytes(), flags);
            site.file = metadata.file().map_or(Text::NONE, |file| Text::new(file.as_bytes()));
            site.line = metadata.line().unwrap_or(0);
            let is_left_out =
                chosen.is_none() && rangemark_sys::env::names_domain(domain) == Some(false);
            let (plain_spans, next) = (AtomicU32::new(0), list.load(Acquire));
            let known = Known { source: self, site, is_left_out, plain_spans, next };
            let known = rangemark_sys::heap::leak(known);
            list.store(known, Release);
            known
        })
    }
}
