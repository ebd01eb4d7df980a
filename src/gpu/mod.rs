//! Work on a GPU: attaching the vendors' backends, and what they record.
//!
//! A backend asks for a [`Launch`] on the thread that launches, and hands it back with the work,
//! however late that is reported. So every record carries its own path.

mod journal;

pub(crate) use journal::lock;
pub use journal::{Journal, Launch, Work};

use crate::backend::Counter;
use crate::collector::settings;
use crate::os::claim::Claim;
use crate::os::message::warn_once;
use crate::os::signals;
use crate::recorder::{self};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::string::String;
use std::vec::Vec;

/// Why a backend traces nothing.
pub enum Refusal {
    /// The machine has none of the vendor's software, which matters only if no vendor is traced.
    Absent(String),
    /// It has, so work may have gone unseen.
    Failed(String),
}

static STARTED: Claim = Claim::new();
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Whether GPU work is to be recorded. False before the collector has started.
pub fn is_wanted() -> bool {
    settings().is_some_and(|settings| settings.counters.wants_gpu && settings.destination.is_some())
}

/// What a backend has been asked to measure for each kernel, or to sample.
pub fn counters_of(backend: &str) -> &'static [Counter] {
    let selection = settings().map(|settings| &settings.counters).into_iter();
    let mut groups = selection.flat_map(|chosen| chosen.per_launch.iter().chain(&chosen.sampled));
    groups.find(|group| group.backend.name() == backend).map_or(&[], |group| &group.counters)
}

/// Attaches the backends, if GPU work is asked for. Called at each thread's first marker.
pub(crate) fn start() {
    if is_wanted() {
        STARTED.run(|| {
            if !IS_TAKEN.swap(true, Relaxed) {
                signals::blocked(attach);
            }
        });
    }
}

fn attach() {
    let (mut absences, mut has_answer) = (Vec::new(), false);
    for backend in crate::backend::vendors() {
        let reason = match backend.trace() {
            None => continue,
            Some(Err(Refusal::Absent(reason))) if counters_of(backend.name()).is_empty() => {
                absences.push(reason);
                continue;
            }
            Some(Err(Refusal::Absent(reason) | Refusal::Failed(reason))) => Some(reason),
            Some(Ok(())) => None,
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
        refuse("", &absences.join(", and "));
    }
}

/// Says that a backend traces nothing after all.
pub fn refuse(backend: &str, reason: &str) {
    complain(&format_args!("GPU work is not recorded: {reason}"));
    crate::collector::ignoring_markers(|| recorder::write_source(backend, reason));
    for counter in counters_of(backend) {
        let name = std::format!("{backend}:{}", counter.name);
        Journal::with(|journal| {
            journal.unavailable(&name, &std::format!("not collected: {reason}"))
        });
    }
}

/// The one message about GPUs. The report has every reason.
pub fn complain(message: &dyn core::fmt::Display) {
    warn_once!("{message}");
}

/// For a vendor's runtime that calls us before any marker: starts the collector. False if the
/// process has another copy's, whose paths this one cannot see.
pub fn join() -> bool {
    let is_ours = core::ptr::eq(crate::client::exports::table(), &crate::collector::TABLE);
    if is_ours {
        Launch::here();
    } else {
        complain(&"GPU work is not recorded: another collector came first; set RANGEMARK_LIBRARY");
    }
    is_ours
}

/// In a forked child, which attaches at its own first marker.
pub(crate) fn forget() {
    STARTED.reset();
    IS_TAKEN.store(false, Relaxed);
    journal::leave_parents_chunk();
}

/// Asks the backends for the work that has finished.
pub(crate) fn flush() {
    if IS_TAKEN.load(Relaxed) {
        crate::backend::vendors().iter().for_each(|backend| backend.flush());
    }
}
