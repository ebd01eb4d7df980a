//! How long each rank waited for the others, and where its time outside waiting went.
//!
//! A rank waits in MPI's calls, in gloo's operators and in kernels that communicate. A process that
//! does none of that, as a data loader's worker, is left out.

use super::{Analysis, Context};
use crate::event::{Class, Event, Work};
use crate::names::{NodeId, Places, Tree};
use crate::table::{Cell, Placement, Table};
use crate::{Profile, add};
use foldhash::HashMap;
use rangemark_vocabulary::exchanges::{FINALIZE, Role, role};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One path's own time on one rank. A totals file has it as an array, since there is one for each path and rank.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(from = "[u64; 4]", into = "[u64; 4]")]
pub(crate) struct Own {
    self_ns: u64,
    /// Time in calls that wait for a device, or start the job.
    other_wait_ns: u64,
    /// Time in calls that wait for other ranks.
    pub(crate) wait_ns: u64,
    /// The time of the work that the path launched, without communication.
    gpu_ns: u64,
}

impl From<[u64; 4]> for Own {
    fn from([self_ns, other_wait_ns, wait_ns, gpu_ns]: [u64; 4]) -> Self {
        Self { self_ns, other_wait_ns, wait_ns, gpu_ns }
    }
}

impl From<Own> for [u64; 4] {
    fn from(own: Own) -> Self {
        [own.self_ns, own.other_wait_ns, own.wait_ns, own.gpu_ns]
    }
}

