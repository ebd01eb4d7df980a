//! From a site that is on to a call of the collector's table.
//!
//! The inline functions are compiled into the marked function, and only test and call.

use super::formatted::Formatted;
use super::join::{self, collector, table, table_if_any};
use super::preserve::preserving;
use super::{captured, fallback, function_name};
use crate::Domain;
use crate::marker::site::{Name, Site, rarely};
use core::ffi::c_void;
use core::fmt::Arguments;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::*};
use rangemark_abi::field::{Field, Text};
use rangemark_abi::table::{self, Event};

#[cfg(feature = "layer")]
use super::spans;

/// A token of the collector, a capture or the forwarder, or a multiple of 8.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token(pub(super) u64);

impl Token {
    pub(crate) const NONE: Self = Self(0);

    #[inline(always)]
    pub(crate) fn is_live(self) -> bool {
        self.0 & 7 != 0
    }
}

/// What a site remembers from its first use.
pub(crate) struct SiteCache {
    /// The collector's site.
    name: AtomicPtr<c_void>,
    #[cfg_attr(feature = "std", expect(dead_code, reason = "only forwarding has labels"))]
    pub(super) label: fallback::LabelCache,
    #[cfg(feature = "layer")]
    pub(super) callsite: spans::CallsiteCache,
}

impl SiteCache {
    pub(crate) const fn new() -> Self {
        Self {
            name: AtomicPtr::new(ptr::null_mut()),
            label: fallback::LabelCache::new(),
            #[cfg(feature = "layer")]
            callsite: spans::CallsiteCache::new(),
        }
    }
}

/// The site's name as written, or the function's path.
pub(super) fn with_name<R>(site: &Site, work: impl FnOnce(&[u8]) -> R) -> R {
    match site.name {
        Name::Written(name) => work(name.as_bytes()),
        Name::Function(type_name) => work(function_name::from_type_name(type_name()).as_bytes()),
    }
}

/// The collector's site for a literal name, or with none for the names made at run time.
/// `is_heard` says that the caller has a listener of its own.
pub(super) fn look_up(domain: &Domain, name: Text<'_>, is_heard: bool) -> table::Name {
    let table = table();
    let is_heard = is_heard || join::has_hinted();
    #[cfg(feature = "layer")]
    let is_heard = is_heard || spans::is_wanted();
    let flags = if is_heard { table::HAS_LISTENER } else { 0 };
    // SAFETY: both texts are live.
    unsafe { (table.site)(Text::new(domain.name.as_bytes()), name, flags) }
}

#[cold]
fn register(site: &Site, is_formatted: bool) -> table::Name {
    let name = if is_formatted {
        look_up(site.domain, Text::NONE, false)
    } else {
        with_name(site, |name| look_up(site.domain, Text::new(name), false))
    };
    site.cache.name.store(name.cast_mut(), Release);
    name
}

/// A marker that is on, with its arguments.
pub(super) struct Invocation<'a> {
    pub(super) site: &'static Site,
    pub(super) name: Option<&'a str>,
    pub(super) fields: &'a [Field<'a>],
    /// Whether `name` is a literal after all, such as one with doubled braces.
    is_literal: bool,
}

impl<'a> Invocation<'a> {
    #[inline(always)]
    pub(super) fn unformatted(site: &'static Site, fields: &'a [Field<'a>]) -> Self {
        Self { site, name: None, fields, is_literal: false }
    }

    #[inline(always)]
    pub(super) fn event(&self) -> Event<'a> {
        let mut name = self.name.map_or(Text::NONE, |name| Text::new(name.as_bytes()));
        let site = match self.site.cache.name.load(Acquire).cast_const() {
            _ if self.is_literal => {
                look_up(self.site.domain, core::mem::replace(&mut name, Text::NONE), false)
            }
            unknown if unknown.is_null() => register(self.site, self.name.is_some()),
            known => known,
        };
        let (file, line) =
            (Text::new(self.site.location.file().as_bytes()), self.site.location.line());
        Event { file, line, ..Event::new(site, name, self.fields) }
    }
}

