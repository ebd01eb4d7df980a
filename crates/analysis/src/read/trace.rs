//! A vendor's trace: rows in any order, whose nesting is only implied by time on one thread.
//!
//! Work names the call that launched it by a correlation id. That call's thread and start give the range.

use crate::Profile;
use crate::model::{
    Call, Class, Event, Fields, GpuWork, LabelId, Moment, NameId, NodeId, Origin, Process, Tree,
};
use foldhash::HashMap;
use indexmap::IndexMap;
use rangemark_format::{MAX_DEPTH, nesting::Measure};
use rangemark_vocabulary::calls;
use std::cmp::Reverse;
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Nested,
    /// It may stop on any thread, and is no parent.
    Started,
    Mark,
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) start: u64,
    /// `NEVER` if it did not end.
    pub(super) end: u64,
    /// Work that was launched in it, and in no traced call, may have this id. 0 is none.
    pub(super) correlation: u64,
    pub(super) label: LabelId,
    pub(super) shape: Shape,
}

pub(super) const NEVER: u64 = u64::MAX;

/// Work, or one kernel's counters, until its launch is known.
struct Pending {
    pid: Option<u32>,
    work: GpuWork,
    values: Vec<(usize, f64)>,
    /// Whether it is known only from its counters' rows.
    is_implied: bool,
}

pub(super) struct Trace {
    /// What its processes have in common.
    pub(super) origin: Origin,
    runtime: NameId,
    /// Whether the host waits in the call of each name, if that is known.
    waiting: HashMap<NameId, Option<bool>>,
    pub(super) programs: HashMap<u32, String>,
    /// By pid and thread.
    threads: IndexMap<(u32, u32), Vec<Span>, foldhash::fast::RandomState>,
    last_thread: usize,
    /// Each call's correlation id, pid, thread and start.
    calls: Vec<(u64, u32, u32, u64)>,
    pending: Vec<Pending>,
    /// A kernel's place in `pending`, by its thread and its ids.
    kernels: HashMap<(u32, u64, u64), usize>,
}

/// The time of each launch, its place in `pending`, and the id of a span that is its range.
type Launches = Vec<(u64, usize, u64)>;

struct OpenSpan {
    node: NodeId,
    span: Span,
    time: Measure,
}

