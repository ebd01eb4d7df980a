//! A thread's perf events as one pinned group, counted in user space only.
//!
//! A group that misses any of the thread's time is given up, never scaled: an estimate is not exact.

use super::page::Page;
use super::{Failure, sys};
use core::ffi::c_int;
use rangemark_sys::descriptor;
use rangemark_sys::errno::Errno;

const MAX_EVENTS: usize = 4;

#[derive(Clone, Copy, Default)]
struct Event {
    index: usize,
    descriptor: c_int,
    id: u64,
}

impl Event {
    /// The host may have closed the descriptor and reused its number. Reading would take its data.
    fn is_ours(&self) -> bool {
        id_of(self.descriptor) == Ok(self.id)
    }
}

fn id_of(descriptor: c_int) -> Result<u64, Errno> {
    let mut id = 0u64;
    // SAFETY: perf writes one `u64`; the request's number is perf's alone, so other files refuse it.
    Errno::check(unsafe { libc::ioctl(descriptor, sys::IOC_ID, &mut id) }).map(|_| id)
}

pub(super) struct Group {
    events: [Event; MAX_EVENTS],
    pages: [Option<Page>; MAX_EVENTS],
    count: usize,
}

impl Group {
    pub(super) fn new() -> Self {
        Self { events: Default::default(), pages: Default::default(), count: 0 }
    }

    pub(super) fn add(&mut self, index: usize, kind: u32, config: u64) -> Result<(), Failure> {
        let leader = self.events[..self.count].first().map(|event| event.descriptor);
        let place = self.events.get_mut(self.count).ok_or(Failure::Displaced)?;
        let attributes = sys::Attributes {
            kind,
            config,
            read_format: sys::FORMAT_GROUP
                | sys::FORMAT_TOTAL_TIME_ENABLED
                | sys::FORMAT_TOTAL_TIME_RUNNING,
            flags: if leader.is_none() { sys::DISABLED | sys::PINNED } else { 0 },
            ..Default::default()
        };
        let descriptor = attributes.open(leader).map_err(Failure::Open)?;
        *place = Event { index, descriptor, id: id_of(descriptor).map_err(Failure::Open)? };
        self.pages[self.count] =
            cfg!(target_arch = "x86_64").then(|| Page::of(descriptor)).flatten();
        self.count += 1;
        Ok(())
    }

    /// Starts all events together. An event added to a group that is running would not count at once.
    pub(super) fn start(&self, mut fail: impl FnMut(usize, Failure)) {
        let events = &self.events[..self.count];
        // SAFETY: the descriptor was opened just now, and the request takes no pointer.
        let enable = |leader: &Event| unsafe { libc::ioctl(leader.descriptor, sys::IOC_ENABLE, 0) };
        if let Err(error) = Errno::check(events.first().map_or(0, enable)) {
            events.iter().for_each(|event| fail(event.index, Failure::Open(error)));
        }
    }

    /// Gives each event's value or, once, its lasting failure.
    #[inline]
    pub(super) fn read(&mut self, mut give: impl FnMut(usize, Result<u64, Failure>)) {
        if self.count == 0 {
            return;
        }
        let events = self.events[..self.count].iter();
        match self.values() {
            Ok(values) => {
                events.zip(values).for_each(|(event, value)| give(event.index, Ok(value)))
            }
            Err(failure) => {
                events.for_each(|event| give(event.index, Err(failure)));
                *self = Self::new();
            }
        }
    }

    fn values(&self) -> Result<[u64; MAX_EVENTS], Failure> {
        let (leader, mut values) = (self.events[0], [0; MAX_EVENTS]);
        let mut each = values.iter_mut().zip(&self.pages[..self.count]);
        if each
            .try_for_each(|(value, page)| page.as_ref()?.count().map(|count| *value = count))
            .is_some()
        {
            return Ok(values);
        }
        if !leader.is_ours() {
            return Err(Failure::Closed);
        }
        let mut buffer = [0u64; 3 + MAX_EVENTS];
        // SAFETY: the read stays within the buffer. The bare call is no cancellation point.
        let bytes = unsafe {
            libc::syscall(
                libc::SYS_read,
                leader.descriptor,
                buffer.as_mut_ptr(),
                size_of_val(&buffer),
            )
        };
        let [count, enabled, running, values @ ..] = buffer;
        match Errno::check(bytes).map_err(Failure::Read)? {
            // A pinned group that lost its place on the processor reads as an empty file.
            0 => Err(Failure::Displaced),
            _ if running < enabled => Err(Failure::Displaced),
            _ if count != self.count as u64 => Err(Failure::Closed),
            _ => Ok(values),
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        for event in self.events[..self.count].iter().filter(|event| event.is_ours()) {
            // SAFETY: the descriptor is ours, and the group is going away.
            unsafe { descriptor::close(event.descriptor) };
        }
    }
}

#[cfg(test)]
#[path = "../../../../../tests/unit/perf_group.rs"]
mod tests;
