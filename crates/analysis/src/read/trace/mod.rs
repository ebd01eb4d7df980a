//! A vendor's trace: rows in any order, whose nesting is only implied by time on one thread.
//!
//! Work names the call that launched it by a correlation id. That call's thread and start give the range.

mod launches;
mod nesting;
mod pending;

use super::{Input, Rest};
use crate::analyses::Needs;
use crate::coverage::{Process, UNSEEN_LAUNCHES};
use crate::event::{Class, Event, Launch, Origin, Value, Work};
use crate::feed::Feed;
use crate::names::{FieldList, LabelId, NameId, NodeId, Tree};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use launches::Caller;
use pending::{Extras, Pending};
use rangemark_vocabulary::calls;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Nested,
    /// It may stop on any thread, and is no parent.
    Started,
    Mark,
    /// The file does not say which of the first two it is.
    Unstated,
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) start: u64,
    /// `NEVER` if it did not end.
    pub(super) end: u64,
    /// Work that was launched in it, and in no traced call, may have this id. 0 is none.
    pub(super) correlation: u64,
    pub(super) label: LabelId,
    /// From [`Trace::fields`], or 0.
    pub(super) fields: u32,
    pub(super) shape: Shape,
    /// Its path, once that is known.
    pub(super) node: NodeId,
}

impl Span {
    pub(super) fn new([start, end]: [u64; 2], label: LabelId, shape: Shape) -> Self {
        Self { start, end, correlation: 0, label, fields: 0, shape, node: Tree::ROOT }
    }
}

pub(super) const NEVER: u64 = u64::MAX;

pub(super) struct Trace {
    /// What its processes have in common.
    pub(super) origin: Origin,
    file: PathBuf,
    pub(super) runtime: NameId,
    /// Whether the host waits in the call of each name, if that is known.
    waiting: HashMap<NameId, Option<bool>>,
    pub(super) programs: HashMap<u32, String>,
    /// By pid and thread.
    threads: IndexMap<(u32, u32), Vec<Span>, RandomState>,
    last_thread: usize,
    /// The distinct lists of fields, the empty one first.
    fields: IndexSet<FieldList, RandomState>,
    callers: Vec<Caller>,
    pending: Vec<Pending>,
    extras: Extras,
    /// Kernels' counters, by place in `pending`.
    values: HashMap<usize, Vec<(usize, f64)>>,
    /// A kernel's place in `pending`, by its thread and its ids. Made when a counter first needs it.
    kernels: Option<HashMap<(u32, u64, u64), usize>>,
}

impl Trace {
    pub(super) fn new(runtime: &str, input: &Input, feed: &mut Feed) -> Self {
        let origin = Origin {
            pass: feed.names.passes.insert_full(input.pass.unwrap_or(1)).0,
            pass_number: input.pass,
            run: input.run,
            ..Origin::default()
        };
        Self {
            origin,
            file: input.path.clone(),
            runtime: feed.names.name(runtime),
            waiting: HashMap::default(),
            programs: HashMap::default(),
            threads: IndexMap::default(),
            last_thread: 0,
            fields: [FieldList::new()].into_iter().collect(),
            callers: Vec::new(),
            pending: Vec::new(),
            extras: Extras::default(),
            values: HashMap::default(),
            kernels: None,
        }
    }

    #[inline]
    fn thread(&mut self, key: (u32, u32)) -> &mut Vec<Span> {
        if self.threads.get_index(self.last_thread).is_none_or(|(last, _)| *last != key) {
            let entry = self.threads.entry(key);
            self.last_thread = entry.index();
            entry.or_default();
        }
        &mut self.threads[self.last_thread]
    }

    #[inline]
    pub(super) fn add_span(&mut self, pid: u32, thread: u32, span: Span) {
        self.thread((pid, thread)).push(span);
    }

