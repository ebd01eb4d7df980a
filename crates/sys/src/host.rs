//! The C library that runs the host's threads, forks and exit.
//!
//! A library that was loaded with `dlmopen` has a copy of its own. Handlers registered there never
//! run, and that copy's pthread keys would overwrite the host's.

use core::ffi::{CStr, c_int, c_void};
use core::ptr::{self, null_mut};
use core::sync::atomic::{AtomicPtr, Ordering::*};

pub type Handler = unsafe extern "C" fn();

/// Whether the program was linked with `-static`. A library that it loaded would bring a second C
/// library, which shares no state with the first.
#[inline(never)]
pub fn is_static() -> bool {
    // SAFETY: the kernel gives the address and the number of the program's headers.
    unsafe {
        let headers = ptr::with_exposed_provenance::<libc::Elf64_Phdr>(libc::getauxval(
            libc::AT_PHDR,
        ) as usize);
        (0..libc::getauxval(libc::AT_PHNUM) as usize)
            .all(|index| (*headers.add(index)).p_type != libc::PT_INTERP)
    }
}

pub fn pid() -> u32 {
    // SAFETY: the call has no precondition.
    unsafe { libc::getpid() as u32 }
}

/// Whether the program is set-user-id, or has otherwise gained rights that its caller lacks.
pub fn is_privileged() -> bool {
    // SAFETY: the call has no precondition.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// The host's C library, if it is not the one that this code is linked to. Else null.
fn other_copy() -> *mut c_void {
    #[cfg(target_env = "gnu")]
    if !is_static() {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        // SAFETY: the names are C strings, and nothing is loaded.
        unsafe {
            let library = libc::dlmopen(libc::LM_ID_BASE, c"libc.so.6".as_ptr(), flags);
            if library != libc::dlopen(c"libc.so.6".as_ptr(), flags) {
                return library;
            }
        }
    }
    null_mut()
}

/// The host's function of this name, if it is in another copy than ours.
///
/// # Safety
/// `F` is the function's pointer type.
unsafe fn foreign<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise; an optional function pointer is null or that function.
    unsafe { core::mem::transmute_copy(&foreign_address(name)?) }
}

#[inline(never)]
fn foreign_address(name: &CStr) -> Option<*mut c_void> {
    const UNKNOWN: *mut c_void = ptr::without_provenance_mut(1);
    static LIBRARY: AtomicPtr<c_void> = AtomicPtr::new(UNKNOWN);
    if LIBRARY.load(Acquire) == UNKNOWN {
        LIBRARY.store(other_copy(), Release);
    }
    let library = Some(LIBRARY.load(Acquire)).filter(|library| !library.is_null())?;
    // SAFETY: the handle is open, and the name is a C string.
    Some(unsafe { libc::dlsym(library, name.as_ptr()) })
}

/// # Safety
/// The handler's code is pinned.
pub unsafe fn at_exit(handler: extern "C" fn()) {
    type Register = unsafe extern "C" fn(extern "C" fn(), *mut c_void, *mut c_void) -> c_int;
    // SAFETY: the caller's promise, and the type is the C++ ABI's.
    unsafe {
        match foreign::<Register>(c"__cxa_atexit") {
            Some(register) => register(handler, null_mut(), null_mut()),
            None => libc::atexit(handler),
        };
    }
}

/// glibc's `pthread_atfork` would take the handlers away again at exit. A thread that is forking
/// then aborts, if two libraries' handlers go while it runs one, or it keeps the locks that it has taken.
///
/// # Safety
/// The handlers' code is pinned.
pub unsafe fn at_fork([before, in_parent, in_child]: [Option<Handler>; 3]) {
    type Step = Option<Handler>;
    #[cfg(target_env = "gnu")]
    unsafe extern "C" {
        fn __register_atfork(_: Step, _: Step, _: Step, library: *mut c_void) -> c_int;
    }
    // SAFETY: the caller's promise, and the type is glibc's.
    unsafe {
        #[cfg(target_env = "gnu")]
        foreign::<unsafe extern "C" fn(Step, Step, Step, *mut c_void) -> c_int>(
            c"__register_atfork",
        )
        .unwrap_or(__register_atfork)(before, in_parent, in_child, null_mut());
        #[cfg(not(target_env = "gnu"))]
        libc::pthread_atfork(before as Step, in_parent, in_child);
    }
}

type Key = libc::pthread_key_t;

/// The host's functions for pthread keys.
pub(crate) struct Keys {
    pub(crate) create:
        unsafe extern "C" fn(*mut Key, Option<unsafe extern "C" fn(*mut c_void)>) -> c_int,
    pub(crate) delete: unsafe extern "C" fn(Key) -> c_int,
    pub(crate) set: SetKey,
}

pub(crate) type SetKey = unsafe extern "C" fn(Key, *const c_void) -> c_int;

impl Keys {
    pub(crate) fn find() -> Self {
        // SAFETY: the members have the functions' types.
        unsafe {
            Self {
                create: foreign(c"pthread_key_create").unwrap_or(libc::pthread_key_create),
                delete: foreign(c"pthread_key_delete").unwrap_or(libc::pthread_key_delete),
                set: foreign(c"pthread_setspecific").unwrap_or(libc::pthread_setspecific),
            }
        }
    }
}
