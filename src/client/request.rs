//! Handing on a request of `rangemark attach`: a marker starts a thread, which does all the rest.

use super::slot;
use core::ffi::c_void;
use core::ptr;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use rangemark_abi::window::{CODE_BYTES, NO_THREAD, Request};
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::{host, memory, signals, time};

/// Says whether the request still waits for a marker of this copy.
pub(super) fn hand_on(request: &'static Request) -> bool {
    let asked = request.asked.load(SeqCst);
    let [start, end] = request.allocator.each_ref().map(|address| address.load(Relaxed) as usize);
    if asked == 0
        || request.taken.load(SeqCst) != 0
        || asked >> 32 != u64::from(host::pid())
        || time::is_past(request.until.load(Relaxed))
        || (start..end).contains(&ptr::from_ref(slot::own()).addr())
        || host::is_privileged()
    {
        return false;
    }
    let _errno = ErrnoLocation::here().keep();
    // Looking for a signal handler takes long, so after many doubts most markers do not look.
    let doubts = request.doubts.load(Relaxed);
    if (doubts > 256 && !doubts.is_multiple_of(1024))
        || signals::may_be_in_handler(request.signal_frame.load(Relaxed))
    {
        request.doubts.fetch_add(1, Relaxed);
        return true;
    }
    if request.taken.compare_exchange(0, asked, SeqCst, SeqCst).is_ok() {
        if request.asked.load(SeqCst) != asked {
            request.taken.store(0, SeqCst);
        } else if start_thread(request).is_none() {
            request.answer.store(i64::from(NO_THREAD) as u64, SeqCst);
        }
    }
    false
}

fn start_thread(request: &'static Request) -> Option<()> {
    let [open, find, page] = &request.loader;
    open.store(libc::dlopen as *const () as u64, Relaxed);
    find.store(libc::dlsym as *const () as u64, Relaxed);
    // SAFETY: the code came from a process that may debug this one, and is a thread's start. It is copied
    // into a new page, which stays. The thread is detached once.
    unsafe {
        if page.load(Relaxed) == 0 {
            let fresh = memory::zeroed(CODE_BYTES).ok()?.as_ptr();
            fresh.copy_from_nonoverlapping(request.code.get().cast(), CODE_BYTES);
            (libc::mprotect(fresh.cast(), CODE_BYTES, libc::PROT_READ | libc::PROT_EXEC) == 0)
                .then_some(())?;
            page.store(fresh.expose_provenance() as u64, Relaxed);
        }
        let start: extern "C" fn(*mut c_void) -> *mut c_void =
            core::mem::transmute(ptr::with_exposed_provenance::<()>(page.load(Relaxed) as usize));
        let (mut thread, argument) =
            (core::mem::zeroed(), ptr::from_ref(request).cast_mut().cast());
        let error =
            signals::blocked(|| libc::pthread_create(&mut thread, ptr::null(), start, argument));
        (error == 0).then(|| _ = libc::pthread_detach(thread))
    }
}
