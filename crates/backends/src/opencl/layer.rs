//! The layer's entry points, and when it counts as tracing.
//!
//! A loader may start a layer and have no platform. So tracing starts with the program's first queue or build.

use super::sys::{self, Dispatch, NEXT, entry};
use super::{NAME, commands, events, extensions, kinds, loader, programs, queues};
use rangemark_collector::devices::{self, Journal, Refusal, Runtime};
use rangemark_sys::boundary::guarded;
use rangemark_sys::library::pin;
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::*};

static HAS_QUEUE: AtomicBool = AtomicBool::new(false);
static IS_TRACING: AtomicBool = AtomicBool::new(false);

/// The loader calls this in each library that `OPENCL_LAYERS` names.
///
/// # Safety
/// The pointers are as `cl_layer.h` asks.
// SAFETY (every `no_mangle` here): the names are those that the loader looks for.
#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    question: u32,
    size: usize,
    buffer: *mut c_void,
    needed: *mut usize,
) -> i32 {
    // SAFETY: the caller's promise.
    unsafe {
        match question {
            sys::LAYER_API_VERSION => {
                sys::answer(&[sys::LAYER_API_VERSION_100], size, buffer, needed)
            }
            sys::LAYER_NAME => sys::answer(b"rangemark\0", size, buffer, needed),
            loader::HAS_STARTED => {
                sys::answer(&[u32::from(NEXT.get().is_some())], size, buffer, needed)
            }
            _ => sys::INVALID_VALUE,
        }
    }
}

/// The loader calls this next, to exchange dispatch tables.
///
/// A second loader in the process, or a second mention in `OPENCL_LAYERS`, calls through the first
/// loader's table too. That table finds each object's driver as well as the second's would, and cannot lead back here.
///
/// # Safety
/// `target` has `count` entries.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    count: u32,
    target: *const usize,
    our_count: Option<&mut u32>,
    our_table: Option<&mut *const usize>,
) -> i32 {
    static OURS: OnceLock<Dispatch> = OnceLock::new();
    let length = size_of::<Dispatch>() / size_of::<usize>();
    let (Some(our_count), Some(our_table)) = (our_count, our_table) else {
        return sys::INVALID_VALUE;
    };
    if target.is_null() || (count as usize) < length {
        return sys::INVALID_VALUE;
    }
    // SAFETY: the caller's promise.
    let next = NEXT.get_or_init(|| unsafe { target.cast::<Dispatch>().read() });
    // Events may complete after the program has closed the loader, or the loader has closed us.
    pin(next[entry::clGetEventProfilingInfo] as *const c_void);
    pin(clDeinitLayer as *const c_void);
    let ours = OURS.get_or_init(|| {
        let mut table = [0; size_of::<Dispatch>() / size_of::<usize>()];
        [
            commands::intercept,
            events::intercept,
            extensions::intercept,
            programs::intercept,
            queues::intercept,
        ]
        .iter()
        .for_each(|fill| fill(&mut table));
        table
    });
    (*our_count, *our_table) = (length as u32, ours.as_ptr());
    0
}

/// Loaders of 2026 call this instead, and take no layer without it. No property is defined.
///
/// # Safety
/// As for [`clInitLayer`].
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    count: u32,
    target: *const usize,
    our_count: Option<&mut u32>,
    our_table: Option<&mut *const usize>,
    _properties: *const u64,
) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { clInitLayer(count, target, our_count, our_table) }
}

/// A loader of 2026 calls this at exit, before it unloads the drivers.
#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> i32 {
    guarded(|| events::close());
    0
}

/// Whether work is recorded. Called as the program builds code, or makes or uses a queue.
pub(super) fn start_tracing() -> bool {
    if !IS_TRACING.load(Acquire) {
        HAS_QUEUE.store(true, Release);
        if guarded(|| crate::join() && devices::is_wanted()) {
            Journal::with(|journal| _ = kinds::WAIT.id(journal));
            devices::traces(NAME);
            IS_TRACING.store(true, Release);
        }
    }
    is_tracing()
}

#[inline]
pub(super) fn is_tracing() -> bool {
    IS_TRACING.load(Acquire)
}

pub(crate) struct OpenCl;

impl Runtime for OpenCl {
    fn name(&self) -> &str {
        NAME
    }

    fn start(&self) -> Result<(), Refusal> {
        match () {
            () if HAS_QUEUE.load(Acquire) => Ok(()),
            () if loader::names_us() => Err(Refusal::Awaited("no OpenCL device was used".into())),
            () => Err(Refusal::Absent("OPENCL_LAYERS does not name librangemark.so".into())),
        }
    }

    fn flush(&self) {
        events::flush();
    }

    fn finish(&self) {
        match NEXT.get() {
            Some(_) => events::close(),
            None => loader::why_it_passed_us_by()
                .into_iter()
                .for_each(|why| devices::refuse(NAME, &why)),
        }
    }
}
