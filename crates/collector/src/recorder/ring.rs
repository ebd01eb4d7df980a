//! Where full chunks of the latest calls go: places in the file, each used again once it is the oldest.

use super::chunk::{self, Chunk, block_header};
use super::file::File;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use rangemark_format::{BLOCK_HEADER_BYTES, block};
use rangemark_sys::errno::Errno;
use rangemark_sys::list::List;

#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    /// No record in this place is later than this tick.
    until: u64,
}

#[derive(Default)]
struct Places {
    all: List<Place>,
    oldest: usize,
}

pub(super) struct Ring {
    /// The limit on the size of the whole file.
    pub(super) limit: u64,
    /// For small chunks, and for large ones.
    places: [Places; 2],
}

impl Ring {
    pub(super) fn new(limit: u64) -> Self {
        Self { limit, places: Default::default() }
    }

    /// Keeps a chunk's records, none of which is later than `until`. `overwritten` gets the tick up
    /// to which records are gone, before they go.
    pub(super) fn keep(
        &mut self,
        (chunk, until): (Chunk, u64),
        file: &mut File,
        overwritten: &AtomicU64,
    ) -> Result<(), Errno> {
        let (bytes, is_large) = (chunk.bytes as usize, chunk.bytes as usize == chunk::LARGE);
        let (places, empty) = (
            &mut self.places[usize::from(is_large)],
            block_header(block::LATEST, bytes - BLOCK_HEADER_BYTES),
        );
        // A quarter of the limit stays for names, totals and live chunks.
        let share = self.limit / 8 * if is_large { 5 } else { 1 };
        let may_grow = ((places.all.len() + 1) * (bytes + 64)) as u64 <= share
            && file.length + 2 * bytes as u64 <= self.limit
            && places.oldest == 0;
        let index = if may_grow && places.all.make_room(usize::MAX).is_some() {
            places.all.push(Place { offset: file.reserve(&empty, bytes)?, until: 0 });
            places.all.len() - 1
        } else {
            let next = (places.oldest + 1) % places.all.len().max(1);
            core::mem::replace(&mut places.oldest, next)
        };
        let Some(place) = places.all.get_mut(index) else {
            overwritten.fetch_max(until, Relaxed);
            return Ok(());
        };
        overwritten.fetch_max(core::mem::replace(&mut place.until, until), Relaxed);
        // A kill may cut a write, so the place is empty until its records are whole.
        let (head, records) = chunk.snapshot();
        let (start, head) = (place.offset + BLOCK_HEADER_BYTES as u64, &head[BLOCK_HEADER_BYTES..]);
        file.write_at(start, [&[0; rangemark_format::CHUNK_HEADER_BYTES], records])?;
        file.write_at(start, [head]).map(drop)
    }
}
