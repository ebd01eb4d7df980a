//! Ranges, marks, fields and contexts.

use crate::domain::Domain;
use rangemark::__ffi::{table, table_if_any};
use rangemark_abi::field::{Field, Text, ToValue};
use rangemark_abi::table::{Event, INNERMOST};
use rangemark_sys::boundary::{bytes, guarded};
use std::ffi::c_char;

/// A thread's open ranges, as a value that another thread can enter. It needs no freeing.
pub struct Context(());

/// Gives `deliver` the event, if the domain is on.
///
/// # Safety
/// `name` is null or a C string.
unsafe fn with_event<R: Default>(
    domain: Option<&'static Domain>,
    name: *const c_char,
    deliver: impl FnOnce(&Event<'_>) -> R,
) -> R {
    // SAFETY: the caller's promise.
    let event = |site| Event::new(site, Text::new(unsafe { bytes(name) }), &[]);
    guarded(|| domain.and_then(Domain::site).map(|site| deliver(&event(site))).unwrap_or_default())
}

/// # Safety
/// `key` is null or a C string.
unsafe fn set_field(domain: Option<&'static Domain>, key: *const c_char, value: &dyn ToValue) {
    // SAFETY: the caller's promise.
    let field = Field::with_bytes(unsafe { bytes(key) }, value);
    guarded(|| domain.and_then(Domain::site).map(|_| (table().field)(INNERMOST, &field)));
}

/// Begins a range on this thread. Gives a token for rangemark_end, or 0 while the domain is off.
///
/// # Safety
/// `name` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rangemark_begin(
    domain: Option<&'static Domain>,
    name: *const c_char,
) -> u64 {
    // SAFETY: the caller's promise; the event's site came from the table.
    unsafe { with_event(domain, name, |event| (table().begin_with)(event)) }
}

/// Ends a range, or leaves a context, on the thread that got the token.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_end(token: u64) {
    guarded(|| (token != 0).then(|| (table_if_any().end)(token)));
}

/// Starts a range that any thread may stop. Gives a handle, or 0 while the domain is off.
///
/// # Safety
/// `name` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rangemark_start(
    domain: Option<&'static Domain>,
    name: *const c_char,
) -> u64 {
    // SAFETY: the caller's promise; the event's site came from the table.
    unsafe { with_event(domain, name, |event| (table().start)(event)) }
}

/// Stops a started range.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_stop(handle: u64) {
    guarded(|| (handle != 0).then(|| (table_if_any().stop)(handle)));
}

/// Marks an instant.
///
/// # Safety
/// `name` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rangemark_mark(domain: Option<&'static Domain>, name: *const c_char) {
    // SAFETY: the caller's promise; the event's site came from the table.
    unsafe { with_event(domain, name, |event| (table().mark)(event)) }
}

/// Sets a field of the innermost open range. "flops" and "bytes" give rates in the report.
///
/// # Safety
/// `key` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rangemark_field_int(
    domain: Option<&'static Domain>,
    key: *const c_char,
    value: i64,
) {
    // SAFETY: the caller's promise.
    unsafe { set_field(domain, key, &value) }
}

/// The same, for a floating-point value.
///
/// # Safety
/// `key` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rangemark_field_double(
    domain: Option<&'static Domain>,
    key: *const c_char,
    value: f64,
) {
    // SAFETY: the caller's promise.
    unsafe { set_field(domain, key, &value) }
}

/// The same, for a string.
///
/// # Safety
/// `key` and `value` are null or C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rangemark_field_text(
    domain: Option<&'static Domain>,
    key: *const c_char,
    value: *const c_char,
) {
    // SAFETY: the caller's promise.
    unsafe { set_field(domain, key, &Text::new(bytes(value))) }
}

/// The calling thread's context, or null while nothing is recorded.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_context_current() -> *const Context {
    guarded(|| (table_if_any().path)().cast())
}

/// Makes this thread's ranges children of the context, until rangemark_end gets the token.
///
/// # Safety
/// `context` is null, or came from rangemark_context_current.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rangemark_context_enter(context: *const Context) -> u64 {
    // SAFETY: the caller's promise.
    guarded(|| unsafe { (table_if_any().enter)(context.cast()) })
}
