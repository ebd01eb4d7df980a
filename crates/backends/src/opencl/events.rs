//! From a command's event to its times, and the calls that wait for events.
//!
//! A callback for each event would cost more than its launch. So we keep a reference to each, and read
//! the finished events in batches: after a wait, after each batch of launches, and at each flush.

use super::layer::is_tracing;
use super::sys::{self, Dispatch, Handle, entry, next, query, value};
use super::{kinds, queues};
use crate::launches::lock;
use rangemark_collector::devices::{self, Journal, Launch, Wait, Work};
use std::collections::VecDeque;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};
use std::time::{Duration, Instant};

const BATCH: usize = 64;
/// How long a flush waits for another thread's batch, which may be waiting for the driver.
const PATIENCE: Duration = Duration::from_millis(200);

/// Events, oldest first, with their tickets. Only the holder of `READING` takes any out.
static HELD: Mutex<VecDeque<(usize, u64)>> = Mutex::new(VecDeque::new());
static READING: Mutex<()> = Mutex::new(());
/// The process whose driver has the events.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// Whether that driver may be gone, unless the program has just called it.
static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// None until the command has completed, and where its queue does not profile.
fn times(event: Handle) -> Option<[u64; 2]> {
    let time = |question| value(query!(clGetEventProfilingInfo(event, question)));
    Some([time(sys::PROFILING_COMMAND_START)?, time(sys::PROFILING_COMMAND_END)?])
}

/// None while the command is under way. Otherwise its times, unless it has failed or has none.
fn outcome(event: Handle) -> Option<Option<[u64; 2]>> {
    let status =
        value(query!(clGetEventInfo(event, sys::EVENT_STATUS))).unwrap_or(sys::INVALID_VALUE);
    (status <= sys::COMPLETE).then(|| (status == sys::COMPLETE).then(|| times(event))?)
}

/// Records the events that have finished: all of them, or those before the first that has not.
fn read(is_thorough: bool) {
    let since = is_thorough.then(Instant::now);
    let _reading = loop {
        match READING.try_lock() {
            Ok(reading) => break reading,
            Err(_) if since.is_none_or(|since| since.elapsed() > PATIENCE) => return,
            Err(_) => std::thread::yield_now(),
        }
    };
    let (mut skipped, mut left) = (0, lock(&HELD).len());
    while left > 0 && OWNER.load(Acquire) == std::process::id() {
        let (mut batch, mut count) = ([(0, 0, None); BATCH], 0);
        for (place, &(event, ticket)) in
            batch.iter_mut().zip(lock(&HELD).range(skipped..).take(left))
        {
            (*place, count) = ((event, ticket, None), count + 1);
        }
        let mut finished = 0;
        for (event, _, time) in &mut batch[..count] {
            let Some(outcome) = outcome(*event as Handle) else { break };
            (*time, finished) = (outcome, finished + 1);
        }
        let batch = &batch[..finished];
        Journal::with(|journal| {
            batch.iter().for_each(|&(_, ticket, time)| journal.complete(ticket, time))
        });
        lock(&HELD).drain(skipped..skipped + finished);
        for &(event, ..) in batch {
            // SAFETY: the reference is ours.
            unsafe { next!(clReleaseEvent(event as Handle) -> i32) };
        }
        let is_stuck = finished < count;
        if is_stuck && !is_thorough {
            break;
        }
        (skipped, left) =
            (skipped + usize::from(is_stuck), left - finished - usize::from(is_stuck));
    }
}

pub(super) fn flush() {
    if !IS_CLOSED.load(Acquire) {
        read(true);
    }
}

/// At exit, while the driver is still there. It does not wait for work, since the program did not.
pub(super) extern "C" fn close() {
    flush();
    IS_CLOSED.store(true, Release);
}

