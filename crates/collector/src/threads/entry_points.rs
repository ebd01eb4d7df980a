//! This copy's [`Table`]: from C's types to a call on the current [`Thread`](super::thread::Thread).

use super::edges::{begin, begin_with, end, field, keep, pop, push};
use super::ranges::Marker;
use super::{thread, windows};
use crate::devices::Journal;
use crate::names::Entry;
use crate::outputs::Outputs;
use crate::sampler::{self, history};
use crate::{recorder, tallies};
use core::ptr;
use rangemark_abi::field::Text;
use rangemark_abi::table::{Event, MAX_NAME, Name, Sample, Table};
use rangemark_sys::signals::Deferred;

/// This collector's functions.
pub static TABLE: Table = Table {
    size: size_of::<Table>(),
    site,
    begin,
    begin_with,
    end,
    push,
    keep,
    pop,
    start,
    stop,
    mark,
    field,
    resume,
    path,
    enter,
    counter_name,
    counters,
    flush,
    samples_kept,
    sample,
    is_in_marker,
    count_dropped,
    text,
    launch,
    finish,
    window: windows::mark,
    window_for: windows::asked_of,
    open_window: windows::open,
    close_window: windows::close,
    pause,
    conclude: super::lifecycle::on_exit,
};

/// # Safety
/// `name` is null, or came from this table.
#[inline(always)]
pub(super) unsafe fn entry(name: Name) -> Option<&'static Entry> {
    // SAFETY: the caller's promise; entries are never freed.
    unsafe { name.cast::<Entry>().as_ref() }
}

fn name_of(entry: Option<&'static Entry>) -> Name {
    entry.map_or(ptr::null(), |entry| ptr::from_ref(entry).cast())
}

/// # Safety
/// The event's site is as for [`entry`], and its fields are as many as it says.
#[inline(always)]
pub(super) unsafe fn marker<'a>(event: *const Event<'a>) -> Option<Marker<'a>> {
    // SAFETY: the caller's promise. An older event is shorter, so no reference to it is made.
    unsafe {
        let source =
            ((*event).size >= size_of::<Event<'_>>()).then(|| ((*event).file, (*event).line));
        let fields = if (*event).fields.is_null() {
            &[]
        } else {
            core::slice::from_raw_parts((*event).fields, (*event).field_count)
        };
        let name = (*event).name.get().map(|name| tallies::truncated(name, MAX_NAME));
        Some(Marker {
            site: entry((*event).site)?,
            name,
            fields,
            style: [(*event).color, (*event).category],
            source: source.and_then(|(file, line)| Some((file.get()?, line))),
        })
    }
}

unsafe extern "C" fn site(domain: Text<'_>, name: Text<'_>, flags: u32) -> Name {
    name_of(thread::with(|thread| thread.site(domain.get().unwrap_or_default(), name.get(), flags)))
}

extern "C" fn pause(is_paused: bool) {
    // A thread's first marker starts the collector, whose epoch the change needs.
    thread::with(|_| thread::set_paused(is_paused));
}

unsafe extern "C" fn start(event: *const Event<'_>) -> u64 {
    // SAFETY: the table's contract.
    unsafe { marker(event) }.map_or(0, |marker| thread::with(|thread| thread.start(&marker)))
}

extern "C" fn resume(handle: u64) -> u64 {
    if handle == 0 { 0 } else { thread::with(|thread| thread.resume(handle)) }
}

extern "C" fn stop(handle: u64) {
    if handle != 0 {
        thread::with(|thread| thread.stop(handle));
    }
}

unsafe extern "C" fn mark(event: *const Event<'_>) {
    // SAFETY: the table's contract.
    if let Some(marker) = unsafe { marker(event) } {
        thread::with(|thread| thread.mark(&marker));
    }
}

extern "C" fn path() -> Name {
    let is_recording = Outputs::get().is_some_and(Outputs::is_recording);
    name_of(if is_recording { thread::with(|thread| thread.current_path()) } else { None })
}

unsafe extern "C" fn enter(path: Name) -> u64 {
    // SAFETY: the table's contract.
    unsafe { entry(path) }.map_or(0, |path| thread::with(|thread| thread.enter(path)))
}

extern "C" fn counter_name(index: usize) -> Text<'static> {
    let counter = Outputs::get().and_then(|outputs| outputs.counters.edge_names().nth(index));
    counter.map_or(Text::NONE, |name| Text::new(name.as_bytes()))
}

unsafe extern "C" fn counters(values: *mut u64, capacity: usize) -> u64 {
    if Outputs::get().is_none_or(|outputs| outputs.counters.at_edges.is_empty()) {
        return 0;
    }
    thread::with(|thread| {
        let mut counting = 0;
        for (index, value) in
            thread.meter.values_at_last_edge(&thread.stream).enumerate().take(capacity)
        {
            // SAFETY: the caller has room for `capacity` values.
            unsafe { values.add(index).write(value.unwrap_or(0)) };
            counting |= u64::from(value.is_some()) << index;
        }
        counting
    })
}

extern "C" fn flush() {
    if Outputs::get().is_some_and(Outputs::is_recording) {
        thread::with(|thread| {
            thread.unmetered(|_| {
                sampler::flush();
                crate::devices::flush();
                recorder::flush();
            })
        });
    }
}

extern "C" fn samples_kept(numbers: &mut [u64; 2]) -> bool {
    *numbers = history::kept();
    Outputs::get().is_some_and(|outputs| !outputs.counters.sampled.is_empty())
}

extern "C" fn sample(number: u64, sample: &mut Sample) -> bool {
    history::get(number).map(|found| *sample = found).is_some()
}

pub(super) extern "C" fn is_in_marker() -> bool {
    thread::while_busy(|state| (state, ())).is_none()
}

extern "C" fn count_dropped() {
    super::ranges::dropped();
}

unsafe extern "C" fn text(site: Name) -> Text<'static> {
    // SAFETY: the table's contract.
    unsafe { entry(site) }.map_or(Text::NONE, |site| Text::new(site.text))
}

unsafe extern "C" fn launch(event: *const Event<'_>) -> u64 {
    // SAFETY: the table's contract.
    unsafe { marker(event) }.map_or(0, |marker| thread::with(|thread| thread.launch_own(&marker)))
}

extern "C" fn finish(ticket: u64, time: Option<&[u64; 2]>) {
    // A thread that only finishes work needs no state. Within a marker the work stays untimed.
    if ticket != 0 && !is_in_marker() {
        let _deferred = Deferred::new();
        Journal::with(|journal| journal.complete(ticket, time.copied()));
    }
}
