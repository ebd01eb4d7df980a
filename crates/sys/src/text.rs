//! Text built on the stack.

use core::ffi::CStr;
use core::fmt;
use core::mem::MaybeUninit;

/// Holds up to `N - 1` bytes, keeping room for a NUL. What does not fit is cut.
pub struct StackText<const N: usize> {
    bytes: [MaybeUninit<u8>; N],
    length: usize,
    is_cut: bool,
}

impl<const N: usize> Default for StackText<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const N: usize> StackText<N> {
    #[inline]
    pub const fn new() -> Self {
        Self { bytes: [const { MaybeUninit::uninit() }; N], length: 0, is_cut: false }
    }

    pub fn format(arguments: fmt::Arguments<'_>) -> Self {
        let mut text = Self::new();
        text.append(arguments);
        text
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        let count = bytes.len().min(N - 1 - self.length);
        self.is_cut |= count < bytes.len();
        // SAFETY: `count` bytes fit after `length`, and `&mut self` rules out an overlap.
        unsafe {
            bytes
                .as_ptr()
                .copy_to_nonoverlapping(self.bytes.as_mut_ptr().add(self.length).cast(), count)
        };
        self.length += count;
    }

    pub fn append(&mut self, arguments: fmt::Arguments<'_>) {
        // Only a `Display` can fail, and then the text so far is all there is.
        let _ = fmt::write(self, arguments);
    }

    pub fn clear(&mut self) {
        (self.length, self.is_cut) = (0, false);
    }

    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: `push` wrote the first `length` bytes.
        unsafe { core::slice::from_raw_parts(self.bytes.as_ptr().cast(), self.length) }
    }

    /// The text up to its first NUL.
    pub fn as_c_str(&mut self) -> &CStr {
        self.bytes[self.length].write(0);
        // SAFETY: the bytes up to the NUL just written are initialised.
        unsafe { CStr::from_ptr(self.bytes.as_ptr().cast()) }
    }
}

impl<const N: usize> fmt::Write for StackText<N> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}

/// The start of `text` that has at most `limit` bytes, and ends between characters.
#[inline]
pub fn truncate(text: &[u8], limit: usize) -> &[u8] {
    let Some(through_limit) = text.get(..=limit) else { return text };
    let continuation_bytes =
        through_limit.iter().rev().take(3).take_while(|&&byte| byte & 0xC0 == 0x80).count();
    &text[..limit.saturating_sub(continuation_bytes)]
}

/// Shows the user's bytes in a message: on one line, and readable where they are UTF-8.
pub struct Shown<'a>(pub &'a [u8]);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars().chain(chunk.invalid().iter().map(|_| '?')) {
                fmt::Write::write_char(f, if c.is_control() { '?' } else { c })?;
            }
        }
        Ok(())
    }
}
