//! Ends of ranges that come on another thread than their begins, as a C++ coroutine's may.
//!
//! Only a range's own thread can take it off its stack and the vendors'. So the end waits here, with
//! its time, for that thread's next marker or its exit.

use super::stack;
use crate::epoch;
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use rangemark_sys::list::List;
use rangemark_sys::lock::{Lock, RawLock};

const MAX_WAITING: usize = 1 << 14;
const GROUPS: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct End {
    pub(super) token: u64,
    pub(super) time: u64,
}

static WAITING: Lock<List<End>> = Lock::new(List::new());
/// How many ends wait for each group of stacks, which spares the other groups the lock.
static COUNTS: [AtomicU32; GROUPS] = [const { AtomicU32::new(0) }; GROUPS];

pub(super) fn lock() -> &'static RawLock {
    &WAITING.raw
}

fn count(stack: u64) -> &'static AtomicU32 {
    &COUNTS[stack as usize % GROUPS]
}

/// None if too many ends are waiting.
pub(super) fn post(end: End) -> Option<()> {
    let mut waiting = WAITING.lock();
    waiting.make_room(MAX_WAITING)?;
    waiting.push(end);
    count(stack::owner_of(end.token)).fetch_add(1, SeqCst);
    epoch::advance();
    Some(())
}

/// The earliest end that waits for the stack with this number.
pub(super) fn take(stack: u64) -> Option<End> {
    let mut waiting = (count(stack).load(SeqCst) > 0).then(|| WAITING.lock())?;
    let index = waiting.iter().position(|end| stack::owner_of(end.token) == stack)?;
    let end = waiting[index];
    waiting.remove(index, 1);
    count(stack).fetch_sub(1, SeqCst);
    Some(end)
}
