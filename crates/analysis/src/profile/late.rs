//! The rank that the others wait for.
//!
//! In a synchronised job every rank takes equally long. The late rank is the rank that works the most
//! and waits the least, and it is held against the median of the others.

use super::Profile;
use crate::analyses::balance::RankTimes;
use crate::names::{NodeId, Tree};
use foldhash::HashMap;
use itertools::Itertools;

const UNKNOWN: &str = "the input does not say when the ranks waited; record with `rangemark run --mpi`, or with --gpu for NCCL";
pub(crate) const LEVEL: &str = "the ranks are level";
pub(crate) const UNEVEN: &str = "no one rank is late, but their work is uneven";
const CUT_OFF: &str =
    "a rank's recording is incomplete, and lacks the call that the rank was last waiting in";
/// A lead under this share of the job's time is no lateness: on the host, and on the GPU.
const LEAST_SHARE: [f64; 2] = [0.02, 0.01];
/// On a busy machine, equal ranks' times on the host differ by this share. Times on a device are steadier.
const NOISE: [f64; 2] = [0.25, 0.1];
/// A core that is shared may besides take up to this much longer, until it has lost this many nanoseconds.
const SLOW_SPELL: (f64, f64) = (0.75, 1e8);

#[derive(Clone, Copy)]
pub(crate) struct Late {
    pub(crate) rank: u64,
    /// How much longer the late rank worked, and the others waited.
    pub(crate) excess_ns: u64,
    /// How many ranks waited for the late rank, and how many others are at least half as late.
    pub(crate) waiting: usize,
    pub(crate) nearly: usize,
    /// Where the late rank falls behind. None if no range explains half of the excess.
    pub(crate) place: Option<Place>,
}

#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) node: NodeId,
    /// The late rank's time, and the median of the others'.
    pub(crate) ns: [u64; 2],
    pub(crate) is_on_gpu: bool,
}

impl Place {
    fn excess_ns(&self) -> u64 {
        self.ns[0].saturating_sub(self.ns[1])
    }

    fn is_beyond_noise(&self) -> bool {
        let usual = self.ns[1] as f64;
        let spell = if self.is_on_gpu { 0.0 } else { SLOW_SPELL.1.min(SLOW_SPELL.0 * usual) };
        self.excess_ns() as f64 > NOISE[usize::from(self.is_on_gpu)] * usual + spell
    }
}

impl Profile {
    /// For each of some groups of paths: the late rank's time in the group, and the median of the others'.
    fn compared<G: IntoIterator<Item = NodeId>>(
        (late, others): (&RankTimes, &[&RankTimes]),
        is_on_gpu: bool,
        groups: impl Fn(NodeId) -> G,
    ) -> Vec<Place> {
        let sums = |rank: &RankTimes| {
            let mut sums = HashMap::<NodeId, u64>::default();
            for (node, own) in &rank.paths {
                let ns = own.work_ns()[usize::from(is_on_gpu)];
                groups(*node)
                    .into_iter()
                    .for_each(|group| crate::add(sums.entry(group).or_default(), ns));
            }
            sums
        };
        let mut times =
            HashMap::from_iter(sums(late).into_iter().map(|(node, ns)| (node, (ns, Vec::new()))));
        // Of a large job, a thousand ranks give the median well enough.
        for theirs in others.iter().step_by(others.len().div_ceil(1000)).map(|rank| sums(rank)) {
            times
                .iter_mut()
                .for_each(|(node, (_, all))| all.push(theirs.get(node).copied().unwrap_or(0)));
        }
        let place = |(node, (ns, all)): (_, (_, Vec<u64>))| Place {
            node,
            ns: [ns, crate::median(all.into_iter()).unwrap_or(0)],
            is_on_gpu,
        };
        times.into_iter().map(place).collect()
    }

    /// The name whose own time explains half of the excess, or else the innermost subtree that does.
    fn place_of(&self, ranks: (&RankTimes, &[&RankTimes]), excess_ns: u64) -> Option<Place> {
        let tree = &self.names.tree;
        let explains =
            |place: &Place| place.node != Tree::ROOT && place.excess_ns() >= excess_ns / 2;
        let both = |each: &dyn Fn(bool) -> Vec<Place>| {
            [false, true].into_iter().flat_map(each).collect::<Vec<_>>()
        };
        let order = |place: &Place| (place.excess_ns(), tree.path(place.node));
        // A name stands for its paths, under the one of them that is furthest behind.
        let mut paths = both(&|gpu| Self::compared(ranks, gpu, |node| [node]));
        paths.retain(|place| place.node != Tree::ROOT);
        paths.sort_by_cached_key(order);
        let worst =
            HashMap::from_iter(paths.iter().map(|place| (tree.label_id(place.node), place.node)));
        let name =
            |node| (node != Tree::ROOT).then(|| worst.get(&tree.label_id(node)).copied()).flatten();
        let named = both(&|gpu| Self::compared(ranks, gpu, name)).into_iter().filter(explains);
        named.max_by_key(order).or_else(|| {
            let subtrees = both(&|gpu| Self::compared(ranks, gpu, |node| tree.lineage(node)));
            subtrees
                .into_iter()
                .filter(explains)
                .max_by_key(|place| (tree.lineage(place.node).count(), order(place)))
        })
    }

