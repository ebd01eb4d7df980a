//! Names as roctx and NVTX take them.

use crate::nvtx::{EventAttributes, Registration};
use core::ffi::CStr;
use rangemark_abi::field::Field;
use rangemark_abi::table::MAX_NAME;
use rangemark_sys::text::StackText;

/// Room for a name made at run time, as a C string.
pub type Scratch = StackText<{ MAX_NAME + 1 }>;

/// The pieces of a name as vendors get it. A C string cannot hold a NUL, so that reads `\0`.
pub fn c_parts(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|&a, &b| a != 0 && b != 0).map(|part| if part == [0] { b"\\0" } else { part })
}

/// The name of a domain, or of a site within one, with what NVTX calls it.
pub struct Label {
    pub text: &'static CStr,
    pub(crate) domain: Option<&'static Label>,
    pub(crate) nvtx: Registration,
}

impl Label {
    pub const fn new(text: &'static CStr, domain: Option<&'static Label>) -> Self {
        Self { text, domain, nvtx: Registration::new() }
    }

    /// A site's domain, or the domain itself.
    #[inline(always)]
    pub(crate) fn domain(&self) -> &Self {
        self.domain.unwrap_or(self)
    }
}

/// A range or a mark on its way to the vendors.
pub struct Message<'a> {
    pub site: &'a Label,
    /// A name made at run time, which replaces the site's.
    pub name: Option<&'a [u8]>,
    pub fields: &'a [Field<'a>],
    /// NVTX's colour and category.
    pub style: [u32; 2],
}

impl<'a> Message<'a> {
    #[inline(always)]
    pub(crate) fn c_name(&self, scratch: &'a mut Scratch) -> &'a CStr {
        #[inline(never)]
        fn copy<'a>(name: &[u8], scratch: &'a mut Scratch) -> &'a CStr {
            scratch.clear();
            c_parts(name).for_each(|part| scratch.push(part));
            scratch.as_c_str()
        }
        self.name.map_or(self.site.text, |name| copy(name, scratch))
    }

    #[inline(always)]
    pub(crate) fn attributes(&self, c_name: &CStr) -> EventAttributes {
        let registered = self.name.is_none().then_some(&self.site.nvtx);
        EventAttributes::new(c_name, registered, self.fields, self.style)
    }
}
