//! The guards. Each remembers whether its range began, and ends it whatever the switch says by then.

use crate::runtime::{self, Token};
use core::marker::PhantomData;

/// Keeps a range, or an entered [`Context`](crate::Context), open on this thread until it drops.
///
/// ```
/// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
/// let pack: rangemark::Range = rangemark::range!(GPU_DOMAIN, "pack");
/// drop(pack);
/// ```
///
/// It cannot leave its thread; [`start!`](crate::start) gives a guard that can.
///
/// ```compile_fail,E0277
/// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
/// let pack = rangemark::range!(GPU_DOMAIN, "pack");
/// std::thread::spawn(move || drop(pack));
/// ```
#[must_use = "the range ends when this drops; bind it to a name such as `_range`"]
#[derive(Debug)]
pub struct Range {
    token: Token,
    same_thread: PhantomData<*const ()>,
}

impl Range {
    #[inline(always)]
    pub(crate) fn new(token: Token) -> Self {
        Self { token, same_thread: PhantomData }
    }
}

impl Drop for Range {
    #[inline(always)]
    fn drop(&mut self) {
        runtime::end(self.token);
    }
}

/// Keeps a range from [`start!`](crate::start) open until it drops, on any thread.
///
/// ```
/// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
/// let upload: rangemark::Started = rangemark::start!(GPU_DOMAIN, "upload");
/// std::thread::spawn(move || drop(upload)).join().unwrap();
/// ```
#[must_use = "the range stops when this drops; bind it to a name such as `_range`"]
#[derive(Debug)]
pub struct Started(pub(crate) runtime::Handle);

impl Drop for Started {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// A kernel from [`launch!`](crate::launch) that has no time yet.
///
/// If it is dropped or never finished, the device time of its ranges is reported as a lower bound.
///
/// ```
/// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
/// let work: rangemark::Launch = rangemark::launch!(GPU_DOMAIN, "saxpy");
/// work.finish(1000, 3500);
/// ```
#[must_use = "call `finish` with the kernel's times"]
#[derive(Debug)]
pub struct Launch(pub(crate) runtime::Ticket);

impl Launch {
    /// Whether a recording waits for the kernel's times. If not, the library need not measure them.
    ///
    /// ```
    /// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
    /// GPU_DOMAIN.disable();
    /// assert!(!rangemark::launch!(GPU_DOMAIN, "saxpy").is_recorded());
    /// ```
    #[inline]
    pub fn is_recorded(&self) -> bool {
        self.0.is_live()
    }

    /// Gives the kernel's start and end, in nanoseconds on the device's own clock. Any thread may call this.
    ///
    /// ```
    /// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
    /// rangemark::launch!(GPU_DOMAIN, "saxpy").finish(1000, 3500);
    /// ```
    #[inline]
    pub fn finish(self, start_ns: u64, end_ns: u64) {
        self.finish_on("", start_ns, end_ns);
    }

    /// As [`finish`](Self::finish), for a library with several devices. Each name has its own clock.
    ///
    /// ```
    /// # static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
    /// rangemark::launch!(GPU_DOMAIN, "saxpy").finish_on("adapter 0", 1000, 3500);
    /// ```
    #[inline]
    pub fn finish_on(mut self, device: &str, start_ns: u64, end_ns: u64) {
        self.0.finish(Some([start_ns, end_ns]), device);
    }
}

impl Drop for Launch {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.finish(None, "");
    }
}
