//! Launches whose work a vendor has yet to report, by the id that it will report.
//!
//! One launch, as of a graph, may have many records. So it is kept until it has had one and many
//! later launches have been made.

use foldhash::HashMap;
use rangemark_collector::devices::Launch;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Far more than a device's queues hold.
const GENERATION: usize = 1 << 16;
/// Old launches that have had no record. Past this, those that are not owed one are let go.
const MAX_WAITING: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It may have no record, as for a copy of no bytes.
    Open,
    Owed,
    Reported,
}

#[derive(Default)]
pub(crate) struct Launches {
    /// The latest generation, the one before, and what is left of older ones.
    generations: [HashMap<u64, (Launch, State)>; 3],
}

/// A panic under one of our locks is no reason to stop the host.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Launches {
    pub(crate) fn add(&mut self, id: u64, launch: Launch, is_owed: bool) {
        let [latest, before, waiting] = &mut self.generations;
        if latest.len() >= GENERATION {
            if waiting.len() >= MAX_WAITING {
                let mut room = MAX_WAITING / 2;
                waiting.retain(|_, (_, state)| {
                    *state == State::Owed && room.checked_sub(1).map(|left| room = left).is_some()
                });
            }
            waiting.extend(before.drain().filter(|(_, (_, state))| *state != State::Reported));
            std::mem::swap(latest, before);
        }
        latest.insert(id, (launch, if is_owed { State::Owed } else { State::Open }));
    }

    /// The launch, which is owed nothing more.
    pub(crate) fn report(&mut self, id: u64) -> Launch {
        let found = self.generations.iter_mut().find_map(|generation| generation.get_mut(&id));
        found.map_or_else(Launch::default, |(launch, state)| {
            *state = State::Reported;
            *launch
        })
    }

    /// Takes out those whose record never came.
    pub(crate) fn take_owed(&mut self) -> Vec<(u64, Launch)> {
        let all = self.generations.iter_mut().flat_map(|generation| generation.drain());
        all.filter(|(_, (_, state))| *state == State::Owed)
            .map(|(id, (launch, _))| (id, launch))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_that_outlasts_a_million_launches_keeps_its_own_in_bounded_memory() {
        let mut launches = Launches::default();
        launches.add(0, Launch::on_thread(7), true);
        for id in 1..1_000_000 {
            launches.add(id, Launch::on_thread(8), id % 2 == 0);
            assert!(id % 2 == 1 || launches.report(id).thread == 8);
        }
        let kept: usize = launches.generations.iter().map(HashMap::len).sum();
        assert!(kept <= MAX_WAITING + 3 * GENERATION);
        assert_eq!((launches.report(0).thread, launches.take_owed().len()), (7, 0));
    }
}
