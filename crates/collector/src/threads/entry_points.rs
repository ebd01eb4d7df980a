//! This copy's [`Table`]: from C's types to a call on the current [`Thread`](super::thread::Thread).

use super::edges::{self, begin, begin_with, deliver, end};
use super::{exchanges, lifecycle, spans, thread, windows};
use crate::devices::Journal;
use crate::names::{self, Entry};
use crate::outputs::Outputs;
use crate::recorder;
use crate::sampler::{self, history};
use core::ffi::c_char;
use core::ptr;
use rangemark_abi::field::Text;
use rangemark_abi::site::Site;
use rangemark_abi::table::{Markers, Path, Sample, Table};
use rangemark_sys::float::Untrapped;
use rangemark_sys::signals::Deferred;

/// This collector's functions.
pub static TABLE: Table = Table {
    markers: Markers { begin, begin_with, end, deliver, stop, resume, path, enter },
    prepare: lifecycle::prepare,
    lend: windows::lend,
    header: super::header::CALLS,
    pop: edges::pop,
    field: edges::field,
    finish,
    count_dropped,
    keep_name,
    counter_name,
    counters,
    samples_kept,
    sample,
    take_samples,
    span_path: spans::path,
    enter_span: spans::enter,
    exit_span: spans::exit,
    close_span: spans::close,
    now: exchanges::now,
    exchange: exchanges::exchange,
    flush,
    is_in_marker,
    open_window: windows::open,
    close_window: windows::close,
    invite: windows::invite,
    pause,
    conclude: lifecycle::on_exit,
};

extern "C" fn keep_name(site: &Site<'_>, name: Text<'_>) -> *const c_char {
    let kept =
        thread::with(|thread| names::made_at_run_time(thread.entry(site)?.domain(), name.bytes()));
    kept.map_or(ptr::null(), |entry| entry.label.text.as_ptr())
}

extern "C" fn pause(is_paused: bool) {
    // A thread's first marker starts the collector, whose epoch the change needs.
    thread::with(|_| thread::set_paused(is_paused));
}

extern "C" fn resume(handle: u64) -> u64 {
    if handle == 0 { 0 } else { thread::with(|thread| thread.resume(handle)) }
}

pub(super) extern "C" fn stop(handle: u64) {
    if handle != 0 {
        thread::with(|thread| thread.stop(handle, &[], None));
    }
}

pub(super) extern "C" fn path() -> Path {
    let is_recording = Outputs::get().is_some_and(Outputs::is_recording);
    let path = if is_recording { thread::with(|thread| thread.current_path()) } else { None };
    path.map_or(ptr::null(), |entry| ptr::from_ref(entry).cast())
}

pub(super) unsafe extern "C" fn enter(path: Path) -> u64 {
    // SAFETY: the path is null or came from this table, and entries are never freed.
    let path = unsafe { path.cast::<Entry>().as_ref() };
    path.map_or(0, |path| thread::with(|thread| thread.enter(path)))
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
                let _untrapped = Untrapped::new();
                sampler::flush();
                crate::devices::flush();
                recorder::flush();
            })
        });
    }
}

extern "C" fn take_samples() {
    let _untrapped = Untrapped::new();
    thread::with(|thread| thread.unmetered(|_| sampler::flush()));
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

pub(super) extern "C" fn finish(ticket: u64, time: Option<&[u64; 2]>, device: Text<'_>) {
    // A thread that only finishes work needs no state. Within a marker the work stays untimed.
    if ticket != 0 && !is_in_marker() {
        let _deferred = Deferred::new();
        Journal::with(|journal| journal.complete_own(ticket, time.copied(), device.bytes()));
    }
}
