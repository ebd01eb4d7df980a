//! Words, texts and values, read from bytes. Each gives None where the bytes run out.

use crate::model::{Number, Value};
use rangemark_format::{decode_varint, value};
use std::borrow::Cow;

pub(super) struct Decoder<'a>(pub(super) &'a [u8]);

/// Up to eight little-endian bytes.
fn padded(bytes: &[u8]) -> Option<u64> {
    let mut word = [0; 8];
    word.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(u64::from_le_bytes(word))
}

impl<'a> Decoder<'a> {
    #[inline]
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
    pub(super) fn wide(&mut self) -> Option<u64> {
        padded(self.sized()?)
    }

    pub(super) fn wides<const N: usize>(&mut self) -> Option<[u64; N]> {
        let mut numbers = [0; N];
        numbers.iter_mut().try_for_each(|number| self.wide().map(|read| *number = read))?;
        Some(numbers)
    }

    /// All that are left.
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
            Ok(value::UNSIGNED) => Some(Value::Number(Number::Integer(padded(bytes)?.into()))),
            Ok(value::SIGNED) => {
                Some(Value::Number(Number::Integer(padded(bytes)?.cast_signed().into())))
            }
            Ok(value::FLOAT) => Some(Value::Number(Number::Float(f64::from_bits(padded(bytes)?)))),
            Ok(value::BOOL) => Some(Value::Bool(padded(bytes)? != 0)),
            Ok(value::TEXT) => Some(Value::Text(String::from_utf8_lossy(bytes).into())),
            _ => None,
        })
    }
}
