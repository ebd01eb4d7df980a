//! How long the single launches of each kernel took, and how large they were, by the path that launched them.

use super::histogram::Histogram;
use super::{Analysis, Context};
use crate::event::{Event, Work};
use crate::names::{NameId, NodeId, Places, Tree};
use crate::table::Cell;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// The most sizes counted for one kernel. Past this limit, the most common size is not known.
const MAX_SIZES: usize = 1024;

/// A launch's threads along each axis, and then those of one block. 0 where the input does not say.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Size(pub(crate) [u64; 6]);

impl Size {
    /// An input with one number for all axes has 0 for the other two axes.
    fn axes(self, first: usize) -> Option<[u64; 3]> {
        (self.0[first] > 0).then(|| [0, 1, 2].map(|axis| self.0[first + axis].max(1)))
    }

    /// The launch's size in threads.
    pub(crate) fn global(self) -> Cell {
        self.axes(0).map_or(Cell::Blank, Cell::Size)
    }

    pub(crate) fn block(self) -> Cell {
        self.axes(3).map_or(Cell::Blank, Cell::Size)
    }

    /// The launch's size in blocks.
    pub(crate) fn grid(self) -> Cell {
        self.axes(0).zip(self.axes(3)).map_or(Cell::Blank, |(all, block)| {
            Cell::Size([0, 1, 2].map(|axis| all[axis].div_ceil(block[axis])))
        })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Spread {
    /// The shortest and the longest launch.
    pub(crate) extremes_ns: Option<[u64; 2]>,
    pub(crate) durations: Histogram,
    #[serde(with = "indexmap::map::serde_seq")]
    sizes: IndexMap<Size, u64, RandomState>,
    has_more_sizes: bool,
}

impl Spread {
    #[inline]
    fn widen(&mut self, [least, most]: [u64; 2]) {
        let [min, max] = self.extremes_ns.unwrap_or([least, most]);
        self.extremes_ns = Some([min.min(least), max.max(most)]);
    }

    #[inline]
    fn add_size(&mut self, size: Size, count: u64) {
        let is_first = self.sizes.first().is_some_and(|(first, _)| *first == size);
        match if is_first { Some(0) } else { self.sizes.get_index_of(&size) } {
            Some(place) => crate::add(&mut self.sizes[place], count),
            None if self.sizes.len() < MAX_SIZES => _ = self.sizes.insert(size, count),
            None => self.has_more_sizes = true,
        }
    }

    pub(crate) fn add(&mut self, more: &Self) {
        more.extremes_ns.into_iter().for_each(|extremes| self.widen(extremes));
        self.durations.merge(&more.durations);
        more.sizes.iter().for_each(|(&size, &count)| self.add_size(size, count));
        self.has_more_sizes |= more.has_more_sizes;
    }

    /// The most common size, and how many different sizes there are. None past `MAX_SIZES`.
    pub(crate) fn usual_size(&self) -> Option<(Size, u64)> {
        let (&size, _) = self.sizes.iter().max_by_key(|&(size, count)| (count, Reverse(size)))?;
        (!self.has_more_sizes).then_some((size, self.sizes.len() as u64))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Launches {
    #[serde(with = "indexmap::map::serde_seq")]
    pub(crate) by_launcher: IndexMap<(NodeId, NameId), Spread, RandomState>,
}

impl Launches {
    fn add(&mut self, work: &Work, ns: u64) {
        let key = (work.launch.node.unwrap_or(Tree::ROOT), work.name);
        let spread = self.by_launcher.entry(key).or_default();
        spread.widen([ns; 2]);
        spread.durations.add(ns, 1);
        spread.add_size(Size(work.sizes()), 1);
    }
}

impl Analysis for Launches {
    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, context: &mut Context<'_>) {
        if let Event::Work(work @ Work { ns: Some(ns), .. }) = *event
            && work.is_kernel()
            && context.origin.pass == 0
        {
            self.add(work, *ns);
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        for ((node, name), spread) in other.by_launcher {
            let key = (places.node(node)?, places.kernel(name)?);
            self.by_launcher.entry(key).or_default().add(&spread);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use crate::analyses::testing::{Script, merged, report};
    use crate::event::{Event, Work};
    use serde_json::json;

    #[test]
    fn a_kernel_has_its_extremes_percentiles_and_most_common_size() {
        let file = |launches: &[(u64, u64)]| {
            let mut script = Script::default();
            for &(ns, threads) in launches {
                let mut details = [0; 13];
                details[..6].copy_from_slice(&[threads, 2, 1, 128, 1, 1]);
                let work = Work { details, ..script.kernel("gemm", [0, ns]) };
                script.emit(Event::Work(&work));
            }
            script
        };
        let files = [file(&[(10, 128), (30, 1000)]), file(&[(20, 1000), (500, 256)])];
        let kernel = &report(&merged(files))["kernels"][0];
        let keys = ["min_ns", "p50_ns", "max_ns", "grid", "block", "global_size", "sizes"];
        assert_eq!(
            json!(keys.map(|key| &kernel[key])),
            json!([10, 20, 500, [8, 2, 1], [128, 1, 1], [1000, 2, 1], 3])
        );
    }
}
