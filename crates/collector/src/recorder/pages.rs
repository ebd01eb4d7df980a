//! The blocks that hold [rows](super::rows) of totals.

use super::chunk::{self, block_header};
use super::file::File;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering::Acquire};
use rangemark_format::{BLOCK_HEADER_BYTES, block, row};
use rangemark_sys::errno::Errno;
use rangemark_sys::memory::{self, Arena};

const WORDS: usize = (chunk::LARGE - BLOCK_HEADER_BYTES) / size_of::<u64>();
/// A row for each path that there can be, on one thread.
const MAX_BYTES: usize = 192 << 20;

struct Page {
    words: &'static [AtomicU64],
    /// Of its first word, in the file.
    offset: u64,
    earlier: Option<&'static Page>,
}

pub(super) struct Pages {
    last: Option<&'static Page>,
    pub(super) bytes: usize,
    arena: Arena,
    /// Where a page is copied to be written.
    copy: &'static mut [u64],
}

impl Pages {
    pub(super) fn new() -> Self {
        Self { last: None, bytes: 0, arena: Arena::new(), copy: &mut [] }
    }

    fn all(&self) -> impl Iterator<Item = &'static Page> + use<> {
        core::iter::successors(self.last, |page| page.earlier)
    }

    /// A page of zeros, unless they take too much already.
    pub(super) fn add(
        &mut self,
        bytes: usize,
        file: &mut File,
    ) -> Result<Option<&'static [AtomicU64]>, Errno> {
        if self.bytes >= MAX_BYTES {
            return Ok(None);
        }
        let head = block_header(block::TOTALS, bytes - BLOCK_HEADER_BYTES);
        let start = file.reserve(&head, bytes)?;
        let memory = file.view(start, bytes, &head)?;
        // SAFETY: the words lie within the view, which is aligned and never unmapped.
        let words = unsafe {
            let count = (bytes - BLOCK_HEADER_BYTES) / size_of::<u64>();
            core::slice::from_raw_parts(memory.add(BLOCK_HEADER_BYTES).cast().as_ptr(), count)
        };
        let page = Page { words, offset: start + BLOCK_HEADER_BYTES as u64, earlier: self.last };
        self.last = Some(self.arena.keep(page).ok_or(Errno(libc::ENOMEM))?);
        self.bytes += bytes;
        Ok(Some(words))
    }

    /// Where pages are not mapped: writes each over its place in the file.
    pub(super) fn save(&mut self, file: &mut File) -> Result<(), Errno> {
        for page in self.all() {
            if self.copy.is_empty() {
                self.copy = memory::filled(WORDS, 0).ok_or(Errno(libc::ENOMEM))?;
            }
            let length = page.copy_into(self.copy) * size_of::<u64>();
            // SAFETY: the bytes lie within the copy, and an integer has no padding.
            let bytes = unsafe { core::slice::from_raw_parts(self.copy.as_ptr().cast(), length) };
            file.write_at(page.offset, [bytes])?;
        }
        Ok(())
    }

    /// In a forked child: keeps an update that is under way out of the parent's file.
    pub(super) fn disown(&self) {
        for page in self.all() {
            // SAFETY: a view starts at its block's header, and all-zero is a page with no rows.
            unsafe {
                let start = NonNull::from(page.words).cast::<u8>().sub(BLOCK_HEADER_BYTES);
                memory::make_private(start, BLOCK_HEADER_BYTES + size_of_val(page.words));
            }
        }
    }
}

impl Page {
    /// Gives how many words its rows take. A row that changes meanwhile is read again.
    fn copy_into(&self, copy: &mut [u64]) -> usize {
        let mut length = 0;
        while let [kind, _, _, width, ..] = &self.words[length..]
            && kind.load(Acquire) != 0
        {
            let place =
                length..self.words.len().min(length + row::words(width.load(Acquire) as usize));
            for _ in 0..1000 {
                let words = copy[place.clone()].iter_mut().zip(&self.words[place.clone()]);
                words.for_each(|(to, from)| *to = from.load(Acquire));
                if row::sums(&copy[place.clone()]).is_some() {
                    break;
                }
            }
            length = place.end;
        }
        length
    }
}
