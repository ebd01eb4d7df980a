//! NVTX's tool: each library that carries NVTX lends it slots, which it fills with these functions.
//!
//! Every function here is called as `nvToolsExt.h` declares it: a text is null or ends in a NUL,
//! and a handle is null or one that we gave. That is what each `unsafe` relies on.

mod extension;
mod schema;

use crate::domain::{Domain, is_foreign};
use libc::wchar_t;
use rangemark_abi::field::{Field, ToValue};
use rangemark_sink::nvtx::sys::{self as sys, EventAttributes};
use rangemark_sys::boundary::{bytes, guarded};
use std::borrow::Cow;
use std::ffi::{c_char, c_int, c_void};
use std::ptr;

type Handle = Option<&'static Domain>;

/// A way in which NVTX passes a name.
trait Message: Copy {
    /// # Safety
    /// The message is as the module says.
    unsafe fn name<'a>(self) -> Cow<'a, [u8]>;

    /// # Safety
    /// The message is as the module says.
    unsafe fn payload(self) -> Option<Field<'static>> {
        None
    }
}

impl Message for *const c_char {
    unsafe fn name<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: the caller's promise.
        unsafe { bytes(self) }.into()
    }
}

impl Message for *const wchar_t {
    unsafe fn name<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_null() {
                return bytes(ptr::null()).into();
            }
            let units = std::slice::from_raw_parts(self.cast::<u32>(), libc::wcslen(self));
            let character = |&unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER);
            String::from_iter(units.iter().map(character)).into_bytes().into()
        }
    }
}

/// # Safety
/// `event` is null, or attributes that start with their version and size.
unsafe fn whole<'a>(event: *const EventAttributes) -> Option<&'a EventAttributes> {
    // SAFETY: the caller's promise.
    unsafe {
        let is_whole =
            !event.is_null() && usize::from((*event).size) >= size_of::<EventAttributes>();
        is_whole.then(|| &*event)
    }
}

impl Message for *const EventAttributes {
    unsafe fn name<'a>(self) -> Cow<'a, [u8]> {
        // SAFETY: the caller's promise; the type says what the message is.
        unsafe {
            match whole(self).map(|event| (event.message_type, event.message)) {
                Some((sys::MESSAGE_ASCII | sys::MESSAGE_REGISTERED, text)) => {
                    text.cast::<c_char>().name()
                }
                Some((sys::MESSAGE_UNICODE, text)) => text.cast::<wchar_t>().name(),
                _ => bytes(ptr::null()).into(),
            }
        }
    }

    unsafe fn payload(self) -> Option<Field<'static>> {
        // SAFETY: the caller's promise.
        let event = unsafe { whole(self) }?;
        // SAFETY: the payload is a union, of which the type says how much is set.
        let short = || unsafe { (&raw const event.payload).cast::<u32>().read() };
        Some(match event.payload_type {
            sys::PAYLOAD_UNSIGNED => number(event.payload),
            sys::PAYLOAD_SIGNED => number(event.payload.cast_signed()),
            sys::PAYLOAD_DOUBLE => number(f64::from_bits(event.payload)),
            sys::PAYLOAD_UNSIGNED_32 => number(short()),
            sys::PAYLOAD_SIGNED_32 => number(short().cast_signed()),
            sys::PAYLOAD_FLOAT => number(f32::from_bits(short())),
            _ => return None,
        })
    }
}

fn number(value: impl ToValue) -> Field<'static> {
    Field::number("payload", value)
}

/// Runs `work` if the call is the program's and its domain is on.
fn if_recorded<R: Default>(domain: Handle, work: impl FnOnce(&Domain) -> R) -> R {
    guarded(|| {
        let domain = is_foreign().then(|| domain.unwrap_or_else(Domain::nvtx));
        domain.filter(|domain| domain.is_on()).map(work).unwrap_or_default()
    })
}