impl Own {
    /// Its time outside waiting: on the host, and on the GPU.
    pub(crate) fn work_ns(&self) -> [u64; 2] {
        [self.self_ns.saturating_sub(self.wait_ns.saturating_add(self.other_wait_ns)), self.gpu_ns]
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RankTimes {
    /// The rank's elapsed time, without the start of the job.
    pub(crate) elapsed_ns: u64,
    pub(crate) wait_ns: u64,
    /// In the order of the paths.
    pub(crate) paths: Vec<(NodeId, Own)>,
}

impl RankTimes {
    pub(crate) fn work_ns(&self) -> u64 {
        self.elapsed_ns.saturating_sub(self.wait_ns)
    }

    pub(crate) fn gpu_ns(&self) -> u64 {
        self.paths.iter().map(|(_, own)| own.gpu_ns).fold(0, u64::saturating_add)
    }

    fn add(&mut self, elapsed_ns: u64, wait_ns: u64, paths: impl Iterator<Item = (NodeId, Own)>) {
        add(&mut self.elapsed_ns, elapsed_ns);
        add(&mut self.wait_ns, wait_ns);
        self.paths.extend(paths);
        self.paths.sort_by_key(|&(node, _)| node);
        self.paths.dedup_by(|(node, more), (kept, own)| {
            let [sums, more] = [*own, *more].map(<[u64; 4]>::from);
            if node == kept {
                *own = std::array::from_fn(|at| sums[at].saturating_add(more[at])).into();
            }
            node == kept
        });
        self.paths.shrink_to_fit();
    }
}

/// A rank of one run, while its files are read.
#[derive(Default)]
struct Reading {
    alive: Option<[u64; 2]>,
    start_ns: u64,
    /// None until the rank has exchanged anything.
    wait_ns: Option<u64>,
    paths: HashMap<NodeId, Own>,
    /// The thread that started MPI, and each thread's time in calls that exchange data.
    main_thread: Option<u32>,
    exchanges_ns: HashMap<u32, u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Balance {
    pub(crate) ranks: BTreeMap<u64, RankTimes>,
    #[serde(skip)]
    reading: HashMap<(u64, usize), Reading>,
}

impl Reading {
    fn add_work(&mut self, work: &Work, context: &mut Context<'_>) {
        let (ns, node) = (work.ns.unwrap_or(0), work.launch.node.unwrap_or(Tree::ROOT));
        let own = self.paths.entry(node).or_default();
        match work.class {
            Class::Exchange => {
                let (name, thread) = (context.names.text(work.name), work.launch.thread);
                match role(name) {
                    Role::Start => self.main_thread = Some(thread),
                    Role::Waiting if name != FINALIZE && thread != 0 => {
                        add(self.exchanges_ns.entry(thread).or_default(), ns)
                    }
                    _ => {}
                }
                match (role(name), self.wait_ns.get_or_insert(0)) {
                    (Role::Waiting, all) => {
                        [all, &mut own.wait_ns].into_iter().for_each(|sum| add(sum, ns))
                    }
                    (Role::Start, _) => [&mut self.start_ns, &mut own.other_wait_ns]
                        .into_iter()
                        .for_each(|sum| add(sum, ns)),
                    (Role::Work, _) => {}
                }
            }
            Class::Wait => add(&mut own.other_wait_ns, ns),
            _ if work.is_kernel() && context.names.is_communication(work.name) => {
                add(self.wait_ns.get_or_insert(0), ns)
            }
            _ if work.is_launched() => add(&mut own.gpu_ns, ns),
            _ => {}
        }
    }
}

impl Balance {
    #[inline(never)]
    fn take(&mut self, rank: u64, event: &Event<'_>, context: &mut Context<'_>) {
        let reading = self.reading.entry((rank, context.origin.run)).or_default();
        let mut add_self = |node, ns| add(&mut reading.paths.entry(node).or_default().self_ns, ns);
        match *event {
            Event::Call(node, call) if !call.is_started => add_self(node, call.self_ns),
            Event::Sums(node, sums, _) => add_self(node, sums.self_ns),
            Event::Work(work) | Event::WorkSums { work, .. } => reading.add_work(work, context),
            Event::Alive(ns) => {
                let ns = ns.wrapping_add(context.origin.to_real_time);
                let [first, last] = reading.alive.unwrap_or([ns; 2]);
                reading.alive = Some([first.min(ns), last.max(ns)]);
            }
            _ => {}
        }
    }

    fn conclude(&mut self) {
        for (
            (rank, _),
            Reading { alive, start_ns, wait_ns, paths, main_thread, mut exchanges_ns },
        ) in self.reading.drain()
        {
            if let Some(([first, last], wait_ns)) = alive.zip(wait_ns) {
                let elapsed_ns = (last - first).saturating_sub(start_ns);
                // Where the main thread exchanges data itself, a thread that listens beside it holds nothing up.
                let has_main =
                    main_thread.and_then(|thread| exchanges_ns.remove(&thread)).is_some();
                let beside_ns =
                    exchanges_ns.into_values().filter(|_| has_main).fold(0, u64::saturating_add);
                self.ranks.entry(rank).or_default().add(
                    elapsed_ns,
                    wait_ns.saturating_sub(beside_ns),
                    paths.into_iter(),
                );
            }
        }
    }
}

impl Analysis for Balance {
    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, context: &mut Context<'_>) {
        match (event, context.origin.rank) {
            (Event::Done, _) => self.conclude(),
            (Event::Position { .. }, _) => {}
            (_, Some(rank)) if context.origin.pass == 0 => self.take(rank, event, context),
            _ => {}
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        for (rank, RankTimes { elapsed_ns, wait_ns, mut paths }) in other.ranks {
            paths
                .iter_mut()
                .try_for_each(|(node, _)| places.node(*node).map(|ours| *node = ours))?;
            self.ranks.entry(rank).or_default().add(elapsed_ns, wait_ns, paths.into_iter());
        }
        Some(())
    }

    fn table(&self, profile: &Profile) -> Option<Table> {
        let row = |(&rank, times): (&u64, &RankTimes)| {
            let work_ns = profile.selection.is_none().then(|| times.work_ns());
            let cells = [Some(rank), work_ns, Some(times.wait_ns)].map(Cell::integer);
            (format!("rank {rank}"), cells.into())
        };
        Some(Table {
            key: "rank_times",
            subject: "time of",
            placement: if self.ranks.len() > 1 { Placement::Why } else { Placement::Nowhere },
            keys: &["rank", "work_ns", "wait_ns"],
            headings: &[("work_ns", "work"), ("wait_ns", "waiting")],
            rows: self.ranks.iter().map(row).collect(),
            ..Table::default()
        })
    }
}
