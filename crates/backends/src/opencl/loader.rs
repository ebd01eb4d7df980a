//! The ICD loader: whether it takes layers, and what devices it has.

use super::sys::{self, Handle};
use crate::installation::shared;
use anyhow::{Context, Result, anyhow, ensure};
use rangemark_sys::env;
use rangemark_sys::library::Library;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

const FILE: &[u8] = b"libOpenCL.so.1";
const VARIABLE: &std::ffi::CStr = c"OPENCL_LAYERS";

/// A question of our own for `clGetLayerInfo`: whether a loader has started the layer.
pub(super) const HAS_STARTED: u32 = 0x7261_6E67;

pub(super) fn names_us() -> bool {
    let layers = String::from_utf8_lossy(&env::path(VARIABLE).unwrap_or_default()).into_owned();
    layers.contains("librangemark.so")
}

/// A loader has no call that says whether it takes layers, but a loader that takes layers holds the variable's name.
fn check_for_layers(loader: &Path) -> Result<()> {
    let (bytes, name) = (std::fs::read(loader)?, VARIABLE.to_bytes());
    ensure!(
        bytes.windows(name.len()).any(|window| window == name),
        "the OpenCL loader {} is too old for layers; use ocl-icd 2.3 or Khronos's loader of 2021 or later",
        loader.display()
    );
    Ok(())
}

fn path(loader: &Library) -> Option<PathBuf> {
    loader.path_of(c"clGetPlatformIDs")
}

/// In a process whose loader never started the layer: why work may have gone unseen, if it may.
pub(super) fn why_it_passed_us_by() -> Option<String> {
    let loader = path(&Library::loaded(FILE)?)?;
    match check_for_layers(&loader) {
        Err(error) => Some(error.to_string()),
        Ok(()) if names_us() => None,
        Ok(()) => Some(
            "the program loaded OpenCL, and OPENCL_LAYERS does not name librangemark.so".into(),
        ),
    }
}

fn open() -> Result<Library> {
    Library::open(FILE).map_err(|_| anyhow!("there is no OpenCL loader (libOpenCL.so.1)"))
}

/// The file of the loader, if it takes our layer. Call this only in a process of its own.
pub(crate) fn with_layers() -> Result<PathBuf> {
    let layer = shared().unwrap_or_default();
    // SAFETY: a probe's process has no other thread.
    unsafe { std::env::set_var("OPENCL_LAYERS", &layer) };
    let loader = path(&open()?).context("libOpenCL.so.1 is not an OpenCL loader")?;
    check_for_layers(&loader)?;
    // A library that is missing has its own line.
    let ours = Library::open(layer.as_os_str().as_encoded_bytes()).ok();
    let Some(ours) = ours.and_then(|ours| Layer::load(&ours).ok()) else { return Ok(loader) };
    // SAFETY: `value` gives a buffer of the size that it states.
    let ask =
        |size, buffer, needed| unsafe { (ours.clGetLayerInfo)(HAS_STARTED, size, buffer, needed) };
    // With no platform a loader starts no layer.
    let is_refused = devices().is_ok() && sys::value(ask) != Some(1u32);
    ensure!(!is_refused, "the OpenCL loader {} does not start our layer", loader.display());
    Ok(loader)
}

functions!(Layer {
    clGetLayerInfo(u32, usize, *mut c_void, *mut usize) -> i32;
});

functions!(Api {
    clGetPlatformIDs(u32, *mut Handle, *mut u32) -> i32;
    clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    clGetDeviceInfo(Handle, u32, usize, *mut c_void, *mut usize) -> i32;
});

/// What a function lists that takes a capacity, an array and a place for the count.
pub(super) fn list(ask: impl Fn(u32, *mut Handle, *mut u32) -> i32) -> Vec<Handle> {
    let mut count = 0;
    ask(0, null_mut(), &mut count);
    let mut handles = vec![null_mut(); count as usize];
    if count > 0 && ask(count, handles.as_mut_ptr(), null_mut()) == 0 {
        handles
    } else {
        Vec::new()
    }
}

/// The names of every platform's devices. This starts their drivers.
pub(crate) fn devices() -> Result<Vec<String>> {
    let api = Api::load(&open()?)?;
    // SAFETY: the handles are the loader's, and `list` and `text` give buffers of the sizes that they state.
    unsafe {
        let platforms = list(|most, handles, count| (api.clGetPlatformIDs)(most, handles, count));
        ensure!(!platforms.is_empty(), "there is no OpenCL platform");
        let devices = platforms.into_iter().flat_map(|platform| {
            list(|most, handles, count| {
                (api.clGetDeviceIDs)(platform, sys::DEVICE_TYPE_ALL, most, handles, count)
            })
        });
        let name = |device| {
            sys::text(|size, text, needed| {
                (api.clGetDeviceInfo)(device, sys::DEVICE_NAME, size, text, needed)
            })
        };
        Ok(devices.map(name).collect())
    }
}
