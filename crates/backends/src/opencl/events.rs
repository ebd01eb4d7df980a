//! From a command's event to its times, and the calls that wait for events.
//!
//! We hold no reference to an event: a driver keeps it until its callbacks have run.

use super::layer::is_tracing;
use super::sys::{self, Dispatch, Handle, entry, next, query, value};
use super::{kinds, queues};
use rangemark_collector::devices::{Journal, Launch, Wait, Work};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::time::{Duration, Instant};

/// Callbacks that have been set, and those that have run.
static ASKED: AtomicU64 = AtomicU64::new(0);
static ANSWERED: AtomicU64 = AtomicU64::new(0);
/// How many had been set when the program last waited for the device.
static AWAITED: AtomicU64 = AtomicU64::new(0);

/// None until the command has completed, and where its queue does not profile.
fn times(event: Handle) -> Option<[u64; 2]> {
    let time = |question| value(query!(clGetEventProfilingInfo(event, question)));
    Some([time(sys::PROFILING_COMMAND_START)?, time(sys::PROFILING_COMMAND_END)?])
}

unsafe extern "C" fn on_complete(event: Handle, status: i32, ticket: usize) {
    let time = (status == sys::COMPLETE).then(|| times(event)).flatten();
    Journal::with(|journal| journal.complete(ticket as u64, time));
    ANSWERED.fetch_add(1, Release);
}

/// Records a command once its event, which is valid, completes. `describe` gives all of it but its time.
pub(super) fn record<'a>(
    event: Handle,
    has_blocked: bool,
    describe: impl FnOnce(&Journal) -> Work<'a>,
) {
    let (time, mut ticket) = (has_blocked.then(|| times(event)).flatten(), 0);
    Journal::with(|journal| {
        ticket = journal.expect(&describe(journal));
        if time.is_some() {
            journal.complete(std::mem::take(&mut ticket), time);
        }
    });
    if has_blocked {
        AWAITED.fetch_max(ASKED.load(Relaxed), Relaxed);
    }
    if ticket != 0 {
        let callback: unsafe extern "C" fn(_, _, _) = on_complete;
        ASKED.fetch_add(1, Relaxed);
        // SAFETY: the event is valid, and the callback's code stays loaded.
        unsafe {
            if next!(clSetEventCallback(event, sys::COMPLETE, callback, ticket as usize) -> i32)
                != 0
            {
                on_complete(event, sys::INVALID_VALUE, ticket as usize);
            }
        }
    }
}

/// A driver may run callbacks some time after `clFinish` has returned. This waits while they keep
/// coming, but not for work that the program did not wait for: it may have freed that work's memory.
pub(super) fn let_callbacks_finish() {
    const SILENCE: Duration = Duration::from_millis(50);
    const LONGEST: Duration = Duration::from_secs(1);
    // A program may also have polled its events.
    const GRACE: Duration = Duration::from_millis(2);
    let start = Instant::now();
    let [asked, awaited] = [&ASKED, &AWAITED].map(|count| count.load(Relaxed));
    let due = || if start.elapsed() < GRACE { asked } else { awaited };
    let (mut answered, mut since) = (ANSWERED.load(Acquire), start);
    while answered < due() && since.elapsed() < SILENCE && start.elapsed() < LONGEST {
        std::thread::sleep(Duration::from_micros(100));
        if std::mem::replace(&mut answered, ANSWERED.load(Acquire)) != answered {
            since = Instant::now();
        }
    }
}

fn waiting(function: &str, call: impl FnOnce() -> i32) -> i32 {
    let wait = is_tracing().then(|| Wait::begin(Launch::here()));
    let (asked, status) = (ASKED.load(Relaxed), call());
    AWAITED.fetch_max(asked, Relaxed);
    wait.inspect(|wait| wait.end(&kinds::WAIT, function.as_bytes()));
    status
}

unsafe extern "C" fn finish(queue: Handle) -> i32 {
    // SAFETY: the program's own argument.
    waiting("clFinish", || unsafe { next!(clFinish(queue) -> i32) })
}

unsafe extern "C" fn wait_for(count: u32, events: *const Handle) -> i32 {
    // SAFETY: the program's own arguments.
    waiting("clWaitForEvents", || unsafe { next!(clWaitForEvents(count, events) -> i32) })
}

unsafe extern "C" fn profiling_info(
    event: Handle,
    question: u32,
    size: usize,
    buffer: *mut c_void,
    needed: *mut usize,
) -> i32 {
    // The driver checks the event here as it would there.
    match value(query!(clGetEventInfo(event, sys::EVENT_COMMAND_QUEUE))) {
        Some(queue) if queues::hides_profiling(queue) => sys::PROFILING_INFO_NOT_AVAILABLE,
        _ => query!(clGetEventProfilingInfo(event, question))(size, buffer, needed),
    }
}

pub(super) fn intercept(table: &mut Dispatch) {
    table[entry::clFinish] = finish as *const () as usize;
    table[entry::clWaitForEvents] = wait_for as *const () as usize;
    table[entry::clGetEventProfilingInfo] = profiling_info as *const () as usize;
}
