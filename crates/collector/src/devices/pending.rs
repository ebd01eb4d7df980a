//! Work that has been launched and has no time yet, until it gets one or the process exits.
//!
//! A ticket names a place and its use, so a second report of the same work finds nothing.

use super::work::Work;
use rangemark_sys::list::List;

/// The details that pending work keeps.
const DETAILS: usize = 6;
const INDEX_BITS: u32 = 22;
/// Our correlation ids start above those that runtimes give.
const FIRST_ID: u64 = 1 << 31;

#[derive(Clone, Copy)]
pub(super) struct Expected {
    /// Its correlation id is 0 while the place is free.
    work: Work<'static>,
    details: [u64; DETAILS],
    detail_count: usize,
    next_free: Option<u32>,
}

impl Expected {
    pub(super) fn timed(&self, time: Option<[u64; 2]>) -> Work<'_> {
        Work { time, details: &self.details[..self.detail_count], ..self.work }
    }
}

#[derive(Default)]
pub(super) struct Pending {
    places: List<Expected>,
    first_free: Option<u32>,
    /// Set at exit, after which nothing would record what is still here.
    is_closed: bool,
}

impl Pending {
    /// Gives an odd ticket, or None if the work cannot be kept. `serial` differs at each call.
    pub(super) fn add(&mut self, work: &Work<'_>, serial: u64) -> Option<u64> {
        let (mut details, detail_count) = ([0; DETAILS], work.details.len().min(DETAILS));
        details[..detail_count].copy_from_slice(&work.details[..detail_count]);
        let work = Work { correlation: FIRST_ID + serial, details: &[], ..*work };
        let expected = Expected { work, details, detail_count, next_free: None };
        let index = match self.first_free {
            _ if self.is_closed => return None,
            Some(index) => {
                let place = &mut self.places[index as usize];
                self.first_free = core::mem::replace(place, expected).next_free;
                index as usize
            }
            None => {
                self.places.make_room(1 << INDEX_BITS)?;
                self.places.push(expected);
                self.places.len() - 1
            }
        };
        Some((work.correlation << INDEX_BITS | index as u64) << 1 | 1)
    }

    pub(super) fn take(&mut self, ticket: u64) -> Option<Expected> {
        let (correlation, index) = (ticket >> (1 + INDEX_BITS), (ticket >> 1) % (1 << INDEX_BITS));
        let place = self.places.get_mut(index as usize)?;
        let expected = Some(*place).filter(|_| place.work.correlation == correlation.max(1))?;
        (place.work.correlation, place.next_free) = (0, self.first_free.replace(index as u32));
        Some(expected)
    }

    /// Takes out one piece of work that is still pending, and accepts no more.
    pub(super) fn close(&mut self) -> Option<Expected> {
        (self.is_closed, self.first_free) = (true, None);
        core::iter::from_fn(|| self.places.pop()).find(|place| place.work.correlation != 0)
    }
}
