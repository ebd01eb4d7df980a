//! The part of NVTX 3's ABI that a client needs, as in `nvToolsExt.h` and `nvtxTypes.h`.

use core::ffi::{c_char, c_int, c_uint, c_void};

pub(super) const VERSION: u16 = 3;

pub(super) const EXPORT_CALLBACKS: u32 = 1;
pub(super) const EXPORT_VERSION_INFO: u32 = 3;

/// How many callback ids each module has, from CORE (1) to SYNC (6). Id 0 is never used.
pub(super) const MODULE_SIZES: [usize; 6] = [16, 9, 15, 7, 16, 7];
pub(super) const MODULE_CORE2: usize = 5;

pub(super) const DOMAIN_MARK: usize = 1;
pub(super) const DOMAIN_RANGE_START: usize = 2;
pub(super) const DOMAIN_RANGE_END: usize = 3;
pub(super) const DOMAIN_RANGE_PUSH: usize = 4;
pub(super) const DOMAIN_RANGE_POP: usize = 5;
pub(super) const DOMAIN_REGISTER_STRING: usize = 10;
pub(super) const DOMAIN_CREATE: usize = 12;

pub(super) const COLOR_ARGB: i32 = 1;
pub(super) const MESSAGE_ASCII: i32 = 1;
pub(super) const MESSAGE_REGISTERED: i32 = 3;
pub(super) const PAYLOAD_UNSIGNED: i32 = 1;
pub(super) const PAYLOAD_SIGNED: i32 = 2;
pub(super) const PAYLOAD_DOUBLE: i32 = 3;

#[repr(C)]
pub(crate) struct EventAttributes {
    pub(super) version: u16,
    pub(super) size: u16,
    pub(super) category: u32,
    pub(super) color_type: i32,
    pub(super) color: u32,
    pub(super) payload_type: i32,
    pub(super) reserved: i32,
    pub(super) payload: u64,
    pub(super) message_type: i32,
    pub(super) message: *const c_void,
}

#[repr(C)]
pub(super) struct Callbacks {
    pub(super) size: usize,
    pub(super) module_table: unsafe extern "C" fn(c_int, *mut *const c_void, *mut c_uint) -> c_int,
}

#[repr(C)]
pub(super) struct VersionInfo {
    pub(super) size: usize,
    pub(super) version: u32,
    pub(super) reserved: u32,
    pub(super) set_injection_version: extern "C" fn(u32),
}

pub(super) type Handle = *mut c_void;
pub(super) type Initialize = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
pub(super) type Create = unsafe extern "C" fn(*const c_char) -> Handle;
pub(super) type Register = unsafe extern "C" fn(Handle, *const c_char) -> Handle;
pub(super) type Mark = unsafe extern "C" fn(Handle, *const EventAttributes);
pub(super) type Push = unsafe extern "C" fn(Handle, *const EventAttributes) -> c_int;
pub(super) type Pop = unsafe extern "C" fn(Handle) -> c_int;
pub(super) type Start = unsafe extern "C" fn(Handle, *const EventAttributes) -> u64;
pub(super) type End = unsafe extern "C" fn(Handle, u64);

#[cfg(test)]
#[path = "../../../tests/unit/nvtx_abi.rs"]
mod tests;
