//! A place in the source that has a marker. It is described once, and each call passes only values.

use crate::field::{Field, Text, Value};
use core::ffi::{CStr, c_char, c_void};
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicPtr;

/// The site's name is a format or a placeholder, and each [`Event`](crate::table::Event) has the real one.
pub const UNNAMED: u32 = 1;
/// The site's markers come from roctx or NVTX calls, so they go to neither.
pub const FOREIGN: u32 = 2;

/// The most values that a call passes without their keys.
pub const MAX_VALUES: usize = 4;

/// The types of a call's values, from the low end: four bits each, which hold one of [`value`](crate::field::value) plus 1.
pub type Kinds = u32;

/// Room for a name that has to be worked out.
pub type NameBuffer = [MaybeUninit<u8>; 1024];

/// Nothing in a site is used after a call, so a site may be on the stack. A site that lasts is quicker.
#[repr(C)]
pub struct Site<'a> {
    /// The collector's own: its entry for the name.
    pub known: AtomicPtr<c_void>,
    /// The collector's own: its entry for the name with these keys.
    pub shape: AtomicPtr<c_void>,
    /// For a copy that forwards to the vendors itself: the site's name as the vendors take it.
    pub label: AtomicPtr<c_void>,
    /// For `GpuLayer`: the callsite of the site's span.
    pub callsite: AtomicPtr<c_void>,
    /// Its domain's name.
    pub domain: Text<'a>,
    /// The site's name, unless `name_of` gives it.
    pub name: Text<'a>,
    /// The marker's source file, or none.
    pub file: Text<'a>,
    /// C strings, one after another: a key for each value that its calls pass.
    pub keys: *const c_char,
    /// Works out the name, where that has to be done at run time, as for a function.
    pub name_of: Option<for<'b> extern "C" fn(&'b Site<'_>, &'b mut NameBuffer) -> Text<'b>>,
    /// Its line in `file`.
    pub line: u32,
    /// [`UNNAMED`] and [`FOREIGN`].
    pub flags: u32,
    /// NVTX's colour, as 0xAARRGGBB, and its category. 0 is none.
    pub style: [u32; 2],
}

// SAFETY: the texts are never written, and the rest that changes is atomic.
unsafe impl Sync for Site<'_> {}
// SAFETY: likewise.
unsafe impl Send for Site<'_> {}

impl<'a> Site<'a> {
    /// With no source, keys or style.
    pub const fn new(domain: &'a [u8], name: &'a [u8], flags: u32) -> Self {
        Self {
            known: AtomicPtr::new(core::ptr::null_mut()),
            shape: AtomicPtr::new(core::ptr::null_mut()),
            label: AtomicPtr::new(core::ptr::null_mut()),
            callsite: AtomicPtr::new(core::ptr::null_mut()),
            domain: Text::new(domain),
            name: Text::new(name),
            file: Text::NONE,
            keys: core::ptr::null(),
            name_of: None,
            line: 0,
            flags,
            style: [0; 2],
        }
    }

    /// Gives `work` the name.
    #[inline(never)]
    pub fn with_name<R>(&self, work: impl FnOnce(&[u8]) -> R) -> R {
        let mut buffer = [MaybeUninit::uninit(); size_of::<NameBuffer>()];
        work(self.name_of.map_or(self.name, |name_of| name_of(self, &mut buffer)).bytes())
    }

    /// A call's values with their keys: an array of fields, and how many of them are filled.
    ///
    /// # Safety
    /// The site has a key and `values` a value for each of `kinds`. A text is a C string that lives for `'a`.
    pub unsafe fn fields(
        &self,
        mut kinds: Kinds,
        values: *const u64,
    ) -> ([Field<'a>; MAX_VALUES], usize) {
        let mut fields = [Field { key: Text::NONE, value: Value::number(0, 0) }; MAX_VALUES];
        let (mut key, mut count) = (self.keys, 0);
        while kinds != 0 && count < MAX_VALUES {
            // SAFETY: the caller's promise.
            unsafe {
                let (text, bits) = (CStr::from_ptr(key).to_bytes(), *values.add(count));
                let value = Value::from_c((kinds & 15) - 1, bits);
                fields[count] = Field { key: Text::new(crate::field::plain(text)), value };
                key = key.add(text.len() + 1);
            }
            (kinds, count) = (kinds >> 4, count + 1);
        }
        (fields, count)
    }
}
