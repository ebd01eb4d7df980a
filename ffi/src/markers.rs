//! Ranges, marks, fields and contexts.

use crate::domain::Domain;
use rangemark::__ffi::{collector, published};
use rangemark_abi::field::{Field, Text, ToValue};
use rangemark_abi::table::{Action, Event, INNERMOST};
use rangemark_sys::boundary::{bytes, guarded};
use std::ffi::c_char;

/// A thread's open ranges, as a value that another thread can enter. It needs no freeing.
pub struct Context(());

/// Gives what the collector does, or 0 if the domain is off.
///
/// # Safety
/// `name` is null or a C string.
unsafe fn deliver(action: Action, domain: Option<&'static Domain>, name: *const c_char) -> u64 {
    let deliver = || {
        // SAFETY: the caller's promise.
        let event = Event::new(domain?.site()?, Text::new(unsafe { bytes(name) }), &[]);
        Some((collector()?.markers.deliver)(action, &event))
    };
    guarded(deliver).unwrap_or(0)
}

/// # Safety
/// `key` is null or a C string.
unsafe fn set_field(domain: Option<&'static Domain>, key: *const c_char, value: &dyn ToValue) {
    // SAFETY: the caller's promise.
    let field = Field::with_bytes(unsafe { bytes(key) }, value);
    guarded(|| domain?.site().and(published()).map(|table| (table.field)(INNERMOST, &field)));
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
    // SAFETY: the caller's promise.
    unsafe { deliver(Action::Begin, domain, name) }
}

/// Ends a range, or leaves a context, on the thread that got the token.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_end(token: u64) {
    guarded(|| published().map(|table| (table.markers.end)(token)));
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
    // SAFETY: the caller's promise.
    unsafe { deliver(Action::Start, domain, name) }
}

/// Stops a started range.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_stop(handle: u64) {
    // SAFETY: the collector checks any handle.
    guarded(|| published().map(|table| unsafe { (table.markers.stop)(handle) }));
}

/// Marks an instant.
///
/// # Safety
/// `name` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rangemark_mark(domain: Option<&'static Domain>, name: *const c_char) {
    // SAFETY: the caller's promise.
    unsafe { deliver(Action::Mark, domain, name) };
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

/// Sets a floating-point field of the innermost open range.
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

/// Sets a string field of the innermost open range.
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
    guarded(|| published().map(|table| (table.markers.path)().cast())).unwrap_or(std::ptr::null())
}

/// Makes this thread's ranges children of the context, until rangemark_end gets the token.
///
/// # Safety
/// `context` is null, or came from rangemark_context_current.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rangemark_context_enter(context: *const Context) -> u64 {
    // SAFETY: the caller's promise.
    guarded(|| published().map_or(0, |table| unsafe { (table.markers.enter)(context.cast()) }))
}
