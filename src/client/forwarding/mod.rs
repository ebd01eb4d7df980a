//! Without the feature `std`, a process that has no collector gets its markers sent straight to roctx and NVTX.
//!
//! Nothing is published for this, so a collector that starts later still becomes the process's, and
//! takes this copy's later markers.

mod thread;

use super::markers::{Invocation, with_name};
use super::protocol::Process;
use super::slot::{self, Loaded};
use crate::Domain;
use crate::marker::site::Site;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::*};
use rangemark_abi::table::{MAX_NAME, Table};
use rangemark_sink::{Ids, Label, Message, Sinks};
use rangemark_sys::message::say;
use rangemark_sys::text::{Shown, truncate};
use rangemark_sys::{env, heap, host, library};
use thread::Forwarder;

/// This copy has no collector that other libraries could borrow.
pub(super) const OFFERED: *const Table = ptr::null();

/// Only `librangemark.so` can answer `rangemark attach` for it.
pub(super) const ATTEND: Option<extern "C" fn()> = None;

/// Null until this copy has found that there is no collector.
static SINKS: AtomicPtr<Sinks> = AtomicPtr::new(ptr::null_mut());

/// Borrows another library's collector. If there is none, forwarding starts.
pub(super) fn collector(domain: Option<&Domain>) -> Option<*const Table> {
    borrow().or_else(|| {
        start(domain?);
        None
    })
}

/// The address in a slot holds only once its library is pinned, which also waits for a `dlopen`
/// that is still relocating it.
fn borrow() -> Option<*const Table> {
    let find = |wanted: Option<*const ()>| {
        let mut found = None;
        Loaded.for_each(&mut |slot| {
            let (place, table) = (ptr::from_ref(slot).cast(), slot.offered.load(Acquire));
            if found.is_none() && !table.is_null() && wanted.is_none_or(|wanted| wanted == place) {
                found = Some((place, table.cast_const()));
            }
        });
        found
    };
    for _ in 0..4 {
        let (place, _) = find(None)?;
        library::pin(place.cast());
        if let Some((_, table)) = find(Some(place)) {
            return Some(table);
        }
    }
    None
}

fn start(domain: &Domain) {
    let sinks = heap::leak(Sinks::find());
    if sinks.any() {
        // A tool keeps pointers into this library, and so does each thread until it exits.
        library::pin((&raw const SINKS).cast());
        thread::install();
    }
    let is_asked_to_record = env::path(c"RANGEMARK_OUTPUT").is_some();
    if (is_asked_to_record || !sinks.any()) && slot::own().has_hinted.swap(1, SeqCst) == 0 {
        match is_asked_to_record {
            true if host::is_static() => say(format_args!(
                "the ranges of \"{}\" are not recorded: the program is linked statically, so it cannot \
                 load librangemark.so",
                Shown(domain.name.as_bytes())
            )),
            true => say(format_args!(
                "recording the ranges of \"{}\" needs librangemark.so; install it, or set \
                 RANGEMARK_LIBRARY to its path",
                Shown(domain.name.as_bytes())
            )),
            false => rangemark_sink::say_that_nothing_listens(domain.name.as_bytes()),
        }
    }
    SINKS.store(sinks, Release);
}

/// A message about `RANGEMARK_LIBRARY` has named the cause, so no hint is due.
pub(super) fn note_complaint() {
    slot::own().has_hinted.store(1, SeqCst);
}

/// Whether this copy has looked for a collector, and none has been published since.
#[inline(always)]
pub(super) fn is_in_use() -> bool {
    !SINKS.load(Acquire).is_null() && slot::own().table.load(Acquire).is_null()
}

/// Runs `work` if there is a sink, and this thread is in no other marker.
#[inline(always)]
fn forward<R>(work: impl FnOnce(&mut Forwarder) -> Option<R>) -> Option<R> {
    // SAFETY: the sinks are never freed.
    thread::with(unsafe { SINKS.load(Acquire).as_ref() }.filter(|sinks| sinks.any())?, work)
}

/// A site's or a domain's name as the sinks take it, from its first use on.
pub(super) struct LabelCache(AtomicPtr<Label>);

impl LabelCache {
    pub(super) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    fn get(&self) -> Option<&'static Label> {
        // SAFETY: a label is never freed.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    fn get_or_make(&self, make: impl FnOnce() -> Option<&'static Label>) -> Option<&'static Label> {
        self.get().or_else(|| {
            let made = ptr::from_ref(make()?).cast_mut();
            let _ = self.0.compare_exchange(ptr::null_mut(), made, AcqRel, Acquire);
            self.get()
        })
    }
}

fn message<'a>(call: &Invocation<'a>, forwarder: &mut Forwarder) -> Option<Message<'a>> {
    let Site { domain, cache, .. } = call.site;
    let domain =
        domain.switch.label.get_or_make(|| forwarder.label(domain.name.as_bytes(), None, true))?;
    let make = |name: &[u8]| forwarder.label(name, Some(domain), call.name.is_none());
    let site = cache.label.get_or_make(|| with_name(call.site, make))?;
    let name = call.name.map(|name| truncate(name.as_bytes(), MAX_NAME));
    Some(Message { site, name, fields: call.fields, style: [0; 2] })
}

fn push_plain(site: &'static Label) -> u64 {
    let message = Message { site, name: None, fields: &[], style: [0; 2] };
    forward(
        #[inline(always)]
        |forwarder| forwarder.push(site, &message),
    )
    .unwrap_or(0)
}

/// The fast path of [`begin`], for a marker with no arguments that has been forwarded before.
#[inline(always)]
pub(super) fn begin_known(site: &Site) -> Option<u64> {
    let is_forwarded =
        site.domain.switch.is_plainly_on(site.level) && slot::own().table.load(Acquire).is_null();
    site.cache.label.get().filter(|_| is_forwarded).map(push_plain)
}

pub(super) fn begin(call: &Invocation<'_>) -> u64 {
    let push = |forwarder: &mut Forwarder| {
        let message = message(call, forwarder)?;
        forwarder.push(call.site.cache.label.get()?, &message)
    };
    forward(push).unwrap_or(0)
}

/// Says whether the token is one of ours. The collector's are odd.
#[inline(always)]
pub(super) fn end(token: u64) -> bool {
    #[inline(never)]
    fn pop(token: u64) {
        forward(
            #[inline(always)]
            |forwarder| forwarder.pop(token),
        );
    }
    (token & 1 == 0).then(|| pop(token)).is_some()
}

pub(super) fn mark(call: &Invocation<'_>) {
    forward(|forwarder| {
        let message = message(call, forwarder)?;
        forwarder.sinks.mark(&message, &mut forwarder.scratch);
        Some(())
    });
}

/// A range that the sinks have started.
pub(super) struct Started(&'static Label, Ids);

impl Started {
    pub(super) fn new(call: &Invocation<'_>) -> Option<Self> {
        forward(|forwarder| {
            let message = message(call, forwarder)?;
            let ids = forwarder.sinks.start(&message, &mut forwarder.scratch);
            Some(Self(call.site.cache.label.get()?, ids))
        })
    }

    /// Pushes the range for one poll.
    pub(super) fn resume(&self) -> u64 {
        push_plain(self.0)
    }

    pub(super) fn stop(self) {
        forward(|forwarder| {
            forwarder.sinks.stop(self.0, self.1);
            Some(())
        });
    }
}

impl core::fmt::Debug for Started {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.0.text.fmt(f)
    }
}
