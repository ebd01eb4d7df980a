//! The writer's side of [`rangemark_format::fields`]: what each of a thread's slots holds.

use super::stream::Stream;
use crate::names::{self, Entry};
use crate::shapes::{self, Shape};
use rangemark_abi::field::Field;
use rangemark_abi::site::MAX_VALUES;
use rangemark_format::fields::{self, SLOTS};
use rangemark_format::value;

#[derive(Clone, Copy, Default)]
struct Slot {
    key: Option<&'static Entry>,
    /// The key's length and the value's type.
    form: u64,
    /// The key's last eight bytes, which spare most keys a look at their entry.
    tail: u64,
}

/// All-zero is a valid value, with every slot empty.
pub(crate) struct Slots {
    is_used: bool,
    slots: [Slot; SLOTS],
    /// Each slot's [identity](shapes::identity), or 0. Side by side, a site's identities take one comparison.
    identities: [u32; SLOTS],
    bits: [u64; SLOTS],
}

/// A key's length and a value's type in one word, which is never 0.
#[inline(always)]
fn form(key: &[u8], kind: u32) -> u64 {
    (key.len() as u64) << 32 | u64::from(kind) << 1 | 1
}

impl Slots {
    /// For a new stream.
    pub(crate) fn clear(&mut self) {
        if core::mem::take(&mut self.is_used) {
            self.slots.fill(Slot::default());
            self.identities.fill(0);
        }
    }

    /// What the field's record is to hold, if this slot has its key and type.
    #[inline(always)]
    pub(crate) fn difference(&self, slot: u8, Field { key, value }: &Field<'_>) -> Option<u64> {
        let difference = self.bits[usize::from(slot)] ^ fields::reordered(value.kind, value.bits);
        let (slot, key) = (&self.slots[usize::from(slot)], key.get()?);
        let fits = slot.form == form(key, value.kind)
            && slot.tail == names::last_word(key)
            && difference < fields::TOO_DIFFERENT
            && (key.len() <= 8 || names::is_same_text(slot.key?.text, key));
        fits.then_some(difference)
    }

    /// What the records of a call's values are to hold, if the slots of its site have their keys and types.
    #[inline(always)]
    pub(crate) fn differences<const COUNT: usize>(
        &self,
        shape: &Shape,
        values: &[u64; COUNT],
    ) -> Option<[u64; COUNT]> {
        let (mut differences, mut all) = (*values, 0);
        if shape.has_float {
            for (index, bits) in differences.iter_mut().enumerate() {
                *bits = fields::reordered(shape.identities[index] & 7, *bits);
            }
        }
        let slot = |index: usize| usize::from(shape.first_slot.wrapping_add(index as u8));
        let identities: [u32; COUNT] = core::array::from_fn(|index| self.identities[slot(index)]);
        (shape.identities.first_chunk() == Some(&identities)).then_some(())?;
        for (index, bits) in differences.iter_mut().enumerate() {
            *bits ^= self.bits[slot(index)];
            all |= *bits;
        }
        (all < fields::TOO_DIFFERENT).then_some(differences)
    }

    /// Notes a difference that is being written.
    #[inline(always)]
    pub(crate) fn change(&mut self, slot: u8, difference: u64) {
        self.bits[usize::from(slot)] ^= difference;
    }

    /// Makes the slots from `first` on fit the fields. None if the fields are not a few numbers.
    pub(crate) fn prepare(
        &mut self,
        first: u8,
        fields: &[Field<'_>],
        stream: &mut Stream,
    ) -> Option<()> {
        let are_numbers = fields.iter().all(|field| field.value.kind <= value::BOOL);
        (fields.len() <= MAX_VALUES && are_numbers).then_some(())?;
        for (index, field) in fields.iter().enumerate() {
            let slot = first.wrapping_add(index as u8);
            if self.difference(slot, field).is_none() {
                let (text, value) = (field.key.get()?, &field.value);
                let key = names::key(text).filter(|key| key.text.len() == text.len())?;
                stream.slot(slot, key, value);
                self.is_used = true;
                self.slots[usize::from(slot)] = Slot {
                    key: Some(key),
                    form: form(text, value.kind),
                    tail: names::last_word(text),
                };
                self.identities[usize::from(slot)] = shapes::identity(key, value.kind);
                self.bits[usize::from(slot)] = fields::reordered(value.kind, value.bits);
            }
        }
        Some(())
    }

    /// Gives the innermost frame fields for which the stream's next slots have been prepared.
    pub(crate) fn write(&mut self, fields: &[Field<'_>], stream: &mut Stream) {
        for field in fields {
            let difference = self.difference(stream.next_slot(), field).unwrap_or(0);
            self.change(stream.next_slot(), difference);
            stream.difference(difference);
        }
    }
}

impl Stream {
    /// The slot of the next number.
    #[inline(always)]
    pub(crate) fn next_slot(&self) -> u8 {
        self.next_slot
    }
}
