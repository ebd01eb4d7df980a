//! What each thread is inside, with equal stacks merged over threads and ranks.

use super::{Analysis, Context, Needs};
use crate::event::{Event, Origin};
use crate::names::{NodeId, Places, Tree};
use crate::table::{Cell, Placement, Table};
use crate::{Options, Profile};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::SystemTime;

/// The threads whose innermost open range has one path. The empty path stands for processes with none.
#[derive(Default)]
struct Stack {
    count: u64,
    /// How long the thread that entered first has been in the range.
    age_ns: u64,
    /// Whether some process is not known to run, so that the age is a lower bound.
    has_ended: bool,
    ranks: BTreeSet<u64>,
}

/// The threads of a process that is being read. Times are on `CLOCK_REALTIME`.
#[derive(Default)]
struct Threads {
    /// When each thread's innermost range began, and that range.
    inside: HashMap<u32, (u64, NodeId)>,
    last_seen: u64,
}

#[derive(Default)]
struct Asked {
    reading: HashMap<usize, Threads>,
    merged: HashMap<NodeId, Stack>,
    /// Recordings that may lack their latest records.
    stale: usize,
}

/// None unless the stacks were asked for.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Stacks {
    #[serde(skip)]
    asked: Option<Box<Asked>>,
}

impl Asked {
    fn add(&mut self, node: NodeId, more: Stack) {
        let stack = self.merged.entry(node).or_default();
        (stack.count, stack.age_ns) = (stack.count + more.count, stack.age_ns.max(more.age_ns));
        stack.has_ended |= more.has_ended;
        stack.ranks.extend(more.ranks);
    }

    fn take(&mut self, event: &Event<'_>, origin: &Origin) {
        let threads = self.reading.entry(origin.number).or_default();
        let real = |ns: u64| ns.wrapping_add(origin.to_real_time);
        match *event {
            Event::Alive(ns) => threads.last_seen = threads.last_seen.max(real(ns)),
            Event::Inside { thread, node, ns } => {
                // A child comes after its parent in the tree, also where the clock is too coarse to tell.
                let known = threads.inside.entry(thread).or_insert((real(ns), node));
                *known = (real(ns), node).max(*known);
            }
            Event::End { is_running, is_stale } => {
                let Threads { inside, last_seen } = std::mem::take(threads);
                let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |age| age.as_nanos() as u64);
                let until = if is_running { now } else { last_seen };
                let nowhere = inside.is_empty().then_some((until, Tree::ROOT));
                for (since, node) in inside.into_values().chain(nowhere) {
                    let (age_ns, ranks) =
                        (until.saturating_sub(since), origin.rank.into_iter().collect());
                    self.add(node, Stack { count: 1, age_ns, has_ended: !is_running, ranks });
                }
                self.stale += usize::from(is_stale);
            }
            _ => {}
        }
    }
}

impl Stacks {
    pub(crate) fn staleness(&self) -> Option<String> {
        let count = self.asked.as_ref().map(|asked| asked.stale).filter(|&count| count > 0)?;
        Some(format!(
            "recordings that may lack their latest ranges, so that a thread may have moved on: {count}; \
             record into a local directory with room, such as /tmp"
        ))
    }
}

impl Analysis for Stacks {
    fn new(options: &Options) -> Self {
        Self { asked: options.open.then(Box::default) }
    }

    fn needs(&self) -> Needs {
        if self.asked.is_some() { Needs::LIVENESS } else { Needs::empty() }
    }

    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, context: &mut Context<'_>) {
        if let (Event::Alive(_) | Event::Inside { .. } | Event::End { .. }, Some(asked)) =
            (event, &mut self.asked)
        {
            asked.take(event, context.origin);
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        let (Some(ours), Some(theirs)) = (&mut self.asked, other.asked) else { return Some(()) };
        ours.stale += theirs.stale;
        theirs
            .merged
            .into_iter()
            .try_for_each(|(node, stack)| places.node(node).map(|node| ours.add(node, stack)))
    }

    /// The rarest first, as that is where a hung job has the rank that the others wait for.
    fn table(&self, profile: &Profile) -> Option<Table> {
        let mut stacks = Vec::from_iter(&self.asked.as_ref()?.merged);
        stacks.sort_by_key(|&(node, stack)| (stack.count, Reverse(stack.age_ns), node));
        let is_bound = stacks.iter().any(|&(&node, stack)| node != Tree::ROOT && stack.has_ended);
        let row = |(&node, stack): (&NodeId, &Stack)| {
            let path = profile.names.tree.path(node);
            let (name, age) = match node {
                Tree::ROOT => ("(processes with no open range)".into(), Cell::Blank),
                _ => (path.join(" / "), Cell::bounded(stack.age_ns, !stack.has_ended)),
            };
            let ranks = Cell::Ranks(stack.ranks.iter().copied().collect());
            let (running, count) = (Cell::Flag(!stack.has_ended), Cell::integer(stack.count));
            (name, vec![Cell::path(path), age, running, count, ranks])
        };
        let bound =
            "≥: up to the last record of a process that has ended, or runs on another machine";
        Some(Table {
            key: "stacks",
            placement: Placement::Alone,
            subject: "inside",
            keys: &["path", "age_ns", "running", "count", "ranks"],
            headings: &[("count", "threads"), ("age_ns", "for"), ("ranks", "ranks")],
            rows: stacks.into_iter().map(row).collect(),
            notes: is_bound.then(|| bound.into()).into_iter().chain(self.staleness()).collect(),
            ..Table::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::Options;
    use crate::analyses::testing::{Script, answer, merged_with};
    use crate::event::Event;
    use serde_json::json;

    #[test]
    fn the_innermost_range_counts_and_the_rarest_stack_comes_first() {
        let options = Options { open: true, ..Options::default() };
        let rank = |rank, inner: &str| {
            let mut script = Script::new(&options);
            script.origin.rank = Some(rank);
            for (path, ns) in [(inner, 30 + rank), ("solve", 10)] {
                let node = script.node(path);
                script.emit(Event::Inside { thread: 1, node, ns });
            }
            script.emit(Event::Alive(100));
            script
        };
        let ranks = [rank(0, "solve/wait"), rank(1, "solve/read"), rank(2, "solve/wait")];
        assert_eq!(
            answer(&merged_with(&options, ranks), "stacks"),
            json!([
                {"path": ["solve", "read"], "age_ns": 69, "running": false, "count": 1, "ranks": [1]},
                {"path": ["solve", "wait"], "age_ns": 70, "running": false, "count": 2, "ranks": [0, 2]},
            ])
        );
    }
}
