//! Varints, texts and values, written into a buffer.

use crate::tallies;
use rangemark_abi::field::Value;
use rangemark_format::{self as format, value};

/// The most bytes that a varint takes, and that writing one touches.
pub(super) const VARINT_BYTES: usize = 8;

/// The first number whose varint has two bytes.
const ONE_BYTE: u64 = 32;

/// Most numbers are small, and a branch that is foreseen beats counting bits.
#[inline(always)]
pub(super) fn varint(number: u64) -> (u64, usize) {
    if number < ONE_BYTE { (number << 3, 1) } else { format::encode_varint(number) }
}

/// Never writes past its buffer and never panics: [`Encoder::finish`] tells if all of it fitted.
pub(super) struct Encoder<'a> {
    buffer: &'a mut [u8],
    length: usize,
    overflowed: bool,
}

impl<'a> Encoder<'a> {
    #[inline(always)]
    pub(super) fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, length: 0, overflowed: false }
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8], counted: usize) {
        match self.buffer.get_mut(self.length..self.length + bytes.len()) {
            Some(place) => {
                place.copy_from_slice(bytes);
                self.length += counted;
            }
            None => self.overflowed = true,
        }
    }

    #[inline(always)]
    pub(super) fn bytes(&mut self, bytes: &[u8]) {
        self.put(bytes, bytes.len());
    }

    #[inline(always)]
    pub(super) fn varint(&mut self, number: u64) {
        let (word, length) = varint(number);
        self.put(&word.to_le_bytes(), length);
    }

    /// Bytes after their length.
    #[inline(always)]
    pub(super) fn text(&mut self, text: &[u8]) {
        self.varint(text.len() as u64);
        self.bytes(text);
    }

    /// A type, then the value, with a text cut at `limit`.
    #[inline(always)]
    pub(super) fn value(&mut self, value: &Value<'_>, limit: usize) {
        self.varint(value.kind.into());
        if value.kind == value::TEXT {
            self.text(tallies::truncated(value.text.get().unwrap_or_default(), limit));
        } else {
            self.wide(value.bits);
        }
    }

    /// Any `u64`: a text of its bytes, without the high zero ones.
    #[inline(always)]
    pub(super) fn wide(&mut self, bits: u64) {
        let length = (u64::BITS - bits.leading_zeros()).div_ceil(8) as usize;
        self.varint(length as u64);
        self.put(&bits.to_le_bytes(), length);
    }

    /// What `payload` writes, after its length.
    #[inline(always)]
    pub(super) fn sized(&mut self, payload: impl FnOnce(&mut Self)) {
        let start = self.length;
        self.bytes(&[0]);
        payload(self);
        let end = self.length;
        let size = end.saturating_sub(start + 1) as u64;
        match self.buffer.get_mut(start) {
            Some(place) if size < ONE_BYTE => *place = (size << 3) as u8,
            _ => {
                let (word, length) = format::encode_varint(size);
                self.bytes(&[0; VARINT_BYTES][1..length]);
                if !self.overflowed {
                    self.buffer.copy_within(start + 1..end, start + length);
                    self.buffer[start..start + length]
                        .copy_from_slice(&word.to_le_bytes()[..length]);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn finish(self) -> Option<&'a [u8]> {
        self.buffer.get(..self.length).filter(|_| !self.overflowed)
    }
}
