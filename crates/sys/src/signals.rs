//! Holding the host's signals off for a while.

use core::{mem, ptr};

/// Keeps this thread's signals waiting until it drops, so that no handler can jump or fork out of
/// what it guards. Threads that are made meanwhile, a vendor's too, inherit the mask.
///
/// Faults stay unblocked: a blocked one would end the host without its handler.
pub struct Deferred(libc::sigset_t);

impl Deferred {
    #[expect(clippy::new_without_default, reason = "it changes the thread's state")]
    pub fn new() -> Self {
        use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        Self::all_but(&[SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS])
    }

    pub fn around<R>(work: impl FnOnce() -> R) -> R {
        let _deferred = Self::new();
        work()
    }

    #[inline(never)]
    fn all_but(exceptions: &[libc::c_int]) -> Self {
        // SAFETY: all-zero is a valid signal set, and every pointer is to a live local.
        unsafe {
            let [mut all, mut before]: [libc::sigset_t; 2] = mem::zeroed();
            libc::sigfillset(&mut all);
            exceptions.iter().for_each(|&signal| _ = libc::sigdelset(&mut all, signal));
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
            Self(before)
        }
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        // SAFETY: the pointer is to a live set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// Runs `work` with every signal blocked, so that the threads that it makes take none of the host's.
pub fn blocked<R>(work: impl FnOnce() -> R) -> R {
    let _all = Deferred::all_but(&[]);
    work()
}

/// Whether this thread is in a handler that runs on an alternate stack.
pub fn is_on_alternate_stack() -> bool {
    // SAFETY: all-zero is a valid `stack_t`, and the pointer is to a live local.
    unsafe {
        let mut stack: libc::stack_t = mem::zeroed();
        libc::sigaltstack(ptr::null(), &mut stack);
        stack.ss_flags & libc::SS_ONSTACK != 0
    }
}

/// Whether this thread may be in a signal handler, which may have interrupted `malloc`. `frame` is the
/// complement of a word that every signal frame has, so that the search does not find its own argument.
///
/// A handler runs with its signal blocked, unless it has `SA_NODEFER`. Only then is the stack searched,
/// where a frame of long ago can also be left. The kernel reads it, and stops where it ends.
#[inline(never)]
pub fn may_be_in_handler(frame: u64) -> bool {
    const MOST: usize = 8 << 20;
    // SAFETY: all-zero is a valid signal set and action, and every pointer is to a live local.
    unsafe {
        let (mut blocked, mut action): (libc::sigset_t, libc::sigaction) = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut blocked);
        let is_doubtful = (1..=64).any(|signal| {
            libc::sigismember(&blocked, signal) == 1
                || (libc::sigaction(signal, ptr::null(), &mut action) == 0
                    && action.sa_flags & libc::SA_NODEFER != 0)
        });
        let (mut words, pid) = ([0u64; 32], crate::host::pid() as libc::pid_t);
        let start =
            words.as_ptr().addr().next_multiple_of(size_of_val(&words)) + size_of_val(&words);
        // The C library keeps a thread's descriptor above its stack, and that of the main thread below.
        let end = start + (libc::pthread_self() as usize).wrapping_sub(start).min(MOST);
        for address in (start..end).step_by(size_of_val(&words)).filter(|_| is_doubtful) {
            let [ours, theirs] = [words.as_mut_ptr().cast(), ptr::without_provenance_mut(address)]
                .map(|iov_base| libc::iovec { iov_base, iov_len: size_of_val(&words) });
            if libc::process_vm_readv(pid, &ours, 1, &theirs, 1, 0) < 0 {
                return crate::errno::Errno::last().0 != libc::EFAULT;
            } else if core::hint::black_box(&words[..]).iter().any(|word| word ^ frame == u64::MAX)
            {
                return true;
            }
        }
        false
    }
}
