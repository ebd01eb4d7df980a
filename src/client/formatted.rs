//! A name that is formatted at run time. A short one needs no allocator.

use rangemark_sys::text::StackText;
use std::vec::Vec;

const SHORT_NAME: usize = 512;

pub(super) struct Formatted {
    short: StackText<{ SHORT_NAME + 1 }>,
    long: Vec<u8>,
}

impl Formatted {
    pub(super) fn new() -> Self {
        Self { short: StackText::new(), long: Vec::new() }
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        if self.long.is_empty() { self.short.as_bytes() } else { &self.long }
    }
}

impl core::fmt::Write for Formatted {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        if self.as_bytes().len() + text.len() <= SHORT_NAME {
            self.short.push(text.as_bytes());
        } else {
            if self.long.is_empty() {
                self.long.extend_from_slice(self.short.as_bytes());
            }
            self.long.extend_from_slice(text.as_bytes());
        }
        Ok(())
    }
}
