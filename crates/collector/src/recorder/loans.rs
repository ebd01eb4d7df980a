//! A recording's live chunks: which are lent to threads, and which are free.

use super::chunk::{self, Chunk};
use super::store::Store;
use rangemark_sys::errno::Errno;
use rangemark_sys::list::List;

#[derive(Clone, Copy)]
pub(super) struct Loan {
    pub(super) chunk: Chunk,
    /// How far the chunk had got when it was last flushed.
    pub(super) copied: [u32; 3],
    next_free: Option<u32>,
}

#[derive(Default)]
pub(super) struct Loans {
    /// A free chunk is empty.
    pub(super) all: List<Loan>,
    /// The first free small chunk, and the first free large chunk.
    free: [Option<u32>; 2],
}

impl Loans {
    /// An empty chunk of at least `bytes`, which is one of the two sizes.
    pub(super) fn take(&mut self, bytes: usize, file: &mut Store) -> Result<Chunk, Errno> {
        for first in &mut self.free[usize::from(bytes > chunk::SMALL)..] {
            if let Some(index) = *first {
                let loan = self.all[index as usize];
                *first = loan.next_free;
                return Ok(loan.chunk);
            }
        }
        self.all.make_room(u32::MAX as usize).ok_or(Errno(libc::ENOMEM))?;
        let head = Chunk::empty_block(bytes);
        let start = if file.is_shared() { file.reserve(&head, bytes)? } else { 0 };
        let memory = file.view(start, bytes, &head)?;
        // SAFETY: the view has that size, and is aligned.
        let chunk = unsafe { Chunk::new(memory, bytes, self.all.len()) };
        self.all.push(Loan { chunk, copied: [0; 3], next_free: None });
        Ok(chunk)
    }

    /// Takes back a chunk that is empty.
    pub(super) fn give(&mut self, chunk: Chunk) {
        let first = &mut self.free[usize::from(chunk.bytes as usize > chunk::SMALL)];
        self.all[chunk.index as usize].next_free = first.replace(chunk.index);
    }

    /// Keeps what markers still write to the chunks out of the file.
    pub(super) fn disown(&self) {
        self.all.iter().for_each(|loan| loan.chunk.disown());
    }

    /// Unmaps the free chunks. Each thread unmaps its own chunk.
    pub(super) fn close(self) {
        for first in self.free {
            for index in core::iter::successors(first, |&index| self.all[index as usize].next_free)
            {
                // SAFETY: no thread has a free chunk, and the list is going away.
                unsafe { self.all[index as usize].chunk.unmap() };
            }
        }
    }

    /// Whether the chunk is this recording's, and not an earlier one's or the parent process's.
    pub(super) fn has(&self, chunk: Chunk) -> bool {
        self.all
            .get(chunk.index as usize)
            .is_some_and(|loan| loan.chunk.records() == chunk.records())
    }
}
