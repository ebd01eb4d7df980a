//! One run's timeline in a bounded size, for the page. It takes a second reading of the files.
//!
//! A lane is a thread or a queue. Each lane has the time of each activity in [`STEPS`] steps over the
//! whole run. Single slices are kept for three regions: the run, a typical call and the slowest call.
//! Each region keeps its longest slices, and so all of them if they are few.

use super::{Exported, Timeline};
use crate::Profile;
use crate::analyses::examples::Example;
use crate::event::{Class, Origin, Work};
use crate::names::{NameId, Names, NodeId};
use crate::read::{Options, read_into};
use anyhow::{Context, Result};
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

pub(crate) const STEPS: usize = 800;
/// The most slices of the whole run, and of one call.
const SLICES: [usize; 2] = [24_000, 12_000];
/// How many processes are shown besides the late rank and the processes of the typical and the slowest call.
const PROCESSES: usize = 6;
const LANES: usize = 512;

/// In the order of `ACTIVITIES` in the page's script.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Activity {
    Host,
    Waiting,
    Compute,
    Communication,
    Copy,
    Idle,
    RuntimeCall,
}

/// In the order in which a process's lanes are drawn.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Place {
    /// By device and queue.
    Queue(u64, u64),
    Copies(u64),
    /// The ranges that kept a device idle.
    Idle,
    Thread(u32),
}

pub(crate) struct Lane {
    /// Tells the lane's process from the others.
    pub(crate) process: String,
    /// For each activity but the runtime's calls, its nanoseconds in each step.
    pub(crate) steps: [Vec<f64>; 6],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    Range(NodeId),
    Work(NameId),
}

/// Times count from the run's start.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Slice {
    pub(crate) lane: usize,
    pub(crate) start: u64,
    pub(crate) ns: u64,
    pub(crate) activity: Activity,
    pub(crate) subject: Subject,
    /// The lane that launched the slice's work, and when.
    pub(crate) launch: Option<(usize, u64)>,
}

pub(crate) struct Region {
    pub(crate) span: [u64; 2],
    pub(crate) slices: Vec<Slice>,
    /// Set if slices were dropped: slices of this length or less are missing.
    pub(crate) floor_ns: Option<u64>,
    most: usize,
}

impl Region {
    fn weed(&mut self) {
        if self.slices.len() > self.most {
            let floor = self.slices.select_nth_unstable_by_key(self.most, |it| !it.ns).1.ns;
            self.slices.retain(|slice| slice.ns > floor);
            self.floor_ns = Some(floor);
        }
    }

