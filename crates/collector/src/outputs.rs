//! Where markers go, settled at the process's first enabled marker.

use crate::counters::Selection;
use crate::recorder::clock::Clock;
use crate::recorder::{Destination, Settings};
use once_cell::race::OnceBox;
use rangemark_sink::Sinks;
use rangemark_sys::lock::Uncancellable;

pub(crate) struct Outputs {
    pub(crate) sinks: Sinks,
    pub(crate) counters: Selection,
    pub(crate) recorder: Settings,
}

static OUTPUTS: OnceBox<Outputs> = OnceBox::new();

impl Outputs {
    /// None before the process's first marker.
    #[inline]
    pub(crate) fn get() -> Option<&'static Self> {
        OUTPUTS.get()
    }

    /// Runs `prepare` first, unless they have been found already.
    ///
    /// Threads that race here each look for themselves, and the first to finish wins. Waiting
    /// instead would deadlock with one that holds the loader's lock in a constructor.
    pub(crate) fn find(prepare: fn()) -> &'static Self {
        OUTPUTS.get_or_init(|| {
            let _uncancellable = Uncancellable::new();
            prepare();
            let (destination, counters) =
                (Destination::from_environment(), Selection::from_environment());
            let recorder =
                Settings { destination, counters: counters.declarations(), clock: Clock::choose() };
            Box::new(Self { sinks: Sinks::find(), counters, recorder })
        })
    }

    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        self.recorder.destination.is_some()
    }
}
