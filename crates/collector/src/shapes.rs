//! A site's name with the keys and types of its numbers, so that a call has only values to check.

use crate::names::{self, Entry};
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Release};
use rangemark_abi::field::Field;
use rangemark_abi::site::{Kinds, MAX_VALUES};
use rangemark_format::{fields, value};

/// In place of an index, or of a type.
pub(crate) const ABSENT: u32 = u32::MAX;

/// Each shape is kept once, and never freed.
pub(crate) struct Shape {
    pub(crate) kinds: Kinds,
    pub(crate) count: u8,
    pub(crate) first_slot: u8,
    /// Whether some key is neither `flops` nor `bytes`.
    pub(crate) has_others: bool,
    pub(crate) has_float: bool,
    pub(crate) site: &'static Entry,
    /// Each number's [`identity`].
    pub(crate) identities: [u32; MAX_VALUES],
    /// Where `flops` and `bytes` are among the values, and their types.
    pub(crate) work_places: [u32; 2],
    pub(crate) work_kinds: [u32; 2],
    same_site: *const Shape,
}

/// Stands for a key and a type together. It is never 0.
#[inline(always)]
pub(crate) fn identity(key: &Entry, kind: u32) -> u32 {
    (key.id as u32) << 3 | kind
}

/// None unless the fields are a few numbers whose keys are kept whole.
pub(crate) fn of(
    site: &'static Entry,
    kinds: Kinds,
    given: &[Field<'_>],
) -> Option<&'static Shape> {
    let mut shape = Shape {
        kinds,
        count: given.len() as u8,
        first_slot: fields::first_slot(site.id),
        has_others: false,
        has_float: given.iter().any(|field| field.value.kind == value::FLOAT),
        site,
        identities: [0; MAX_VALUES],
        work_places: [0; 2],
        work_kinds: [ABSENT; 2],
        same_site: site.shapes.load(Acquire).cast(),
    };
    for (index, Field { key, value }) in given.iter().enumerate() {
        let key = names::key(key.bytes()).filter(|kept| kept.text == key.bytes())?;
        *shape.identities.get_mut(index)? = identity(key, value.kind);
        match [b"flops", b"bytes"].iter().position(|work| key.text == *work) {
            _ if value.kind > value::BOOL => return None,
            Some(at) => (shape.work_places[at], shape.work_kinds[at]) = (index as u32, value.kind),
            None => shape.has_others = true,
        }
    }
    // SAFETY: a site's list has only shapes, which are never freed.
    let follow = |link: *const Shape| unsafe { link.as_ref() };
    let mut known =
        core::iter::successors(follow(shape.same_site), |other| follow(other.same_site));
    known.find(|other| other.identities == shape.identities).or_else(|| {
        // Of two threads that race here one shape drops off the list, and still serves its site.
        let kept = names::keep(shape)?;
        site.shapes.store(ptr::from_ref(kept).cast_mut().cast(), Release);
        Some(kept)
    })
}