impl Trace {
    pub(super) fn new(runtime: &str, pass: Option<u32>, profile: &mut Profile) -> Self {
        let origin = Origin {
            pass: profile.passes.insert_full(pass.unwrap_or(1)).0,
            pass_number: pass,
            ..Origin::default()
        };
        let (programs, threads, kernels) = Default::default();
        Self {
            origin,
            runtime: profile.gpu.name(runtime),
            waiting: HashMap::default(),
            programs,
            threads,
            last_thread: 0,
            calls: Vec::new(),
            pending: Vec::new(),
            kernels,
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

    /// Its launch has only the thread, or 0. A call of a runtime needs its pid.
    pub(super) fn add_work(&mut self, pid: Option<u32>, mut work: GpuWork, profile: &mut Profile) {
        work.runtime = self.runtime;
        if let (Class::Call, Some(pid)) = (work.class, pid) {
            self.thread((pid, work.launch.thread));
            self.calls.push((work.correlation, pid, work.launch.thread, work.start_ns));
            let waits = || calls::waits(&profile.gpu.names[work.name as usize]);
            if *self.waiting.entry(work.name).or_insert_with(waits) == Some(true) {
                work.class = Class::Wait;
            } else if profile.tap.is_none() {
                // Without a timeline, nothing needs to be kept of it.
                return profile.add_work(&self.origin, &work);
            }
        }
        let fresh = Pending { pid, work, values: Vec::new(), is_implied: false };
        match (work.class == Class::Kernel).then(|| self.kernel(&work)) {
            Some(place) if self.pending.get(place).is_some_and(|known| known.is_implied) => {
                let known = &mut self.pending[place];
                (known.work, known.is_implied) = (work, false);
            }
            _ => self.pending.push(fresh),
        }
    }

    fn kernel(&mut self, work: &GpuWork) -> usize {
        *self
            .kernels
            .entry((work.launch.thread, work.correlation, work.details[8]))
            .or_insert(self.pending.len())
    }

    /// One counter of a kernel, which may have a row of its own too.
    pub(super) fn add_value(&mut self, pid: u32, work: GpuWork, column: usize, value: f64) {
        let place = self.kernel(&work);
        if place == self.pending.len() {
            self.pending.push(Pending {
                pid: Some(pid),
                work: GpuWork { runtime: self.runtime, ..work },
                values: Vec::new(),
                is_implied: true,
            });
        }
        // Older releases write one row for each instance.
        let values = &mut self.pending[place].values;
        match values.iter_mut().find(|(other, _)| *other == column) {
            Some((_, sum)) => *sum += value,
            None => values.push((column, value)),
        }
    }

    /// By pid and thread.
    fn launches(&mut self) -> HashMap<(u32, u32), Launches> {
        let mut candidates = HashMap::<u64, Vec<_>>::default();
        let launched =
            self.pending.iter().map(|pending| &pending.work).filter(|work| work.is_launched());
        candidates.extend(
            launched
                .filter(|work| work.correlation != 0)
                .map(|work| (work.correlation, Vec::new())),
        );
        let spans = self.threads.iter().flat_map(|(&(pid, thread), spans)| {
            spans.iter().map(move |span| (span.correlation, pid, thread, span.start, true))
        });
        let calls =
            self.calls.drain(..).map(|(id, pid, thread, start)| (id, pid, thread, start, false));
        for (id, pid, thread, start, is_span) in
            calls.chain(spans).take(if candidates.is_empty() { 0 } else { usize::MAX })
        {
            candidates.entry(id).and_modify(|found| found.push((pid, thread, start, is_span)));
        }
        let mut launches = HashMap::<_, Vec<_>>::default();
        for (place, Pending { pid, work, .. }) in
            self.pending.iter_mut().enumerate().filter(|(_, pending)| pending.work.is_launched())
        {
            let all = candidates.get(&work.correlation).into_iter().flatten();
            let mut fitting = all.filter(|found| {
                pid.is_none_or(|pid| pid == found.0) && [0, found.1].contains(&work.launch.thread)
            });
            // A runtime's call and the driver's within it have one id. Two processes' make it ambiguous.
            let Some(&(owner, thread, start, is_span)) =
                fitting.next().filter(|first| fitting.all(|other| other.0 == first.0))
            else {
                continue;
            };
            (*pid, work.launch.thread, work.launch.ns) = (Some(owner), thread, Some(start));
            launches.entry((owner, thread)).or_default().push((
                start,
                place,
                if is_span { work.correlation } else { 0 },
            ));
        }
        self.add_waits(&mut launches);
        launches
    }

    /// A wait is its own launch. One within another, as the driver's is within the runtime's, is only a call.
    fn add_waits(&mut self, launches: &mut HashMap<(u32, u32), Launches>) {
        let waits =
            self.pending.iter_mut().enumerate().filter(|(_, one)| one.work.class == Class::Wait);
        let mut waits = Vec::from_iter(waits.map(|(place, Pending { pid, work, .. })| {
            ((pid.unwrap_or(0), work.launch.thread), place, work)
        }));
        waits.sort_by_key(|(thread, _, work)| (*thread, work.start_ns, Reverse(work.ns)));
        let mut last = None;
        for (thread, place, work) in waits {
            if last.is_some_and(|(other, end)| other == thread && work.start_ns < end) {
                work.class = Class::Call;
            } else {
                last = Some((thread, work.start_ns.saturating_add(work.ns.unwrap_or(0))));
                work.launch.ns = Some(work.start_ns);
                launches.entry(thread).or_default().push((work.start_ns, place, 0));
            }
        }
    }

    fn replay(
        &mut self,
        origin: &Origin,
        thread: u32,
        mut spans: Vec<Span>,
        mut launches: Launches,
        profile: &mut Profile,
    ) {
        // Of two that are equally long, the outer one got its id first.
        spans.sort_unstable_by_key(|span| (span.start, Reverse(span.end), span.correlation));
        launches.sort_unstable_by_key(|&(start, ..)| Reverse(start));
        let (mut open, fields) = (Vec::<OpenSpan>::new(), &Fields::default());
        let end = |node, span: Span, time: Measure, profile: &mut Profile| {
            if span.end == NEVER {
                return profile.add_open(origin, Moment { node, thread, ns: span.start, fields });
            }
            let [total_ns, self_ns] = time.total_and_own(span.end);
            let (is_started, start) = (span.shape == Shape::Started, (thread, span.start));
            profile.add_call(
                node,
                &Call {
                    origin,
                    start,
                    is_started,
                    total_ns,
                    self_ns,
                    fields,
                    spans: &[],
                    counters: &[],
                    shares: &[],
                },
            );
        };
        for span in spans.into_iter().map(Some).chain([None]) {
            let now = span.map_or(NEVER, |span| span.start);
            while let Some((start, place, id)) = launches.pop_if(|&mut (start, ..)| start < now) {
                let mut frames = open.iter().rev();
                let frame = frames.find(|frame| {
                    if id == 0 { frame.span.end >= start } else { frame.span.correlation == id }
                });
                self.pending[place].work.launch.node =
                    Some(frame.map_or(Tree::ROOT, |frame| frame.node));
            }
            // A mark at a range's last instant is still within it.
            let is_mark = span.is_some_and(|span| span.shape == Shape::Mark);
            let is_over =
                |frame: &mut OpenSpan| frame.span.end < now || (frame.span.end == now && !is_mark);
            while let Some(OpenSpan { node, span, time }) = open.pop_if(is_over) {
                end(node, span, time, profile);
            }
            let Some(mut span) = span else { break };
            let node = profile
                .tree
                .child(open.last().map_or(Tree::ROOT, |parent| parent.node), span.label);
            // One that outlasts its parent cannot have been pushed and popped.
            if span.shape == Shape::Nested
                && open.last().is_some_and(|parent| span.end > parent.span.end)
            {
                span.shape = Shape::Started;
            }
            let time = Measure::starting_at(span.start);
            match span.shape {
                Shape::Mark => {
                    profile.add_mark(origin, Moment { node, thread, ns: span.start, fields })
                }
                Shape::Started => end(node, span, time, profile),
                Shape::Nested if open.len() >= MAX_DEPTH => profile.dropped += 1,
                Shape::Nested => {
                    if let Some(parent) = open.last_mut().filter(|_| span.end != NEVER) {
                        parent.time.cover(span.end - span.start);
                    }
                    open.push(OpenSpan { node, span, time });
                }
            }
        }
    }

    /// Adds everything to the profile.
    pub(super) fn finish(mut self, file: &Path, profile: &mut Profile) {
        let mut launches = self.launches();
        let first_pid = self
            .threads
            .keys()
            .map(|&(pid, _)| pid)
            .chain(self.pending.iter().filter_map(|pending| pending.pid))
            .next();
        let mut origins = IndexMap::<Option<u32>, Origin>::new();
        let (common, programs) = (self.origin.clone(), std::mem::take(&mut self.programs));
        let mut origin_of = |pid: Option<u32>, profile: &mut Profile| {
            let program = || pid.and_then(|pid| programs.get(&pid).cloned()).unwrap_or_default();
            origins
                .entry(pid)
                .or_insert_with(|| Origin {
                    number: profile.next_origin(),
                    pid,
                    program: program(),
                    ..common.clone()
                })
                .clone()
        };
        for ((pid, thread), spans) in std::mem::take(&mut self.threads) {
            let origin = origin_of(Some(pid), profile);
            self.replay(
                &origin,
                thread,
                spans,
                launches.remove(&(pid, thread)).unwrap_or_default(),
                profile,
            );
        }
        let has_work = self.pending.iter().any(|pending| pending.work.is_launched());
        profile.gpu.lacks_waits |= has_work && self.waiting.values().all(Option::is_none);
        let has_ranges = profile.tree.has_paths();
        for same in self.pending.chunk_by(|a, b| a.pid == b.pid) {
            let origin = origin_of(same[0].pid.or(first_pid), profile);
            for Pending { work, values, .. } in same {
                if work.is_launched() && work.launch.node.is_none() && has_ranges {
                    profile.gpu.gaps.insert("the files lack the calls that launched some work; trace the runtime's calls too".into());
                }
                profile.add_work(&origin, work);
                if !values.is_empty() {
                    profile.add_values(
                        &origin,
                        &work.launch,
                        [work.correlation, work.details[8]],
                        values,
                    );
                }
            }
        }
        for origin in origins.into_values() {
            profile.emit(&origin, Event::End);
            profile.processes.push(Process::of(origin, None, file));
        }
    }
}
