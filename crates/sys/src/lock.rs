//! A lock that fork handlers can hold across `fork`, which `std`'s and `parking_lot`'s cannot be.
//!
//! Its holder never calls the heap, the dynamic loader or a vendor, so it is always the last lock taken.

use crate::signals::Deferred;
use core::cell::UnsafeCell;
use core::ffi::c_int;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::sync::atomic::{AtomicUsize, Ordering::*};

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

/// Holds off `pthread_cancel`, whose unwinding would abort the host if it started in our frames.
pub struct Uncancellable(c_int);

impl Uncancellable {
    #[expect(clippy::new_without_default, reason = "it changes the thread's state")]
    pub fn new() -> Self {
        const PTHREAD_CANCEL_DISABLE: c_int = 1;
        let mut before = 0;
        // SAFETY: the pointer is to a live local.
        unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut before) };
        Self(before)
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        // SAFETY: the state is the one that the same call reported.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}

/// The part of a lock that does not depend on what it protects.
pub struct RawLock {
    /// A pthread mutex's waiters sleep, and ThreadSanitizer sees what it orders.
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    /// The holder's `pthread_self`, or 0.
    holder: AtomicUsize,
    /// Whether `hold_for_fork` took the lock, rather than found this thread holding it.
    held_for_fork: AtomicUsize,
}

// SAFETY: a mutex is made to be shared.
unsafe impl Sync for RawLock {}

fn this_thread() -> usize {
    // SAFETY: the call has no precondition.
    unsafe { libc::pthread_self() as usize }
}

// SAFETY (each call below): every lock is a `static`, so its mutex never moves. Only its holder,
// or that holder's forked child, unlocks it.
impl RawLock {
    fn acquire(&self) {
        // SAFETY: see above.
        unsafe { libc::pthread_mutex_lock(self.mutex.get()) };
        self.holder.store(this_thread(), Relaxed);
    }

    fn release(&self) {
        self.holder.store(0, Relaxed);
        // SAFETY: see above.
        unsafe { libc::pthread_mutex_unlock(self.mutex.get()) };
    }

    /// For a child that was made without the fork handlers, in which a holder may not exist.
    pub fn is_free(&self) -> bool {
        // SAFETY: see above.
        let is_free = unsafe { libc::pthread_mutex_trylock(self.mutex.get()) } == 0;
        if is_free {
            self.release();
        }
        is_free
    }

    /// Waits out other holders. A signal handler may fork while its own thread is the holder.
    pub fn hold_for_fork(&self) {
        if self.holder.load(Relaxed) != this_thread() {
            self.acquire();
            self.held_for_fork.store(1, Relaxed);
        }
    }

    pub fn release_after_fork(&self) {
        if self.held_for_fork.swap(0, Relaxed) != 0 {
            self.release();
        }
    }
}

pub struct Lock<T> {
    pub raw: RawLock,
    defers_signals: bool,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder reaches the value.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    /// A lock whose holder takes no signal.
    pub const fn new(value: T) -> Self {
        let mut lock = Self::interruptible(value);
        lock.defers_signals = true;
        lock
    }

    /// A lock that leaves signals unblocked, sparing two system calls. A handler that jumps out of its holder leaves it held.
    pub const fn interruptible(value: T) -> Self {
        let mutex = UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER);
        let raw =
            RawLock { mutex, holder: AtomicUsize::new(0), held_for_fork: AtomicUsize::new(0) };
        Self { raw, defers_signals: false, value: UnsafeCell::new(value) }
    }

    pub fn lock(&'static self) -> Guard<'static, T> {
        let _guest = (Uncancellable::new(), self.defers_signals.then(Deferred::new));
        self.raw.acquire();
        Guard { lock: self, _guest, _thread: PhantomData }
    }

    /// Like `lock`, unless the calling thread is the holder.
    pub fn try_lock(&'static self) -> Option<Guard<'static, T>> {
        (self.raw.holder.load(Relaxed) != this_thread()).then(|| self.lock())
    }
}

pub struct Guard<'a, T> {
    lock: &'a Lock<T>,
    _guest: (Uncancellable, Option<Deferred>),
    /// A pthread mutex is released by the thread that took it.
    _thread: PhantomData<*const ()>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.lock.raw.release();
    }
}
