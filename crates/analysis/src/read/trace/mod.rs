//! A vendor's trace: rows in any order, whose nesting is only implied by time on one thread.
//!
//! Work names the call that launched it by a correlation id. That call's thread and start give the range.

mod autograd;
mod impossible;
mod launches;
mod nesting;
mod pending;

use super::{Input, Rest};
use crate::analyses::Needs;
use crate::coverage::{Anomaly, Process, UNSEEN_LAUNCHES};
use crate::event::{Class, Event, Launch, Number, Origin, Value, Work};
use crate::feed::Feed;
use crate::names::{FieldList, LabelId, NameId, NodeId, Tree};
use crate::select::step_of;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use launches::Caller;
use pending::{Extras, Pending};
use rangemark_vocabulary::calls::{self, Waiting};
use std::cmp::Reverse;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Nested,
    /// The range may stop on any thread, and is no parent.
    Started,
    Mark,
    /// The file does not say whether the range is `Nested` or `Started`.
    Unstated,
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) start: u64,
    /// `NEVER` if it did not end.
    pub(super) end: u64,
    /// Work that was launched in the span, and in no traced call, may have this id. 0 is none.
    pub(super) correlation: u64,
    pub(super) label: LabelId,
    /// From [`Trace::fields`], or 0.
    pub(super) fields: u32,
    pub(super) shape: Shape,
    /// Whether the span is an operator that ran while autograd was recording.
    pub(super) is_forward: bool,
    /// The span's path, once that is known.
    pub(super) node: NodeId,
}

/// A range's label, and the fields that its name holds.
#[derive(Clone, Copy)]
pub(super) struct Name {
    pub(super) label: LabelId,
    fields: u32,
}

impl Span {
    pub(super) fn new([start, end]: [u64; 2], Name { label, fields }: Name, shape: Shape) -> Self {
        Self {
            start,
            end,
            correlation: 0,
            label,
            fields,
            shape,
            is_forward: false,
            node: Tree::ROOT,
        }
    }

    /// Replaces the fields, unless `fields` is 0.
    pub(super) fn with_fields(self, fields: u32) -> Self {
        if fields == 0 { self } else { Self { fields, ..self } }
    }

    /// Gives the span an id from its place in the file, which no work has. Of two equal ranges the earlier is then outside.
    pub(super) fn numbered(self, place: u64) -> Self {
        Self { correlation: place | 1 << 63, ..self }
    }
}

pub(super) const NEVER: u64 = u64::MAX;
/// The pid for a file that gives none.
pub(super) const NO_PID: u32 = u32::MAX;

/// A pid, and a thread of that process.
pub(super) type ThreadId = (u32, u32);

/// How much of a device's memory was in use after a thread had allocated or freed some.
pub(super) struct Allocated {
    pub(super) thread: ThreadId,
    pub(super) ns: u64,
    /// The device's kind and number.
    pub(super) device: (&'static str, Option<u64>),
    pub(super) bytes: u64,
    pub(super) reserved: Option<u64>,
}

/// What `make` gives for each distinct name.
#[inline]
pub(super) fn cached<T: Copy>(
    cache: &mut HashMap<Box<[u8]>, T>,
    name: &[u8],
    make: impl FnOnce(&str) -> T,
) -> T {
    let known = cache.get(name).copied();
    known.unwrap_or_else(|| {
        *cache.entry(name.into()).or_insert(make(&String::from_utf8_lossy(name)))
    })
}

pub(super) struct Trace {
    /// What the trace's processes have in common.
    pub(super) origin: Origin,
    file: PathBuf,
    pub(super) runtime: NameId,
    /// Whether the host waits in the call of each name, if that is known.
    waiting: HashMap<NameId, Option<Waiting>>,
    /// Whether a queue is a stream, whose kernels run in turn.
    pub(super) has_streams: bool,
    /// By how much the file's rounding can move the end of a range.
    pub(super) rounding_ns: u64,
    /// The threads that the file names as autograd's.
    pub(super) autograd_threads: HashSet<ThreadId>,
    pub(super) flows: HashMap<u64, autograd::Flow>,
    allocated: Vec<Allocated>,
    pub(super) programs: HashMap<u32, String>,
    threads: IndexMap<ThreadId, Vec<Span>, RandomState>,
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
            has_streams: false,
            rounding_ns: 0,
            autograd_threads: HashSet::default(),
            flows: HashMap::default(),
            allocated: Vec::new(),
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
    fn thread(&mut self, key: ThreadId) -> &mut Vec<Span> {
        if self.threads.get_index(self.last_thread).is_none_or(|(last, _)| *last != key) {
            let entry = self.threads.entry(key);
            self.last_thread = entry.index();
            entry.or_default();
        }
        &mut self.threads[self.last_thread]
    }

