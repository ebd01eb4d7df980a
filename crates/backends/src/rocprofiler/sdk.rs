//! Finding rocprofiler-sdk, and safe calls of it.

use super::agents::Agent;
use super::sys::{self, Api, Status};
use crate::search::{self, Search, text};
use anyhow::{Context, Result, anyhow};
use rangemark_sys::library::{Library, path_at};
use std::ffi::c_void;
use std::path::PathBuf;
use std::ptr;

pub(crate) struct Sdk {
    pub(super) api: Api,
    create_config: sys::CreateConfig,
    pub(crate) path: PathBuf,
}

/// Appends an array to the `Vec<T>` that the last pointer is to.
pub(super) unsafe extern "C" fn collect<A, T: Copy>(
    _: A,
    first: *const T,
    count: usize,
    list: *mut c_void,
) -> Status {
    // SAFETY: the SDK gives `count` items, and hands our own pointer back.
    unsafe { (*list.cast::<Vec<T>>()).extend((0..count).map(|index| *first.add(index))) };
    0
}

/// A file of a ROCm that pip has installed, by itself or with PyTorch.
pub(super) fn in_wheel(pattern: &str) -> Option<PathBuf> {
    let in_package = |package| search::in_python_packages(&format!("{package}/lib/{pattern}"));
    ["_rocm_sdk_core", "torch"].into_iter().flat_map(in_package).next()
}

pub(super) fn system_roots() -> impl Iterator<Item = PathBuf> {
    search::variable(c"ROCM_PATH").into_iter().chain(["/opt/rocm".into()])
}

impl Sdk {
    /// The variable is the one by which ROCm's runtimes find the SDK too.
    pub(crate) fn load() -> Result<Self> {
        // A wheel's SDK aborts a process in which another has been named.
        let is_named = search::variable(c"ROCPROFILER_REGISTER_LIBRARY").is_some();
        if let Some(path) = in_wheel("librocprofiler-sdk.so*").filter(|_| !is_named) {
            let library = Library::open(path.as_os_str().as_encoded_bytes());
            return Self::of(
                &library.map_err(|why| anyhow!("cannot use {}: {why}", path.display()))?,
            );
        }
        let library = Search {
            variable: c"ROCPROFILER_REGISTER_LIBRARY",
            files: &["librocprofiler-sdk.so.1", "librocprofiler-sdk.so.0"],
            directories: search::under(system_roots(), "lib"),
            advice: "install rocprofiler-sdk of ROCm 6.4 to 10",
        }
        .open()?;
        Self::of(&library)
    }

    /// The copy that holds `address`, since a program may bring its own.
    pub(super) fn at(address: *const c_void) -> Result<Self> {
        let library =
            path_at(address).and_then(|path| Library::loaded(path.as_os_str().as_encoded_bytes()));
        library.and_then(|library| Self::of(&library).ok()).map_or_else(Self::load, Ok)
    }

    fn of(library: &Library) -> Result<Self> {
        let names = [c"rocprofiler_create_counter_config", c"rocprofiler_create_profile_config"];
        // SAFETY: the type is the header's.
        let create_config = names.into_iter().find_map(|name| unsafe { library.function(name) });
        let too_old = "rocprofiler-sdk must be that of ROCm 6.4 to 10";
        Ok(Self {
            api: Api::load(library).context(too_old)?,
            create_config: create_config.context(too_old)?,
            path: library.path_of(c"rocprofiler_create_context").unwrap_or_default(),
        })
    }

    /// The error is a reason for the report.
    pub(super) fn check(&self, action: &str, status: Status) -> Result<(), String> {
        // SAFETY: the SDK gives null or a C string.
        let meaning = || unsafe { text((self.api.rocprofiler_get_status_string)(status)) };
        let advice = match status {
            0 => return Ok(()),
            sys::EXCEEDS_HW_LIMIT => "; ask for fewer, or use `rangemark run --replay`",
            _ => "",
        };
        Err(format!("not collected: {action} gave status {status} ({}){advice}", meaning()))
    }

    pub(super) fn now(&self) -> u64 {
        let mut ns = 0;
        // SAFETY: the pointer is to a live local.
        unsafe { (self.api.rocprofiler_get_timestamp)(&mut ns) };
        ns
    }

    /// Processors and GPUs. This needs no running HSA.
    pub(crate) fn agents(&self) -> Vec<Agent> {
        let mut list = Vec::<*const sys::Agent>::new();
        // SAFETY: the list has the callback's type, and the SDK's agents live until it ends.
        unsafe {
            let (size, place) = (size_of::<sys::Agent>(), ptr::from_mut(&mut list).cast());
            (self.api.rocprofiler_query_available_agents)(sys::AGENT_VERSION, collect, size, place);
            list.into_iter().map(|agent| Agent::new(&*agent)).collect()
        }
    }

    pub(super) fn context(&self) -> Result<u64, String> {
        let mut context = 0;
        // SAFETY: the pointer is to a live local.
        let status = unsafe { (self.api.rocprofiler_create_context)(&mut context) };
        self.check("creating a context", status).map(|()| context)
    }

    pub(super) fn config(&self, agent: &Agent, counters: &[u64]) -> Result<u64, String> {
        let mut config = 0;
        // SAFETY: the array has the length given, and the other pointer is to a live local.
        let status = unsafe {
            (self.create_config)(agent.id, counters.as_ptr(), counters.len(), &mut config)
        };
        self.check("configuring the counters", status).map(|()| config)
    }
}
