//! The spans that are open as ranges on this thread, and the guard around our calls into `tracing`.

use super::counters::Reading;
use core::cell::{Cell, RefCell};
use core::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::vec::Vec;
use tracing::Span;

pub(super) struct Open {
    pub(super) span_id: u64,
    pub(super) token: u64,
    pub(super) counters: Reading,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    /// Leaked if the thread exits with it open, as the subscriber may be gone by then.
    Marker(ManuallyDrop<Span>),
    /// `layer` is the address of the layer that began it; `edits` counts the records sent so far.
    Ordinary { layer: usize, edits: Option<u64> },
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    InTracing,
    /// Thread-locals are being destroyed, and a subscriber would panic without its own.
    Exiting,
}

/// First used after the thread's first span, so it is destroyed before the subscriber's thread-locals.
struct Stack(Vec<Open>);

impl Drop for Stack {
    fn drop(&mut self) {
        STATE.set(State::Exiting);
    }
}

std::thread_local! {
    static STATE: Cell<State> = const { Cell::new(State::Idle) };
    static STACK: RefCell<Stack> = const { RefCell::new(Stack(Vec::new())) };
}

/// None while the stack is in use, as from a marker in the allocator, or after it is gone.
#[inline]
pub(super) fn with<R>(work: impl FnOnce(&mut Vec<Open>) -> Option<R>) -> Option<R> {
    STACK.try_with(|stack| work(&mut stack.try_borrow_mut().ok()?.0)).ok()?
}

/// Takes out the innermost entry that `is_it` picks.
#[inline]
pub(super) fn take(is_it: impl Fn(&Open) -> bool) -> Option<Open> {
    with(|stack| match stack.iter().rposition(is_it)? {
        last if last + 1 == stack.len() => stack.pop(),
        index => Some(stack.remove(index)),
    })
}

/// Whether the subscriber is being called for a marker.
#[inline]
pub(super) fn is_in_marker() -> bool {
    STATE.get() == State::InTracing
}

/// Calls into `tracing` for a marker, unless that marker is itself inside such a call.
///
/// A subscriber's panic stops here: the marked library never asked for it.
#[inline]
pub(super) fn in_tracing<R>(work: impl FnOnce() -> Option<R>) -> Option<R> {
    if STATE.get() != State::Idle {
        return None;
    }
    STATE.set(State::InTracing);
    let result = catch_unwind(AssertUnwindSafe(work));
    STATE.set(State::Idle);
    result.ok()?
}
