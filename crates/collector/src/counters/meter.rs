//! One thread's counters, as the host would have seen them without us.
//!
//! The values stand still while the collector works: whatever accrues between [`Meter::read`] and
//! [`Meter::discount`] is left out, and so is the least that a read itself costs.

use super::{Reader, Selection};
use crate::recorder::Stream;
use core::fmt::Display;
use rangemark_sys::{heap, text::StackText};

struct Slot {
    /// What the backend gave last.
    raw: u64,
    wraps_at: u64,
    /// The least that the counter advances from one read to the next.
    cost: u64,
    /// What the host has counted since this thread's first marker.
    value: u64,
    /// The part of `value` that `advances` has handed out.
    handed_out: u64,
    state: State,
    reason: StackText<256>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Counting,
    Failed,
    /// `new_failure` has handed it out.
    KnownToHaveFailed,
}

impl Slot {
    #[cold]
    fn fail(&mut self, reason: &dyn Display) {
        if self.state == State::Counting {
            self.state = State::Failed;
            self.reason.append(format_args!("{reason}"));
        }
    }

    /// Gives how far the counter has advanced.
    #[inline]
    fn move_to(&mut self, now: u64) -> u64 {
        let before = core::mem::replace(&mut self.raw, now);
        now.checked_sub(before).unwrap_or_else(|| {
            if before >= self.wraps_at {
                self.fail(&"not collected: the counter ran backwards");
            }
            self.wraps_at.saturating_sub(before).saturating_add(now)
        })
    }
}

/// The default has no counter, and uses no heap.
#[derive(Default)]
pub(crate) struct Meter {
    slots: Vec<Slot>,
    /// Each with the index of its first slot.
    readers: Vec<(usize, Box<dyn Reader>)>,
    /// Shows both to a leak checker.
    addresses: Option<&'static mut [usize; 2]>,
}

impl Meter {
    const CALIBRATION_READS: usize = 16;

    /// Starts afresh, for the calling thread.
    pub(crate) fn open(&mut self, selection: &Selection) {
        self.close();
        for group in &selection.at_edges {
            let first = self.slots.len();
            self.slots.extend(group.counters.iter().map(|counter| Slot {
                raw: 0,
                wraps_at: counter.wraps_at,
                cost: u64::MAX,
                value: 0,
                handed_out: 0,
                state: State::Counting,
                reason: StackText::new(),
            }));
            match group.backend.open_thread(&group.counters) {
                Ok(reader) => self.readers.push((first, reader)),
                Err(reason) => self.slots[first..].iter_mut().for_each(|slot| slot.fail(&reason)),
            }
        }
        if !self.is_idle() {
            **self.addresses.get_or_insert_with(|| heap::leak([0; 2])) =
                [self.slots.as_ptr().addr(), self.readers.as_ptr().addr()];
        }
        self.discount();
        for _ in 0..Self::CALIBRATION_READS {
            self.each_advance(|slot, advance| slot.cost = advance.min(slot.cost));
        }
    }

    pub(crate) fn close(&mut self) {
        self.slots.clear();
        self.readers.clear();
    }

    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.slots.is_empty()
    }

    #[inline]
    fn each_advance(&mut self, take: impl Fn(&mut Slot, u64)) {
        for (first, reader) in &mut self.readers {
            reader.read(&mut |index, value| match (self.slots.get_mut(*first + index), value) {
                (Some(slot), Ok(now)) => {
                    let advance = slot.move_to(now);
                    take(slot, advance);
                }
                (Some(slot), Err(reason)) => slot.fail(reason),
                (None, _) => {}
            });
        }
    }

    /// Charges the host with what has accrued since the last read.
    pub(crate) fn read(&mut self) {
        self.each_advance(|slot, advance| {
            slot.value = slot.value.wrapping_add(advance.saturating_sub(slot.cost));
        });
    }

    /// Forgets what has accrued since the last read.
    pub(crate) fn discount(&mut self) {
        self.each_advance(|_, _| {});
    }

    /// Each counter at the last read, if it still counts.
    pub(crate) fn values(&self) -> impl Iterator<Item = Option<u64>> {
        self.slots.iter().map(|slot| (slot.state == State::Counting).then_some(slot.value))
    }

    /// Writes what has changed since the last call. Faults and switches have mostly not moved.
    #[inline(always)]
    pub(crate) fn record(&mut self, stream: &mut Stream) {
        if self
            .slots
            .iter()
            .any(|slot| slot.value != slot.handed_out || slot.state == State::Failed)
        {
            self.record_changes(stream);
        }
    }

    fn record_changes(&mut self, stream: &mut Stream) {
        while let Some((index, reason)) = self.new_failure() {
            stream.counter_lost(index, reason);
        }
        stream.counters(self.advances());
    }

    /// How far each counter has advanced since the last call.
    fn advances(&mut self) -> impl Iterator<Item = u64> {
        let slots = self.slots.iter_mut();
        slots.map(|slot| {
            slot.value.wrapping_sub(core::mem::replace(&mut slot.handed_out, slot.value))
        })
    }

    /// Each counter that has stopped counting, and why.
    pub(crate) fn failures(&self) -> impl Iterator<Item = (usize, &[u8])> {
        let failed =
            self.slots.iter().enumerate().filter(|(_, slot)| slot.state != State::Counting);
        failed.map(|(index, slot)| (index, slot.reason.as_bytes()))
    }

    /// A counter that has stopped counting, once, and why.
    fn new_failure(&mut self) -> Option<(usize, &[u8])> {
        let index = self.slots.iter().position(|slot| slot.state == State::Failed)?;
        self.slots[index].state = State::KnownToHaveFailed;
        Some((index, self.slots[index].reason.as_bytes()))
    }
}
