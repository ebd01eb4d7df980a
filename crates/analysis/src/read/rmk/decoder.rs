//! Words, texts and values, read from bytes. Each gives None where the bytes run out.

use crate::event::{Number, Value};
use rangemark_format::{decode_varint, value};
use std::borrow::Cow;

pub(super) struct Decoder<'a>(pub(super) &'a [u8]);

/// Up to eight little-endian bytes.
fn padded(bytes: &[u8]) -> Option<u64> {
    (bytes.len() <= 8).then(|| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)))
}

/// A value of any type but text.
pub(super) fn number(kind: u32, bits: u64) -> Option<Value> {
    Some(match kind {
        value::UNSIGNED => Value::Number(Number::Integer(bits.into())),
        value::SIGNED => Value::Number(Number::Integer(bits.cast_signed().into())),
        value::FLOAT => Value::Number(Number::Float(f64::from_bits(bits))),
        value::BOOL => Value::Bool(bits != 0),
        _ => return None,
    })
}

impl<'a> Decoder<'a> {
    #[inline(always)]
    pub(super) fn varint(&mut self) -> Option<u64> {
        let bytes = match self.0.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => padded(self.0)?,
        };
        let (number, length) = decode_varint(bytes);
        self.0 = self.0.get(length..)?;
        Some(number)
    }

    #[inline]
    pub(super) fn index(&mut self) -> Option<usize> {
        self.varint()?.try_into().ok()
    }

    pub(super) fn u32(&mut self) -> Option<u32> {
        Some(padded(self.0.split_off(..4)?)? as u32)
    }

    pub(super) fn u64(&mut self) -> Option<u64> {
        padded(self.0.split_off(..8)?)
    }

    /// Bytes after their length.
    #[inline]
    pub(super) fn sized(&mut self) -> Option<&'a [u8]> {
        let length = self.index()?;
        self.0.split_off(..length)
    }

    /// Any `u64`, without its high zero bytes.
    #[inline(always)]
    pub(super) fn wide(&mut self) -> Option<u64> {
        match self.0.split_first().map(|(&head, rest)| (head, rest.first_chunk(), rest)) {
            // The value's length takes one byte, as the recorder writes it.
            Some((head @ ..=64, Some(&word), rest)) if head & 7 == 0 => {
                self.0 = &rest[usize::from(head >> 3)..];
                Some(u64::from_le_bytes(word) & ((1u128 << head) - 1) as u64)
            }
            _ => padded(self.sized()?),
        }
    }

    #[inline(always)]
    pub(super) fn wides<const N: usize>(&mut self) -> Option<[u64; N]> {
        let mut numbers = [0; N];
        numbers.iter_mut().try_for_each(|number| self.wide().map(|read| *number = read))?;
        Some(numbers)
    }

    /// All the `wide` values that are left.
    pub(super) fn all_wides(mut self) -> Option<Vec<u64>> {
        std::iter::from_fn(|| (!self.0.is_empty()).then(|| self.wide())).collect()
    }

    pub(super) fn text(&mut self) -> Option<Cow<'a, str>> {
        self.sized().map(String::from_utf8_lossy)
    }

    /// The inner None is a type that a later release has added.
    pub(super) fn value(&mut self) -> Option<Option<Value>> {
        let (kind, bytes) = (self.varint()?, self.sized()?);
        Some(match u32::try_from(kind) {
            Ok(kind @ ..=value::BOOL) => number(kind, padded(bytes)?),
            Ok(value::TEXT) => Some(Value::Text(String::from_utf8_lossy(bytes).into())),
            _ => None,
        })
    }
}
