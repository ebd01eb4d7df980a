//! How the markers of `rangemark.h` call a collector: with their arguments as they stand, which it makes into sites.

use crate::hub::Slot;
use crate::site::NameBuffer;
use crate::switch::Switch;
use core::ffi::{c_char, c_void};
use core::sync::atomic::AtomicPtr;

/// A call's `form`: its action, these flags, and from bit 16 on the [`Kinds`](crate::site::Kinds) of its values.
pub mod form {
    #![allow(missing_docs, reason = "most are named after the table's functions")]

    pub const ACTION: u32 = 0xFFF;
    pub const BEGIN: u32 = 0;
    /// The name is the token, as it is the handle of `STOP` and the path of `ENTER`.
    pub const END: u32 = 1;
    /// The name is the key, `place` the value, and the line the key's length or 0.
    pub const FIELD: u32 = 2;
    pub const PUSH: u32 = 3;
    pub const POP: u32 = 4;
    pub const MARK: u32 = 7;
    pub const START: u32 = 0x107;
    pub const STOP: u32 = 0x207;
    pub const LAUNCH: u32 = 0x307;
    /// The name is the device's, and the values are the ticket, the start and the end.
    pub const FINISH: u32 = 0x407;
    pub const PATH: u32 = 0x507;
    pub const ENTER: u32 = 0x607;
    /// For a scope whose level is off: keeps its fields from the range around it, until the token is ended.
    pub const MUTE: u32 = 0x707;
    /// In C++20, before a scope begins or a field is set. The name is the function's. The values are the
    /// address of a variable in its frame, and that of the scope, which is 0 for a field.
    pub const EXPECT: u32 = 0x807;
    pub const DROP: u32 = 0x907;

    /// The name lasts as long as its library.
    pub const LITERAL: u32 = 0x1000;
    /// The name is a method's signature, and the first value is its `__func__`.
    pub const SIGNATURE: u32 = 0x2000;
    /// The first value is NVTX's colour and category.
    pub const STYLED: u32 = 0x4000;
}

/// `place` is the marker's file, and after its NUL any keys.
pub type Call = unsafe extern "C" fn(
    domain: &Domain,
    name: *const c_char,
    place: *const c_char,
    form: u32,
    values: *const u64,
    line: u32,
) -> u64;

/// The collector's functions. The first three replace a domain's own once the domain has found the collector.
#[repr(C)]
pub struct Calls {
    /// For [`form::BEGIN`] and [`form::PUSH`].
    pub begin: Call,
    /// For [`form::END`].
    pub end: Call,
    /// For [`form::FIELD`].
    pub field: Call,
    /// For any action.
    pub any: Call,
}

/// How many words a library has for the collector's sites.
pub const SITE_WORDS: usize = 16 * (2048 + 16);

/// The start of a domain.
#[repr(C)]
pub struct Domain {
    /// What the domain's ELF note points at.
    pub slot: Slot,
    /// What the domain's markers call, by the low byte of the form.
    pub calls: [AtomicPtr<c_void>; 8],
    /// The domain's switch, which has the domain's name.
    pub state: Switch,
    /// NVTX's colour in the low half, and its category.
    pub style: u64,
    /// [`SITE_WORDS`] that are zero at first, and go with the library.
    pub sites: AtomicPtr<u64>,
    /// Ends a range whose token is even: it began before there was a collector.
    pub end_direct: Call,
    /// Gives the `Class::method` of a signature, as a C string.
    pub method:
        unsafe extern "C" fn(*const c_char, *const c_char, &mut NameBuffer) -> *const c_char,
}
