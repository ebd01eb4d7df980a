//! Long lists of small numbers, at seven bits to the byte.

use std::sync::Arc;

#[derive(Default)]
pub(super) struct Packer(Vec<u8>);

impl Packer {
    #[inline]
    pub(super) fn push(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    /// Pushes a number as its difference from `last`, which should be small in either direction.
    #[inline]
    pub(super) fn push_near(&mut self, number: u64, last: &mut u64) {
        let change = number.wrapping_sub(std::mem::replace(last, number)).cast_signed();
        self.push((change << 1 ^ change >> 63).cast_unsigned());
    }

    pub(super) fn finish(mut self) -> Packed {
        self.0.shrink_to_fit();
        Packed { bytes: self.0.into(), position: 0 }
    }
}

/// The numbers that have not been taken yet.
#[derive(Clone)]
pub(super) struct Packed {
    bytes: Arc<Vec<u8>>,
    position: usize,
}

impl Packed {
    #[inline]
    pub(super) fn take(&mut self) -> Option<u64> {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = *self.bytes.get(self.position)?;
            (self.position, number) = (self.position + 1, number | u64::from(byte & 0x7F) << shift);
            if byte < 0x80 {
                return Some(number);
            }
            shift += 7;
        }
    }

    #[inline]
    pub(super) fn take_near(&mut self, last: &mut u64) -> Option<u64> {
        let change = self.take()?;
        *last = last.wrapping_add(change >> 1 ^ (change & 1).wrapping_neg());
        Some(*last)
    }
}

/// Stretches of time, roughly in order.
#[derive(Default)]
pub(super) struct IntervalPacker(Packer, u64);

impl IntervalPacker {
    pub(super) fn push(&mut self, [from, until]: [u64; 2]) {
        self.0.push_near(from, &mut self.1);
        self.0.push(until - from);
    }

    pub(super) fn finish(self) -> Intervals {
        Intervals(self.0.finish(), 0)
    }
}

#[derive(Clone)]
pub(crate) struct Intervals(Packed, u64);

impl Iterator for Intervals {
    type Item = [u64; 2];

    fn next(&mut self) -> Option<[u64; 2]> {
        let from = self.0.take_near(&mut self.1)?;
        Some([from, from + self.0.take()?])
    }
}

#[cfg(test)]
mod tests {
    use super::IntervalPacker;

    #[test]
    fn any_intervals_come_back_as_they_were() {
        let given = [[0, u64::MAX], [u64::MAX; 2], [127, 255], [5, 5], [1 << 63, (1 << 63) + 1]];
        let mut packer = IntervalPacker::default();
        given.into_iter().for_each(|interval| packer.push(interval));
        assert_eq!(Vec::from_iter(packer.finish()), given);
    }
}