    /// The number for a span with these fields.
    pub(super) fn fields<'a>(&mut self, given: impl IntoIterator<Item = (&'a str, Value)>) -> u32 {
        let list = given.into_iter().map(|(key, value)| (key.into(), value)).collect();
        self.fields.insert_full(list).0 as u32
    }

    /// Its launch has only the thread, or 0. A call of a runtime needs its pid.
    pub(super) fn add_work(&mut self, pid: Option<u32>, mut work: Work, feed: &mut Feed) {
        if let (Class::Call, Some(pid)) = (work.class, pid) {
            let (id, thread, start) = (work.correlation, work.launch.thread, work.start_ns);
            self.thread((pid, thread));
            self.callers.push(Caller { id, pid, thread, start });
            let waits = || calls::waits(&feed.names.work[work.name as usize]);
            if *self.waiting.entry(work.name).or_insert_with(waits) == Some(true) {
                work.class = Class::Wait;
            } else if !feed.needs.contains(Needs::TIMES) {
                // Where only its sum is wanted, nothing needs to be kept of it.
                return feed.emit(&self.origin, Event::Work(&work));
            }
        }
        let fresh = Pending::new(pid, &work, &mut self.extras);
        let kernels = self.kernels.as_mut().filter(|_| work.class == Class::Kernel);
        let place =
            kernels.map(|all| *all.entry(fresh.key(&self.extras)).or_insert(self.pending.len()));
        match place.and_then(|place| self.pending.get_mut(place)) {
            Some(known) if known.is_implied => *known = fresh.in_process(known.pid),
            _ => self.pending.push(fresh),
        }
    }

    /// One counter of a kernel, which may have a row of its own too.
    pub(super) fn add_value(&mut self, pid: u32, work: Work, column: usize, value: f64) {
        let kernels = self.kernels.get_or_insert_with(|| {
            let earlier = self.pending.iter().enumerate().rev();
            let kernels = earlier.filter(|(_, one)| one.class == Class::Kernel);
            kernels.map(|(place, one)| (one.key(&self.extras), place)).collect()
        });
        let mut fresh = Pending::new(Some(pid), &work, &mut self.extras);
        let place = *kernels.entry(fresh.key(&self.extras)).or_insert(self.pending.len());
        if place == self.pending.len() {
            fresh.is_implied = true;
            self.pending.push(fresh);
        }
        // Older releases of rocprofv3 write one row for each instance.
        let values = self.values.entry(place).or_default();
        match values.iter_mut().find(|(other, _)| *other == column) {
            Some((_, sum)) => *sum += value,
            None => values.push((column, value)),
        }
    }

    /// Gives its calls and its work.
    pub(super) fn finish(mut self, feed: &mut Feed) -> Rest {
        let spans = self.threads.values().flatten().flat_map(|span| [span.start, span.end]);
        let work = self.pending.iter().filter(|one| one.is_timed());
        let times = spans.chain(work.flat_map(|one| [one.start_ns, one.end_ns()]));
        let times = times.chain(self.callers.iter().map(|caller| caller.start));
        let times = times.filter(|&time| time != NEVER);
        for time in [times.clone().min(), times.max()].into_iter().flatten() {
            feed.emit(&self.origin, Event::Alive(time));
        }
        let mut launches = self.launches();
        let pids = self.threads.keys().map(|&(pid, _)| pid);
        let first_pid = pids.chain(self.pending.iter().filter_map(|pending| pending.pid)).next();
        self.origin.has_gpu = !self.pending.is_empty();
        let mut origins = IndexMap::<Option<u32>, Origin>::new();
        let (common, programs) = (self.origin.clone(), std::mem::take(&mut self.programs));
        let mut origin_of = |pid: Option<u32>, feed: &mut Feed| {
            let program = || pid.and_then(|pid| programs.get(&pid).cloned()).unwrap_or_default();
            let new = || Origin {
                number: feed.names.next_process(),
                pid,
                program: program(),
                ..common.clone()
            };
            origins.entry(pid).or_insert_with(new).clone()
        };
        let has_ranges = self.threads.values().any(|spans| !spans.is_empty());
        let mut launchers = Vec::new();
        for ((pid, thread), mut spans) in std::mem::take(&mut self.threads) {
            let (origin, launches) = (origin_of(Some(pid), feed), launches.remove(&(pid, thread)));
            let has_launches = launches.is_some();
            self.replay(&origin, thread, &mut spans, launches.unwrap_or_default(), feed);
            launchers.extend(has_launches.then_some((origin, thread, spans)));
        }
        let has_work = self.pending.iter().any(Pending::is_launched);
        feed.coverage.lacks_waits |= has_work && self.waiting.values().all(Option::is_none);
        let mut places = 0..;
        for same in self.pending.chunk_by(|a, b| a.pid == b.pid) {
            let origin = origin_of(same[0].pid.or(first_pid), feed);
            for (pending, place) in same.iter().zip(&mut places) {
                let work = &pending.work(self.runtime, &origin, &self.extras);
                let is_lost = work.is_launched() && work.launch.node.is_none();
                if is_lost && has_ranges && !feed.names.is_migration(work) {
                    feed.coverage.gaps.insert(UNSEEN_LAUNCHES.into());
                }
                feed.emit(&origin, Event::Work(work));
                if let Some(values) = self.values.get(&place) {
                    let (kernel, ids) = (Some(work.name), [work.correlation, work.details[8]]);
                    let launch =
                        Launch { ns: work.launch.ns.or(Some(work.start_ns)), ..work.launch };
                    feed.emit(&origin, Event::Values { launch, kernel, ids, values });
                }
            }
        }
        let file = self.file;
        Box::new(move |feed| {
            for (origin, thread, spans) in launchers {
                if feed.needs.contains(Needs::POSITIONS) {
                    nesting::give_positions(&origin, thread, &spans, feed);
                }
            }
            for origin in origins.into_values() {
                feed.emit(&origin, Event::End { is_running: false, is_stale: false });
                feed.coverage.processes.push(Process::of(origin, None, &file));
            }
            Ok(())
        })
    }
}