/// Records a command once its event, which is valid, completes. `describe` gives all of it but its time.
/// The event is ours to release if `is_ours`.
pub(super) fn record<'a>(
    event: Handle,
    is_ours: bool,
    describe: impl FnOnce(&Journal) -> Work<'a>,
) {
    if OWNER.load(Relaxed) == 0 && OWNER.swap(std::process::id(), AcqRel) == 0 {
        // SAFETY: the handler's code is pinned. It is registered after the driver's handlers, and so runs before them.
        unsafe { rangemark_sys::host::at_exit(close) };
        devices::flush_regularly();
    }
    let mut ticket = 0;
    Journal::with(|journal| ticket = journal.expect(&describe(journal)));
    // SAFETY: the event is valid.
    unsafe {
        if ticket == 0 {
            is_ours.then(|| next!(clReleaseEvent(event) -> i32));
            return;
        }
        (!is_ours).then(|| next!(clRetainEvent(event) -> i32));
    }
    let mut held = lock(&HELD);
    held.push_back((event as usize, ticket));
    if held.len().is_multiple_of(BATCH) {
        drop(held);
        read(false);
    }
}

/// After the program has waited for the device.
pub(super) fn catch_up() {
    read(false);
}

fn waiting(function: &str, call: impl FnOnce() -> i32) -> i32 {
    let wait = is_tracing().then(|| Wait::begin(Launch::here()));
    let status = call();
    catch_up();
    wait.inspect(|wait| wait.end(&kinds::WAIT, function.as_bytes()));
    status
}

// SAFETY (each function below): the arguments are the program's own, and go on as they came.

unsafe extern "C" fn finish(queue: Handle) -> i32 {
    // SAFETY: see above.
    waiting("clFinish", || unsafe { next!(clFinish(queue) -> i32) })
}

unsafe extern "C" fn wait_for(count: u32, events: *const Handle) -> i32 {
    // SAFETY: see above.
    waiting("clWaitForEvents", || unsafe { next!(clWaitForEvents(count, events) -> i32) })
}

/// An event keeps its queue and its context.
unsafe extern "C" fn release_queue(queue: Handle) -> i32 {
    catch_up();
    // SAFETY: see above.
    unsafe { next!(clReleaseCommandQueue(queue) -> i32) }
}

/// Leaves our reference out of an event's count.
unsafe extern "C" fn info(
    event: Handle,
    question: u32,
    size: usize,
    buffer: *mut c_void,
    needed: *mut usize,
) -> i32 {
    let is_count = question == sys::EVENT_REFERENCE_COUNT && !buffer.is_null();
    // While another thread reads a batch, the count is as stale as OpenCL says that it always is.
    let _reading = is_count.then(|| READING.try_lock());
    let status = query!(clGetEventInfo(event, question))(size, buffer, needed);
    if is_count && status == 0 && lock(&HELD).iter().rev().any(|&(held, _)| held == event as usize)
    {
        let count = buffer.cast::<u32>();
        // SAFETY: the driver has just written the count there.
        unsafe { count.write_unaligned(count.read_unaligned().saturating_sub(1)) };
    }
    status
}

unsafe extern "C" fn profiling_info(
    event: Handle,
    question: u32,
    size: usize,
    buffer: *mut c_void,
    needed: *mut usize,
) -> i32 {
    // The driver checks the event in this query as it would in the program's.
    match value(query!(clGetEventInfo(event, sys::EVENT_COMMAND_QUEUE))) {
        Some(queue) if queues::hides_profiling(queue) => sys::PROFILING_INFO_NOT_AVAILABLE,
        _ => query!(clGetEventProfilingInfo(event, question))(size, buffer, needed),
    }
}

pub(super) fn intercept(table: &mut Dispatch) {
    table[entry::clFinish] = finish as *const () as usize;
    table[entry::clWaitForEvents] = wait_for as *const () as usize;
    table[entry::clReleaseCommandQueue] = release_queue as *const () as usize;
    table[entry::clGetEventInfo] = info as *const () as usize;
    table[entry::clGetEventProfilingInfo] = profiling_info as *const () as usize;
}
