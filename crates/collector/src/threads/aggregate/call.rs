//! One call that has ended, and how it is added to its row.

use crate::recorder::{Row, Sums};
use crate::shapes::ABSENT;
use crate::threads::fast_path::Numbers;
use rangemark_abi::field::{Field, Text, Value};
use rangemark_format::{row, value};

const KEYS: [&[u8; 5]; 2] = [b"flops", b"bytes"];

/// The types and bits of `flops` and `bytes`, the fields that are summed.
#[derive(Clone, Copy)]
pub(in crate::threads) struct Work {
    kinds: [u32; 2],
    bits: [u64; 2],
}

impl Default for Work {
    #[inline(always)]
    fn default() -> Self {
        Self { kinds: [ABSENT; 2], bits: [0; 2] }
    }
}

impl Work {
    #[inline(always)]
    pub(in crate::threads) fn of(fields: &[Field<'_>]) -> Self {
        let mut work = Self::default();
        fields.iter().for_each(|field| work.set(field));
        work
    }

    #[inline(always)]
    pub(super) fn among<const COUNT: usize>(Numbers { shape, values }: Numbers<'_, COUNT>) -> Self {
        let bits = shape.work_places.map(|place| values[place as usize % COUNT.max(1)]);
        Self { kinds: shape.work_kinds, bits }
    }

    /// The usual case, with types that the compiler knows: both are integers from 0 up.
    #[inline(always)]
    pub(super) fn as_counts(&self) -> Option<Self> {
        let are_counts = self.kinds[0] | self.kinds[1] <= value::SIGNED
            && (self.bits[0] | self.bits[1]) >> 60 == 0;
        are_counts.then_some(Self { kinds: [value::UNSIGNED; 2], bits: self.bits })
    }

    /// Whether a field's key is neither `flops` nor `bytes`.
    #[inline(always)]
    pub(super) fn leaves_out(field: &Field<'_>) -> bool {
        KEYS.iter().all(|key| field.key.bytes() != *key)
    }

    /// `flops` and `bytes` as a record of amounts holds them. None if they do not fit such a record.
    #[inline(always)]
    pub(super) fn amounts(&self) -> Option<[u64; 2]> {
        let amount = |index: usize| match self.kinds[index] {
            ABSENT => Some(0),
            kind => {
                (kind <= value::SIGNED && self.bits[index] >> 60 == 0).then(|| self.bits[index] + 1)
            }
        };
        Some([amount(0)?, amount(1)?])
    }

    #[inline(always)]
    pub(in crate::threads) fn set(&mut self, Field { key, value }: &Field<'_>) {
        let key = key.get().and_then(|key| <&[u8; 5]>::try_from(key).ok());
        for index in [0, 1] {
            if key == Some(KEYS[index]) {
                (self.kinds[index], self.bits[index]) = (value.kind, value.bits);
            }
        }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.kinds == [ABSENT; 2]
    }

    /// These amounts where they are numbers, and else the `earlier` ones.
    pub(in crate::threads) fn or(self, earlier: Self) -> Self {
        let chosen = |index: usize| if self.kinds[index] <= value::FLOAT { self } else { earlier };
        Self {
            kinds: [0, 1].map(|at| chosen(at).kinds[at]),
            bits: [0, 1].map(|at| chosen(at).bits[at]),
        }
    }

    pub(in crate::threads) fn fields(self) -> impl Iterator<Item = Field<'static>> {
        (0..2).filter(move |&index| self.kinds[index] != ABSENT).map(move |index| Field {
            key: Text::new(KEYS[index]),
            value: Value::number(self.kinds[index], self.bits[index]),
        })
    }
}

pub(in crate::threads) struct EndedCall<M> {
    /// The total and the self value of the time, then of each counter that it has.
    pub(in crate::threads) measures: M,
    /// One bit for each counter that has failed, or [`row::NO_THREAD`].
    pub(in crate::threads) lost: u64,
    pub(in crate::threads) work: Work,
}

impl<M: Iterator<Item = [u64; 2]>> EndedCall<M> {
    /// In the order of `docs/format.md`. Gives the total and the self time.
    #[inline(always)]
    pub(in crate::threads) fn add_to(mut self, row: Row) -> [u64; 2] {
        let [total, own] = self.measures.next().unwrap_or_default();
        row.update(
            #[inline(always)]
            |sums| {
                let is_first = sums.add(1) == 0;
                sums.add(total);
                sums.add(own);
                sums.change(|least| if is_first { total } else { least.min(total) });
                sums.change(|most| most.max(total));
                sums.change(|lost| lost | self.lost);
                add_work(sums, self.work.kinds[0], self.work.bits[0], total);
                add_work(sums, self.work.kinds[1], self.work.bits[1], total);
                for [total, own] in self.measures {
                    sums.add(total);
                    sums.add(own);
                }
            },
        );
        [total, own]
    }
}

#[inline(always)]
fn add_work(sums: &mut Sums<'_>, kind: u32, bits: u64, ticks: u64) {
    let (seen, integer, float) = match kind {
        value::UNSIGNED => (row::HAS_INTEGER, i128::from(bits), 0.0),
        value::SIGNED => (row::HAS_INTEGER, bits.cast_signed().into(), 0.0),
        value::FLOAT => (row::HAS_FLOAT, 0, f64::from_bits(bits)),
        _ => return sums.keep_unless_unused(5),
    };
    sums.change(|before| before | seen);
    let (_, carries) = sums.add(integer as u64).overflowing_add(integer as u64);
    sums.add(((integer >> 64) as u64).wrapping_add(carries.into()));
    if kind == value::FLOAT {
        sums.add_float(float)
    } else {
        sums.keep(1)
    }
    sums.add(ticks);
}
