//! Fields, in the layout that the collector's C table takes, so a marker builds them only once.

use core::marker::PhantomData;
pub use rangemark_format::value;

/// Borrowed bytes, as C sees them. A null pointer means that there are none.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text<'a> {
    start: *const u8,
    length: usize,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> Text<'a> {
    /// No text, as opposed to an empty one.
    pub const NONE: Self = Self { start: core::ptr::null(), length: 0, borrow: PhantomData };

    /// Borrows `bytes`.
    #[inline(always)]
    pub const fn new(bytes: &'a [u8]) -> Self {
        Self { start: bytes.as_ptr(), length: bytes.len(), borrow: PhantomData }
    }

    /// The bytes, or an empty slice.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.get().unwrap_or_default()
    }

    /// The bytes, if there are any.
    #[inline]
    pub fn get(self) -> Option<&'a [u8]> {
        // SAFETY: a pointer that is not null came from a slice that lives for `'a`, or from a C
        // caller that promises the same.
        (!self.start.is_null())
            .then(|| unsafe { core::slice::from_raw_parts(self.start, self.length) })
    }
}

/// A field's value: `bits` for a number, or `text`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// One of [`value`].
    pub kind: u32,
    /// A number.
    pub bits: u64,
    /// A string.
    pub text: Text<'a>,
}

impl Value<'_> {
    /// A number of this kind.
    #[inline(always)]
    pub const fn number(kind: u32, bits: u64) -> Self {
        Self { kind, bits, text: Text::NONE }
    }

    /// A value that a call passes in one word.
    ///
    /// # Safety
    /// A text's bits are null, or the address of a C string that lives as long as the result.
    #[inline(always)]
    pub unsafe fn from_c(kind: u32, bits: u64) -> Self {
        if kind != value::TEXT {
            return Self::number(kind, bits);
        }
        let start = core::ptr::with_exposed_provenance::<core::ffi::c_char>(bits as usize);
        let start = if start.is_null() { c"(null)".as_ptr() } else { start };
        // SAFETY: the caller's promise.
        let text = unsafe { core::ffi::CStr::from_ptr(start) };
        Self { kind, bits: 0, text: Text::new(text.to_bytes()) }
    }
}

/// A key without the `r#` of a raw identifier.
#[inline(always)]
pub(crate) fn plain(key: &[u8]) -> &[u8] {
    match key {
        [b'r', b'#', plain @ ..] | plain => plain,
    }
}

/// A key and its value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Field<'a> {
    /// Its name.
    pub key: Text<'a>,
    /// What it holds.
    pub value: Value<'a>,
}

impl<'a> Field<'a> {
    /// `key` may be a raw identifier, such as `r#type`.
    #[inline(always)]
    pub fn new<T: ToValue + ?Sized>(key: &'a str, value: &'a T) -> Self {
        Self::with_bytes(plain(key.as_bytes()), value)
    }

    /// With a number, which is copied.
    pub fn number(key: &'a str, value: impl ToValue) -> Self {
        let Value { kind, bits, .. } = value.to_value();
        Self { key: Text::new(key.as_bytes()), value: Value::number(kind, bits) }
    }

    /// With a key of any bytes.
    #[inline(always)]
    pub fn with_bytes<T: ToValue + ?Sized>(key: &'a [u8], value: &'a T) -> Self {
        Self { key: Text::new(key), value: value.to_value() }
    }
}

/// What a field can hold.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field",
    note = "a field is an integer of up to 64 bits, a float, a `bool` or a string"
)]
pub trait ToValue {
    /// The value, as the collector takes it.
    fn to_value(&self) -> Value<'_>;
}

macro_rules! numbers {
    ($kind:expr, $bits:expr, $($type:ty),*) => {$(
        impl ToValue for $type {
            #[inline(always)]
            fn to_value(&self) -> Value<'_> {
                Value::number($kind, $bits(*self as _))
            }
        }
    )*};
}

numbers!(value::UNSIGNED, core::convert::identity::<u64>, u8, u16, u32, u64, usize);
numbers!(value::SIGNED, i64::cast_unsigned, i8, i16, i32, i64, isize);
numbers!(value::FLOAT, f64::to_bits, f32, f64);
numbers!(value::BOOL, core::convert::identity::<u64>, bool);

impl ToValue for Text<'_> {
    fn to_value(&self) -> Value<'_> {
        Value { kind: value::TEXT, bits: 0, text: *self }
    }
}

impl ToValue for str {
    #[inline(always)]
    fn to_value(&self) -> Value<'_> {
        Value { kind: value::TEXT, bits: 0, text: Text::new(self.as_bytes()) }
    }
}

macro_rules! pointers {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> ToValue for $type {
            #[inline(always)]
            fn to_value(&self) -> Value<'_> {
                (**self).to_value()
            }
        }
    )*};
}

pointers!([T: ToValue + ?Sized] &T, [T: ToValue + ?Sized] &mut T);
#[cfg(feature = "alloc")]
pointers!([] alloc::string::String, [] alloc::borrow::Cow<'_, str>);
