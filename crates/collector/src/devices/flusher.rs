//! A thread that empties the vendors' buffers, so that a kill or an `_exit` loses little.

use crate::background;
use core::sync::atomic::{AtomicU8, Ordering::SeqCst};
use core::time::Duration;
use std::thread::sleep;
use std::time::Instant;

const PERIOD: Duration = Duration::from_millis(250);
/// How long an exit waits for a runtime that does not answer.
const PATIENCE: Duration = Duration::from_secs(2);

const ABSENT: u8 = 0;
const RESTING: u8 = 1;
const FLUSHING: u8 = 2;
const STOPPED: u8 = 3;

static STATE: AtomicU8 = AtomicU8::new(ABSENT);

fn change(from: u8, to: u8) -> bool {
    STATE.compare_exchange(from, to, SeqCst, SeqCst).is_ok()
}

/// Has every runtime flushed four times a second from now on. A backend calls it once its runtime
/// has started, so that at exit the thread stops before the runtime does.
pub fn flush_regularly() {
    if change(ABSENT, RESTING) && background::spawn(run).is_ok() {
        // SAFETY: the handler's code is pinned.
        unsafe { rangemark_sys::host::at_exit(stop) };
    }
}

fn run() {
    loop {
        sleep(PERIOD);
        if background::is_alone() || !change(RESTING, FLUSHING) {
            return;
        }
        let _ = std::panic::catch_unwind(super::flush);
        change(FLUSHING, RESTING);
    }
}

extern "C" fn stop() {
    let since = Instant::now();
    while !crate::epoch::is_in_unsettled_child()
        && !change(RESTING, STOPPED)
        && STATE.load(SeqCst) != ABSENT
        && STATE.load(SeqCst) != STOPPED
        && since.elapsed() < PATIENCE
    {
        sleep(Duration::from_micros(100));
    }
    STATE.store(STOPPED, SeqCst);
}

/// In a forked child, which lacks the thread.
pub(super) fn forget() {
    STATE.store(ABSENT, SeqCst);
}
