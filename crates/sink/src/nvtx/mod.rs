//! NVIDIA's NVTX, spoken directly to the attached tool: no `libnvToolsExt` is needed.
//!
//! Each domain is an NVTX domain, and so has a stack of its own in the tool.

mod injection;
pub mod sys;

use core::ffi::{CStr, c_void};
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::*};
use injection::callback;
use rangemark_abi::field::Field;
use rangemark_abi::field::value;
use rangemark_sys::claim::Claim;
pub use sys::EventAttributes;

/// Proof that a tool is attached.
#[derive(Clone, Copy)]
pub struct Nvtx(());

/// The tool's handle for a domain or a registered name; null until it has given one.
#[derive(Default)]
pub struct Registration {
    claim: Claim,
    handle: AtomicPtr<c_void>,
}

impl Registration {
    pub const fn new() -> Self {
        Self { claim: Claim::new(), handle: AtomicPtr::new(ptr::null_mut()) }
    }

    #[inline]
    fn get(&self) -> sys::Handle {
        self.handle.load(Acquire)
    }
}

impl EventAttributes {
    /// The first numeric field is the payload. `name` must outlive the result's use.
    #[inline]
    pub fn new(
        name: &CStr,
        registered: Option<&Registration>,
        fields: &[Field<'_>],
        [color, category]: [u32; 2],
    ) -> Self {
        let payload = fields.iter().find_map(|field| match field.value.kind {
            value::UNSIGNED => Some((sys::PAYLOAD_UNSIGNED, field.value.bits)),
            value::SIGNED => Some((sys::PAYLOAD_SIGNED, field.value.bits)),
            value::FLOAT => Some((sys::PAYLOAD_DOUBLE, field.value.bits)),
            _ => None,
        });
        let (payload_type, payload) = payload.unwrap_or_default();
        let (message_type, message) = match registered.map(Registration::get) {
            Some(handle) if !handle.is_null() => (sys::MESSAGE_REGISTERED, handle.cast_const()),
            _ => (sys::MESSAGE_ASCII, name.as_ptr().cast()),
        };
        Self {
            version: sys::VERSION,
            size: size_of::<Self>() as u16,
            category,
            color_type: if color == 0 { 0 } else { sys::COLOR_ARGB },
            color,
            payload_type,
            reserved: 0,
            payload,
            message_type,
            message,
        }
    }
}

impl Nvtx {
    pub fn find() -> Option<Self> {
        injection::attach().then_some(Self(()))
    }

    pub fn create_domain(self, domain: &Registration, name: &CStr) {
        // SAFETY: the type belongs to the id, and `name` is a C string.
        domain.claim.run(|| unsafe {
            if let Some(create) = callback::<sys::Create>(sys::DOMAIN_CREATE) {
                domain.handle.store(create(name.as_ptr()), Release);
            }
        });
    }

    /// nsys starts a capture only on a name that was registered.
    pub fn register(self, domain: &Registration, site: &Registration, name: &CStr) {
        // SAFETY: the type belongs to the id; the handle is null, the default domain, or the tool's.
        site.claim.run(|| unsafe {
            if let Some(register) = callback::<sys::Register>(sys::DOMAIN_REGISTER_STRING) {
                site.handle.store(register(domain.get(), name.as_ptr()), Release);
            }
        });
    }

    pub fn push(self, domain: &Registration, event: &EventAttributes) {
        // SAFETY: as in `register`.
        unsafe {
            callback::<sys::Push>(sys::DOMAIN_RANGE_PUSH).map(|push| push(domain.get(), event))
        };
    }

    pub fn pop(self, domain: &Registration) {
        // SAFETY: as in `register`.
        unsafe { callback::<sys::Pop>(sys::DOMAIN_RANGE_POP).map(|pop| pop(domain.get())) };
    }

    pub fn start(self, domain: &Registration, event: &EventAttributes) -> u64 {
        // SAFETY: as in `register`.
        unsafe {
            callback::<sys::Start>(sys::DOMAIN_RANGE_START)
                .map_or(0, |start| start(domain.get(), event))
        }
    }

    pub fn stop(self, domain: &Registration, id: u64) {
        // SAFETY: as in `register`.
        unsafe { callback::<sys::End>(sys::DOMAIN_RANGE_END).map(|end| end(domain.get(), id)) };
    }

    pub fn mark(self, domain: &Registration, event: &EventAttributes) {
        // SAFETY: as in `register`.
        unsafe { callback::<sys::Mark>(sys::DOMAIN_MARK).map(|mark| mark(domain.get(), event)) };
    }
}
