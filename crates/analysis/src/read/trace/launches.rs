//! Finding the thread and the time at which each piece of work was launched.

use super::Trace;
use crate::event::Class;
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

    /// By pid and thread.
    pub(super) fn launches(&mut self) -> HashMap<(u32, u32), Launches> {
        let (mut calls, spans) = (std::mem::take(&mut self.callers), self.launching_spans());
        calls.sort_unstable_by_key(|caller| (caller.id, caller.start));
        let mut launches = HashMap::<_, Launches>::default();
        for (work, place) in self.pending.iter_mut().zip(0..) {
            if !work.is_launched() || work.correlation == 0 {
                continue;
            }
            let calls = with_id(&calls, work.correlation).map(|caller| (caller, false));
            let all = calls.chain(with_id(&spans, work.correlation).map(|caller| (caller, true)));
            let mut fitting = all.filter(|(caller, _)| {
                work.pid.is_none_or(|pid| pid == caller.pid)
                    && [0, caller.thread].contains(&work.thread)
            });
            // A runtime's call and the driver's within it have one id. Two processes' make it ambiguous.
            let only =
                fitting.next().filter(|first| fitting.all(|other| other.0.pid == first.0.pid));
            drop(fitting);
            if let Some((&Caller { pid, thread, start, .. }, is_span)) = only {
                (work.pid, work.thread, work.launch_ns) = (Some(pid), thread, start);
                launches.entry((pid, thread)).or_default().push((place, is_span));
            }
        }
        self.add_waits(&mut launches);
        launches
    }

    /// A wait is its own launch. One within another, as the driver's is within the runtime's, is only a call.
    fn add_waits(&mut self, launches: &mut HashMap<(u32, u32), Launches>) {
        let waits = self.pending.iter_mut().zip(0..).filter(|(one, _)| one.class == Class::Wait);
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
