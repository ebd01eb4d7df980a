//! Markers as `tracing` spans, and ordinary spans as ranges.
//!
//! A marker always drives the collector itself, inside its span, and the layer forwards only the
//! other spans. So no filter and no second layer can make a range arrive twice or not at all.

mod callsite;
mod counters;
mod forward;
mod marker;
mod open;
mod shared;
mod shares;
mod sites;
mod values;

use super::route;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static LAYERS: AtomicUsize = AtomicUsize::new(0);

/// Whether markers are to be spans.
#[inline(always)]
pub(super) fn is_wanted() -> bool {
    LAYERS.load(Relaxed) > 0
}

#[inline(always)]
fn are_several() -> bool {
    LAYERS.load(Relaxed) > 1
}

/// Counts one layer for as long as it exists.
#[derive(Debug)]
pub(crate) struct Presence(());

impl Presence {
    pub(crate) fn new() -> Self {
        route::install(route::SPANS, &marker::TABLE);
        super::slot::hub().is_heard.store(1, Relaxed);
        LAYERS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        LAYERS.fetch_sub(1, Relaxed);
    }
}
