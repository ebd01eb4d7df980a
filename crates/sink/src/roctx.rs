//! AMD's roctx.
//!
//! What roctx returns from a push is ignored: a range that was pushed is popped, once.

use core::ffi::{CStr, c_char, c_int};
use rangemark_sys::env;
use rangemark_sys::library::{self, Library};
use rangemark_sys::message::warn_once;

/// The SDK's library comes first because rocprofv3 listens to it alone.
pub const FILE_NAMES: [&[u8]; 4] = [
    b"librocprofiler-sdk-roctx.so.1",
    b"librocprofiler-sdk-roctx.so.0",
    b"librocprofiler-sdk-roctx.so",
    b"libroctx64.so.4",
];

#[derive(Clone, Copy)]
pub struct Roctx {
    push: unsafe extern "C" fn(*const c_char) -> c_int,
    pop: unsafe extern "C" fn() -> c_int,
    start: unsafe extern "C" fn(*const c_char) -> u64,
    stop: unsafe extern "C" fn(u64),
    mark: unsafe extern "C" fn(*const c_char),
}

/// The file of the roctx that would get the markers.
pub fn path() -> Option<std::path::PathBuf> {
    library::path_at(Roctx::find()?.push as *const _)
}

impl Roctx {
    /// Tries the override, then the process's own symbols, then the usual places.
    ///
    /// A profiler preloads its roctx, and a handle to any other library would bypass it silently.
    pub fn find() -> Option<Self> {
        Self::from_override().or_else(|| Self::from(&Library::process()?)).or_else(Self::search)
    }

    fn from_override() -> Option<Self> {
        let path = env::path(c"RANGEMARK_ROCTX_LIBRARY")?;
        let found = Library::open(&path).and_then(|library| {
            Self::from(&library).ok_or_else(|| "it does not export roctx".into())
        });
        found.map_err(|why| warn_once!("cannot use RANGEMARK_ROCTX_LIBRARY: {why}")).ok()
    }

    fn search() -> Option<Self> {
        let rocm = env::path(c"ROCM_PATH");
        let roots = [Some(&b""[..]), rocm.as_deref(), Some(b"/opt/rocm")];
        (0..FILE_NAMES.len() * roots.len())
            .find_map(|at| Self::under(roots[at % roots.len()]?, FILE_NAMES[at / roots.len()]))
    }

    /// With no root, on the loader's own path.
    #[inline(never)]
    fn under(root: &[u8], name: &[u8]) -> Option<Self> {
        let mut path = rangemark_sys::text::StackText::<4096>::new();
        [root, if root.is_empty() { b"" } else { b"/lib/" }, name]
            .iter()
            .for_each(|part| path.push(part));
        Self::from(&Library::open(path.as_bytes()).ok()?)
    }

    fn from(library: &Library) -> Option<Self> {
        // SAFETY: the fields' types are the signatures in `roctx.h`.
        let roctx = unsafe {
            Self {
                push: library.function(c"roctxRangePushA")?,
                pop: library.function(c"roctxRangePop")?,
                start: library.function(c"roctxRangeStartA")?,
                stop: library.function(c"roctxRangeStop")?,
                mark: library.function(c"roctxMarkA")?,
            }
        };
        library::pin(roctx.push as *const _);
        Some(roctx)
    }

    #[inline]
    pub fn push(&self, name: &CStr) {
        // SAFETY: roctx takes any C string that is not null.
        unsafe { (self.push)(name.as_ptr()) };
    }

    #[inline]
    pub fn pop(&self) {
        // SAFETY: the call has no precondition.
        unsafe { (self.pop)() };
    }

    pub fn start(&self, name: &CStr) -> u64 {
        // SAFETY: roctx takes any C string that is not null.
        unsafe { (self.start)(name.as_ptr()) }
    }

    pub fn stop(&self, id: u64) {
        // SAFETY: roctx takes any id.
        unsafe { (self.stop)(id) };
    }

    pub fn mark(&self, name: &CStr) {
        // SAFETY: roctx takes any C string that is not null.
        unsafe { (self.mark)(name.as_ptr()) };
    }
}
