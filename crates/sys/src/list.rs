//! A list that grows only when it is told to, whose pages take memory only as it grows into them.

use super::memory;
use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut};

pub struct List<T: 'static> {
    places: &'static mut [MaybeUninit<T>],
    length: usize,
}

impl<T> List<T> {
    pub const fn new() -> Self {
        Self { places: &mut [], length: 0 }
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> List<T> {
    /// Empties the list. None if it cannot have this capacity.
    pub fn reset(&mut self, capacity: usize) -> Option<()> {
        self.length = 0;
        if self.places.len() < capacity {
            let start = memory::zeroed(capacity * size_of::<T>()).ok()?.cast();
            // SAFETY: the pages are aligned, large enough, and this list's alone.
            let places = unsafe { core::slice::from_raw_parts_mut(start.as_ptr(), capacity) };
            *self = Self { places, length: 0 };
        }
        Some(())
    }

    /// Makes room for one more, by moving to twice the pages if need be. None at `limit` items.
    pub fn make_room(&mut self, limit: usize) -> Option<()> {
        if self.length < self.places.len() {
            return Some(());
        }
        let mut larger = Self::default();
        larger.reset(Some((2 * self.length).max(256)).filter(|_| self.length < limit)?)?;
        self.iter().for_each(|&item| larger.push(item));
        *self = larger;
        Some(())
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        let last = *self.last()?;
        self.length -= 1;
        Some(last)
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

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        let places = core::mem::take(&mut self.places);
        if let bytes @ 1.. = size_of_val(places) {
            // SAFETY: the pages came from `reset`, and this was the only reference to them.
            unsafe { memory::unmap(core::ptr::NonNull::from(places).cast(), bytes) };
        }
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
