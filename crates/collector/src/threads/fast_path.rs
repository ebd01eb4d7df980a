//! Fast paths for a plain begin and end with one output: the recorder alone, or roctx alone.
//!
//! Each gives None, with nothing done, where the case is not its own. `ranges` handles every case.

use super::stack::OpenFrame;
use super::thread::Thread;
use crate::names::Entry;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};
use rangemark_sink::Owed;

/// Says which fast path is worth trying. Each thread checks for itself that it applies.
static ONLY_ROCTX: AtomicU8 = AtomicU8::new(0);
const WORTH_TRYING: u8 = 1;
const FORBIDDEN: u8 = 2;

#[inline(always)]
pub(super) fn is_only_roctx() -> bool {
    ONLY_ROCTX.load(Relaxed) == WORTH_TRYING
}

/// That fast path would send foreign ranges back to roctx.
pub(super) fn forbid_only_roctx() {
    ONLY_ROCTX.fetch_or(FORBIDDEN, Relaxed);
}

impl Thread {
    /// Settles whether `forward_begin` and `forward_end` apply.
    pub(super) fn choose_fast_path(&mut self) {
        let is_measuring =
            self.outputs.is_recording() || !self.outputs.counters.at_edges.is_empty();
        self.only_roctx = self.sinks.only_roctx().filter(|_| !is_measuring);
        if self.only_roctx.is_some() {
            ONLY_ROCTX.fetch_or(WORTH_TRYING, Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn record_begin(&mut self, site: &'static Entry, is_kept: bool) -> Option<u64> {
        if !self.stream.is_fast() || self.stack.is_full() {
            return None;
        }
        let token = self.stack.push(OpenFrame { is_kept, ..OpenFrame::range(site) });
        // SAFETY: checked above.
        unsafe { self.stream.fast_begin(site) };
        Some(token)
    }

    /// Ends the innermost frame if `is_it` picks it. Says if a clock pair is due.
    #[inline(always)]
    pub(super) fn record_end(&mut self, is_it: impl FnOnce(&OpenFrame) -> bool) -> Option<bool> {
        if !self.stream.is_fast() {
            return None;
        }
        self.stack.pop_if(is_it)?;
        // SAFETY: checked above.
        Some(unsafe { self.stream.fast_end() })
    }

    #[inline(always)]
    pub(super) fn forward_begin(&mut self, site: &'static Entry) -> Option<u64> {
        let roctx = self.only_roctx.as_ref().filter(|_| !self.stack.is_full())?;
        let _errno = self.errno.keep();
        let token = self.stack.push(OpenFrame::range(site));
        roctx.push(site.label.text);
        Some(token)
    }

    #[inline(always)]
    pub(super) fn forward_end(&mut self, token: u64) -> Option<()> {
        let roctx = self.only_roctx.as_ref()?;
        self.stack.pop_if(|frame| {
            frame.token == token && frame.site.is_some() && frame.owed == Owed::default()
        })?;
        let _errno = self.errno.keep();
        roctx.pop();
        Some(())
    }
}
