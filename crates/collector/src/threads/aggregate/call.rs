//! One call that has ended, and how it is added to its row.

use crate::recorder::{Row, Sums};
use rangemark_abi::field::{Field, Text, Value};
use rangemark_format::{row, value};

const KEYS: [&[u8]; 2] = [b"flops", b"bytes"];

/// The type and bits of `flops` and `bytes`, the fields that are summed.
#[derive(Clone, Copy, Default)]
pub(in crate::threads) struct Work([Option<(u32, u64)>; 2]);

impl Work {
    #[inline(always)]
    pub(in crate::threads) fn of(fields: &[Field<'_>]) -> Self {
        let mut work = Self::default();
        fields.iter().for_each(|field| work.set(field));
        work
    }

    #[inline]
    pub(super) fn set(&mut self, Field { key, value }: &Field<'_>) {
        if let Some(index) = KEYS.iter().position(|&known| key.get() == Some(known)) {
            self.0[index] = Some((value.kind, value.bits));
        }
    }

    /// These where they are numbers, and else the `earlier` ones.
    pub(in crate::threads) fn or(self, earlier: Self) -> Self {
        let is_number = |&(kind, _): &(u32, u64)| kind <= value::FLOAT;
        Self([0, 1].map(|index| self.0[index].filter(is_number).or(earlier.0[index])))
    }

    pub(in crate::threads) fn fields(self) -> impl Iterator<Item = Field<'static>> {
        KEYS.into_iter().zip(self.0).filter_map(|(key, value)| {
            value
                .map(|(kind, bits)| Field { key: Text::new(key), value: Value::number(kind, bits) })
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
    /// In the order of `docs/format.md`.
    #[inline(always)]
    pub(in crate::threads) fn add_to(mut self, row: Row) {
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
                add_work(sums, self.work.0[0], total);
                add_work(sums, self.work.0[1], total);
                self.measures.flatten().for_each(|more| _ = sums.add(more));
            },
        );
    }
}

#[inline(always)]
fn add_work(sums: &mut Sums<'_>, amount: Option<(u32, u64)>, ticks: u64) {
    let (seen, integer, float) = match amount {
        Some((value::UNSIGNED, bits)) => (row::HAS_INTEGER, i128::from(bits), 0.0),
        Some((value::SIGNED, bits)) => (row::HAS_INTEGER, bits.cast_signed().into(), 0.0),
        Some((value::FLOAT, bits)) => (row::HAS_FLOAT, 0, f64::from_bits(bits)),
        _ => return (0..5).for_each(|_| _ = sums.add(0)),
    };
    sums.change(|before| before | seen);
    let (_, carries) = sums.add(integer as u64).overflowing_add(integer as u64);
    sums.add(((integer >> 64) as u64).wrapping_add(carries.into()));
    sums.add_float(float);
    sums.add(ticks);
}
