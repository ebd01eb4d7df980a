//! Environment variables, read without `std`'s lock, which a fork can orphan.

use core::ffi::{CStr, c_char};
use rangemark_format::is_within;

unsafe extern "C" {
    fn secure_getenv(name: *const c_char) -> *mut c_char;
}

/// Gives `work` the variable's value, which the host may change afterwards.
pub fn with<R>(name: &CStr, work: impl FnOnce(&[u8]) -> R) -> Option<R> {
    // SAFETY: `name` is a C string, and the result is null or one that stays until the environment is changed.
    unsafe { c_str(libc::getenv(name.as_ptr())) }.map(|text| work(text.to_bytes()))
}

/// A copy of the variable's value, on the heap.
pub fn value(name: &CStr) -> Option<Vec<u8>> {
    with(name, <[u8]>::to_vec)
}

/// A set-user-id host has no path, as it must not trust its caller's.
fn with_path<R>(name: &CStr, work: impl FnOnce(&[u8]) -> R) -> Option<R> {
    // SAFETY: as in `with`.
    let path = unsafe { c_str(secure_getenv(name.as_ptr())) };
    path.filter(|path| !path.is_empty()).map(|path| work(path.to_bytes()))
}

/// A copy of a path that is not empty, on the heap.
pub fn path(name: &CStr) -> Option<Vec<u8>> {
    with_path(name, <[u8]>::to_vec)
}

pub fn has_path(name: &CStr) -> bool {
    with_path(name, |_| ()).is_some()
}

/// The items of a list separated by commas, trimmed, without the empty ones.
pub fn items(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

/// Whether a list such as `RANGEMARK_DOMAINS` has this domain, or the Rust crate or module that it is in.
#[inline(never)]
pub fn lists_domain(list: &[u8], name: &[u8]) -> bool {
    items(list).any(|item| is_within(name, item) || item.eq_ignore_ascii_case(b"all"))
}

/// Whether `RANGEMARK_DOMAINS` names this domain, if it is set.
pub fn names_domain(name: &[u8]) -> Option<bool> {
    with(c"RANGEMARK_DOMAINS", |list| lists_domain(list, name))
}

/// Decimal digits as a number, which stops growing at `u32::MAX`.
#[inline(never)]
pub fn parse_number(text: &[u8]) -> Option<u32> {
    let digits = Some(text.trim_ascii()).filter(|digits| !digits.is_empty())?;
    digits.iter().try_fold(0u32, |number, &digit| {
        Some(number.saturating_mul(10).saturating_add(char::from(digit).to_digit(10)?))
    })
}

/// On or off, or None for anything else.
pub fn parse_switch(text: &[u8]) -> Option<bool> {
    let text = text.trim_ascii();
    let is_any =
        |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    match text {
        _ if is_any(["true", "on", "yes"]) => Some(true),
        _ if is_any(["false", "off", "no"]) || text.is_empty() => Some(false),
        [b'+' | b'-', digits @ ..] | digits => parse_number(digits)
            .filter(|_| digits.iter().all(u8::is_ascii_digit))
            .map(|number| number != 0),
    }
}

/// # Safety
/// `text` is null, or a C string that lives for `'a`.
unsafe fn c_str<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}
