//! Finding the function that a call would have reached without this library.

use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::library::path_at;
use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering::*};

pub(crate) struct Next {
    /// With a NUL at its end.
    name: &'static str,
    address: AtomicPtr<c_void>,
}

const ABSENT: *mut c_void = ptr::without_provenance_mut(1);

impl Next {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name.trim_end_matches('\0')
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<NonNull<c_void>> {
        let address = self.address.load(Acquire);
        if address > ABSENT { NonNull::new(address) } else { self.find(address) }
    }

    #[cold]
    fn find(&self, known: *mut c_void) -> Option<NonNull<c_void>> {
        (known != ABSENT).then_some(())?;
        let (_errno, name) = (ErrnoLocation::here().keep(), self.name.as_ptr().cast());
        // SAFETY: the name is a C string, and each handle is open. The error is read so that the
        // host does not take it for its own.
        let found = unsafe {
            let global = NonNull::new(libc::dlsym(libc::RTLD_NEXT, name));
            // Python opens mpi4py, and so MPI, with `RTLD_LOCAL`.
            let found = global.or_else(|| {
                loaded().iter().find_map(|path| {
                    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
                    let library = NonNull::new(libc::dlopen(path.as_ptr(), flags))?.as_ptr();
                    let found = NonNull::new(libc::dlsym(library, name)).filter(is_anothers);
                    libc::dlclose(library);
                    found
                })
            });
            libc::dlerror();
            found
        };
        found.inspect(|address| rangemark_sys::library::pin(address.as_ptr()));
        // A library that has none of MPI's large counts never gets them, and any other may be loaded later.
        let otherwise = if self.name().ends_with("_c") { ABSENT } else { ptr::null_mut() };
        self.address.store(found.map_or(otherwise, NonNull::as_ptr), Release);
        found
    }
}

fn is_anothers(address: &NonNull<c_void>) -> bool {
    path_at(address.as_ptr()) != path_at(loaded as *const c_void)
}

/// The paths of the libraries, in the order in which they were loaded.
fn loaded() -> Vec<CString> {
    unsafe extern "C" fn note(
        object: *mut libc::dl_phdr_info,
        _: usize,
        paths: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader gives an object with a name, and the list that it was given.
        let (path, paths) =
            unsafe { (CStr::from_ptr((*object).dlpi_name), &mut *paths.cast::<Vec<CString>>()) };
        paths.extend((!path.is_empty()).then(|| path.into()));
        0
    }
    let mut paths = Vec::<CString>::new();
    // SAFETY: the callback takes what it is given here.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut paths).cast()) };
    paths
}