    fn offer(&mut self, slice: Slice) {
        let [from, to] = self.span;
        let overlaps = slice.start <= to && slice.start.saturating_add(slice.ns) >= from;
        if Some(slice.ns) > self.floor_ns
            && (overlaps || slice.launch.is_some_and(|(_, at)| (from..=to).contains(&at)))
        {
            self.slices.push(slice);
            if self.slices.len() > 2 * self.most {
                self.weed();
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Lanes {
    run: usize,
    /// The run's start, on `CLOCK_REALTIME`.
    start: u64,
    /// The range that repeats, in the profile's tree, and the spans of its typical and slowest call.
    pub(crate) repeating: Option<(NodeId, [[u64; 2]; 2])>,
    /// The whole run, and then the typical and the slowest call with a margin.
    pub(crate) regions: Vec<Region>,
    /// By process and place.
    pub(crate) lanes: IndexMap<(usize, Place), Lane, RandomState>,
    /// Whether each process is shown.
    pub(crate) processes: IndexMap<usize, bool, RandomState>,
    wanted_pids: Vec<u32>,
    late_rank: Option<u64>,
    /// The names that the slices' subjects refer to.
    pub(crate) names: Names,
    pub(crate) paths: Vec<PathBuf>,
}

impl Lanes {
    /// `profile` must be of `paths`, read with `options`.
    pub(crate) fn read(paths: &[PathBuf], options: Options, profile: &Profile) -> Result<Self> {
        let repeating = profile.repeating_calls();
        let run = repeating.map(|(_, [call, _])| call.run);
        let (run, [start, end]) =
            profile.analyses.elapsed.span(run).context("totals have no timeline")?;
        let span = |call: Example| {
            [0, call.ns].map(|ns| call.start.saturating_add(ns).saturating_sub(start))
        };
        let region = |span, most| Region { span, slices: Vec::new(), floor_ns: None, most };
        let calls = repeating.iter().flat_map(|(_, calls)| *calls);
        let around = calls.clone().map(|call| {
            let ([from, to], margin) = (span(call), call.ns / 16);
            region([from.saturating_sub(margin), to.saturating_add(margin)], SLICES[1])
        });
        let shared = Rc::new(RefCell::new(Self {
            run,
            start,
            repeating: repeating.map(|(node, calls)| (node, calls.map(span))),
            regions: [region([0, (end - start).max(1)], SLICES[0])]
                .into_iter()
                .chain(around)
                .collect(),
            wanted_pids: calls.filter_map(|call| call.pid).collect(),
            late_rank: profile.late_rank().ok().map(|late| late.rank),
            paths: paths.into(),
            ..Self::default()
        }));
        let Options { naming, progress, .. } = options;
        let options = Options { naming, progress, has_each_gap: true, ..Options::default() };
        let names = read_into(paths, options, Some(Box::new(shared.clone())))?.names;
        let mut lanes = Self { names, ..RefCell::take(&shared) };
        lanes.regions.iter_mut().for_each(Region::weed);
        Ok(lanes)
    }

    /// The length of a step.
    pub(crate) fn step_ns(&self) -> f64 {
        self.regions[0].span[1] as f64 / STEPS as f64
    }

    fn lane(&mut self, origin: &Origin, place: Place) -> Option<usize> {
        let key = (origin.number, place);
        self.lanes.get_index_of(&key).or_else(|| {
            let process = origin.rank.map_or_else(
                || format!("process {}", origin.pid.unwrap_or(0)),
                |rank| format!("rank {rank}"),
            );
            (self.lanes.len() < LANES)
                .then(|| self.lanes.insert_full(key, Lane { process, steps: Default::default() }).0)
        })
    }

    /// A range adds its self time, as its children add theirs, and fills a step at least as far as the range covers the step.
    fn add_to_steps(&mut self, slice: &Slice, own_ns: u64) {
        let step_ns = self.step_ns();
        let Some(steps) = self.lanes[slice.lane].steps.get_mut(slice.activity as usize) else {
            return;
        };
        steps.resize(STEPS, 0.0);
        let [from, to] = [slice.start, slice.start.saturating_add(slice.ns)].map(|ns| ns as f64);
        let density = own_ns as f64 / slice.ns.max(1) as f64;
        let touched = steps.iter_mut().enumerate().skip((from / step_ns) as usize);
        for (step, ns) in touched.take_while(|(step, _)| (*step as f64) * step_ns < to) {
            let part = to.min((step + 1) as f64 * step_ns) - from.max(step as f64 * step_ns);
            *ns = if slice.activity == Activity::Host {
                (*ns + density * part).max(part)
            } else {
                *ns + density * part
            };
        }
    }

    fn kind(&self, names: &Names, work: &Work) -> Option<(Place, Activity)> {
        let (queue, thread) =
            (Place::Queue(work.device, work.queue), Place::Thread(work.launch.thread));
        Some(match work.class {
            Class::Kernel | Class::OwnKernel => match names.is_communication(work.name) {
                true => (queue, Activity::Communication),
                false => (queue, Activity::Compute),
            },
            Class::Memory => (queue, Activity::Copy),
            Class::Copy => (Place::Copies(work.device), Activity::Copy),
            Class::Wait | Class::Exchange => (thread, Activity::Waiting),
            Class::Call => (thread, Activity::RuntimeCall),
            Class::Scratch => return None,
        })
    }

    fn add(&mut self, names: &Names, origin: &Origin, event: Exported<'_>) -> Option<()> {
        let has_room = self.processes.len() < PROCESSES;
        let is_wanted = || {
            origin.pid.is_some_and(|pid| self.wanted_pids.contains(&pid))
                || (origin.rank.is_some() && origin.rank == self.late_rank)
        };
        self.processes
            .entry(origin.number)
            .or_insert_with(|| has_room || is_wanted())
            .then_some(())?;
        let (zero, end) = (self.start, self.regions[0].span[1]);
        let since = |ns: u64| ns.wrapping_add(origin.to_real_time).saturating_sub(zero);
        let mut launch = None;
        let ((place, activity), subject, start, ns) = match event {
            Exported::Call(node, call) => (
                (Place::Thread(call.start.0), Activity::Host),
                Subject::Range(node),
                call.start.1,
                call.total_ns,
            ),
            Exported::Open(open) => (
                (Place::Thread(open.thread), Activity::Host),
                Subject::Range(open.node),
                open.ns,
                end.saturating_sub(since(open.ns)),
            ),
            Exported::Work(work) => {
                let at = work.launch.ns.filter(|_| work.is_launched());
                launch = at.and_then(|at| {
                    Some((self.lane(origin, Place::Thread(work.launch.thread))?, since(at)))
                });
                (self.kind(names, work)?, Subject::Work(work.name), work.start_ns, work.ns?)
            }
            Exported::Idle { node, start, ns } => {
                ((Place::Idle, Activity::Idle), Subject::Range(node), start, ns)
            }
            _ => return None,
        };
        let lane = self.lane(origin, place)?;
        let slice = Slice { lane, start: since(start), ns, activity, subject, launch };
        let own_ns = match event {
            Exported::Call(_, call) => call.self_ns,
            Exported::Open(_) => 0,
            _ => ns,
        };
        self.add_to_steps(&slice, own_ns);
        self.regions.iter_mut().for_each(|region| region.offer(slice));
        Some(())
    }
}

impl Timeline for Rc<RefCell<Lanes>> {
    fn take(&mut self, names: &Names, origin: &Origin, event: Exported<'_>) -> Result<()> {
        let mut lanes = self.borrow_mut();
        if (origin.run, origin.pass) == (lanes.run, 0) {
            lanes.add(names, origin, event);
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

impl Profile {
    /// Of the paths with several calls in a process, the one with the most time, and two of its calls.
    fn repeating_calls(&self) -> Option<(NodeId, [Example; 2])> {
        let processes = self.process_count() as u64;
        let rows =
            self.rows().into_iter().filter(|row| row.is_match && row.totals.calls > processes);
        let row = rows.min_by_key(|row| (!row.totals.total_ns, row.depth))?;
        let typical_ns = row.totals.percentile_ns(50).or(row.totals.mean_ns())?;
        Some((row.node, self.analyses.examples.of(row.node, typical_ns)?))
    }
}
