//! A range from `start!` or an `async fn`, which any thread may resume or stop.

use super::join::{collector, table};
use super::markers::{Invocation, Token, formatted};
#[cfg(feature = "layer")]
use super::spans;
use super::{captured, fallback};
use crate::marker::site::Site;
use core::fmt::Arguments;
use rangemark_abi::field::Field;

#[derive(Debug)]
pub(crate) struct Handle {
    /// Not 0 if the range has started.
    id: u64,
    forwarded: Option<fallback::Started>,
    #[cfg(feature = "layer")]
    span: spans::HeldSpan,
}

impl Handle {
    pub(crate) const NONE: Self = Self::without_span(0);

    const fn without_span(id: u64) -> Self {
        Self {
            id,
            forwarded: None,
            #[cfg(feature = "layer")]
            span: spans::HeldSpan::NONE,
        }
    }

    #[inline(always)]
    pub(crate) fn stop(&mut self) {
        if self.id != 0 {
            self.stop_now();
        }
    }

    #[cold]
    fn stop_now(&mut self) {
        if let Some(forwarded) = self.forwarded.take() {
            return forwarded.stop();
        }
        if captured::owns(self.id) {
            // SAFETY: the id came from `captured::start`, and is used up here.
            return unsafe { captured::stop(core::mem::take(&mut self.id)) };
        }
        (table().stop)(self.id);
        #[cfg(feature = "layer")]
        self.span.close();
    }

    /// Makes the range the innermost on this thread, for one poll.
    #[inline(always)]
    pub(super) fn resume(&self) -> Token {
        if self.id == 0 { Token::NONE } else { self.resume_now() }
    }

    #[cold]
    fn resume_now(&self) -> Token {
        if let Some(forwarded) = &self.forwarded {
            return Token(forwarded.resume());
        }
        if captured::owns(self.id) {
            // SAFETY: the id came from `captured::start`, and stopping clears it.
            return Token(unsafe { captured::resume(self.id) });
        }
        let resume = || (table().resume)(self.id);
        #[cfg(feature = "layer")]
        let resume = || self.span.enter(resume);
        Token(resume())
    }
}

#[cold]
fn start_call(call: &Invocation<'_>) -> Handle {
    if let Some(id) = call.offer(captured::start) {
        return Handle::without_span(id);
    }
    let Some(table) = collector(call.site.domain) else {
        let forwarded = fallback::Started::new(call);
        let id = forwarded.is_some().into();
        return Handle { forwarded, ..Handle::without_span(id) };
    };
    #[cfg(feature = "layer")]
    let mut span = spans::HeldSpan::new(call);
    // SAFETY: as in `Invocation::begin`.
    let id = unsafe { (table.start)(&call.event()) };
    #[cfg(feature = "layer")]
    if id == 0 {
        span.close();
    }
    Handle {
        id,
        forwarded: None,
        #[cfg(feature = "layer")]
        span,
    }
}

#[inline(always)]
pub(crate) fn start(
    site: &'static Site,
    name: Option<Arguments<'_>>,
    fields: &[Field<'_>],
) -> Handle {
    match name {
        None => start_call(&Invocation::unformatted(site, fields)),
        Some(name) => formatted(site, name, fields, start_call),
    }
}
