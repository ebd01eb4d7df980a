//! The blocks that hold [rows](super::rows) of totals.

use super::chunk::{self, block_header};
use super::store::Store;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering::Acquire};
use rangemark_format::{BLOCK_HEADER_BYTES, block, row};
use rangemark_sys::errno::Errno;
use rangemark_sys::list::List;
use rangemark_sys::memory;

const WORDS: usize = (chunk::LARGE - BLOCK_HEADER_BYTES) / size_of::<u64>();
/// A row for each path that there can be, on one thread.
const MAX_BYTES: usize = 192 << 20;

#[derive(Clone, Copy)]
struct Page {
    words: &'static [AtomicU64],
    /// The offset of the page's first word in the file.
    offset: u64,
}

#[derive(Default)]
pub(super) struct Pages {
    all: List<Page>,
    pub(super) bytes: usize,
    /// Where a page is copied to be written.
    copy: List<u64>,
}

/// The view that a page's words are in.
fn view_of(words: &[AtomicU64]) -> (NonNull<u8>, usize) {
    let start = NonNull::from(words).cast::<u8>();
    // SAFETY: a view starts at its block's header.
    (unsafe { start.sub(BLOCK_HEADER_BYTES) }, BLOCK_HEADER_BYTES + size_of_val(words))
}

/// # Safety
/// The words came from [`Pages::add`], of a recording that is gone. Nothing uses them again.
pub(super) unsafe fn unmap(words: &[AtomicU64]) {
    let (start, bytes) = view_of(words);
    // SAFETY: the caller's promise.
    unsafe { memory::unmap(start, bytes) };
}

impl Pages {
    /// A page of zeros, unless the pages take too much room already.
    pub(super) fn add(
        &mut self,
        bytes: usize,
        file: &mut Store,
    ) -> Result<Option<&'static [AtomicU64]>, Errno> {
        if self.bytes >= MAX_BYTES || self.all.make_room(usize::MAX).is_none() {
            return Ok(None);
        }
        let head = block_header(block::TOTALS, bytes - BLOCK_HEADER_BYTES);
        let start = file.reserve(&head, bytes)?;
        let memory = file.view(start, bytes, &head)?;
        // SAFETY: the words lie within the view, which is aligned and stays until `unmap`.
        let words = unsafe {
            let count = (bytes - BLOCK_HEADER_BYTES) / size_of::<u64>();
            core::slice::from_raw_parts(memory.add(BLOCK_HEADER_BYTES).cast().as_ptr(), count)
        };
        self.all.push(Page { words, offset: start + BLOCK_HEADER_BYTES as u64 });
        self.bytes += bytes;
        Ok(Some(words))
    }

    /// Where pages are not mapped: writes each over its place in the file.
    pub(super) fn save(&mut self, file: &mut Store) -> Result<(), Errno> {
        for page in self.all.iter() {
            if self.copy.is_empty() {
                self.copy.reset(WORDS).ok_or(Errno(libc::ENOMEM))?;
                (0..WORDS).for_each(|_| self.copy.push(0));
            }
            let length = page.copy_into(&mut self.copy) * size_of::<u64>();
            // SAFETY: the bytes lie within the copy, and an integer has no padding.
            let bytes = unsafe { core::slice::from_raw_parts(self.copy.as_ptr().cast(), length) };
            file.write_at(page.offset, [bytes])?;
        }
        Ok(())
    }

    /// In a forked child: keeps an update that is under way out of the parent's file.
    pub(super) fn disown(&self) {
        for (start, bytes) in self.all.iter().map(|page| view_of(page.words)) {
            // SAFETY: all-zero is a page with no rows.
            unsafe { memory::make_private(start, bytes) };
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
