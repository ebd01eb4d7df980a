//! Work on a GPU: attaching the vendors' backends, and what they record.
//!
//! A backend asks for a [`Launch`] on the thread that launches, and hands it back with the work,
//! however late that is reported. So every record carries its own path.

mod flusher;
mod journal;
mod pending;
mod wait;
mod work;

pub use flusher::flush_regularly;
pub use journal::Journal;
pub(crate) use journal::{leave_recording, lock};
pub use wait::Wait;
pub use work::{KindId, Launch, Work, WorkKind};

use crate::counters::Counter;
use crate::outputs::Outputs;
use crate::recorder;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use once_cell::race::{OnceBox, OnceRef};
use rangemark_sys::boundary::guarded;
use rangemark_sys::claim::Claim;
use rangemark_sys::message::warn_once;
use rangemark_sys::signals;

/// Why a backend traces nothing.
pub enum Refusal {
    /// The machine has none of the vendor's software, which matters only if no vendor is traced.
    Absent(String),
    /// Absent so far, but the runtime may still call the backend, which then says that it [`traces`].
    Awaited(String),
    /// The software is there, so work may have gone unseen.
    Failed(String),
}

/// A backend that reports a device runtime's work.
pub trait Runtime: Sync {
    /// Also the name of the counters' backend that measures its kernels, if there is one.
    fn name(&self) -> &str;

    /// Starts to record its work.
    fn start(&self) -> Result<(), Refusal>;

    /// Records the work that has finished.
    fn flush(&self);

    /// Called at exit, before expected work is given up.
    fn finish(&self) {}
}

static RUNTIMES: OnceRef<'static, &[&dyn Runtime]> = OnceRef::new();

/// Names the runtimes' backends, which only `librangemark.so` links.
pub fn register(runtimes: &'static &[&dyn Runtime]) {
    let _ = RUNTIMES.set(runtimes);
}

fn runtimes() -> &'static [&'static dyn Runtime] {
    RUNTIMES.get().copied().unwrap_or_default()
}

/// The source that stands for all backends, where none traces.
const NO_BACKEND: &str = "";

static STARTED: Claim = Claim::new();
/// Why nothing is traced so far, and the process that is to say so at exit if that lasts.
static UNSAID: OnceBox<(u32, String)> = OnceBox::new();
static HAS_LATE_RUNTIME: AtomicBool = AtomicBool::new(false);
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Whether GPU work is to be recorded. False before the collector has started.
pub fn is_wanted() -> bool {
    Outputs::get().is_some_and(|outputs| outputs.counters.wants_gpu && outputs.is_recording())
}

/// What a backend has been asked to measure for each kernel, or to sample.
pub fn counters_of(backend: &str) -> &'static [Counter] {
    let selection = Outputs::get().map(|outputs| &outputs.counters).into_iter();
    let mut groups = selection.flat_map(|chosen| chosen.per_launch.iter().chain(&chosen.sampled));
    groups.find(|group| group.backend.name() == backend).map_or(&[], |group| &group.counters)
}

/// Attaches the backends, if GPU work is asked for. Called at each thread's first marker.
pub(crate) fn start() {
    if is_wanted() {
        STARTED.run(|| {
            if !IS_TAKEN.swap(true, Relaxed) {
                extern "C" fn at_exit() {
                    if !crate::epoch::is_in_unsettled_child() {
                        crate::reentrancy::ignoring_markers(|| guarded(finish));
                    }
                }
                // SAFETY: the handler's code is pinned. The collector's own handler may be as old as the
                // process, and would then run after the runtimes have shut down.
                unsafe { rangemark_sys::host::at_exit(at_exit) };
                signals::blocked(attach);
            }
        });
    }
}

fn attach() {
    let (mut absences, mut has_answer) = (Vec::new(), false);
    for backend in runtimes() {
        let reason = match backend.start() {
            Err(Refusal::Absent(reason)) if counters_of(backend.name()).is_empty() => {
                absences.push(reason);
                continue;
            }
            Err(Refusal::Awaited(reason)) => {
                absences.push(reason);
                continue;
            }
            Err(Refusal::Absent(reason) | Refusal::Failed(reason)) => Some(reason),
            Ok(()) => None,
        };
        has_answer = true;
        match reason {
            Some(reason) => refuse(backend.name(), &reason),
            None => recorder::write_source(backend.name(), ""),
        }
    }
    if absences.is_empty() {
        absences.push("it takes librangemark.so; see RANGEMARK_LIBRARY".into());
    }
    if !has_answer {
        // A runtime may yet call a backend, and a library may time its kernels itself.
        let reason = absences.join(", and ");
        recorder::write_source(NO_BACKEND, &reason);
        let _ = UNSAID.set(Box::new((std::process::id(), reason)));
    }
}

/// Says that work is traced from now on: by a backend whose runtime was awaited, or by a library itself.
pub fn traces(backend: &str) {
    HAS_LATE_RUNTIME.store(true, Relaxed);
    crate::reentrancy::ignoring_markers(|| {
        [backend, NO_BACKEND].into_iter().for_each(|name| recorder::write_source(name, ""));
    });
}

/// Says that a backend traces nothing after all.
pub fn refuse(backend: &str, reason: &str) {
    say_not_recorded(reason);
    leaves_out(backend, reason);
    for counter in counters_of(backend) {
        let name = format!("{backend}:{}", counter.name);
        Journal::with(|journal| journal.unavailable(&name, &format!("not collected: {reason}")));
    }
}

/// Says in the recording alone that some work goes unseen, which makes the totals lower bounds.
pub fn leaves_out(part: &str, reason: &str) {
    crate::reentrancy::ignoring_markers(|| recorder::write_source(part, reason));
}

fn say_not_recorded(reason: &str) {
    complain(&format_args!("GPU work is not recorded: {reason}"));
}

/// The one message about GPUs. The report has every reason.
pub fn complain(message: &dyn core::fmt::Display) {
    warn_once!("{message}");
}

/// In a forked child, which attaches at its own first marker.
pub(crate) fn forget() {
    STARTED.reset();
    IS_TAKEN.store(false, Relaxed);
    flusher::forget();
    journal::leave_recording();
}

/// Records the kernels that a library has not timed yet, before the window's file is finished.
pub(crate) fn give_up_on_pending() {
    Journal::with(Journal::give_up_on_pending);
}

/// Asks the backends for the work that has finished.
pub(crate) fn flush() {
    if IS_TAKEN.load(Relaxed) {
        runtimes().iter().for_each(|backend| backend.flush());
    }
}

/// At exit: records what the backends still have, and what will never finish.
pub(crate) fn finish() {
    // A process that has concluded its recording may reach `exit` all the same.
    static FINISHED_IN: core::sync::atomic::AtomicU32 = core::sync::atomic::AtomicU32::new(0);
    if FINISHED_IN.swap(std::process::id(), Relaxed) == std::process::id() {
        return;
    }
    if IS_TAKEN.load(Relaxed) {
        runtimes().iter().for_each(|runtime| runtime.finish());
    }
    give_up_on_pending();
    let unsaid = UNSAID.get().filter(|(pid, _)| *pid == std::process::id());
    if let Some((_, reason)) = unsaid.filter(|_| !HAS_LATE_RUNTIME.load(Relaxed)) {
        say_not_recorded(reason);
    }
}
