//! Where the live parts of a recording are: its header, its threads' chunks and its rows of totals.
//!
//! They are mapped pages of the file where that is safe. Elsewhere `rangemark run` offers a local
//! directory for a mirror, which it copies into the file from time to time and once the process has
//! gone. With neither they are in memory, and reach the file when they are flushed.

use super::file::{File, Path};
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;
use rangemark_sys::errno::Errno;
use rangemark_sys::memory;

pub(super) struct Store {
    file: File,
    /// A header, and then for each part its offset in the file, its length, padding and its bytes.
    mirror: Option<File>,
}

impl Deref for Store {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

impl DerefMut for Store {
    fn deref_mut(&mut self) -> &mut File {
        &mut self.file
    }
}

impl Store {
    pub(super) fn create(directory: &[u8], local: &[u8], name: &[u8]) -> Result<Self, Errno> {
        let create = |directory: &[u8]| {
            let mut path = Path::new();
            [directory, b"/", name].into_iter().for_each(|part| path.push(part));
            File::create(path)
        };
        let mut file = create(directory)?;
        let mirror = (!file.is_mapped && !local.is_empty()).then(|| create(local).ok()).flatten();
        let mirror = mirror.filter(|mirror| mirror.is_mapped);
        if file.is_mapped || mirror.is_some() {
            file.show_that_it_runs();
        }
        Ok(Self { file, mirror })
    }

    /// Whether what is in the live parts outlasts a kill.
    pub(super) fn is_shared(&self) -> bool {
        self.file.is_mapped || self.mirror.is_some()
    }

    /// Starts the file with a header, and has `page` hold it.
    ///
    /// # Safety
    /// The page came from `sys::memory`, and is never unmapped.
    pub(super) unsafe fn begin(&mut self, header: &[u8], page: NonNull<u8>) -> Result<(), Errno> {
        self.file.append([header])?;
        self.mirror.iter_mut().try_for_each(|mirror| mirror.append([header]))?;
        let file = self.mirror.as_mut().unwrap_or(&mut self.file);
        // SAFETY: the caller's promise, and any bytes are a valid header.
        unsafe {
            if file.is_mapped {
                return memory::share_at(page, file.descriptor()?, true);
            }
            memory::make_private(page, 1);
            page.as_ptr().copy_from_nonoverlapping(header.as_ptr(), header.len());
        }
        Ok(())
    }

    /// Memory that starts as `head`, for the part that has been reserved at `offset`.
    pub(super) fn view(
        &mut self,
        offset: u64,
        bytes: usize,
        head: &[u8],
    ) -> Result<NonNull<u8>, Errno> {
        if let Some(mirror) = &mut self.mirror {
            let mut map = || {
                mirror.append([&offset.to_le_bytes(), &(bytes as u64).to_le_bytes()])?;
                let start = mirror.reserve(head, bytes)?;
                memory::shared(bytes, mirror.descriptor()?, start)
            };
            // A process may outlive `rangemark run`, and with it the mirror.
            match map() {
                Ok(memory) => return Ok(memory),
                Err(_) => self.mirror = None,
            }
        } else if self.file.is_mapped {
            return memory::shared(bytes, self.file.descriptor()?, offset);
        }
        let memory = memory::zeroed(bytes)?;
        // SAFETY: the copy stays within both buffers, and fresh pages overlap nothing.
        unsafe { memory.as_ptr().copy_from_nonoverlapping(head.as_ptr(), head.len().min(bytes)) };
        Ok(memory)
    }
}
