//! Recording a stretch of a process that has no recording of its own, and lending its switches a level meanwhile.

use crate::outputs::Outputs;
use crate::recorder::{self, Destination};
use crate::{devices, epoch, lease, relatives};
use core::sync::atomic::{AtomicBool, Ordering::*};
use rangemark_abi::hub::Hub;
use rangemark_abi::switch::{self, ALERT, ASK, DISABLED, LENT, Switch};
use rangemark_abi::window::{self, Refusal, Window};
use rangemark_sys::hub::Listed;
use rangemark_sys::lock::{Lock, RawLock};
use rangemark_sys::text::StackText;
use rangemark_sys::{env, host, time};

struct Open {
    level: u8,
    domains: StackText<{ window::TEXT_BYTES }>,
}

static OPEN: Lock<Open> = Lock::new(Open { level: 0, domains: StackText::new() });
static HAS_OPENED: AtomicBool = AtomicBool::new(false);

pub(crate) fn lock() -> &'static RawLock {
    &OPEN.raw
}

pub(crate) fn has_ever_opened() -> bool {
    HAS_OPENED.load(Acquire)
}

/// Needs the lock.
fn finish() {
    lease::dismiss_guests();
    let is_sealed = lease::is_guest() && recorder::is_sealed();
    if !is_sealed {
        devices::give_up_on_pending();
    }
    devices::leave_recording();
    Outputs::replace(None);
    recorder::close_window(is_sealed);
    epoch::next_era();
    lease::end();
}

/// Opens a window, and gives its run. `own` are the process's outputs.
pub(crate) fn open(window: &Window<'_>, own: &'static Outputs, hub: &Hub) -> Result<u32, Refusal> {
    if own.is_recording() {
        return Err(window::BUSY);
    }
    let fresh = time::read(libc::CLOCK_REALTIME).unwrap_or(0) as u32 ^ host::pid() << 12;
    let run = window.host.map_or(window.run, |&[.., run]| run);
    let run = if run == 0 { fresh.max(1) } else { run };
    // These calls use the heap, which a holder of the lock does not.
    let outputs = own.for_window(window.counters.bytes());
    let destination = Destination::new(window.directory.bytes(), format!("{run:08x}").as_bytes());
    let workers = relatives::marked_children(hub, window.run != 0);
    let (created, _earlier);
    catch_up();
    let mut open = OPEN.lock();
    if lease::run() != 0 {
        return Err(window::BUSY);
    }
    lease::prepare(run, window.host).map_err(|error| error.0)?;
    (created, _earlier) = recorder::open_window(destination, &outputs.recorder);
    created.inspect_err(|_| lease::end()).map_err(|error| error.0)?;
    workers.iter().for_each(|&pid| recorder::write_left_out(pid));
    HAS_OPENED.store(true, Release);
    Outputs::replace(Some(outputs));
    epoch::next_era();
    *open = Open { level: window.level as u8, domains: StackText::new() };
    open.domains.push(window.domains.bytes());
    drop(open);
    let listed = Listed::lock(hub);
    for switch in listed.switches() {
        // A push may have its pop in the namesake's library, which then has to go on counting them.
        let namesakes = listed.switches().filter(|other| other.name.bytes() == switch.name.bytes());
        switch.word.fetch_or(if namesakes.count() > 1 { ALERT | DISABLED } else { ALERT }, SeqCst);
    }
    Ok(run)
}

/// Finishes this process's file, and if it is the host then its guests' files too.
pub(crate) fn close(run: u32) {
    let (directory, open) = (recorder::directory(), OPEN.lock());
    if run != 0 && lease::run() == run {
        let is_host = !lease::is_guest();
        finish();
        drop(open);
        directory.filter(|_| is_host).inspect(|directory| relatives::seal(directory, run));
    }
}

/// At exit: a window of `rangemark attach` ends with its host.
pub(crate) fn dismiss_guests() {
    if lease::is_renewed() {
        lease::dismiss_guests();
        recorder::directory().inspect(|directory| relatives::seal(directory, lease::run()));
    }
}

/// In a guest: lets go of a window that has ended.
#[inline]
pub(crate) fn catch_up() {
    if lease::has_expired()
        && let Some(_open) = OPEN.try_lock()
        && lease::has_expired()
    {
        finish();
    }
}

/// The level that the switch has been lent, if nothing has changed.
#[inline(always)]
pub(crate) fn still_lent(switch: &Switch) -> Option<u8> {
    let lent = switch::lent(switch.word.load(Relaxed));
    (lent != ASK && lease::run() != 0 && !lease::has_expired()).then_some(lent)
}

/// Writes into the switch what the window lends it, if one is open. The lock orders this against the alert of a new window.
pub(crate) fn lend(switch: &Switch) -> u8 {
    catch_up();
    let open = OPEN.lock();
    recorder::close_what_is_left_open();
    let is_chosen =
        lease::run() != 0 && env::lists_domain(open.domains.as_bytes(), switch.name.bytes());
    let level = if is_chosen { open.level } else { 0 };
    // A call that has set the switch meanwhile overrides the window.
    let lend = |word| (word & LENT != 0).then_some(word & !LENT | u64::from(level) << 24);
    switch.word.fetch_update(SeqCst, SeqCst, lend).map_or(0, |_| level)
}
