//! Where markers go: as the variables say at the process's first enabled marker, or as a window does.

use crate::counters::Selection;
use crate::recorder::clock::Clock;
use crate::recorder::{self, Destination, Settings};
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::*};
use once_cell::race::OnceBox;
use rangemark_sink::Sinks;
use rangemark_sys::lock::Uncancellable;

pub(crate) struct Outputs {
    pub(crate) sinks: Sinks,
    pub(crate) counters: Selection,
    pub(crate) recorder: Settings,
    /// A chain of windows' outputs, each with its list of counters. Threads may use them at any time, so they stay.
    next: OnceBox<(Vec<u8>, Outputs)>,
}

static OWN: OnceBox<Outputs> = OnceBox::new();
/// Null while there is no window.
static OF_WINDOW: AtomicPtr<Outputs> = AtomicPtr::new(ptr::null_mut());

/// Finding the sinks may load the vendors' libraries, so it is done once.
pub(crate) fn sinks() -> Sinks {
    static SINKS: OnceBox<Sinks> = OnceBox::new();
    *SINKS.get_or_init(|| Box::new(Sinks::find()))
}

impl Outputs {
    /// None before the process's first marker.
    #[inline]
    pub(crate) fn get() -> Option<&'static Self> {
        // SAFETY: outputs are never freed.
        unsafe { OF_WINDOW.load(Acquire).as_ref() }.or_else(|| OWN.get())
    }

    /// The process's own outputs. Runs `prepare` first, unless they have been found already.
    ///
    /// Threads that race here each look for themselves, and the first to finish wins. Waiting
    /// instead would deadlock with a thread that holds the loader's lock in a constructor.
    pub(crate) fn find(prepare: fn()) -> &'static Self {
        OWN.get_or_init(|| {
            let _uncancellable = Uncancellable::new();
            prepare();
            let is_recording = Destination::from_environment().map(recorder::aim_at).is_some();
            let counters = Selection::from_environment();
            Box::new(Self::new(sinks(), counters, is_recording, Clock::choose()))
        })
    }

    fn new(sinks: Sinks, counters: Selection, is_recording: bool, clock: Clock) -> Self {
        let recorder = Settings {
            is_recording,
            wants_gpu: counters.wants_gpu,
            counters: counters.declarations(),
            clock,
        };
        Self { sinks, counters, recorder, next: OnceBox::new() }
    }

    /// Outputs like `self`, for a window with this list of counters.
    pub(crate) fn for_window(&'static self, list: &[u8]) -> &'static Self {
        let mut last = self;
        loop {
            let (its_list, outputs) = last.next.get_or_init(|| {
                let counters = Selection::for_window(list);
                Box::new((list.into(), Self::new(self.sinks, counters, true, self.recorder.clock)))
            });
            if its_list == list {
                return outputs;
            }
            last = outputs;
        }
    }

    /// Sets or clears the outputs of a recording window.
    pub(crate) fn replace(window: Option<&'static Self>) {
        OF_WINDOW.store(window.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
    }

    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        self.recorder.is_recording
    }
}
