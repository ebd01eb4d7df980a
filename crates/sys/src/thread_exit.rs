//! Running a function when a thread exits, through a pthread key.

use crate::host::{Keys, SetKey};
use core::ffi::c_void;
use core::sync::atomic::{AtomicPtr, AtomicU64, Ordering::*};

const NO_KEY: u64 = u64::MAX;

/// The handler's code must be pinned before it is installed.
pub struct ThreadExit {
    key: AtomicU64,
    /// The host's `pthread_setspecific`, stored before the key is.
    set: AtomicPtr<()>,
    handler: extern "C" fn(*mut c_void),
}

impl ThreadExit {
    pub const fn new(handler: extern "C" fn(*mut c_void)) -> Self {
        Self { key: AtomicU64::new(NO_KEY), set: AtomicPtr::new(core::ptr::null_mut()), handler }
    }

    fn key(&self) -> Option<libc::pthread_key_t> {
        self.key.load(Acquire).try_into().ok()
    }

    /// Says whether this call was the first. Threads may race here.
    pub fn install(&self) -> bool {
        if self.key.load(Acquire) != NO_KEY {
            return false;
        }
        let (keys, mut key) = (Keys::find(), 0);
        self.set.store(keys.set as *mut (), Relaxed);
        // SAFETY: the pointer is to a live local, and the handler stays loaded.
        unsafe {
            if (keys.create)(&mut key, Some(self.handler)) != 0 {
                key = libc::pthread_key_t::MAX;
            }
            let is_first = self.key.compare_exchange(NO_KEY, key as u64, AcqRel, Acquire).is_ok();
            if !is_first {
                (keys.delete)(key);
            }
            is_first
        }
    }

    /// Has the handler called when this thread exits, unless `state` is null. A call from the handler
    /// asks for another round; POSIX grants four.
    #[expect(clippy::not_unsafe_ptr_arg_deref, reason = "the pointer is only kept")]
    pub fn watch(&self, state: *mut c_void) {
        // SAFETY: the call refuses a key that is not valid, and `install` stored the function before the key.
        self.key().map(|key| unsafe {
            core::mem::transmute::<*mut (), SetKey>(self.set.load(Relaxed))(key, state)
        });
    }
}
