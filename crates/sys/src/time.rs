//! The system's clocks.

use super::errno::Errno;

/// Nanoseconds on a clock.
#[inline]
pub fn read(clock: libc::clockid_t) -> Result<u64, Errno> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live local.
    Errno::check(unsafe { libc::clock_gettime(clock, &mut time) })?;
    Ok((time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64))
}

/// Whether this second of the Unix epoch is over.
#[inline]
pub fn is_past(second: u64) -> bool {
    // SAFETY: null asks for the result alone.
    unsafe { libc::time(core::ptr::null_mut()) as u64 > second }
}
