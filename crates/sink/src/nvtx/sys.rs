//! The part of NVTX 3's ABI that a client and a tool need, as in `nvToolsExt.h` and `nvtxTypes.h`.

use core::ffi::{c_char, c_int, c_uint, c_void};

pub const VERSION: u16 = 3;

pub const EXPORT_CALLBACKS: u32 = 1;
pub const EXPORT_VERSION_INFO: u32 = 3;

/// How many callback ids each module has, from CORE (1) to SYNC (6). Id 0 is never used.
pub const MODULE_SIZES: [usize; 6] = [16, 9, 15, 7, 16, 7];
pub const MODULE_CORE: usize = 1;
pub const MODULE_CORE2: usize = 5;

pub const MARK_EX: usize = 1;
pub const MARK_A: usize = 2;
pub const MARK_W: usize = 3;
pub const RANGE_START_EX: usize = 4;
pub const RANGE_START_A: usize = 5;
pub const RANGE_START_W: usize = 6;
pub const RANGE_END: usize = 7;
pub const RANGE_PUSH_EX: usize = 8;
pub const RANGE_PUSH_A: usize = 9;
pub const RANGE_PUSH_W: usize = 10;
pub const RANGE_POP: usize = 11;

pub const DOMAIN_MARK: usize = 1;
pub const DOMAIN_RANGE_START: usize = 2;
pub const DOMAIN_RANGE_END: usize = 3;
pub const DOMAIN_RANGE_PUSH: usize = 4;
pub const DOMAIN_RANGE_POP: usize = 5;
pub const DOMAIN_REGISTER_STRING: usize = 10;
pub const DOMAIN_REGISTER_STRING_W: usize = 11;
pub const DOMAIN_CREATE: usize = 12;
pub const DOMAIN_CREATE_W: usize = 13;

/// What a push or a pop gives when no tool counts levels.
pub const NO_PUSH_POP_TRACKING: c_int = -2;

pub const COLOR_ARGB: i32 = 1;
pub const MESSAGE_ASCII: i32 = 1;
pub const MESSAGE_UNICODE: i32 = 2;
pub const MESSAGE_REGISTERED: i32 = 3;
pub const PAYLOAD_UNSIGNED: i32 = 1;
pub const PAYLOAD_SIGNED: i32 = 2;
pub const PAYLOAD_DOUBLE: i32 = 3;
pub const PAYLOAD_UNSIGNED_32: i32 = 4;
pub const PAYLOAD_SIGNED_32: i32 = 5;
pub const PAYLOAD_FLOAT: i32 = 6;

#[repr(C)]
pub struct EventAttributes {
    pub version: u16,
    pub size: u16,
    pub category: u32,
    pub color_type: i32,
    pub color: u32,
    pub payload_type: i32,
    pub reserved: i32,
    pub payload: u64,
    pub message_type: i32,
    pub message: *const c_void,
}

#[repr(C)]
pub struct Callbacks {
    pub size: usize,
    pub module_table: unsafe extern "C" fn(c_int, *mut *const c_void, *mut c_uint) -> c_int,
}

#[repr(C)]
pub struct VersionInfo {
    pub size: usize,
    pub version: u32,
    pub reserved: u32,
    pub set_injection_version: extern "C" fn(u32),
}

pub type Handle = *mut c_void;
pub type Initialize = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
pub type Create = unsafe extern "C" fn(*const c_char) -> Handle;
pub type Register = unsafe extern "C" fn(Handle, *const c_char) -> Handle;
pub type Mark = unsafe extern "C" fn(Handle, *const EventAttributes);
pub type Push = unsafe extern "C" fn(Handle, *const EventAttributes) -> c_int;
pub type Pop = unsafe extern "C" fn(Handle) -> c_int;
pub type Start = unsafe extern "C" fn(Handle, *const EventAttributes) -> u64;
pub type End = unsafe extern "C" fn(Handle, u64);

#[cfg(test)]
#[path = "../../../../tests/unit/nvtx_abi.rs"]
mod tests;
