//! Which code kept a device idle: the host's part of each gap goes to the paths that the launching
//! thread was in during the gap.

use super::budget::Intervals;
use super::{Analysis, Context, Needs};
use crate::event::{Event, Launch};
use crate::names::{NodeId, Places, Tree};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// The times at which a device waited for one thread to launch work, on that thread's clock.
pub(crate) struct Gaps {
    pub(crate) process: usize,
    pub(crate) thread: u32,
    /// Whether these gaps are before the process's first work or after its last, which is in no budget.
    pub(crate) is_outside_span: bool,
    pub(crate) intervals: Intervals,
}

struct Cursor {
    is_outside_span: bool,
    /// What is left of the gap that is due next.
    next: Option<[u64; 2]>,
    later: Intervals,
}

impl Cursor {
    /// Takes out the time before `ns`, from at most `gaps` gaps. Gives the start and the sum of the time taken out.
    fn take_until(&mut self, ns: u64, gaps: usize) -> Option<(u64, u64)> {
        let (first, mut sum) = (self.next.filter(|&[from, _]| from < ns)?[0], 0u64);
        for _ in 0..gaps {
            let Some([from, until]) = self.next.filter(|&[from, _]| from < ns) else { break };
            sum = sum.saturating_add(until.min(ns) - from);
            self.next = if until > ns { Some([ns, until]) } else { self.later.next() };
        }
        Some((first, sum))
    }
}

struct Thread {
    node: NodeId,
    /// When the thread's next gap begins.
    due: u64,
    /// One for each device.
    cursors: Vec<Cursor>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Idle {
    /// Each path's own time before its process's first work and after its last.
    pub(crate) outside_span_ns: HashMap<NodeId, u64>,
    /// The threads that have gaps, by process and thread.
    #[serde(skip)]
    threads: IndexMap<(usize, u32), Thread, RandomState>,
    #[serde(skip)]
    last_thread: usize,
    #[serde(skip)]
    has_each_gap: bool,
}

impl Idle {
    fn add(&mut self, gaps: &Gaps) {
        let fresh = Thread { node: Tree::ROOT, due: 0, cursors: Vec::new() };
        let (mut later, is_outside_span) = (gaps.intervals.clone(), gaps.is_outside_span);
        let thread = self.threads.entry((gaps.process, gaps.thread)).or_insert(fresh);
        thread.cursors.push(Cursor { is_outside_span, next: later.next(), later });
    }

    /// Charges the gaps before `until` to the path that the thread has been in.
    fn charge(&mut self, place: usize, until: u64, derived: &mut Vec<Event<'static>>) {
        let Some((&(_, id), thread)) = self.threads.get_index_mut(place) else { return };
        thread.due = u64::MAX;
        let gaps = if self.has_each_gap { 1 } else { usize::MAX };
        for cursor in &mut thread.cursors {
            while let Some((from, ns)) = cursor.take_until(until, gaps) {
                let place = Launch { node: Some(thread.node), thread: id, ns: Some(from) };
                if !cursor.is_outside_span {
                    derived.push(Event::Idle { place, ns });
                } else if thread.node != Tree::ROOT && until < u64::MAX {
                    // The time after a thread's last position has no end.
                    crate::add(self.outside_span_ns.entry(thread.node).or_default(), ns);
                }
            }
            thread.due = thread.due.min(cursor.next.map_or(u64::MAX, |[from, _]| from));
        }
    }

    #[inline(always)]
    fn move_to(&mut self, context: &mut Context<'_>, thread: u32, node: NodeId, ns: u64) {
        let key = (context.origin.number, thread);
        if self.threads.get_index(self.last_thread).is_none_or(|(last, _)| *last != key) {
            let Some(place) = self.threads.get_index_of(&key) else { return };
            self.last_thread = place;
        }
        if ns > self.threads[self.last_thread].due {
            self.charge(self.last_thread, ns, context.derived);
        }
        self.threads[self.last_thread].node = node;
    }

    fn end(&mut self, context: &mut Context<'_>) {
        for place in 0..self.threads.len() {
            if self.threads.get_index(place).is_some_and(|(key, _)| key.0 == context.origin.number)
            {
                self.charge(place, u64::MAX, context.derived);
            }
        }
        self.threads.retain(|&(process, _), _| process != context.origin.number);
    }
}

impl Analysis for Idle {
    fn new(options: &crate::Options) -> Self {
        Self { has_each_gap: options.has_each_gap, ..Self::default() }
    }

    fn needs(&self) -> Needs {
        if self.threads.is_empty() { Needs::empty() } else { Needs::POSITIONS }
    }

    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, context: &mut Context<'_>) {
        match *event {
            Event::Gaps(ref gaps) => self.add(gaps),
            Event::Position { thread, node, ns } => self.move_to(context, thread, node, ns),
            Event::End { .. } => self.end(context),
            _ => {}
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        for (node, ns) in other.outside_span_ns {
            crate::add(self.outside_span_ns.entry(places.node(node)?).or_default(), ns);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use crate::analyses::testing::{Script, merged, report};
    use crate::event::{Event, Work};
    use serde_json::{Value, json};

    fn idle(row: &Value) -> Value {
        json!([row["path"], row["gpu"]["idle_ns"], row["gpu"]["idle_self_ns"]])
    }

    #[test]
    fn the_hosts_part_of_a_gap_is_divided_among_the_paths_that_its_thread_went_through() {
        let mut script = Script::default();
        script.launch("step", "gemm", 8, [10, 20]);
        script.launch("step", "gemm", 95, [100, 110]);
        script.walk(&[
            (5, "step"),
            (30, "step/load"),
            (70, "step"),
            (80, ""),
            (90, "step"),
            (99, ""),
        ]);
        let report = report(&merged([script]));
        let rows = report["ranges"].as_array().unwrap().iter().chain([&report["outside"]]);
        assert_eq!(
            Value::from_iter(rows.map(idle)),
            json!([[["step"], 65, 25], [["step", "load"], 40, 40], [null, 10, 10]])
        );
    }

    #[test]
    fn a_thread_that_keeps_two_devices_waiting_is_charged_for_both() {
        let mut script = Script::default();
        for (device, at, times) in
            [(0, 0, [0, 10]), (1, 0, [0, 30]), (0, 50, [50, 51]), (1, 60, [60, 61])]
        {
            let work = Work { device, ..script.launched("step", "gemm", at, times) };
            script.emit(Event::Work(&work));
        }
        script.walk(&[(0, "step"), (70, "")]);
        assert_eq!(idle(&report(&merged([script]))["ranges"][0]), json!([["step"], 70, 70]));
    }

    #[test]
    fn time_before_the_first_launch_and_after_the_last_work_is_kept_apart() {
        let mut script = Script::default();
        script.launch("run", "gemm", 100, [105, 120]);
        script.walk(&[(10, "compile"), (90, "run"), (125, "")]);
        let nodes = ["compile", "run"].map(|path| script.node(path));
        assert_eq!(nodes.map(|node| script.feed.analyses.idle.outside_span_ns[&node]), [80, 15]);
    }
}
