//! The ELF note by which a slot is found: the note's content is the distance from that content to the slot, in 32 bits.

/// The note's name. Its type is the [`VERSION`](crate::VERSION) that its library was built for.
pub const NAME: &[u8] = b"rangemark\0";

/// Each note's version, and how far from the start of the note segment its slot is. `alignment` is the segment's.
pub fn slots(segment: &[u8], alignment: u64) -> impl Iterator<Item = (u32, isize)> {
    let (slack, mut note) = (if alignment == 8 { 7 } else { 3 }, 0);
    let number = |at: usize| Some(u32::from_ne_bytes(*segment.get(at..)?.first_chunk()?));
    core::iter::from_fn(move || {
        loop {
            let (name, version) =
                (note + 12..note + 12 + number(note)? as usize, number(note + 8)?);
            let (content, length) = ((name.end + slack) & !slack, number(note + 4)? as usize);
            note = (content + length + slack) & !slack;
            if length >= 4 && segment.get(name)? == NAME {
                return Some((version, content as isize + number(content)? as i32 as isize));
            }
        }
    })
}
