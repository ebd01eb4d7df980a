//! A thread's fields: those with a key of their own, and the reader's side of [`rangemark_format::fields`].

use super::decoder::{self, Decoder};
use super::names::{Key, Names};
use crate::event::Value;
use crate::feed::Feed;
use crate::names::Fields;
use rangemark_format::fields::{SLOTS, reordered};
use rangemark_format::value;

#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub(super) key: &'a Key,
    pub(super) kind: u32,
    pub(super) bits: u64,
}

#[derive(Default)]
pub(super) struct Slots<'a> {
    /// Empty until a slot is filled.
    all: Vec<Option<Slot<'a>>>,
    pub(super) next: u8,
}

impl<'a> Slots<'a> {
    pub(super) fn fill(&mut self, mut payload: Decoder<'_>, names: &'a Names) -> Option<()> {
        let (place, key) = (payload.index()?, names.key(payload.index()?)?);
        let kind = u32::try_from(payload.varint()?).ok().filter(|&kind| kind <= value::BOOL)?;
        self.all.resize(SLOTS, None);
        *self.all.get_mut(place)? =
            Some(Slot { key, kind, bits: reordered(kind, payload.wide()?) });
        Some(())
    }

    #[inline(always)]
    pub(super) fn peek(&self) -> Option<&Slot<'a>> {
        self.all.get(usize::from(self.next))?.as_ref()
    }

    /// The next slot, after its change by `difference`.
    #[inline(always)]
    pub(super) fn take(&mut self, difference: u64) -> Option<Slot<'a>> {
        let slot = self.all.get_mut(usize::from(self.next))?.as_mut()?;
        (slot.bits, self.next) = (slot.bits ^ difference, self.next.wrapping_add(1));
        Some(*slot)
    }
}

impl Slot<'_> {
    pub(super) fn set_in(self, fields: &mut Fields, feed: &mut Feed) {
        set(fields, self.key, decoder::number(self.kind, reordered(self.kind, self.bits)), feed);
    }
}

/// Takes a key and a value.
pub(super) fn field(
    fields: &mut Fields,
    mut payload: Decoder<'_>,
    names: &Names,
    feed: &mut Feed,
) -> Option<()> {
    let key = names.key(payload.index()?)?;
    if key.is_flops || key.is_bytes || key.splits || feed.names.field_lists.is_some() {
        set(fields, key, payload.value()?, feed);
    }
    Some(())
}

/// Takes `flops` or `bytes`, which a kept call has without its key.
pub(super) fn amount(fields: &mut Fields, key: &str, amount: u64, feed: &mut Feed) {
    set(fields, &Key::new(key, feed), decoder::number(value::UNSIGNED, amount), feed);
}

/// A later value for a key replaces the earlier value.
fn set(fields: &mut Fields, key: &Key, value: Option<Value>, feed: &mut Feed) {
    let number = if let Some(Value::Number(number)) = value { Some(number) } else { None };
    if key.is_flops {
        fields.flops = number;
    }
    if key.is_bytes {
        fields.bytes = number;
    }
    if let (Some(lists), Some(value)) = (&mut feed.names.field_lists, &value) {
        lists.set(&mut fields.list, &key.name, value.clone());
    }
    if key.splits {
        fields.by = value.map(|value| feed.names.by_value(value));
    }
}
