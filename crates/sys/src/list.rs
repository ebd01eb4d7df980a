//! A list with a fixed capacity, whose pages take memory only as it grows into them.

use super::memory;
use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut};

pub struct List<T: 'static> {
    places: &'static mut [MaybeUninit<T>],
    length: usize,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { places: &mut [], length: 0 }
    }
}

impl<T: Copy> List<T> {
    /// Empties it. None if it cannot have this capacity.
    pub fn reset(&mut self, capacity: usize) -> Option<()> {
        self.length = 0;
        if self.places.len() < capacity {
            let start = memory::zeroed(capacity * size_of::<T>()).ok()?.cast();
            // SAFETY: the pages are aligned, large enough, handed out once and never unmapped.
            self.places = unsafe { core::slice::from_raw_parts_mut(start.as_ptr(), capacity) };
        }
        Some(())
    }

    /// There must be room.
    #[inline(always)]
    pub fn push(&mut self, value: T) {
        self.places[self.length].write(value);
        self.length += 1;
    }

    #[inline(always)]
    pub fn remove(&mut self, index: usize, count: usize) {
        if index + count != self.length {
            self.copy_within(index + count.., index);
        }
        self.length = self.length.saturating_sub(count);
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `length` places exist, and have been written.
        unsafe { core::slice::from_raw_parts(self.places.as_ptr().cast(), self.length) }
    }
}

impl<T> DerefMut for List<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { core::slice::from_raw_parts_mut(self.places.as_mut_ptr().cast(), self.length) }
    }
}
