//! roctx's markers, and its pause and resume. Each calls the real function, and gives its result.

use crate::domain::{self, Domain, is_foreign};
use crate::ids;
use once_cell::race::OnceBox;
use rangemark::__ffi::collector;
use rangemark_sink::roctx::FILE_NAMES as ROCTX_FILE_NAMES;
use rangemark_sys::boundary::{bytes, guarded};
use rangemark_sys::library::{Library, pin};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy, Default)]
struct Next {
    push: Option<unsafe extern "C" fn(*const c_char) -> c_int>,
    pop: Option<extern "C" fn() -> c_int>,
    start: Option<unsafe extern "C" fn(*const c_char) -> u64>,
    stop: Option<extern "C" fn(u64)>,
    mark: Option<unsafe extern "C" fn(*const c_char)>,
}

/// The definition that the caller would have had without us.
///
/// # Safety
/// `F` is the symbol's function pointer type.
unsafe fn next<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise; an optional function pointer is null or that function.
    unsafe {
        let mut address = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        if address.is_null() {
            libc::dlerror();
            // A library opened with `RTLD_LOCAL`, as Python opens them, has its roctx to itself.
            let names = ROCTX_FILE_NAMES.into_iter().chain([&b"libroctx64.so"[..]]);
            let mut libraries = names.filter_map(Library::loaded);
            address = libraries.find_map(|library| library.function::<extern "C" fn()>(name))? as _;
        }
        pin(address);
        std::mem::transmute_copy::<*mut c_void, Option<F>>(&address)
    }
}

/// Whether the call is the program's, and where it goes next.
///
/// The collector may call before any roctx is loaded. The collector's route then stays as found, so its pops find their pushes.
fn route() -> (bool, Next) {
    static NEXT: [OnceBox<Next>; 2] = [const { OnceBox::new() }; 2];
    // SAFETY: the fields' types are the signatures in `roctx.h`.
    let find = || unsafe {
        Box::new(Next {
            push: next(c"roctxRangePushA"),
            pop: next(c"roctxRangePop"),
            start: next(c"roctxRangeStartA"),
            stop: next(c"roctxRangeStop"),
            mark: next(c"roctxMarkA"),
        })
    };
    let is_foreign = is_foreign();
    guarded(|| {
        let next = *NEXT[usize::from(is_foreign)].get_or_init(find);
        (is_foreign && Domain::roctx().is_on(), next)
    })
}

/// Begins a range on this thread.
///
/// # Safety
/// `name` is null or a C string.
// SAFETY (every `no_mangle` here): standing in for roctx is this library's purpose.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRangePushA(name: *const c_char) -> c_int {
    let (is_recorded, next) = route();
    // SAFETY: the caller's promise.
    unsafe {
        let level = next.push.map_or(0, |push| push(name));
        guarded(|| is_recorded.then(|| Domain::roctx().push(bytes(name), &[])));
        level
    }
}

/// Ends this thread's innermost range.
#[unsafe(no_mangle)]
pub extern "C" fn roctxRangePop() -> c_int {
    let (is_recorded, next) = route();
    guarded(|| is_recorded.then(|| Domain::roctx().pop()));
    next.pop.map_or(0, |pop| pop())
}

/// Starts a range that any thread may stop.
///
/// # Safety
/// `name` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxRangeStartA(name: *const c_char) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let (is_recorded, next) = route();
    // SAFETY: the caller's promise.
    unsafe {
        let id = next.start.map_or_else(|| NEXT_ID.fetch_add(1, Relaxed), |start| start(name));
        guarded(|| is_recorded.then(|| ids::keep(id, || Domain::roctx().start(bytes(name), &[]))));
        id
    }
}

/// Stops a started range.
#[unsafe(no_mangle)]
pub extern "C" fn roctxRangeStop(id: u64) {
    let (is_recorded, next) = route();
    guarded(|| is_recorded.then(|| domain::stop(ids::take(id))));
    next.stop.into_iter().for_each(|stop| stop(id));
}

/// Marks an instant.
///
/// # Safety
/// `name` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn roctxMarkA(name: *const c_char) {
    let (is_recorded, next) = route();
    // SAFETY: the caller's promise.
    unsafe {
        next.mark.into_iter().for_each(|mark| mark(name));
        guarded(|| is_recorded.then(|| Domain::roctx().mark(bytes(name), &[])));
    }
}

/// Leaves out what begins until the next resume, on every thread, as rocprofv3 does whichever is named.
#[unsafe(no_mangle)]
pub extern "C" fn roctxProfilerPause(thread: u64) -> c_int {
    set_paused(true, c"roctxProfilerPause", thread)
}

/// Ends a pause.
#[unsafe(no_mangle)]
pub extern "C" fn roctxProfilerResume(thread: u64) -> c_int {
    set_paused(false, c"roctxProfilerResume", thread)
}

fn set_paused(is_paused: bool, name: &CStr, thread: u64) -> c_int {
    let next = guarded(|| {
        collector().inspect(|table| (table.pause)(is_paused));
        // SAFETY: that is the signature of both functions in `rocprofiler-sdk-roctx/roctx.h`.
        unsafe { next::<extern "C" fn(u64) -> c_int>(name) }
    });
    next.map_or(0, |next| next(thread))
}
