//! Keeping `fork` from happening while this library walks the loader's objects.
//!
//! glibc does not reset the lock of `dl_iterate_phdr` in a child, which would hang at its own first
//! walk or `dlopen`. Fork handlers cannot guard it: from 2.36 on, `dlclose` may unmap a library while
//! another thread is in its handler. But `fork` takes the lock of stdio's list of files, which is recursive.

/// Runs `walk`, which must not unwind, while no other thread forks.
#[cfg(target_env = "gnu")]
pub fn without_forks(walk: impl FnOnce()) {
    unsafe extern "C" {
        safe fn _IO_list_lock();
        fn _IO_list_unlock();
    }
    // A handler that jumped out would leave both locks held.
    let _deferred = crate::signals::Deferred::new();
    _IO_list_lock();
    walk();
    // SAFETY: this thread holds it.
    unsafe { _IO_list_unlock() };
}

/// musl's walk holds no lock while it calls us.
#[cfg(not(target_env = "gnu"))]
pub fn without_forks(walk: impl FnOnce()) {
    walk();
}
