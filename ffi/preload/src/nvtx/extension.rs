//! NVTX's payload extension, whose markers take their name from a struct that a schema describes.
//!
//! Every function here is called as `nvToolsExtPayload.h` declares it.

use super::schema::{self, Payload};
use super::{Handle, end_in, if_recorded, pop_in};
use crate::domain::Domain;
use rangemark_abi::field::Field;
use rangemark_sink::nvtx::sys::NO_PUSH_POP_TRACKING;
use rangemark_sys::boundary::guarded;
use std::ffi::c_int;

const PAYLOAD_MODULE: u16 = 2;
/// The high byte of a module's `compatId`, which changes when its slots do.
const PAYLOAD_MAJOR: u16 = 1;

/// `nvtxExtModuleSegment_t`.
#[repr(C)]
struct Segment {
    id: usize,
    slot_count: usize,
    slots: *mut *const (),
}

/// The start of `nvtxExtModuleInfo_t`.
#[repr(C)]
pub struct Module {
    nvtx_version: u16,
    size: u16,
    id: u16,
    compatibility: u16,
    segment_count: usize,
    segments: *const Segment,
}

/// # Safety
/// There are `count` payloads, as their schemas describe them.
unsafe fn deliver<R: Default>(
    domain: Handle,
    (payloads, count): (*const Payload, usize),
    call: fn(&Domain, &[u8], &[Field<'_>]) -> R,
) -> R {
    if_recorded(domain, |domain| {
        // SAFETY: the caller's promise.
        call(domain, &unsafe { schema::message(domain, payloads, count) }, &[])
    })
}

unsafe extern "C" fn mark(domain: Handle, payloads: *const Payload, count: usize) {
    // SAFETY: as the module says.
    unsafe { deliver(domain, (payloads, count), Domain::mark) }
}

unsafe extern "C" fn push(domain: Handle, payloads: *const Payload, count: usize) -> c_int {
    // SAFETY: as the module says.
    unsafe { deliver(domain, (payloads, count), Domain::push) };
    NO_PUSH_POP_TRACKING
}

extern "C" fn pop(domain: Handle, _: *const Payload, _: usize) -> c_int {
    pop_in(domain)
}

unsafe extern "C" fn start(domain: Handle, payloads: *const Payload, count: usize) -> u64 {
    // SAFETY: as the module says.
    unsafe { deliver(domain, (payloads, count), Domain::start) }
}

extern "C" fn end(domain: Handle, id: u64, _: *const Payload, _: usize) {
    end_in(domain, id);
}

unsafe extern "C" fn register(domain: Handle, attributes: Option<&schema::Attributes>) -> u64 {
    guarded(|| {
        // SAFETY: as the module says.
        attributes.map_or(0, |attributes| unsafe {
            schema::register(domain.unwrap_or_else(Domain::nvtx), attributes)
        })
    })
}

extern "C" fn is_enabled(domain: Handle) -> u8 {
    guarded(|| domain.unwrap_or_else(Domain::nvtx).is_on().into())
}

/// Each library calls this once for each extension of NVTX that it uses. NVTX takes 0 for a refusal,
/// and turns off the slots that are left empty.
///
/// # Safety
/// `module` is an NVTX client's.
// SAFETY: the name is the one that NVTX looks for in a tool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn InitializeInjectionNvtxExtension(module: Option<&Module>) -> c_int {
    // By their `NVTX3EXT_CBID_` numbers.
    let functions = [
        (0, register as *const ()),
        (2, mark as _),
        (3, push as _),
        (4, pop as _),
        (5, start as _),
        (6, end as _),
        (7, is_enabled as _),
    ];
    let is_known = |module: &&Module| {
        (module.id, module.compatibility >> 8) == (PAYLOAD_MODULE, PAYLOAD_MAJOR)
            && module.segment_count > 0
    };
    let Some(module) = module.filter(is_known) else { return 0 };
    // SAFETY: the module has a segment, whose slots are writable.
    unsafe {
        let Segment { slot_count, slots, .. } = *module.segments;
        for (id, function) in functions.into_iter().filter(|&(id, _)| id < slot_count) {
            slots.add(id).write(function);
        }
    }
    1
}
