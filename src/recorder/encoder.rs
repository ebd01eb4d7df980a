//! Words, texts and values, written into a buffer.

use crate::format::{self, value};
use crate::marker::field::Value;

/// The most bytes that a word takes, and that writing one touches.
pub(super) const WORD_BYTES: usize = 8;

/// Never writes past its buffer and never panics: [`Encoder::finish`] tells if all of it fitted.
pub(super) struct Encoder<'a> {
    buffer: &'a mut [u8],
    length: usize,
    overflowed: bool,
}

impl<'a> Encoder<'a> {
    #[inline]
    pub(super) fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, length: 0, overflowed: false }
    }

    #[inline]
    fn put(&mut self, bytes: &[u8], counted: usize) {
        match self.buffer.get_mut(self.length..self.length + bytes.len()) {
            Some(place) => {
                place.copy_from_slice(bytes);
                self.length += counted;
            }
            None => self.overflowed = true,
        }
    }

    #[inline]
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.put(bytes, bytes.len());
    }

    #[inline]
    pub(super) fn word(&mut self, number: u64) {
        let (word, length) = format::encode_word(number);
        self.put(&word.to_le_bytes(), length);
    }

    /// Bytes after their length.
    pub(super) fn text(&mut self, text: &[u8]) {
        self.word(text.len() as u64);
        self.bytes(text);
    }

    /// A type, then the value, with a text cut at `limit`.
    #[inline]
    pub(super) fn value(&mut self, value: &Value<'_>, limit: usize) {
        self.word(value.kind.into());
        if value.kind == value::TEXT {
            self.text(super::header::within(value.text.get().unwrap_or_default(), limit));
        } else {
            let length = (u64::BITS - value.bits.leading_zeros()).div_ceil(8) as usize;
            self.word(length as u64);
            self.put(&value.bits.to_le_bytes(), length);
        }
    }

    /// What `payload` writes, after its length.
    #[inline]
    pub(super) fn sized(&mut self, payload: impl FnOnce(&mut Self)) {
        let start = self.length;
        self.bytes(&[0]);
        payload(self);
        let end = self.length;
        let (word, length) = format::encode_word(end.saturating_sub(start + 1) as u64);
        if length > 1 {
            self.bytes(&[0; WORD_BYTES][1..length]);
            if !self.overflowed {
                self.buffer.copy_within(start + 1..end, start + length);
            }
        }
        let place = self.buffer.iter_mut().skip(start).take(length);
        place.zip(word.to_le_bytes()).for_each(|(place, byte)| *place = byte);
    }

    #[inline]
    pub(super) fn finish(self) -> Option<&'a [u8]> {
        self.buffer.get(..self.length).filter(|_| !self.overflowed)
    }
}
