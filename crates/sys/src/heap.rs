//! Values on the host's heap that are never freed.

use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// Leaks `value`, and keeps it where a leak checker in the host finds it. A checker would not look in our own pages.
pub fn leak<T>(value: T) -> &'static mut T {
    static LATEST: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());
    let (earlier, value) = Box::leak(Box::new((ptr::null_mut::<()>(), value)));
    *earlier = LATEST.swap(ptr::from_mut(earlier).cast(), Relaxed);
    value
}
