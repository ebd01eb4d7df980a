//! Carrying a path from one thread to another.

use crate::{Range, runtime};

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

    /// Makes the ranges that begin on this thread children of that path, until the guard drops.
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
}