#[cold]
#[inline(never)]
pub(super) fn formatted<R>(
    site: &'static Site,
    name: Arguments<'_>,
    fields: &[Field<'_>],
    work: impl FnOnce(&Invocation<'_>) -> R,
) -> R {
    let mut text = Formatted::new();
    // Only a `Display` can fail, and then the text so far is all there is.
    let _ = core::fmt::write(&mut text, name);
    work(&Invocation {
        site,
        name: Some(text.as_str()),
        fields,
        is_literal: name.as_str().is_some(),
    })
}

/// The highest level that is on.
#[inline]
pub fn level(domain: &'static Domain) -> u8 {
    domain.switch.level(domain.variable)
}

extern "C" fn check(site: &'static Site) -> u64 {
    (level(site.domain) >= site.level).into()
}

#[inline(always)]
pub(crate) fn is_on(site: &'static Site) -> bool {
    preserving!(fn call(site: &'static Site as *const Site) -> u64 = check);
    site.domain.switch.is_plainly_on(site.level) || call(site) != 0
}

#[inline(always)]
pub(crate) fn begin(site: &'static Site) -> Token {
    extern "C" fn callee(site: &'static Site) -> u64 {
        match site.domain.switch.is_plainly_on(site.level) {
            true => deliver(site),
            false => in_window(site),
        }
    }
    #[inline(never)]
    extern "C" fn in_window(site: &'static Site) -> u64 {
        if site.domain.switch.settled_level() >= Some(site.level) {
            deliver(site)
        } else {
            in_full(site)
        }
    }
    #[inline(always)]
    fn deliver(site: &'static Site) -> u64 {
        let name = site.cache.name.load(Acquire);
        let Some(table) = join::joined().filter(|_| !name.is_null()) else {
            return uncollected(site);
        };
        #[cfg(feature = "layer")]
        if spans::is_wanted() {
            return with_span(site, name);
        }
        // SAFETY: the name came from this table.
        unsafe { (table.begin)(name) }
    }
    #[inline(never)]
    extern "C" fn uncollected(site: &'static Site) -> u64 {
        fallback::begin_known(site).unwrap_or_else(|| in_full(site))
    }
    #[cfg(feature = "layer")]
    #[inline(never)]
    extern "C" fn with_span(site: &'static Site, name: table::Name) -> u64 {
        // SAFETY: as above.
        spans::begin_bare(site, || unsafe { (table().begin)(name) })
            .unwrap_or_else(|| in_full(site))
    }
    #[inline(never)]
    extern "C" fn in_full(site: &'static Site) -> u64 {
        if check(site) == 0 { 0 } else { begin_call(&Invocation::unformatted(site, &[])) }
    }
    preserving!(fn call(site: &'static Site as *const Site) -> u64 = callee);
    Token(call(site))
}

impl Invocation<'_> {
    /// Gives the marker to the capture that this thread is in, if any.
    #[inline(always)]
    pub(super) fn offer<R>(&self, take: fn(&Invocation<'_>) -> Option<R>) -> Option<R> {
        if self.site.domain.switch.is_settled() { None } else { take(self) }
    }

    /// Begins the range in the collector, or else in the sinks.
    #[inline(always)]
    pub(super) fn begin(&self) -> u64 {
        let Some(table) = collector(self.site.domain) else { return fallback::begin(self) };
        // Only an event tells the collector where a site stands.
        let is_known = !self.site.cache.name.load(Relaxed).is_null();
        let event = self.event();
        // SAFETY: the event's site came from this table, and the rest is borrowed from `self`.
        unsafe {
            if is_known && self.name.is_none() && self.fields.is_empty() {
                (table.begin)(event.site)
            } else {
                (table.begin_with)(&event)
            }
        }
    }
}

#[inline(never)]
extern "C" fn begin_call(call: &Invocation<'_>) -> u64 {
    if let Some(token) = call.offer(captured::begin) {
        return token;
    }
    #[cfg(feature = "layer")]
    if spans::is_wanted() {
        return spans::begin(call);
    }
    call.begin()
}

#[inline(always)]
pub(crate) fn begin_with(
    site: &'static Site,
    name: Option<Arguments<'_>>,
    fields: &[Field<'_>],
) -> Token {
    extern "C" fn callee(call: &Invocation<'_>) -> u64 {
        let name = call.site.cache.name.load(Acquire);
        let is_plain =
            !name.is_null() && call.site.domain.switch.is_settled() && !cfg!(feature = "layer");
        let Some(table) = join::joined().filter(|_| is_plain) else { return begin_call(call) };
        // SAFETY: the name came from this table, and the fields are borrowed. The site's first event
        // has said where it stands.
        unsafe { (table.begin_with)(&Event::new(name, Text::NONE, call.fields)) }
    }
    preserving!(fn call(call: &Invocation<'_> as *const Invocation<'_>) -> u64 = callee);
    Token(match name {
        None => call(&Invocation::unformatted(site, fields)),
        Some(name) => formatted(site, name, fields, |call| begin_call(call)),
    })
}

#[inline(always)]
pub(crate) fn end(token: Token) {
    extern "C" fn callee(token: u64) {
        let is_collectors = token & 1 == 1 && !captured::owns(token) && !cfg!(feature = "layer");
        match join::joined().filter(|_| is_collectors) {
            Some(table) => (table.end)(token),
            None => in_full(token),
        }
    }
    #[inline(never)]
    extern "C" fn in_full(token: u64) {
        if captured::owns(token) {
            return captured::end(token);
        }
        if fallback::end(token) {
            return;
        }
        (table().end)(token);
        #[cfg(feature = "layer")]
        spans::leave(token);
    }
    preserving!(fn call(token: u64 as u64) = callee);
    if token.is_live() {
        rarely();
        call(token.0);
    }
}

extern "C" fn mark_call(call: &Invocation<'_>) {
    if call.offer(|_| captured::Path::current()).is_some() {
        return;
    }
    let Some(table) = collector(call.site.domain) else { return fallback::mark(call) };
    // SAFETY: as in `Invocation::begin`.
    unsafe { (table.mark)(&call.event()) };
    #[cfg(feature = "layer")]
    spans::emit_event(call);
}

#[inline(always)]
pub(crate) fn mark(site: &'static Site, name: Option<Arguments<'_>>, fields: &[Field<'_>]) {
    preserving!(fn call(call: &Invocation<'_> as *const Invocation<'_>) = mark_call);
    match name {
        None => call(&Invocation::unformatted(site, fields)),
        Some(name) => formatted(site, name, fields, |call| mark_call(call)),
    }
}

pub(crate) fn flush() {
    (table_if_any().flush)();
}
