//! Timing a call in which the host waits: for a device, or for its compiler.

use super::{Journal, Launch, Work, WorkKind};
use rangemark_sys::time;

/// A wait that has begun on this thread.
#[derive(Clone, Copy)]
pub struct Wait {
    launch: Launch,
    since: u64,
}

fn now() -> u64 {
    time::read(libc::CLOCK_MONOTONIC).unwrap_or(0)
}

impl Wait {
    /// `launch` is the calling thread's, of this instant.
    pub fn begin(launch: Launch) -> Self {
        Self { launch, since: now() }
    }

    /// How long the wait has lasted.
    pub fn ns(&self) -> u64 {
        now().saturating_sub(self.since)
    }

    /// Records the wait under the name of the function that waited.
    pub fn end(self, kind: &WorkKind, function: &[u8]) {
        let time = Some([0, self.ns()]);
        Journal::with(|journal| {
            let (kind, name) = (kind.id(journal), journal.text(function));
            journal.work(&Work { kind, name, launch: self.launch, time, ..Work::default() });
        });
    }
}
