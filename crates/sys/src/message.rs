//! One line on the host's stderr, once per cause.

use super::errno::{Errno, ErrnoLocation};
use super::lock::Uncancellable;
use super::text::StackText;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use core::{fmt, mem, ptr};

/// Prints `rangemark: ...` the first time that this place in the source is reached.
#[macro_export]
macro_rules! warn_once {
    ($($format:tt)*) => {{
        static SAID: core::sync::atomic::AtomicBool = core::sync::atomic::AtomicBool::new(false);
        $crate::message::say_once(&SAID, format_args!($($format)*))
    }};
}
pub use warn_once;

#[cold]
pub fn say_once(said: &AtomicBool, message: fmt::Arguments<'_>) {
    if !said.swap(true, Relaxed) {
        say(message);
    }
}

/// Writes the line in one call, so that it is not interleaved with the host's own.
#[cold]
pub fn say(message: fmt::Arguments<'_>) {
    let _guest = (ErrnoLocation::here().keep(), Uncancellable::new());
    let text = StackText::<1024>::format(format_args!("rangemark: {message}"));
    let parts = [text.as_bytes(), b"\n"].map(super::descriptor::io_vector);
    // A closed pipe or a full log would raise a signal that ends the host.
    let fatal = [(libc::SIGPIPE, libc::EPIPE), (libc::SIGXFSZ, libc::EFBIG)];
    // SAFETY: all-zero is a valid signal set and timeout, and every pointer is to a live local.
    unsafe {
        let [mut blocked, mut before, mut pending, mut raised]: [libc::sigset_t; 4] = mem::zeroed();
        for (signal, _) in fatal {
            libc::sigaddset(&mut blocked, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        libc::sigpending(&mut pending);
        let result = Errno::check(libc::writev(libc::STDERR_FILENO, parts.as_ptr(), 2));
        for (signal, error) in fatal {
            if result == Err(Errno(error)) && libc::sigismember(&pending, signal) == 0 {
                libc::sigaddset(&mut raised, signal);
                libc::sigtimedwait(&raised, ptr::null_mut(), &mem::zeroed());
            }
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
    }
}
