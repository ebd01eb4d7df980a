//! The longest single calls, each with its place among its path's calls in its process.

use super::{Analysis, Context, Needs};
use crate::event::{Call, Event, Origin};
use crate::names::{FieldList, Names, NodeId, Places};
use crate::select::Place;
use crate::table::{Cell, Placement, Table};
use crate::{Filter, Options, Profile, slot};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// How many slow calls a page lists overall, and for each path.
const ON_PAGE: [usize; 2] = [100, 5];

pub(crate) struct SlowCall {
    pub(crate) node: NodeId,
    duration_ns: u64,
    /// The call's number among its path's calls, from 1, in the order of their starts. None where earlier calls may be missing.
    number: Option<u64>,
    pid: Option<u32>,
    rank: Option<u64>,
    thread: u32,
    fields: FieldList,
    process: usize,
    run: usize,
    /// The start on the process's clock, and on `CLOCK_REALTIME`.
    start: u64,
    real_start: u64,
}

/// One path's calls so far, in the process that gave the latest call.
#[derive(Default)]
struct Arrivals {
    process: usize,
    last_start: u64,
    count: u64,
    /// Whether the calls came in another order than they began in, so that `count` does not give a call's number.
    is_mixed: bool,
    is_shown: Option<bool>,
    /// No shorter call can be among the path's own slowest.
    floor_ns: u64,
}

/// A slow call's start and thread, and how many calls began after the previous slow call, up to and including this call.
type Interval = ((u64, u32), u64);

#[derive(Default)]
pub(crate) struct Kept {
    /// How many calls are kept overall, and how many for each path.
    wanted: usize,
    pub(crate) of_each_path: usize,
    /// False where a page has the slowest calls only as a detail.
    pub(crate) is_asked: bool,
    pub(crate) calls: Vec<SlowCall>,
    /// How many calls were left after the last weeding.
    weeded_to: usize,
    /// No shorter call can be among the slowest overall.
    floor_ns: u64,
    /// By node.
    arrivals: Vec<Arrivals>,
    filter: Filter,
    places: Vec<Place>,
    /// During a second reading: the slow calls of each process and path, in order.
    recount: Option<HashMap<(usize, NodeId), Vec<Interval>>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Slowest {
    /// None if nothing needs the slowest calls.
    #[serde(skip)]
    pub(crate) kept: Option<Box<Kept>>,
}

impl Kept {
    #[inline(always)]
    fn count(&mut self, process: usize, node: NodeId, start: u64) {
        let path = slot(&mut self.arrivals, node.index());
        path.is_mixed |= (process, start) < (path.process, path.last_start);
        path.count = if process == path.process { path.count + 1 } else { 1 };
        (path.process, path.last_start) = (process, start);
    }

    #[inline(always)]
    fn may_be_slow(&self, node: NodeId, ns: u64) -> bool {
        self.arrivals.get(node.index()).is_none_or(|path| {
            let is_long = ns >= self.floor_ns || (self.of_each_path > 0 && ns >= path.floor_ns);
            is_long && path.is_shown != Some(false)
        })
    }

    fn take(&mut self, origin: &Origin, names: &Names, node: NodeId, call: &Call<'_>) {
        self.count(origin.number, node, call.start.1);
        if origin.pass == 0 && self.may_be_slow(node, call.total_ns) {
            self.offer(origin, names, node, call);
        }
    }

    fn pass_by(&mut self, origin: &Origin, node: NodeId, call: &Call<'_>) {
        let Some(paths) = &mut self.recount else {
            return self.count(origin.number, node, call.start.1);
        };
        if let Some(slow) = paths.get_mut(&(origin.number, node)) {
            let next = slow.partition_point(|(key, _)| *key < (call.start.1, call.start.0));
            slow.get_mut(next).into_iter().for_each(|(_, count)| *count += 1);
        }
    }

    #[cold]
    fn offer(&mut self, origin: &Origin, names: &Names, node: NodeId, call: &Call<'_>) {
        let path = &mut self.arrivals[node.index()];
        let is_shown = *path.is_shown.get_or_insert_with(|| {
            self.filter.extend(&mut self.places, &names.tree);
            self.places[node.index()].is_shown() && self.filter.has_label(names.tree.label_of(node))
        });
        let (thread, start) = call.start;
        self.calls.extend(is_shown.then(|| SlowCall {
            node,
            duration_ns: call.total_ns,
            number: (!origin.keeps_last).then_some(path.count),
            pid: origin.pid,
            rank: origin.rank,
            thread,
            fields: names.all_fields(call.fields).to_vec(),
            process: origin.number,
            run: origin.run,
            start,
            real_start: start.wrapping_add(origin.to_real_time),
        }));
        self.weed_if_many();
    }

    fn weed_if_many(&mut self) {
        if self.calls.len() / 2 > self.wanted.max(self.weeded_to).max(self.arrivals.len() / 64) {
            self.weed();
        }
    }

    fn weed(&mut self) {
        self.calls.sort_by_key(|call| (Reverse(call.duration_ns), call.real_start, call.thread));
        let (mut place, mut places) = (0, Vec::<usize>::new());
        self.calls.retain(|call| {
            let in_path = slot(&mut places, call.node.index());
            (place, *in_path) = (place + 1, *in_path + 1);
            if place == self.wanted {
                self.floor_ns = call.duration_ns;
            }
            if *in_path == self.of_each_path {
                slot(&mut self.arrivals, call.node.index()).floor_ns = call.duration_ns;
            }
            place <= self.wanted || *in_path <= self.of_each_path
        });
        self.weeded_to = self.calls.len();
    }