    /// The late rank, or why no rank is named.
    pub(crate) fn late_rank(&self) -> Result<Late, &'static str> {
        let is_cut_off =
            || self.coverage.processes.iter().any(|it| !it.complete && it.rank.is_some());
        *self.late.get_or_init(|| match self.find_late_rank() {
            Err(LEVEL) if self.coverage.has_mpi && is_cut_off() => Err(CUT_OFF),
            Err(LEVEL) if self.uneven_work().is_some() => Err(UNEVEN),
            found => found,
        })
    }

    /// The ranks that work the least and the most, with their times, if the times differ by more than noise.
    pub(crate) fn uneven_work(&self) -> Option<[(u64, u64); 2]> {
        let all = self.analyses.balance.ranks.iter().filter(|_| self.selection.is_none());
        let all = all.map(|(&rank, times)| (rank, times.work_ns()));
        let (least, most) = all.minmax_by_key(|&(_, ns)| ns).into_option()?;
        let place = Place { node: Tree::ROOT, ns: [most.1, least.1], is_on_gpu: false };
        (place.is_beyond_noise() && self.coverage.has_mpi).then_some([least, most])
    }

    fn find_late_rank(&self) -> Result<Late, &'static str> {
        let all = &self.analyses.balance.ranks;
        // A selection leaves out waits, and so makes the rest of the elapsed time look like work.
        let work_ns = |rank: &RankTimes| match self.selection {
            None => rank.work_ns(),
            Some(_) => (u64::MAX / 2).saturating_sub(rank.wait_ns),
        };
        (all.len() > 1).then_some(()).ok_or(UNKNOWN)?;
        let (&rank, late) =
            all.iter().rev().max_by_key(|(_, times)| work_ns(times)).ok_or(UNKNOWN)?;
        let others =
            Vec::from_iter(all.iter().filter(|&(&its, _)| its != rank).map(|(_, times)| times));
        let usual = |ns: &dyn Fn(&RankTimes) -> u64| {
            crate::median(others.iter().map(|times| ns(times))).unwrap_or(0)
        };
        let (usual_work, usual_wait) = (usual(&work_ns), usual(&|times| times.wait_ns));
        // Kernels run beside the host, so more of their time may be all that a late rank shows.
        let on_gpu = Place {
            node: Tree::ROOT,
            ns: [late.gpu_ns(), usual(&RankTimes::gpu_ns)],
            is_on_gpu: true,
        };
        let longer_ns = (work_ns(late) - usual_work).max(on_gpu.excess_ns());
        let excess_ns = longer_ns.min(usual_wait.saturating_sub(late.wait_ns));
        let share = excess_ns as f64 / late.elapsed_ns as f64;
        if share <= LEAST_SHARE[usize::from(on_gpu.is_beyond_noise())] || excess_ns == 0 {
            return Err(LEVEL);
        }
        let place = self.place_of((late, &others), excess_ns);
        let ns = usual(&RankTimes::work_ns);
        let on_host =
            Place { node: Tree::ROOT, ns: [ns.saturating_add(excess_ns), ns], is_on_gpu: false };
        let nearly =
            others.iter().filter(|times| work_ns(times) > usual_work + excess_ns / 2).count();
        let late = Late { rank, excess_ns, waiting: others.len() - nearly, nearly, place };
        place
            .iter()
            .chain([&on_host, &on_gpu])
            .any(Place::is_beyond_noise)
            .then_some(late)
            .ok_or(LEVEL)
    }

    /// Where waits are not known: the range whose time differs most between ranks, if that is by much.
    pub(crate) fn most_unbalanced(&self) -> Option<(NodeId, [u64; 2])> {
        let tree = &self.names.tree;
        let each = tree.paths().filter_map(|node| {
            let spread = self.totals(node).ranks.spread()?;
            let difference = spread.max_ns - spread.min_ns;
            (difference > spread.max_ns / 5).then_some((
                difference,
                node,
                [spread.min_ns, spread.max_ns],
            ))
        });
        let all = Vec::from_iter(each);
        let most = all.iter().map(|one| one.0).max()?;
        let ranks = self.coverage.processes.len() as u64;
        // A parent differs by as much as the child that makes it differ.
        let nearly = all
            .into_iter()
            .filter(|one| one.0 >= most - most / 5 && most > self.whole_ns() / ranks.max(1) / 20);
        nearly
            .max_by_key(|&(difference, node, _)| (tree.lineage(node).count(), difference))
            .map(|(_, node, ns)| (node, ns))
    }
}