/// # Safety
/// The message is as the module says.
unsafe fn deliver<R: Default>(
    domain: Handle,
    message: impl Message,
    call: fn(&Domain, &[u8], &[Field<'_>]) -> R,
) -> R {
    // SAFETY: the caller's promise.
    if_recorded(domain, |domain| unsafe {
        call(domain, &message.name(), message.payload().as_slice())
    })
}

unsafe extern "C" fn mark_in<M: Message>(domain: Handle, message: M) {
    // SAFETY: as the module says.
    unsafe { deliver(domain, message, Domain::mark) }
}

unsafe extern "C" fn start_in<M: Message>(domain: Handle, message: M) -> u64 {
    // SAFETY: as the module says.
    unsafe { deliver(domain, message, Domain::start) }
}

unsafe extern "C" fn push_in<M: Message>(domain: Handle, message: M) -> c_int {
    // SAFETY: as the module says.
    unsafe { deliver(domain, message, Domain::push) };
    sys::NO_PUSH_POP_TRACKING
}

extern "C" fn pop_in(domain: Handle) -> c_int {
    if_recorded(domain, Domain::pop);
    sys::NO_PUSH_POP_TRACKING
}

extern "C" fn end_in(_: Handle, id: u64) {
    crate::domain::stop(id);
}

unsafe extern "C" fn mark<M: Message>(message: M) {
    // SAFETY: as the module says.
    unsafe { mark_in(None, message) }
}

unsafe extern "C" fn start<M: Message>(message: M) -> u64 {
    // SAFETY: as the module says.
    unsafe { start_in(None, message) }
}

unsafe extern "C" fn push<M: Message>(message: M) -> c_int {
    // SAFETY: as the module says.
    unsafe { push_in(None, message) }
}

extern "C" fn pop() -> c_int {
    pop_in(None)
}

extern "C" fn end(id: u64) {
    end_in(None, id);
}

unsafe extern "C" fn create<M: Message>(name: M) -> Handle {
    // SAFETY: as the module says.
    guarded(|| Some(Domain::of_nvtx(&unsafe { name.name() })))
}

unsafe extern "C" fn register<M: Message>(domain: Handle, name: M) -> *const c_char {
    // SAFETY: as the module says.
    if_recorded(domain, |domain| domain.keep_name(&unsafe { name.name() }))
}

/// Fills the slots of one module, as far as the client has them.
///
/// # Safety
/// `callbacks` is a client's.
unsafe fn fill(callbacks: &sys::Callbacks, module: usize, functions: &[(usize, *const ())]) {
    let (mut slots, mut size) = (ptr::null(), 0);
    // SAFETY: the client gives `size` pointers to its slots, each of which is null or writable.
    unsafe {
        if (callbacks.module_table)(module as c_int, &mut slots, &mut size) == 0 || slots.is_null()
        {
            return;
        }
        for &(id, function) in functions.iter().filter(|(id, _)| *id < size as usize) {
            let slot = slots.cast::<*mut *const ()>().add(id).read();
            slot.as_mut().into_iter().for_each(|slot| *slot = function);
        }
    }
}

/// Each library that carries NVTX calls this once. NVTX takes anything but 0 for success.
///
/// # Safety
/// `export_table` is an NVTX client's.
// SAFETY: the name is the one that NVTX looks for in a tool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn InitializeInjectionNvtx2(
    export_table: extern "C" fn(u32) -> *const c_void,
) -> c_int {
    type A = *const c_char;
    type W = *const wchar_t;
    type Ex = *const EventAttributes;
    let core = [
        (sys::MARK_EX, mark::<Ex> as *const ()),
        (sys::MARK_A, mark::<A> as _),
        (sys::MARK_W, mark::<W> as _),
        (sys::RANGE_START_EX, start::<Ex> as _),
        (sys::RANGE_START_A, start::<A> as _),
        (sys::RANGE_START_W, start::<W> as _),
        (sys::RANGE_END, end as _),
        (sys::RANGE_PUSH_EX, push::<Ex> as _),
        (sys::RANGE_PUSH_A, push::<A> as _),
        (sys::RANGE_PUSH_W, push::<W> as _),
        (sys::RANGE_POP, pop as _),
    ];
    let core2 = [
        (sys::DOMAIN_MARK, mark_in::<Ex> as *const ()),
        (sys::DOMAIN_RANGE_START, start_in::<Ex> as _),
        (sys::DOMAIN_RANGE_END, end_in as _),
        (sys::DOMAIN_RANGE_PUSH, push_in::<Ex> as _),
        (sys::DOMAIN_RANGE_POP, pop_in as _),
        (sys::DOMAIN_REGISTER_STRING, register::<A> as _),
        (sys::DOMAIN_REGISTER_STRING_W, register::<W> as _),
        (sys::DOMAIN_CREATE, create::<A> as _),
        (sys::DOMAIN_CREATE_W, create::<W> as _),
    ];
    // SAFETY: the caller's promise.
    unsafe {
        let callbacks = export_table(sys::EXPORT_CALLBACKS).cast::<sys::Callbacks>().as_ref();
        let Some(callbacks) = callbacks.filter(|known| known.size >= size_of::<sys::Callbacks>())
        else {
            return 0;
        };
        fill(callbacks, sys::MODULE_CORE, &core);
        fill(callbacks, sys::MODULE_CORE2, &core2);
    }
    1
}
