//! The sampler: one thread that reads device-wide counters at a fixed period.
//!
//! It exists only while a sampled counter is asked for. The first sample comes before the first
//! range, and the last at `exit`.

mod devices;
pub(crate) mod history;
mod period;

use crate::background;
use crate::outputs::Outputs;
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::*};
use core::time::Duration;
use devices::Devices;
use rangemark_sys::claim::Claim;
use rangemark_sys::{errno::ErrnoLocation, heap, lock::Uncancellable, message::warn_once, signals};
use std::sync::OnceLock;
use std::thread::{self, Thread};
use std::time::Instant;

/// How often the thread looks whether it is the process's last.
const LOOK_AROUND: Duration = Duration::from_millis(250);
/// How long an exit waits for a backend that does not answer.
const PATIENCE: Duration = Duration::from_secs(2);

/// What the sampler's thread shares with the host's, in one process.
#[derive(Default)]
struct Control {
    started: Claim,
    is_taken: AtomicBool,
    thread: OnceLock<Thread>,
    /// Samples that were asked for out of turn, and how many of those have been taken.
    asked: AtomicU64,
    answered: AtomicU64,
    is_stopping: AtomicBool,
}

static CONTROL: AtomicPtr<Control> = AtomicPtr::new(ptr::null_mut());

fn control() -> Option<&'static Control> {
    // SAFETY: a control is never freed.
    unsafe { CONTROL.load(Acquire).as_ref() }
}

/// Starts this process's sampler if it has none. Called at each thread's first marker.
pub(crate) fn start(outputs: &'static Outputs) {
    if outputs.counters.sampled.is_empty() {
        return;
    }
    if control().is_none() {
        let fresh = heap::leak(Control::default());
        let _ = CONTROL.compare_exchange(ptr::null_mut(), fresh, AcqRel, Acquire);
    }
    let Some(control) = control() else { return };
    control.started.run(|| {
        if !control.is_taken.swap(true, Relaxed) {
            signals::blocked(|| launch(control, outputs));
        }
    });
}

fn launch(control: &'static Control, outputs: &'static Outputs) {
    let period = period::from_environment();
    // The devices are never closed, as a vendor's library may have shut down first.
    let devices = heap::leak(Devices::new(outputs, period));
    if !devices.sample() {
        return;
    }
    let spawned = background::spawn(move || {
        run(control, devices, period);
        control.answered.store(u64::MAX, Release);
    });
    match spawned {
        Ok(thread) => {
            control.thread.get_or_init(|| thread);
            // SAFETY: the handler's code is pinned. It is registered after the backends' own, so
            // it runs before them.
            unsafe { rangemark_sys::host::at_exit(stop) };
        }
        Err(error) => warn_once!("cannot start the sampler's thread: {error}"),
    }
}

fn run(control: &Control, devices: &mut Devices, period: Duration) {
    let (mut next, mut next_look) = (Instant::now() + period, Instant::now() + LOOK_AROUND);
    loop {
        thread::park_timeout(next.saturating_duration_since(Instant::now()).min(LOOK_AROUND));
        let (asked, now) = (control.asked.load(Acquire), Instant::now());
        let mut is_last = control.is_stopping.load(Acquire);
        if now >= next_look {
            next_look = now + LOOK_AROUND;
            is_last |= background::is_alone();
        }
        if is_last || now >= next || asked > control.answered.load(Relaxed) {
            is_last |= !devices.sample();
        }
        if is_last {
            return;
        }
        control.answered.store(asked, Release);
        if now >= next {
            // Samples that came too late are not made up for.
            next = Some(next + period).filter(|&next| next > now).unwrap_or(now + period);
        }
    }
}

/// Takes a sample now, and waits for it.
pub(crate) fn flush() {
    let Some((control, thread)) =
        control().and_then(|control| Some((control, control.thread.get()?)))
    else {
        return;
    };
    let _guest = (ErrnoLocation::here().keep(), Uncancellable::new());
    let (ticket, since) = (control.asked.fetch_add(1, AcqRel) + 1, Instant::now());
    thread.unpark();
    while control.answered.load(Acquire) < ticket && since.elapsed() < PATIENCE {
        thread::sleep(Duration::from_micros(50));
    }
}

extern "C" fn stop() {
    if let Some(control) = control().filter(|_| !crate::epoch::is_in_unsettled_child()) {
        control.is_stopping.store(true, Release);
        flush();
    }
}

/// In a forked child, which has no sampler until its first marker.
pub(crate) fn forget() {
    CONTROL.store(ptr::null_mut(), Release);
}
