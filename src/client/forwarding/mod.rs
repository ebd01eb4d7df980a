//! Without the feature `std`, a process that has no collector gets its markers sent straight to roctx and NVTX.
//!
//! Nothing is published for this, so a collector that starts later still becomes the process's, and
//! takes this copy's later markers.

mod thread;

use super::slot::hub;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::*};
use rangemark_abi::hub::Hub;
use rangemark_abi::site::{Site, UNNAMED};
use rangemark_abi::table::{Action, Event, MAX_NAME, Table};
use rangemark_sink::{Ids, Label, Message, Sinks};
use rangemark_sys::message::say;
use rangemark_sys::text::{Shown, truncate};
use rangemark_sys::{env, heap, host, library};
use std::boxed::Box;
use thread::Forwarder;

/// Only `librangemark.so` can answer `rangemark attach` for this copy.
pub(super) const ATTEND: *const () = ptr::null();
/// The low bits of a forwarded range's token or handle.
const TAG: u64 = 2;

struct Found {
    sinks: Sinks,
    hub: &'static Hub,
}

/// Null until this copy has found that there is no collector.
static FOUND: AtomicPtr<Found> = AtomicPtr::new(ptr::null_mut());

#[inline(always)]
fn found() -> Option<&'static Found> {
    // SAFETY: a `Found` is never freed.
    unsafe { FOUND.load(Acquire).as_ref() }
}

pub(super) fn collector() -> Option<*const Table> {
    None
}

pub(super) fn has_looked() -> bool {
    found().is_some()
}

pub(super) fn start(domain: &[u8]) {
    let found = heap::leak(Found { sinks: Sinks::find(), hub: hub() });
    if found.sinks.any() {
        // A tool keeps pointers into this library, and so does each thread until it exits.
        library::pin((&raw const FOUND).cast());
        thread::install();
    }
    let is_asked_to_record = env::has_path(c"RANGEMARK_OUTPUT");
    if (is_asked_to_record || !found.sinks.any()) && hub().is_heard.swap(1, SeqCst) == 0 {
        let domain = Shown(domain);
        match is_asked_to_record {
            true if host::is_static() => say(format_args!(
                "the ranges of \"{domain}\" are not recorded: the program is linked statically, so it cannot \
                 load librangemark.so"
            )),
            true => say(format_args!(
                "recording the ranges of \"{domain}\" needs librangemark.so; install it, or set \
                 RANGEMARK_LIBRARY to its path"
            )),
            false => rangemark_sink::say_that_nothing_listens(domain.0),
        }
    }
    FOUND.store(found, Release);
}

/// Runs `work` if there is a sink, and this thread is in no other marker.
#[inline(always)]
fn forward<R>(work: impl FnOnce(&mut Forwarder) -> Option<R>) -> Option<R> {
    thread::with(&found().filter(|found| found.sinks.any())?.sinks, work)
}

/// The site's name as the sinks take it, from its first use on.
#[inline(always)]
fn label(site: &Site<'_>) -> Option<&'static Label> {
    // SAFETY: only `deliver` stores the pointer, and a label is never freed.
    unsafe { site.label.load(Acquire).cast::<Label>().as_ref() }
}

#[inline(never)]
fn push_plain(site: &'static Label) -> u64 {
    let message = Message { site, name: None, fields: &[], style: [0; 2] };
    forward(
        #[inline(always)]
        |forwarder| forwarder.push(site, &message),
    )
    .unwrap_or(0)
}

/// The fast path, for a marker with no arguments that has been forwarded before.
#[inline(always)]
pub(super) fn begin_known(site: &Site<'_>) -> Option<u64> {
    let is_forwarded = found()?.hub.table.load(Relaxed).is_null();
    label(site).filter(|_| is_forwarded).map(push_plain)
}

/// A range that the sinks have started.
struct Started(&'static Label, Ids);

pub(super) fn deliver(action: Action, event: &Event<'_>) -> u64 {
    let deliver = |forwarder: &mut Forwarder| {
        if label(event.site).is_none() {
            let domain = forwarder.domain(event.site.domain.bytes())?;
            let is_literal = event.site.flags & UNNAMED == 0;
            let made =
                event.site.with_name(|name| forwarder.label(name, Some(domain), is_literal))?;
            event.site.label.store(ptr::from_ref(made).cast_mut().cast(), Release);
        }
        let (site, name) =
            (label(event.site)?, event.name.get().map(|name| truncate(name, MAX_NAME)));
        let message = Message { site, name, fields: event.fields(), style: [0; 2] };
        match action {
            Action::Begin | Action::Push => forwarder.push(site, &message),
            Action::Start => {
                let started =
                    Started(site, forwarder.sinks.start(&message, &mut forwarder.scratch));
                Some(Box::into_raw(Box::new(started)).expose_provenance() as u64 | TAG)
            }
            Action::Mark => (forwarder.sinks.mark(&message, &mut forwarder.scratch), None).1,
            Action::Launch => None,
        }
    };
    forward(deliver).unwrap_or(0)
}

/// Says whether the token is one of ours.
#[inline(always)]
pub(super) fn end(token: u64) -> bool {
    let pop = || {
        forward(
            #[inline(always)]
            |forwarder| forwarder.pop(token),
        )
    };
    (token & 7 == TAG).then(pop).is_some()
}

fn started(handle: u64) -> Option<*mut Started> {
    (handle & 7 == TAG).then(|| ptr::with_exposed_provenance_mut((handle - TAG) as usize))
}

/// None unless the handle is one of ours.
///
/// # Safety
/// The range has not been stopped.
pub(super) unsafe fn stop(handle: u64) -> Option<()> {
    // SAFETY: the caller's promise, and the handle came from a box.
    let Started(site, ids) = *unsafe { Box::from_raw(started(handle)?) };
    forward(|forwarder| {
        forwarder.sinks.stop(site, ids);
        Some(())
    });
    Some(())
}

/// Pushes the range for one poll.
///
/// # Safety
/// As for [`stop`].
pub(super) unsafe fn resume(handle: u64) -> Option<u64> {
    // SAFETY: the caller's promise.
    Some(push_plain(unsafe { (*started(handle)?).0 }))
}
