//! Recording a stretch of a process that has no recording of its own.
//!
//! Nothing here touches a switch. Each asks what the window wants of it, and notices when that has ended.

use crate::lease::{self, CONTROL};
use crate::outputs::Outputs;
use crate::recorder::{self, Destination};
use crate::{devices, epoch};
use core::sync::atomic::{AtomicU32, Ordering::*};
use rangemark_abi::switch;
use rangemark_abi::window::{self, Control, Refusal, Window};
use rangemark_sys::env;
use rangemark_sys::lock::{Lock, RawLock};
use rangemark_sys::text::StackText;

struct Open {
    /// 0 if none is.
    mark: u64,
    level: u64,
    domains: StackText<{ window::TEXT_BYTES }>,
}

static OPEN: Lock<Open> = Lock::new(Open { mark: 0, level: 0, domains: StackText::new() });
static OPENED: AtomicU32 = AtomicU32::new(0);

pub(crate) fn lock() -> &'static RawLock {
    &OPEN.raw
}

pub(crate) fn has_ever_opened() -> bool {
    OPENED.load(Acquire) > 0
}

impl Open {
    /// Finishes the recording if the window has been ended, which takes only a store.
    fn catch_up(&mut self) {
        lease::check();
        if self.mark != 0 && self.mark != CONTROL.mark.load(Acquire) as u64 {
            self.mark = 0;
            devices::end_window();
            Outputs::replace(None);
            recorder::close_window();
            epoch::next_era();
        }
    }
}

/// `own` are the process's outputs.
pub(crate) fn open(
    window: &Window<'_>,
    own: &'static Outputs,
) -> Result<&'static Control, Refusal> {
    if own.is_recording() {
        return Err(window::BUSY);
    }
    let [directory, domains, counters, run] =
        [window.directory, window.domains, window.counters, window.run]
            .map(|text| text.get().unwrap_or_default());
    // These use the heap, which a holder of the lock does not.
    let (outputs, destination) = (own.for_window(counters), Destination::new(directory, run));
    let (created, _earlier);
    let mut open = OPEN.lock();
    // Commands keep each other out, so the one that had the last window has gone.
    if window.until != 0 && CONTROL.until.load(Relaxed) != 0 {
        CONTROL.mark.store(0, SeqCst);
    }
    open.catch_up();
    if open.mark != 0 {
        return Err(window::BUSY);
    }
    (created, _earlier) = recorder::open_window(destination, &outputs.recorder);
    created.map_err(|error| error.0)?;
    Outputs::replace(Some(outputs));
    epoch::next_era();
    let mark = switch::WINDOW | u64::from(OPENED.fetch_add(1, AcqRel));
    *open = Open { mark, level: window.level, domains: StackText::new() };
    open.domains.push(domains);
    CONTROL.until.store(window.until as usize, Relaxed);
    CONTROL.mark.store(mark as usize, SeqCst);
    Ok(&CONTROL)
}

pub(crate) fn close(mark: u64) {
    let _ = CONTROL.mark.compare_exchange(mark as usize, 0, SeqCst, Relaxed);
    OPEN.lock().catch_up();
}

/// What [`switch::within`] takes, for a switch of this name.
pub(crate) fn asked_of(domain: &[u8]) -> u64 {
    let mut open = OPEN.lock();
    open.catch_up();
    let is_chosen = open.mark != 0 && env::lists_domain(open.domains.as_bytes(), domain);
    if is_chosen { open.mark << 32 | open.level } else { 0 }
}

/// In a forked child. The command does not know of it, so only a window of the program's own goes on.
pub(crate) fn leave_parent() {
    if CONTROL.until.load(Relaxed) != 0
        && let Some(mut open) = OPEN.try_lock()
    {
        CONTROL.mark.store(0, SeqCst);
        open.mark = 0;
        Outputs::replace(None);
        recorder::close_window();
    }
}
