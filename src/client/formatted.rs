//! A name that is formatted at run time. A short one needs no allocator.

use rangemark_sys::text::StackText;

const SHORT_NAME: usize = 512;

pub(super) struct Formatted {
    short: StackText<{ SHORT_NAME + 1 }>,
    long: std::string::String,
}

impl Formatted {
    pub(super) fn new() -> Self {
        Self { short: StackText::new(), long: std::string::String::new() }
    }

    pub(super) fn as_str(&self) -> &str {
        // SAFETY: `short` is given only whole strings that fit.
        let short = unsafe { str::from_utf8_unchecked(self.short.as_bytes()) };
        if self.long.is_empty() { short } else { &self.long }
    }
}

impl core::fmt::Write for Formatted {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        if !self.long.is_empty() {
            self.long.push_str(text);
        } else if self.short.as_bytes().len() + text.len() <= SHORT_NAME {
            self.short.push(text.as_bytes());
        } else {
            self.long = [self.as_str(), text].concat();
        }
        Ok(())
    }
}
