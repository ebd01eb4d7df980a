//! Carrying a path from one thread to another.

use crate::{Range, runtime};
use core::future::poll_fn;
use core::pin::pin;

/// The ranges open on a thread, as a value that another thread can enter.
///
/// ```
/// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
/// let _solve = rangemark::range!(GPU_DOMAIN, "solve");
/// let context = rangemark::Context::current();
/// std::thread::spawn(move || {
///     let _inside = context.enter();
///     let _block = rangemark::range!(GPU_DOMAIN, "block"); // its path is solve, block
/// })
/// .join()
/// .unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Context(runtime::Path);

impl Context {
    /// The calling thread's path. It stays valid after its ranges have ended.
    ///
    /// ```
    /// let context = rangemark::Context::current();
    /// ```
    #[inline]
    pub fn current() -> Self {
        Self(runtime::Path::current())
    }

    /// Makes the ranges that begin on this thread children of the context's path, until the guard drops.
    ///
    /// It adds no call to the report, and sends nothing to roctx or NVTX.
    ///
    /// ```
    /// # let context = rangemark::Context::current();
    /// let _inside = context.enter();
    /// ```
    #[inline]
    pub fn enter(&self) -> Range {
        Range::new(self.0.enter())
    }

    /// A closure that runs `work` inside this context, on whichever thread calls it.
    ///
    /// A closure that takes arguments, such as that of a parallel iterator, calls [`enter`](Self::enter).
    ///
    /// ```
    /// let context = rangemark::Context::current();
    /// let worker = std::thread::spawn(context.bind(|| 6 * 7));
    /// assert_eq!(worker.join().unwrap(), 42);
    /// ```
    #[inline]
    pub fn bind<R, F: FnOnce() -> R>(&self, work: F) -> impl FnOnce() -> R + use<R, F> {
        let context = self.clone();
        move || {
            let _inside = context.enter();
            work()
        }
    }

    /// A future that is inside this context during each poll, on whichever thread polls it.
    ///
    /// ```
    /// let task = rangemark::Context::current().bind_future(async { 6 * 7 });
    /// ```
    #[inline]
    pub fn bind_future<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        let context = self.clone();
        async move {
            let mut future = pin!(future);
            poll_fn(|waker| context.bind(|| future.as_mut().poll(waker))()).await
        }
    }
}
