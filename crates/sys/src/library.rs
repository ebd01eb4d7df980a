//! Shared libraries found at run time. None is ever unloaded, and no lock of ours is held meanwhile.

use core::ffi::{CStr, c_int, c_void};
use core::mem;
use core::ptr::{self, NonNull};
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// A library that stays loaded.
pub struct Library(NonNull<c_void>);

// SAFETY: the loader's handles may be used on any thread.
unsafe impl Send for Library {}
// SAFETY: the loader's handles may be used by several threads at once.
unsafe impl Sync for Library {}

impl Library {
    /// Loads a library, or gives the loader's reason.
    pub fn open(path: &[u8]) -> Result<Self, String> {
        Self::open_with(path, libc::RTLD_LAZY | libc::RTLD_LOCAL)
    }

    /// Like [`open`](Self::open), but a symbol that is missing is an error now and not the host's end later.
    pub fn open_whole(path: &[u8]) -> Result<Self, String> {
        Self::open_with(path, libc::RTLD_NOW | libc::RTLD_LOCAL)
    }

    /// A library that the process has loaded already.
    pub fn loaded(name: &[u8]) -> Option<Self> {
        Self::open_with(name, libc::RTLD_LAZY | libc::RTLD_NOLOAD).ok()
    }

    /// The file that defines a function.
    pub fn path_of(&self, function: &CStr) -> Option<PathBuf> {
        // SAFETY: the function is not called.
        let address = unsafe { self.function::<extern "C" fn()>(function) }?;
        path_at(address as *const c_void)
    }

    fn open_with(path: &[u8], flags: c_int) -> Result<Self, String> {
        if crate::host::is_static() {
            return Err("the program is linked statically, and cannot load a library".into());
        }
        let path = CString::new(path).map_err(|_| "the path holds a NUL")?;
        // SAFETY: loading runs the library's constructors, which its user asked for by switching
        // profiling on.
        NonNull::new(unsafe { libc::dlopen(path.as_ptr(), flags) }).map(Self).ok_or_else(take_error)
    }

    /// The symbols that the whole process sees, preloaded ones first.
    pub fn process() -> Option<Self> {
        // SAFETY: null names the program, so nothing is loaded.
        let open = || NonNull::new(unsafe { libc::dlopen(ptr::null(), libc::RTLD_LAZY) });
        (!crate::host::is_static()).then(open)?.map(Self)
    }

    /// An exported function.
    ///
    /// # Safety
    /// `F` is the symbol's function pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        // SAFETY: the caller's promise; the library is never unloaded, so the copy stays valid.
        self.address_of(name).map(|address| unsafe { mem::transmute_copy(&address) })
    }

    #[inline(never)]
    fn address_of(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is open. The error is read so that the host does not take it for its own.
        unsafe {
            let address = NonNull::new(libc::dlsym(self.0.as_ptr(), name.as_ptr()));
            libc::dlerror();
            address
        }
    }
}

/// The reason for this thread's last failure to load.
fn take_error() -> String {
    // SAFETY: `dlerror` gives null, or a C string that lasts until this thread next calls the loader.
    let reason = NonNull::new(unsafe { libc::dlerror() });
    // SAFETY: as above.
    reason.map_or(c"", |text| unsafe { CStr::from_ptr(text.as_ptr()) }).to_string_lossy().into()
}

/// The path of the object that holds `address`, and the name of the exported symbol around it.
fn describe<'a>(address: *const c_void) -> [Option<&'a CStr>; 2] {
    // SAFETY: all-zero is a valid `Dl_info`, and `dladdr` leaves null or C strings in it.
    unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        libc::dladdr(address, &mut found);
        [found.dli_fname, found.dli_sname].map(|text| text.as_ref().map(|_| CStr::from_ptr(text)))
    }
}

/// The file that holds `address`.
pub fn path_at(address: *const c_void) -> Option<PathBuf> {
    Some(OsStr::from_bytes(describe(address)[0]?.to_bytes()).into())
}

/// Whether this thread is in a destructor that `dlclose` runs. A library that is about to go can
/// still be opened then, and pinning it makes glibc abort.
pub fn is_in_dlclose() -> bool {
    // `std` links these. libc's `backtrace` would open the unwinder, which may be about to go too.
    unsafe extern "C" {
        fn _Unwind_Backtrace(
            visit: extern "C" fn(*mut c_void, &mut bool) -> c_int,
            found: &mut bool,
        ) -> c_int;
        fn _Unwind_GetIP(frame: *mut c_void) -> *const c_void;
    }
    extern "C" fn visit(frame: *mut c_void, found: &mut bool) -> c_int {
        // SAFETY: the frame is the unwinder's own.
        *found |= describe(unsafe { _Unwind_GetIP(frame) })[1] == Some(c"dlclose");
        (*found).into()
    }
    let mut found = false;
    // SAFETY: the callback takes what it is given here. It stops the walk by giving anything but 0.
    unsafe { _Unwind_Backtrace(visit, &mut found) };
    found
}

/// Keeps the shared object that holds `address` loaded, whoever calls `dlclose` on it.
pub fn pin(address: *const c_void) {
    let [Some(path), _] = describe(address) else { return };
    // This fails for the program itself, which needs no pinning.
    let _ = Library::open_with(
        path.to_bytes(),
        libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE,
    );
}
