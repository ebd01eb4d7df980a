//! Shared libraries found at run time. None is ever unloaded, and no lock of ours is held meanwhile.

use core::ffi::{CStr, c_int, c_void};
use core::mem::{self, ManuallyDrop};
use libloading::os::unix as loader;
use std::error::Error;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::string::{String, ToString};

pub(crate) struct Library(ManuallyDrop<loader::Library>);

impl Library {
    /// Loads a library, or gives the loader's reason.
    pub(crate) fn open(path: &[u8]) -> Result<Self, String> {
        Self::open_with(path, libc::RTLD_LAZY | libc::RTLD_LOCAL)
    }

    fn open_with(path: &[u8], flags: c_int) -> Result<Self, String> {
        // SAFETY: loading runs the library's constructors, which its user asked for by switching
        // profiling on.
        match unsafe { loader::Library::open(Some(OsStr::from_bytes(path)), flags) } {
            Ok(library) => Ok(Self(ManuallyDrop::new(library))),
            Err(error) => Err(error.source().unwrap_or(&error).to_string()),
        }
    }

    /// The symbols that the whole process sees, preloaded ones first.
    pub(crate) fn process() -> Self {
        Self(ManuallyDrop::new(loader::Library::this()))
    }

    /// # Safety
    /// `F` is the symbol's function pointer type.
    pub(crate) unsafe fn function<F: Copy>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the caller's promise; the library is never unloaded, so the copy stays valid.
        unsafe { *self.0.get::<Option<F>>(name).ok()? }
    }
}

/// Keeps the shared object that holds `address` loaded, whoever calls `dlclose` on it.
pub(crate) fn pin(address: *const c_void) {
    // SAFETY: all-zero is a valid `Dl_info`, and `dladdr` leaves null or a C string in it.
    let path = unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        if libc::dladdr(address, &mut found) == 0 || found.dli_fname.is_null() {
            return;
        }
        CStr::from_ptr(found.dli_fname)
    };
    // This fails for the program itself, which needs no pinning.
    let _ = Library::open_with(
        path.to_bytes(),
        libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE,
    );
}
