//! Finding the thread and the time at which each piece of work was launched.

use super::{ThreadId, Trace};
use crate::event::Class;
use crate::names::Tree;
use foldhash::HashMap;
use std::cmp::Reverse;

/// A call of a runtime, or a span, that work may name by its id.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub(super) id: u64,
    pub(super) pid: u32,
    pub(super) thread: u32,
    pub(super) start: u64,
}

/// Each launch's place in `pending`, and whether a span with the work's own id is its range.
pub(super) type Launches = Vec<(u32, bool)>;

fn with_id(sorted: &[Caller], id: u64) -> impl Iterator<Item = &Caller> {
    let first = sorted.partition_point(|caller| caller.id < id);
    sorted[first..].iter().take_while(move |caller| caller.id == id)
}

impl Trace {
    /// The spans whose id some work has, by id.
    fn launching_spans(&self) -> Vec<Caller> {
        let launched = self.pending.iter().filter(|one| one.is_launched());
        let mut ids = Vec::from_iter(launched.map(|one| one.correlation).filter(|&id| id != 0));
        ids.sort_unstable();
        let mut found = Vec::new();
        for (&(pid, thread), spans) in &self.threads {
            let named = spans.iter().filter(|span| ids.binary_search(&span.correlation).is_ok());
            found.extend(named.map(|span| Caller {
                id: span.correlation,
                pid,
                thread,
                start: span.start,
            }));
        }
        found.sort_by_key(|caller| caller.id);
        found
    }

    /// Finds each thread's launches, and gives also how much work was launched before the trace began.
    pub(super) fn launches(&mut self) -> (HashMap<ThreadId, Launches>, u64) {
        let (mut calls, spans) = (std::mem::take(&mut self.callers), self.launching_spans());
        calls.sort_unstable_by_key(|caller| (caller.id, caller.start));
        let (mut launches, mut users) = (HashMap::<_, Launches>::default(), HashMap::default());
        // Work whose id several processes have is left for a second round, when other work has shown who uses its device.
        let mut places = Vec::new();
        for round in 0..2 {
            let (all, again) = (0..self.pending.len() as u32, std::mem::take(&mut places));
            for place in all.filter(|_| round == 0).chain(again) {
                let work = &mut self.pending[place as usize];
                if !work.is_launched() || work.correlation == 0 {
                    continue;
                }
                let user =
                    work.pid.or_else(|| *users.get(&work.queue()[0]).filter(|_| round > 0)?);
                let calls = with_id(&calls, work.correlation).map(|caller| (caller, false));
                let all =
                    calls.chain(with_id(&spans, work.correlation).map(|caller| (caller, true)));
                let mut fitting = all.filter(|(caller, _)| {
                    user.is_none_or(|pid| pid == caller.pid)
                        && [0, caller.thread].contains(&work.thread)
                });
                // A runtime's call and the driver's call within it have one id.
                let Some((&Caller { pid, thread, start, .. }, is_span)) = fitting.next() else {
                    continue;
                };
                if fitting.any(|other| other.0.pid != pid) {
                    places.push(place);
                    continue;
                }
                drop(fitting);
                let only = users.entry(work.queue()[0]).or_insert(Some(pid));
                *only = only.filter(|&only| only == pid);
                (work.pid, work.thread, work.launch_ns) = (Some(pid), thread, start);
                launches.entry((pid, thread)).or_default().push((place, is_span));
            }
        }
        self.add_waits(&mut launches);
        (launches, self.settle_earlier(&calls))
    }

    /// Ids rise, so work with a lower id than any call or range of its process was launched before
    /// the trace began. No range of the trace lacks that work. `calls` are by id.
    fn settle_earlier(&mut self, calls: &[Caller]) -> u64 {
        let is_lost = |work: &super::Pending| {
            work.is_launched() && work.correlation != 0 && !work.has_launch()
        };
        if !self.pending.iter().any(is_lost) {
            return 0;
        }
        let mut least = HashMap::default();
        for caller in calls.iter().filter(|caller| caller.id != 0) {
            [Some(caller.pid), None]
                .into_iter()
                .for_each(|pid| _ = least.entry(pid).or_insert(caller.id));
        }
        for (&(pid, _), spans) in &self.threads {
            let first = spans
                .iter()
                .map(|span| span.correlation)
                .filter(|&id| id != 0)
                .min()
                .unwrap_or(u64::MAX);
            [Some(pid), None]
                .into_iter()
                .for_each(|pid| _ = least.entry(pid).and_modify(|id| *id = first.min(*id)));
        }
        let earlier = self
            .pending
            .iter_mut()
            .filter(|work| is_lost(work) && Some(&work.correlation) < least.get(&work.pid));
        earlier.map(|work| work.node = Some(Tree::ROOT)).count() as u64
    }

    /// A wait is its own launch. A wait within another, as the driver's is within the runtime's, is only a call.
    fn add_waits(&mut self, launches: &mut HashMap<ThreadId, Launches>) {
        let waits = self
            .pending
            .iter_mut()
            .zip(0..)
            .filter(|(one, _)| matches!(one.class, Class::Wait | Class::Exchange));
        let mut waits = Vec::from_iter(waits);
        waits.sort_by_key(|(one, _)| (one.pid, one.thread, one.start_ns, Reverse(one.end_ns())));
        let mut last = None;
        for (wait, place) in waits {
            let thread = (wait.pid.unwrap_or(0), wait.thread);
            if last.is_some_and(|(other, end)| other == thread && wait.start_ns < end) {
                wait.class = Class::Call;
            } else {
                (last, wait.launch_ns) = (Some((thread, wait.end_ns())), wait.start_ns);
                launches.entry(thread).or_default().push((place, false));
            }
        }
    }
}