    /// Called once the files have been read. Says whether numbering the calls takes a second reading, in
    /// which every call is skipped, and prepares for that reading.
    pub(crate) fn start_recount(&mut self) -> bool {
        if !self.calls.iter().any(|call| self.arrivals[call.node.index()].is_mixed) {
            return false;
        }
        let paths = self.recount.insert(HashMap::default());
        for SlowCall { process, node, start, thread, .. } in &self.calls {
            paths.entry((*process, *node)).or_default().push(((*start, *thread), 0));
        }
        paths.values_mut().for_each(|slow| slow.sort_unstable());
        true
    }

    fn renumber(&mut self) {
        let Some(mut paths) = self.recount.take() else { return };
        for slow in paths.values_mut() {
            (1..slow.len()).for_each(|index| slow[index].1 += slow[index - 1].1);
        }
        for call in &mut self.calls {
            let slow = &paths[&(call.process, call.node)];
            let place = slow.partition_point(|(key, _)| *key < (call.start, call.thread));
            call.number = call.number.and(Some(slow[place].1));
        }
    }
}

/// A table of these calls.
pub(crate) fn listed<'a>(profile: &Profile, calls: impl Iterator<Item = &'a SlowCall>) -> Table {
    let row = |call: &SlowCall| {
        let tree = &profile.names.tree;
        let start = call.real_start.saturating_sub(profile.analyses.elapsed.start(call.run, 0));
        let cells = vec![
            Cell::path(tree.path(call.node)),
            Cell::Text(tree.label_of(call.node).domain.to_string()),
            Cell::integer(call.duration_ns),
            Cell::integer(start),
            Cell::integer(call.number),
            Cell::integer(call.pid.map(u64::from)),
            Cell::integer(call.rank),
            Cell::integer(u64::from(call.thread)),
            Cell::Fields(call.fields.clone()),
        ];
        (tree.path(call.node).join(" / "), cells)
    };
    Table {
        key: "slowest",
        title: "Slowest calls",
        subject: "range",
        keys: &[
            "path",
            "domain",
            "duration_ns",
            "start_ns",
            "call",
            "pid",
            "rank",
            "thread",
            "fields",
        ],
        headings: &[
            ("duration_ns", "duration"),
            ("start_ns", "start"),
            ("call", "call"),
            ("pid", "pid"),
            ("rank", "rank"),
            ("thread", "thread"),
            ("fields", "fields"),
        ],
        rows: calls.map(row).collect(),
        if_empty: "No call that ended is in the timeline and passes the filters.",
        ..Table::default()
    }
}

impl Analysis for Slowest {
    fn new(options: &Options) -> Self {
        let asked = options.slowest.filter(|_| !options.of_kernels);
        let is_on_page = options.is_for_page && (asked.is_some() || options.slowest.is_none());
        let kept = asked.or(is_on_page.then_some(ON_PAGE[0])).map(|wanted| Kept {
            wanted,
            of_each_path: if is_on_page { ON_PAGE[1] } else { 0 },
            is_asked: asked.is_some(),
            filter: options.filter.clone(),
            ..Kept::default()
        });
        Self { kept: kept.map(Box::new) }
    }

    fn needs(&self) -> Needs {
        if self.kept.is_some() { Needs::SOME_CALLS | Needs::FIELDS } else { Needs::empty() }
    }

    #[inline(always)]
    fn wants_call(&self, node: NodeId, ns: u64) -> bool {
        self.kept.as_ref().is_some_and(|kept| kept.may_be_slow(node, ns))
    }

    #[inline(always)]
    fn on_duration(&mut self, origin: &Origin, node: NodeId, start: (u32, u64), _: u64) {
        if let Some(kept) = &mut self.kept {
            kept.count(origin.number, node, start.1);
        }
    }

    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, Context { origin, names, .. }: &mut Context<'_>) {
        let Some(kept) = &mut self.kept else { return };
        match *event {
            Event::Call(node, call) | Event::SummedCall(node, call) => {
                kept.take(origin, names, node, call)
            }
            Event::SkippedCall(node, call) => kept.pass_by(origin, node, call),
            Event::Done => {
                kept.renumber();
                kept.weed();
            }
            _ => {}
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        let (Some(ours), Some(theirs)) = (&mut self.kept, other.kept) else { return Some(()) };
        for call in theirs.calls {
            ours.calls.push(SlowCall { node: places.node(call.node)?, ..call });
        }
        ours.weed_if_many();
        Some(())
    }

    fn finish(&mut self, _: &Names) {
        self.kept.iter_mut().for_each(|kept| kept.weed());
    }

    fn table(&self, profile: &Profile) -> Option<Table> {
        let kept = self.kept.as_ref()?;
        let placement = if kept.is_asked { Placement::Alone } else { Placement::Nowhere };
        Some(Table { placement, ..listed(profile, kept.calls.iter().take(kept.wanted)) })
    }
}

#[cfg(test)]
mod tests {
    use crate::Options;
    use crate::analyses::testing::{Script, answer, column, merged_with};
    use serde_json::json;

    #[test]
    fn the_longest_of_all_files_keep_their_numbers_in_their_own_process() {
        let options = Options { slowest: Some(3), ..Options::default() };
        let file = |durations: &[u64]| {
            let mut script = Script::new(&options);
            for (ns, start) in durations.iter().zip((0..).step_by(100)) {
                script.call("step", [start, start + ns]);
            }
            script
        };
        let files = [file(&[5, 1, 70, 2, 3, 4, 6, 7, 8, 9, 50]), file(&[1, 60, 10])];
        let slowest = answer(&merged_with(&options, files), "slowest");
        assert_eq!(column(&slowest, "duration_ns"), json!([70, 60, 50]));
        assert_eq!(column(&slowest, "call"), json!([3, 2, 11]));
    }
}
