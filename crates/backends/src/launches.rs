//! Launches whose work a vendor has yet to report, by the id that it will report.
//!
//! One launch, as of a graph, may have many records. So a launch is kept until it has had a record and many
//! later launches have been made.

use foldhash::HashMap;
use rangemark_collector::devices::{Journal, Launch, Work, WorkKind};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The name of work that is known only to have been launched.
pub(crate) const NOT_REPORTED: &[u8] = b"(not reported)";
/// Far more than a device's queues hold.
const GENERATION: usize = 1 << 16;
/// The most old launches with no record. Past this, launches that are owed no record are let go.
const MAX_WAITING: usize = 1 << 18;

/// What a launch is still to get from the vendor.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owed {
    /// It may well get no record, as when it is captured into a graph.
    Nothing,
    /// Perhaps a record of a copy. Its kernels were timed in another way.
    NoKernel,
    Kernel,
    Copy,
    /// A record, unless there was nothing to do. That is assumed if a later launch has had a record.
    ProbablyKernel,
    /// A copy's record, unless there was nothing to copy.
    ProbablyCopy,
}

struct Entry {
    launch: Launch,
    owed: Owed,
    has_had_record: bool,
}

impl Entry {
    fn is_sure_to_come(&self) -> bool {
        !self.has_had_record && matches!(self.owed, Owed::Kernel | Owed::Copy)
    }
}

#[derive(Default)]
pub(crate) struct Launches {
    /// The latest generation, the one before, and what is left of older ones.
    generations: [HashMap<u64, Entry>; 3],
    /// The highest id that has had a record.
    latest_reported: u64,
}

/// A panic under one of our locks is no reason to stop the host.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Launches {
    pub(crate) fn add(&mut self, id: u64, launch: Launch, owed: Owed) {
        let [latest, before, waiting] = &mut self.generations;
        if latest.len() >= GENERATION {
            if waiting.len() >= MAX_WAITING {
                let mut room = MAX_WAITING / 2;
                waiting.retain(|_, entry| {
                    entry.is_sure_to_come() && room.checked_sub(1).map(|left| room = left).is_some()
                });
            }
            waiting.extend(before.drain().filter(|(_, entry)| !entry.has_had_record));
            std::mem::swap(latest, before);
        }
        latest.insert(id, Entry { launch, owed, has_had_record: false });
    }

    fn entry(&mut self, id: u64) -> Option<&mut Entry> {
        self.generations.iter_mut().find_map(|generation| generation.get_mut(&id))
    }

    /// The launch, and what it was added as.
    pub(crate) fn get(&mut self, id: u64) -> (Launch, Owed) {
        self.entry(id)
            .map_or((Launch::default(), Owed::Nothing), |entry| (entry.launch, entry.owed))
    }

    /// Like [`get`](Self::get), for a launch whose record has come.
    pub(crate) fn report(&mut self, id: u64) -> (Launch, Owed) {
        self.latest_reported = self.latest_reported.max(id);
        let Some(entry) = self.entry(id) else { return (Launch::default(), Owed::Nothing) };
        entry.has_had_record = true;
        (entry.launch, entry.owed)
    }

    /// For a launch that failed.
    pub(crate) fn cancel(&mut self, id: u64) {
        self.entry(id).into_iter().for_each(|entry| entry.has_had_record = true);
    }

    /// Takes out the launches whose record never came.
    fn take_owed(&mut self) -> Vec<(u64, Entry)> {
        let all = self.generations.iter_mut().flat_map(|generation| generation.drain());
        let is_missing = |(id, entry): &(u64, Entry)| match entry.owed {
            Owed::ProbablyKernel | Owed::ProbablyCopy => {
                !entry.has_had_record && *id > self.latest_reported
            }
            _ => entry.is_sure_to_come(),
        };
        all.filter(is_missing).collect()
    }

    /// Records the launches that are still owed a record as work without a time, which makes their ranges lower bounds.
    /// Says whether the records of kernels stopped for good.
    pub(crate) fn give_up(&mut self, journal: &Journal, [kernel, copy]: [&WorkKind; 2]) -> bool {
        let mut has_stopped = false;
        for (correlation, Entry { launch, owed, .. }) in self.take_owed() {
            let is_kernel = matches!(owed, Owed::Kernel | Owed::ProbablyKernel);
            has_stopped |= is_kernel && correlation > self.latest_reported;
            journal.work(&Work {
                kind: if is_kernel { kernel } else { copy }.id(journal),
                name: journal.text(NOT_REPORTED),
                launch,
                correlation,
                ..Work::default()
            });
        }
        has_stopped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_that_outlasts_a_million_launches_keeps_its_own_in_bounded_memory() {
        let mut launches = Launches::default();
        launches.add(0, Launch::on_thread(7), Owed::Kernel);
        for id in 1..1_000_000 {
            launches.add(
                id,
                Launch::on_thread(8),
                [Owed::Kernel, Owed::ProbablyCopy][id as usize % 2],
            );
            assert!(id % 2 == 1 || launches.report(id).0.thread == 8);
        }
        let kept: usize = launches.generations.iter().map(HashMap::len).sum();
        assert!(kept <= MAX_WAITING + 3 * GENERATION);
        assert_eq!(
            (launches.report(0).0.thread, launches.take_owed().len()),
            (7, 1),
            "only the last copy is missed"
        );
    }
}
