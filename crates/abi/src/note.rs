//! The ELF note by which a slot is found: its content is the slot's distance from it, in 32 bits.

/// The note's name.
pub const NAME: &[u8] = b"rangemark\0";
/// The note's type.
pub const KIND: u32 = 1;

/// How far from the start of a note segment each slot is. `alignment` is the segment's.
pub fn slots(segment: &[u8], alignment: u64) -> impl Iterator<Item = isize> {
    let (alignment, mut note) = (if alignment == 8 { 8 } else { 4 }, 0);
    let number = |at: usize| Some(u32::from_ne_bytes(*segment.get(at..)?.first_chunk()?));
    let notes = core::iter::from_fn(move || {
        let (name, kind) = (note + 12..note + 12 + number(note)? as usize, number(note + 8)?);
        let (content, length) = (name.end.next_multiple_of(alignment), number(note + 4)? as usize);
        note = (content + length).next_multiple_of(alignment);
        let is_ours = kind == KIND && length >= 4 && segment.get(name)? == NAME;
        Some(
            number(content)
                .filter(|_| is_ours)
                .map(|offset| content as isize + offset as i32 as isize),
        )
    });
    notes.flatten()
}
