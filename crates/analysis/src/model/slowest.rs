//! The longest single calls, each with its place among its path's calls in its process.

use super::filter::Place;
use super::gpu::slot;
use super::{Call, FieldList, NodeId, Profile};
use foldhash::HashMap;
use std::cmp::Reverse;

pub(crate) struct SlowCall {
    pub(crate) node: NodeId,
    pub(crate) duration_ns: u64,
    /// From 1, in the order of their starts.
    pub(crate) number: u64,
    /// False where earlier calls may be missing.
    pub(crate) is_numbered: bool,
    pub(crate) pid: Option<u32>,
    pub(crate) rank: Option<u64>,
    pub(crate) thread: u32,
    pub(crate) fields: FieldList,
    process: usize,
    run: usize,
    /// On the process's clock, and on `CLOCK_REALTIME`.
    start: u64,
    real_start: u64,
}

/// One path's calls so far, in the process that gave the last.
#[derive(Default)]
struct Arrivals {
    process: usize,
    last_start: u64,
    count: u64,
    /// Whether they came in another order than they began in, so that the count is no number.
    is_mixed: bool,
    is_shown: Option<bool>,
    /// No shorter call can be among the path's own slowest.
    floor_ns: u64,
}

impl Arrivals {
    #[inline(always)]
    fn add(&mut self, process: usize, start: u64) {
        self.is_mixed |= (process, start) < (self.process, self.last_start);
        self.count = if process == self.process { self.count + 1 } else { 1 };
        (self.process, self.last_start) = (process, start);
    }
}

#[derive(Default)]
pub(crate) struct Slowest {
    /// So many are kept of all calls, and so many of each path's.
    pub(crate) wanted: usize,
    pub(crate) of_each_path: usize,
    /// False where a page has them only as a detail.
    pub(crate) is_asked: bool,
    pub(crate) calls: Vec<SlowCall>,
    /// How many were kept when they were last weeded.
    kept: usize,
    /// No shorter call can be among them.
    floor_ns: u64,
    /// By node.
    arrivals: Vec<Arrivals>,
    places: Vec<Place>,
}

/// By process and path: the start and thread of each slow call in order, and how many calls began
/// after the one before it, up to itself.
pub(crate) struct Recount(HashMap<(usize, NodeId), Vec<Interval>>);
type Interval = ((u64, u32), u64);

impl Recount {
    pub(super) fn note(&mut self, node: NodeId, call: &Call<'_>) {
        if let Some(slow) = self.0.get_mut(&(call.origin.number, node)) {
            let next = slow.partition_point(|(key, _)| *key < (call.start.1, call.start.0));
            slow.get_mut(next).into_iter().for_each(|(_, count)| *count += 1);
        }
    }
}

impl Slowest {
    /// None if there is no use for any.
    pub(crate) fn new(asked: Option<usize>, is_for_page: bool) -> Option<Self> {
        let (wanted, of_each_path) =
            (asked.or(is_for_page.then_some(100))?, if is_for_page { 5 } else { 0 });
        Some(Self { wanted, of_each_path, is_asked: asked.is_some(), ..Self::default() })
    }

    /// Counts a call, also one that is left out. Says whether it may be among the slowest.
    #[inline(always)]
    pub(super) fn count(&mut self, node: NodeId, call: &Call<'_>) -> bool {
        let (path, may_be_slow) = self.judge(node, call.total_ns);
        path.add(call.origin.number, call.start.1);
        may_be_slow && call.origin.pass == 0
    }

    /// Counts a call only if it is not among the slowest, and says whether it did.
    #[inline(always)]
    pub(crate) fn pass_over(&mut self, node: NodeId, process: usize, start: u64, ns: u64) -> bool {
        let (path, may_be_slow) = self.judge(node, ns);
        if !may_be_slow {
            path.add(process, start);
        }
        !may_be_slow
    }

    /// A path's calls so far, and whether one of `ns` may be among the slowest.
    #[inline(always)]
    fn judge(&mut self, node: NodeId, ns: u64) -> (&mut Arrivals, bool) {
        if self.arrivals.len() <= node.index() {
            slot(&mut self.arrivals, node.index());
        }
        let path = &mut self.arrivals[node.index()];
        let floor_ns =
            if self.of_each_path > 0 { self.floor_ns.min(path.floor_ns) } else { self.floor_ns };
        let may_be_slow = ns >= floor_ns && path.is_shown != Some(false);
        (path, may_be_slow)
    }

    fn keep_the_longest(&mut self) {
        self.calls.sort_by_key(|call| (Reverse(call.duration_ns), call.real_start, call.thread));
        let (mut place, mut places) = (0, vec![0; self.arrivals.len()]);
        self.calls.retain(|call| {
            let (path, in_path) =
                (&mut self.arrivals[call.node.0 as usize], &mut places[call.node.0 as usize]);
            (place, *in_path) = (place + 1, *in_path + 1);
            if place == self.wanted {
                self.floor_ns = call.duration_ns;
            }
            if *in_path == self.of_each_path {
                path.floor_ns = call.duration_ns;
            }
            place <= self.wanted || *in_path <= self.of_each_path
        });
        self.kept = self.calls.len();
    }

    /// Once the reading has ended. Gives what another has to count, if the numbers are not known.
    pub(crate) fn conclude(&mut self) -> Option<Recount> {
        self.keep_the_longest();
        self.calls.iter().find(|call| self.arrivals[call.node.0 as usize].is_mixed)?;
        let mut paths = HashMap::<_, Vec<_>>::default();
        for call in &self.calls {
            paths
                .entry((call.process, call.node))
                .or_default()
                .push(((call.start, call.thread), 0));
        }
        paths.values_mut().for_each(|slow| slow.sort_unstable());
        Some(Recount(paths))
    }

    pub(crate) fn renumber(&mut self, Recount(mut paths): Recount) {
        for slow in paths.values_mut() {
            (1..slow.len()).for_each(|index| slow[index].1 += slow[index - 1].1);
        }
        for call in &mut self.calls {
            let slow = &paths[&(call.process, call.node)];
            call.number = slow[slow.partition_point(|(key, _)| *key < (call.start, call.thread))].1;
        }
    }
}

impl Profile {
    #[cold]
    pub(super) fn offer_as_slow(&mut self, node: NodeId, call: &Call<'_>) {
        let fields = self.all_fields(call.fields).to_vec();
        let Some(slowest) = &mut self.slowest else { return };
        let path = &mut slowest.arrivals[node.0 as usize];
        let is_shown = *path.is_shown.get_or_insert_with(|| {
            self.filter.extend(&mut slowest.places, &self.tree);
            slowest.places[node.0 as usize].is_shown()
                && self.filter.has_label(self.tree.label_of(node))
        });
        let (origin, (thread, start)) = (call.origin, call.start);
        slowest.calls.extend(is_shown.then(|| SlowCall {
            node,
            duration_ns: call.total_ns,
            number: path.count,
            is_numbered: !origin.keeps_last,
            pid: origin.pid,
            rank: origin.rank,
            thread,
            fields,
            process: origin.number,
            run: origin.run,
            start,
            real_start: start.wrapping_add(origin.to_real_time),
        }));
        if slowest.calls.len() / 2
            > slowest.wanted.max(slowest.kept).max(slowest.arrivals.len() / 64)
        {
            slowest.keep_the_longest();
        }
    }

    /// How long after its run's start a call began.
    pub(crate) fn start_of(&self, call: &SlowCall) -> u64 {
        call.real_start.saturating_sub(self.elapsed.start(call.run, 0))
    }
}
