//! Short cuts for a plain begin and end with one output: the recorder alone, or roctx alone.
//!
//! Each gives None, with nothing done, where the case is not its own. `ranges` handles every case.

use super::names::Entry;
use super::stack::Frame;
use super::thread::Thread;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Says which short cut is worth trying. Each thread checks for itself that it applies.
static ONLY_ROCTX: AtomicU8 = AtomicU8::new(0);
const WORTH_TRYING: u8 = 1;
const FORBIDDEN: u8 = 2;

#[inline(always)]
pub(super) fn is_only_roctx() -> bool {
    ONLY_ROCTX.load(Relaxed) == WORTH_TRYING
}

/// That short cut would send foreign ranges back to roctx.
pub(super) fn forbid_only_roctx() {
    ONLY_ROCTX.fetch_or(FORBIDDEN, Relaxed);
}

impl Thread {
    /// Settles whether `forward_begin` and `forward_end` apply.
    pub(super) fn choose_short_cut(&mut self) {
        let is_measuring =
            self.outputs.is_recording() || !self.outputs.settings.counters.at_edges.is_empty();
        self.only_roctx = self.vendors.only_roctx().filter(|_| !is_measuring);
        if self.only_roctx.is_some() {
            ONLY_ROCTX.fetch_or(WORTH_TRYING, Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn record_begin(&mut self, site: &'static Entry, is_kept: bool) -> Option<u64> {
        if !self.stream.is_quick() || self.stack.is_full() {
            return None;
        }
        let token = self.stack.push(Frame { is_kept, ..Frame::range(site) });
        // SAFETY: checked above.
        unsafe { self.stream.quick_begin(site) };
        Some(token)
    }

    /// Ends the innermost frame if `is_it` picks it. Says if a clock pair is due.
    #[inline(always)]
    pub(super) fn record_end(&mut self, is_it: impl FnOnce(&Frame) -> bool) -> Option<bool> {
        if !self.stream.is_quick() {
            return None;
        }
        self.stack.pop_if(is_it)?;
        // SAFETY: checked above.
        Some(unsafe { self.stream.quick_end() })
    }

    #[inline(always)]
    pub(super) fn forward_begin(&mut self, site: &'static Entry) -> Option<u64> {
        let roctx = self.only_roctx.as_ref().filter(|_| !self.stack.is_full())?;
        let _errno = self.errno.keep();
        let token = self.stack.push(Frame::range(site));
        roctx.push(site.c_text);
        Some(token)
    }

    #[inline(always)]
    pub(super) fn forward_end(&mut self, token: u64) -> Option<()> {
        let roctx = self.only_roctx.as_ref()?;
        self.stack.pop_if(|frame| {
            frame.token == token && frame.site.is_some() && frame.owed_roctx == 0
        })?;
        let _errno = self.errno.keep();
        roctx.pop();
        Some(())
    }
}
