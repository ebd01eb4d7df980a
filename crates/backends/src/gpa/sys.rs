//! GPUPerfAPI's counter library, as in `gpu_perf_api_counters.h` from 3.7 to 4.3.

use std::ffi::{c_char, c_int, c_void};

pub(super) type Status = c_int;
pub(super) type Context = *mut c_void;

pub(super) const HARDWARE_NOT_SUPPORTED: Status = -24;
pub(super) const TABLE_VERSION: u32 = 3;
pub(super) const VENDOR_AMD: u32 = 0x1002;
pub(super) const ANY_REVISION: u32 = u32::MAX;
pub(super) const VULKAN_IN_3: c_int = 5;
pub(super) const VULKAN_IN_4: c_int = 3;
pub(super) const DISCRETE_SESSION: c_int = 0;
pub(super) const WITH_HARDWARE_COUNTERS: u32 = 0x80;
pub(super) const TIMESTAMP_FREQUENCY: u32 = 7;

pub(super) const DATA_TYPES: [&str; 2] = ["float64", "uint64"];
pub(super) const USAGES: [&str; 8] =
    ["ratio", "percentage", "cycles", "milliseconds", "bytes", "items", "kilobytes", "nanoseconds"];

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct HardwareInfo {
    pub(super) vendor: u32,
    pub(super) device: u32,
    pub(super) revision: u32,
    /// Each attribute is a type and a value.
    pub(super) attributes: *mut [u32; 2],
    pub(super) attribute_count: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct HardwareCounter {
    pub(super) is_timing: u8,
    /// Block, instance, event and shader mask; for timing, the counter's index first.
    pub(super) numbers: [u32; 4],
}

#[repr(C)]
pub(super) struct DerivedInfo {
    pub(super) counters: *const HardwareCounter,
    pub(super) count: u32,
    pub(super) usage: u32,
}

#[repr(C)]
pub(super) struct CounterInfo {
    pub(super) is_derived: u8,
    pub(super) derived: *const DerivedInfo,
}

/// `GpaCounterParam` for a hardware counter. Its union also holds a pointer, and is aligned for one.
#[repr(C)]
pub(super) struct CounterParam {
    pub(super) is_derived: u64,
    pub(super) counter: HardwareCounter,
}

#[repr(C)]
pub(super) struct Pass {
    pub(super) index: u32,
    pub(super) count: u32,
    pub(super) counters: *mut u32,
}

/// The first part is a `u64` before 4.0, and a `u32` since. Either way the rest follows at once.
#[repr(C, align(8))]
#[derive(Default)]
pub(super) struct Uuid(pub(super) [u8; 24]);

pub(super) type OpenIn3 =
    unsafe extern "C" fn(c_int, HardwareInfo, u32, u8, *mut Context) -> Status;
pub(super) type OpenIn4 =
    unsafe extern "C" fn(c_int, c_int, HardwareInfo, u32, *mut Context) -> Status;
pub(super) type Get<T> = unsafe extern "C" fn(Context, u32, *mut T) -> Status;

/// The 17 functions that every release has. 4.0 adds two after them.
#[repr(C)]
pub(super) struct Table {
    pub(super) version: u32,
    pub(super) size: u32,
    pub(super) get_version: unsafe extern "C" fn(*mut u32, *mut u32, *mut u32, *mut u32) -> Status,
    get_table: *const c_void,
    /// [`OpenIn3`] or [`OpenIn4`].
    pub(super) open: *const c_void,
    pub(super) close: unsafe extern "C" fn(Context) -> Status,
    pub(super) count: unsafe extern "C" fn(Context, *mut u32) -> Status,
    pub(super) name: Get<*const c_char>,
    pub(super) index: unsafe extern "C" fn(Context, *const CounterParam, *mut u32) -> Status,
    pub(super) group: Get<*const c_char>,
    pub(super) description: Get<*const c_char>,
    pub(super) data_type: Get<u32>,
    pub(super) usage: Get<u32>,
    pub(super) uuid: Get<Uuid>,
    pub(super) sample_type: Get<u32>,
    pub(super) info: Get<*const CounterInfo>,
    /// The result has the counter's data type, whatever the header says.
    pub(super) compute: unsafe extern "C" fn(Context, u32, *const u64, u32, *mut u64) -> Status,
    pub(super) pass_count: unsafe extern "C" fn(Context, *const u32, u32, *mut u32) -> Status,
    pub(super) passes:
        unsafe extern "C" fn(Context, u32, *const u32, *mut u32, *mut u32, *mut Pass) -> Status,
}

const _: () = assert!(size_of::<Table>() == 8 + 17 * 8);
