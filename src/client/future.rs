//! An `async fn` as one started range, resumed for each poll.

use crate::{Range, Started};
use core::pin::Pin;
use core::task::{Context, Poll};

/// Wraps the body. The preamble keeps its return type, and the order in which arguments drop.
#[doc(hidden)]
#[macro_export]
macro_rules! __instrument_async {
    ($marker:expr, { $($preamble:tt)* }, { $($body:tt)* }) => {
        $crate::__private::Instrumented::new($marker, async move { $($preamble)* $($body)* }).await
    };
}

/// A future within a started range.
pub struct Instrumented<F> {
    /// Declared first, so that what the future holds is dropped before the range stops.
    future: F,
    range: Started,
}

impl<F> Instrumented<F> {
    /// The range stops when this drops.
    #[inline(always)]
    pub fn new(range: Started, future: F) -> Self {
        Self { future, range }
    }
}

impl<F: Future> Future for Instrumented<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let _poll = Range::new(self.range.0.resume());
        // SAFETY: `future` is never moved out, and this type has no `Drop` or `Unpin` of its own.
        unsafe { self.map_unchecked_mut(|this| &mut this.future) }.poll(context)
    }
}
