//! Loading CUPTI, and calling the functions that take one struct of parameters.

use super::sys::{self, Call};
use crate::search::{self, Search};
use anyhow::{Context, Result, anyhow};
use rangemark_sys::library::Library;
use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{fmt, ptr};

/// A result of CUPTI's or of its counter library's other than success.
#[derive(Debug)]
pub(super) struct Failure {
    pub(super) code: u32,
    text: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl std::error::Error for Failure {}

pub(super) fn code_of(error: &anyhow::Error) -> Option<u32> {
    error.downcast_ref::<Failure>().map(|failure| failure.code)
}

pub(super) struct Cupti {
    pub(super) library: Library,
    /// `libnvperf_host.so`, which CUPTI loads by name and finds only if it is loaded already.
    perf: Option<Library>,
}

fn directories() -> Vec<PathBuf> {
    let variables = |names: [&'static CStr; 2]| names.into_iter().filter_map(search::variable);
    let toolkits = || variables([c"CUDA_HOME", c"CUDA_PATH"]).chain(["/usr/local/cuda".into()]);
    let environments = || variables([c"VIRTUAL_ENV", c"CONDA_PREFIX"]);
    [
        search::under(toolkits(), "extras/CUPTI/lib64"),
        search::under(toolkits(), "lib64"),
        search::under(environments(), "lib"),
        search::in_python_packages("nvidia/cu*/lib"),
    ]
    .concat()
}

impl Cupti {
    pub(super) fn load() -> Result<Self> {
        Self::load_for(u32::MAX)
    }

    /// Loads a CUPTI that is no newer than the driver, whose version is as `cuDriverGetVersion` gives it.
    pub(super) fn load_for(driver: u32) -> Result<Self> {
        let library = Search {
            variable: c"RANGEMARK_CUPTI_LIBRARY",
            files: &["libcupti.so.13", "libcupti.so.12"][usize::from(driver < 13_000)..],
            directories: directories(),
            advice: "install the CUDA toolkit, or nvidia-cuda-cupti==13.0.85 in a Python environment",
        }
        .open()?;
        let path = library.path_of(c"cuptiGetVersion").context("the library is not CUPTI")?;
        let beside = path.with_file_name("libnvperf_host.so");
        let perf = [beside.as_os_str().as_bytes(), b"libnvperf_host.so"];
        Ok(Self { library, perf: perf.into_iter().find_map(|path| Library::open(path).ok()) })
    }

    /// # Safety
    /// `F` is the symbol's function pointer type.
    pub(super) unsafe fn function<F: Copy>(&self, name: &CStr) -> Result<F> {
        let mut libraries = [&self.library].into_iter().chain(&self.perf);
        // SAFETY: the caller's promise.
        libraries.find_map(|library| unsafe { library.function(name) }).ok_or_else(|| {
            let name = name.to_string_lossy();
            anyhow!("this CUPTI lacks {name}; use the one of CUDA 12.6 or later, with its libnvperf_host.so")
        })
    }

    pub(super) fn path(&self) -> Option<PathBuf> {
        self.library.path_of(c"cuptiGetVersion")
    }

    pub(super) fn check(&self, function: &CStr, code: u32) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let (function, mut name) = (function.to_string_lossy(), ptr::null());
        // SAFETY: the type is the header's, and the function leaves null or a C string.
        let name = unsafe {
            if function.starts_with("cupti") {
                self.function::<sys::GetResultString>(c"cuptiGetResultString")?(code, &mut name);
            }
            search::text(name)
        };
        let text = format!("{function} gave error {code} {name}").trim_end().into();
        Err(Failure { code, text }.into())
    }

    /// Gives the parameters as the function left them.
    ///
    /// # Safety
    /// The pointers among the parameters are as the function's documentation asks.
    pub(super) unsafe fn call<P: Call>(&self, parameters: P) -> Result<P> {
        // Some releases write past the size that they are given.
        #[repr(C)]
        struct Padded<P>(P, [u64; 32]);
        let mut padded = Padded(parameters, [0; 32]);
        // SAFETY: every such function takes one pointer, and the struct starts with its size.
        let code = unsafe {
            ptr::from_mut(&mut padded).cast::<usize>().write(P::SIZE);
            self.function::<unsafe extern "C" fn(*mut c_void) -> u32>(P::FUNCTION)?(
                ptr::from_mut(&mut padded).cast(),
            )
        };
        self.check(P::FUNCTION, code).map(|()| padded.0)
    }
}

/// An array of C strings, for as long as this lives.
pub(super) struct Names {
    _texts: Vec<CString>,
    pub(super) pointers: Vec<*const c_char>,
}

impl Names {
    pub(super) fn new(names: &[impl AsRef<str>]) -> Result<Self> {
        let texts =
            names.iter().map(|name| CString::new(name.as_ref())).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { pointers: texts.iter().map(|text| text.as_ptr()).collect(), _texts: texts })
    }
}

/// # Safety
/// `first` is the first of `count` C strings, unless there are none.
pub(super) unsafe fn texts(first: *const *const c_char, count: usize) -> Vec<String> {
    // SAFETY: the caller's promise.
    (0..count).map(|index| unsafe { search::text(*first.add(index)) }).collect()
}
