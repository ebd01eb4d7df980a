//! The spans that are open as ranges on this thread, and the guard around our calls into `tracing`.

use super::counters::Reading;
use core::cell::{Cell, RefCell};
use core::mem::ManuallyDrop;
use core::ptr;
use rangemark_abi::site::Site;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::vec::Vec;
use tracing_core::Dispatch;
use tracing_core::span::Id;

/// One reference to a span. It leaks unless it is closed, as at a thread's exit it must.
#[derive(Debug)]
pub(super) struct Span {
    pub(super) id: Id,
    pub(super) subscriber: ManuallyDrop<Dispatch>,
}

pub(super) struct Marker {
    pub(super) span: Span,
    pub(super) token: u64,
    pub(super) counters: Reading,
}

pub(super) struct Ordinary {
    pub(super) key: Key,
    pub(super) token: u64,
    pub(super) counters: Reading,
    /// How many of its values had been set when it was entered, or [`NO_FIELDS`] or [`SHARED`].
    pub(super) edits: u64,
}

pub(super) const NO_FIELDS: u64 = u64::MAX;
/// In place of a count of edits, for the entry of a span that keeps state.
pub(super) const SHARED: u64 = u64::MAX - 1;

/// A span as one layer knows it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Key {
    pub(super) span: u64,
    /// The layer's address.
    pub(super) layer: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    InTracing,
    /// Thread-locals are being destroyed, and a subscriber would panic without its own.
    Exiting,
}

/// Has no destructor, which makes it quick to reach; [`Sweeper`] empties it.
pub(super) struct Local {
    state: Cell<State>,
    /// The span that this thread made last, if it is plain and has no fields. Most are entered next.
    pub(super) newest: Cell<(Key, Option<&'static Site<'static>>)>,
    pub(super) markers: Stack<Marker>,
    pub(super) ordinary: Stack<Ordinary>,
}

/// First used after the thread's first span, so it is dropped before the subscriber's thread-locals.
struct Sweeper;

impl Drop for Sweeper {
    fn drop(&mut self) {
        local().state.set(State::Exiting);
        drop((local().markers.0.take(), local().ordinary.0.take()));
    }
}

std::thread_local! {
    static LOCAL: Local = const {
        Local {
            state: Cell::new(State::Idle),
            newest: Cell::new((Key { span: 0, layer: 0 }, None)),
            markers: Stack(ManuallyDrop::new(RefCell::new(Vec::new()))),
            ordinary: Stack(ManuallyDrop::new(RefCell::new(Vec::new()))),
        }
    };
    static SWEEPER: Sweeper = const { Sweeper };
}

#[inline(always)]
pub(super) fn local() -> &'static Local {
    // SAFETY: `LOCAL` lives as long as this thread, and is not `Sync`, so the reference stays on it.
    unsafe { &*LOCAL.with(ptr::from_ref) }
}

/// Looks empty and full to a marker in the allocator while it grows.
pub(super) struct Stack<T>(ManuallyDrop<RefCell<Vec<T>>>);

impl<T> Stack<T> {
    /// Says whether [`Self::push`] has room. There is no room once the thread is exiting.
    #[inline(always)]
    pub(super) fn make_room(&self) -> bool {
        #[cold]
        fn grow<T>(items: &mut Vec<T>) -> bool {
            SWEEPER.try_with(|_| ()).is_ok() && items.try_reserve(8).is_ok()
        }
        self.0
            .try_borrow_mut()
            .is_ok_and(|mut items| items.len() < items.capacity() || grow(&mut items))
    }

    #[inline(always)]
    pub(super) fn push(&self, item: T) {
        if let Ok(mut items) = self.0.try_borrow_mut() {
            items.push(item);
        }
    }

    #[inline(always)]
    pub(super) fn change_last(&self, change: impl FnOnce(&mut T)) {
        if let Ok(mut items) = self.0.try_borrow_mut() {
            items.last_mut().map(change);
        }
    }

    /// What `pick` gives for the innermost item for which it gives anything.
    #[inline(always)]
    pub(super) fn find<R>(&self, pick: impl Fn(&T) -> Option<R>) -> Option<R> {
        self.0.try_borrow().ok()?.iter().rev().find_map(pick)
    }

    /// Takes out the innermost item that `is_it` picks.
    #[inline(always)]
    pub(super) fn take(&self, is_it: impl Fn(&T) -> bool) -> Option<T> {
        let mut items = self.0.try_borrow_mut().ok()?;
        if !is_it(items.last()?) {
            let index = items.iter().rposition(is_it)?;
            items[index..].rotate_left(1);
        }
        items.pop()
    }
}

impl Local {
    pub(super) fn is_inside(&self, span: &Id) -> bool {
        let ordinary = self.ordinary.find(|open| (open.key.span == span.into_u64()).then_some(()));
        ordinary
            .or_else(|| self.markers.find(|open| (open.span.id == *span).then_some(())))
            .is_some()
    }

    /// Whether the subscriber is being called for a marker.
    #[inline(always)]
    pub(super) fn is_in_marker(&self) -> bool {
        self.state.get() == State::InTracing
    }

    /// Calls into `tracing` for a marker, unless that marker is itself inside such a call.
    ///
    /// A subscriber's panic stops here: the marked library never asked for it.
    #[inline(always)]
    pub(super) fn in_tracing<R: Default>(&self, work: impl FnOnce() -> R) -> R {
        if self.state.get() != State::Idle {
            return R::default();
        }
        self.state.set(State::InTracing);
        let result = catch_unwind(AssertUnwindSafe(work));
        self.state.set(State::Idle);
        result.unwrap_or_default()
    }
}
