//! The table's functions for a [`Span`]: a started range whose entries are its polls.
//!
//! Only one entry at a time is a poll. The entries that overlap with it are contexts that keep their time.

use super::ranges::dropped;
use super::thread;
use crate::names::{self, Entry};
use crate::outputs::Outputs;
use core::ptr;
use rangemark_abi::table::{Event, Path, Span};

/// # Safety
/// The path is null or came from this table, whose entries are never freed.
unsafe fn entry(path: Path) -> &'static Entry {
    // SAFETY: the caller's promise.
    unsafe { path.cast::<Entry>().as_ref() }.unwrap_or(&names::ROOT)
}

pub(super) unsafe extern "C" fn path(event: &Event<'_>, parent: Option<&Path>) -> Path {
    let path = thread::with(|thread| {
        Outputs::get().filter(|outputs| outputs.is_recording())?;
        let marker = thread.marker(event)?;
        thread.unmetered(|thread| {
            // SAFETY: the table's contract.
            let parent = parent.map(|&path| unsafe { entry(path) });
            names::path(parent.or_else(|| thread.stack.path())?, thread.site_of(&marker)?)
        })
    });
    path.map_or(ptr::null(), |entry| ptr::from_ref(entry).cast())
}

pub(super) unsafe extern "C" fn enter(span: &mut Span, event: &Event<'_>, is_call: bool) -> u64 {
    // SAFETY: the table's contract.
    let path = unsafe { entry(span.path) };
    thread::with(|thread| {
        let Some(marker) = thread.marker(event) else { return dropped() };
        if is_call && span.handle == 0 {
            span.handle = thread.start_span(&marker, path);
        }
        let handle = Some(span.handle).filter(|&handle| handle != 0 && span.poll == 0);
        let token = thread.open_poll(&marker, path, handle, true);
        if handle.is_some() {
            span.poll = token;
        }
        token
    })
}

pub(super) extern "C" fn exit(span: &mut Span, token: u64) {
    thread::with(|thread| {
        span.last_exit = thread.stream.clock.now();
        thread.end(token);
    });
    if span.poll == token {
        span.poll = 0;
    }
}

pub(super) extern "C" fn close(span: &Span) {
    if span.handle != 0 {
        thread::with(|thread| thread.stop(span.handle, &[], Some(span)));
    }
}
