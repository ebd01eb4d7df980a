//! How a numeric field takes as little as one byte.
//!
//! Each thread has [`SLOTS`], each with a key, a type and the value that it had last. A begin points
//! at its site's first slot, and each number that follows takes the next. So a number's record needs
//! no key, and holds only the bits in which it differs from its slot's value.

use crate::value;

/// Slots on one thread.
pub const SLOTS: usize = 256;
/// A difference from this on does not fit a record.
pub const TOO_DIFFERENT: u64 = 1 << 59;

/// The slot of a range's first number.
#[inline(always)]
pub const fn first_slot(site: u64) -> u8 {
    (site as u8).wrapping_mul(2)
}

/// Converts between a value's bits and a slot's, in either direction. Round doubles differ in their high bytes.
#[inline(always)]
pub const fn reordered(kind: u32, bits: u64) -> u64 {
    if kind == value::FLOAT { bits.swap_bytes() } else { bits }
}
