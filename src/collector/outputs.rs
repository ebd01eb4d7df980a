//! Where markers go, settled at the process's first enabled marker.

use super::vendors::Vendors;
use crate::backend::Selection;
use crate::os::lock::Uncancellable;
use crate::recorder::clock::Clock;
use crate::recorder::{Destination, Settings};
use once_cell::race::OnceBox;
use std::boxed::Box;

pub(super) struct Outputs {
    pub(super) vendors: Vendors,
    pub(super) settings: Settings,
}

static OUTPUTS: OnceBox<Outputs> = OnceBox::new();

/// None before the process's first marker.
pub(crate) fn settings() -> Option<&'static Settings> {
    Outputs::get().map(|outputs| &outputs.settings)
}

impl Outputs {
    #[inline]
    pub(super) fn get() -> Option<&'static Self> {
        OUTPUTS.get()
    }

    /// Threads that race here each look for themselves, and the first to finish wins. Waiting
    /// instead would deadlock with one that holds the loader's lock in a constructor.
    pub(super) fn find() -> &'static Self {
        OUTPUTS.get_or_init(|| {
            let _uncancellable = Uncancellable::new();
            super::lifecycle::install();
            let settings = Settings {
                destination: Destination::from_environment(),
                counters: Selection::from_environment(),
                clock: Clock::choose(),
            };
            Box::new(Self { vendors: Vendors::find(), settings })
        })
    }

    #[inline]
    pub(super) fn is_recording(&self) -> bool {
        self.settings.destination.is_some()
    }
}
