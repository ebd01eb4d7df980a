//! What the guards hold: a number from the [route], which is 0 where nothing began.

use super::{join, route};
use rangemark_abi::table;

/// The token of a range on this thread. A multiple of 8 also stands for no range.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token(pub(super) u64);

impl Token {
    pub(crate) const NONE: Self = Self(0);

    #[inline(always)]
    pub(super) fn is_live(self) -> bool {
        self.0 & 7 != 0
    }
}

/// The handle of a range from `start!` or an `async fn`, which any thread may resume or stop.
#[derive(Debug)]
pub(crate) struct Handle(pub(super) u64);

impl Handle {
    pub(crate) const NONE: Self = Self(0);

    #[inline(always)]
    pub(crate) fn stop(&mut self) {
        if self.0 != 0 {
            crate::marker::site::rarely();
            // SAFETY: the handle came from the route, and is used up here.
            unsafe { (route::first().stop)(core::mem::take(&mut self.0)) }
        }
    }

    /// Makes the range the innermost on this thread, for one poll.
    #[inline(always)]
    pub(super) fn resume(&self) -> Token {
        // SAFETY: the handle came from the route, and stopping clears it.
        if self.0 == 0 { Token::NONE } else { Token(unsafe { (route::first().resume)(self.0) }) }
    }
}

/// The ticket of a kernel from `launch!`, which only a collector has a use for.
#[derive(Debug)]
pub(crate) struct Ticket(pub(super) u64);

impl Ticket {
    pub(crate) const NONE: Self = Self(0);

    #[inline(always)]
    pub(crate) fn is_live(&self) -> bool {
        self.0 != 0
    }

    #[inline(always)]
    pub(crate) fn finish(&mut self, time: Option<[u64; 2]>, device: &str) {
        #[cold]
        fn deliver(ticket: u64, time: Option<[u64; 2]>, device: &str) {
            let device = rangemark_abi::field::Text::new(device.as_bytes());
            join::published().inspect(|table| (table.finish)(ticket, time.as_ref(), device));
        }
        if self.0 != 0 {
            deliver(core::mem::take(&mut self.0), time, device);
        }
    }
}

/// What a [`Context`](crate::Context) holds. Null if nothing has a use for paths.
#[derive(Clone, Debug)]
pub(crate) struct Path(table::Path);

// SAFETY: paths never change, and are never freed.
unsafe impl Send for Path {}
// SAFETY: likewise.
unsafe impl Sync for Path {}

impl Path {
    #[inline]
    pub(crate) fn current() -> Self {
        Self((route::first().path)())
    }

    #[inline]
    pub(crate) fn enter(&self) -> Token {
        if self.0.is_null() {
            return Token::NONE;
        }
        // SAFETY: the path came from the route.
        Token(unsafe { (route::first().enter)(self.0) })
    }
}
