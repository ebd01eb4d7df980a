//! NVTX's handshake: the tool named by `NVTX_INJECTION64_PATH` fills slots that we lend it.

use super::sys;
use core::ffi::{c_int, c_uint, c_void};
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};
use rangemark_sys::claim::Claim;
use rangemark_sys::env;
use rangemark_sys::library::Library;
use rangemark_sys::message::warn_once;

/// The most ids that a module has, and the null that ends its table.
const TABLE_LENGTH: usize = 17;
const MODULES: usize = sys::MODULE_SIZES.len();

type Slot = AtomicPtr<c_void>;

/// The tool's functions. The tool leaves null the slots that it does not want.
static SLOTS: [[Slot; TABLE_LENGTH]; MODULES] =
    [const { [const { Slot::new(ptr::null_mut()) }; TABLE_LENGTH] }; MODULES];
/// What the tool is given: pointers to the slots.
static TABLES: [[AtomicPtr<Slot>; TABLE_LENGTH]; MODULES] =
    [const { [const { AtomicPtr::new(ptr::null_mut()) }; TABLE_LENGTH] }; MODULES];

/// Loads the tool, if there is one, and says whether it accepted us.
pub(super) fn attach() -> bool {
    static HANDSHAKE: Claim = Claim::new();
    static ACCEPTED: AtomicBool = AtomicBool::new(false);

    let Some(path) = env::path(c"NVTX_INJECTION64_PATH") else { return false };
    let initialize = Library::open(&path).and_then(|tool| {
        // SAFETY: the type is the signature in `nvtxTypes.h`.
        unsafe { tool.function::<sys::Initialize>(c"InitializeInjectionNvtx2") }
            .ok_or_else(|| "it does not export InitializeInjectionNvtx2".into())
    });
    match initialize {
        Ok(initialize) => HANDSHAKE.run(|| {
            // SAFETY: the tables that the tool is shown are statics of a pinned library.
            ACCEPTED.store(unsafe { initialize(export_table) } != 0, Relaxed);
        }),
        Err(why) => warn_once!("cannot use NVTX_INJECTION64_PATH: {why}"),
    }
    ACCEPTED.load(Relaxed)
}

/// The tool's function for a callback id of CORE2.
///
/// # Safety
/// `F` is that callback's function pointer type.
#[inline]
pub(super) unsafe fn callback<F: Copy>(id: usize) -> Option<F> {
    let address = SLOTS[sys::MODULE_CORE2 - 1][id].load(Relaxed);
    // SAFETY: the caller's promise; an optional function pointer is null or that function.
    unsafe { core::mem::transmute_copy(&address) }
}

extern "C" fn export_table(id: u32) -> *const c_void {
    extern "C" fn ignore_version(_: u32) {}
    static CALLBACKS: sys::Callbacks =
        sys::Callbacks { size: size_of::<sys::Callbacks>(), module_table };
    static VERSION_INFO: sys::VersionInfo = sys::VersionInfo {
        size: size_of::<sys::VersionInfo>(),
        version: sys::VERSION as u32,
        reserved: 0,
        set_injection_version: ignore_version,
    };
    match id {
        sys::EXPORT_CALLBACKS => (&raw const CALLBACKS).cast(),
        sys::EXPORT_VERSION_INFO => (&raw const VERSION_INFO).cast(),
        _ => ptr::null(),
    }
}

/// # Safety
/// `table` and `size` are null or writable.
unsafe extern "C" fn module_table(
    module: c_int,
    table: *mut *const c_void,
    size: *mut c_uint,
) -> c_int {
    let index = (module as usize).wrapping_sub(1);
    let Some(&ids) = sys::MODULE_SIZES.get(index) else { return 0 };
    for (pointer, slot) in TABLES[index].iter().zip(&SLOTS[index]).take(ids).skip(1) {
        pointer.store(ptr::from_ref(slot).cast_mut(), Relaxed);
    }
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(table) = table.as_mut() {
            *table = TABLES[index].as_ptr().cast();
        }
        if let Some(size) = size.as_mut() {
            *size = ids as c_uint;
        }
    }
    1
}