    #[inline]
    pub(super) fn add_span(&mut self, thread: ThreadId, span: Span) {
        self.thread(thread).push(span);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.threads.is_empty() && self.pending.is_empty()
    }

    pub(super) fn name(&mut self, domain: &str, name: &str, feed: &mut Feed) -> Name {
        let step = step_of(name).map(|step| ("step", Value::Number(Number::Integer(step.into()))));
        step.iter().for_each(|(key, _)| feed.names.note_field(key));
        Name {
            label: feed.names.tree.label(domain, name),
            fields: step.map_or(0, |step| self.fields([step])),
        }
    }

    /// Keeps only each device's peak, unless a selection may leave the peak out.
    pub(super) fn add_allocated(&mut self, fresh: Allocated, feed: &Feed) {
        let mut known = self.allocated.iter_mut().take_while(|_| feed.gate.is_none());
        match known.find(|its| (its.device, its.thread.0) == (fresh.device, fresh.thread.0)) {
            Some(peak) if (fresh.bytes, Reverse(fresh.ns)) > (peak.bytes, Reverse(peak.ns)) => {
                *peak = fresh
            }
            Some(_) => {}
            None => self.allocated.push(fresh),
        }
    }

    /// The number for a span with these fields.
    pub(super) fn fields<'a>(&mut self, given: impl IntoIterator<Item = (&'a str, Value)>) -> u32 {
        let list = given.into_iter().map(|(key, value)| (key.into(), value)).collect();
        self.fields.insert_full(list).0 as u32
    }

    /// The work's launch has only the thread, or 0. A call of a runtime needs its pid.
    pub(super) fn add_work(&mut self, pid: Option<u32>, mut work: Work, feed: &mut Feed) {
        if let (Class::Call, Some(pid)) = (work.class, pid) {
            let (id, thread, start) = (work.correlation, work.launch.thread, work.start_ns);
            self.thread((pid, thread));
            self.callers.push(Caller { id, pid, thread, start });
            let waits = || calls::waits(&feed.names.work[work.name as usize]);
            let waiting = *self.waiting.entry(work.name).or_insert_with(waits);
            if waiting.is_some_and(|waiting| waiting.did(work.ns.unwrap_or(0))) {
                work.class = Class::Wait;
            } else if !feed.needs.contains(Needs::TIMES) {
                // Where only the sum of calls is wanted, the call need not be kept.
                return feed.emit(&self.origin, Event::Work(&work));
            }
        }
        if let (Class::Exchange, Some(pid)) = (work.class, pid) {
            self.thread((pid, work.launch.thread));
            self.origin.has_mpi |= feed.names.is_mpi(&work);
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
    pub(super) fn add_value(&mut self, pid: Option<u32>, work: Work, column: usize, value: f64) {
        let kernels = self.kernels.get_or_insert_with(|| {
            let earlier = self.pending.iter().enumerate().rev();
            let kernels = earlier.filter(|(_, one)| one.class == Class::Kernel);
            kernels.map(|(place, one)| (one.key(&self.extras), place)).collect()
        });
        let mut fresh = Pending::new(pid, &work, &mut self.extras);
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

    /// Gives the trace's calls, its work and what follows from them.
    pub(super) fn finish(mut self, feed: &mut Feed) -> Rest {
        let calls = self.callers.iter().map(|caller| caller.start).minmax().into_option();
        let (mut launches, earlier) = self.launches();
        feed.coverage
            .count(Anomaly::EarlierLaunch, if self.origin.pass == 0 { earlier } else { 0 });
        feed.coverage.count(Anomaly::ImpossibleTime, self.weed_times());
        let spans = self.threads.values().flatten().flat_map(|span| [span.start, span.end]);
        let work = self.pending.iter().filter(|one| one.is_timed());
        let times = spans.chain(work.flat_map(|one| [one.start_ns, one.end_ns()]));
        let times = times.chain(calls.into_iter().flat_map(<[_; 2]>::from));
        for time in times
            .filter(|&time| time != NEVER)
            .minmax()
            .into_option()
            .into_iter()
            .flat_map(<[_; 2]>::from)
        {
            feed.emit(&self.origin, Event::Alive(time));
        }
        let origins = self.origins(feed);
        // Of two spans that are equally long, the outer span got its id first.
        let order = |span: &Span| (span.start, Reverse(span.end), span.correlation);
        self.threads.values_mut().for_each(|spans| spans.sort_unstable_by_key(order));
        let callers = self.autograd_callers(&launches, &feed.names.tree);
        let (mut threads, launchers) =
            (std::mem::take(&mut self.threads), HashSet::from_iter(launches.keys().copied()));
        for id in threads.keys().copied().sorted_by_key(|id| callers.contains_key(id)) {
            let mut spans = std::mem::take(&mut threads[&id]);
            let caller = callers.get(&id).map_or(&mut [][..], |&place| &mut threads[place]);
            self.replay(
                (&origins[&Some(id.0)], id.1),
                [&mut spans, caller],
                launches.remove(&id).unwrap_or_default(),
                feed,
            );
            threads[&id] = spans;
        }
        self.threads = threads;
        self.give_work(&origins, feed);
        self.give_backward_passes(|pid| origins.get(&Some(pid)).cloned(), feed);
        let Self { file, threads, mut allocated, .. } = self;
        Box::new(move |feed| {
            let positions = |id: &ThreadId| {
                let spans = [threads.get(id), callers.get(id).map(|&place| &threads[place])];
                nesting::all_positions(spans.map(|spans| spans.map_or(&[][..], |spans| spans)))
            };
            for id @ &(pid, thread) in threads.keys().filter(|id| launchers.contains(id)) {
                if feed.needs.contains(Needs::POSITIONS) {
                    let origin = &origins[&Some(pid)];
                    positions(id).for_each(|(ns, node)| {
                        feed.emit(origin, Event::Position { thread, node, ns })
                    });
                }
            }
            allocated.sort_by_key(|its| its.ns);
            let mut cursors = HashMap::default();
            for Allocated {
                thread: id @ (pid, thread),
                ns,
                device: (kind, number),
                bytes,
                reserved,
            } in allocated
            {
                let node = cursors
                    .entry(id)
                    .or_insert_with(|| nesting::Cursor::new(positions(&id)))
                    .at(ns);
                let place = Launch { node: Some(node), thread, ns: Some(ns) };
                let device = &number.map_or(kind.into(), |number| format!("{kind}:{number}"));
                let origin = origins.get(&Some(pid)).filter(|origin| origin.pass == 0);
                origin.inspect(|origin| {
                    feed.emit(origin, Event::Allocated { place, device, bytes, reserved })
                });
            }
            for origin in origins.into_values() {
                feed.emit(&origin, Event::End { is_running: false, is_stale: false });
                feed.coverage.processes.push(Process::of(origin, None, &file));
            }
            Ok(())
        })
    }

    /// The origins by pid. Work whose process is not known belongs to the first process.
    fn origins(&mut self, feed: &mut Feed) -> IndexMap<Option<u32>, Origin> {
        self.origin.has_gpu = self.pending.iter().any(|one| one.class != Class::Exchange);
        let pids = self.threads.keys().map(|&(pid, _)| pid);
        let mut pids = IndexSet::<_>::from_iter(
            pids.chain(self.pending.iter().filter_map(|work| work.pid).dedup()).map(Some),
        );
        pids.extend((pids.is_empty() && self.origin.has_gpu).then_some(None));
        let origin = |pid: Option<u32>| Origin {
            number: feed.names.next_process(),
            pid: pid.filter(|&pid| pid != NO_PID),
            program: pid.and_then(|pid| self.programs.remove(&pid)).unwrap_or_default(),
            ..self.origin.clone()
        };
        pids.iter().copied().zip(pids.iter().copied().map(origin)).collect()
    }

    fn give_work(&self, origins: &IndexMap<Option<u32>, Origin>, feed: &mut Feed) {
        let has_ranges = self.threads.values().any(|spans| !spans.is_empty());
        let has_work = self.pending.iter().any(Pending::is_launched);
        feed.coverage.lacks_waits |= has_work && self.waiting.values().all(Option::is_none);
        let mut places = 0..;
        for same in self.pending.chunk_by(|a, b| a.pid == b.pid) {
            let origin = origins.get(&same[0].pid).unwrap_or(&origins[0]);
            for (pending, place) in same.iter().zip(&mut places) {
                let work = &pending.work(self.runtime, origin, &self.extras);
                let is_lost = work.is_launched() && work.launch.node.is_none();
                if is_lost && has_ranges && !feed.names.is_migration(work) {
                    feed.coverage.gaps.insert(UNSEEN_LAUNCHES.into());
                }
                feed.emit(origin, Event::Work(work));
                if let Some(values) = self.values.get(&place) {
                    let (kernel, ids) =
                        (Some((work.name, work.ns)), [work.correlation, work.details[8]]);
                    let launch =
                        Launch { ns: work.launch.ns.or(Some(work.start_ns)), ..work.launch };
                    feed.emit(origin, Event::Values { launch, kernel, ids, values });
                }
            }
        }
    }
}
