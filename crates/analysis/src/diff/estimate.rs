//! What one run says of each row's time, with as little of the machine's noise as can be.
//!
//! Noise only adds time, and to few calls. So a row has three totals: its calls times its typical call,
//! a total with the slow tail but without the very slowest calls, and the total as it was measured.

use crate::Profile;
use crate::analyses::totals::Totals;
use crate::names::{NodeId, Tree};
use crate::profile::{Listing, Metric, Subject};
use crate::table::Cell;
use foldhash::HashMap;

pub(super) const TYPICAL: usize = 0;
pub(super) const WITH_TAIL: usize = 1;
pub(super) const MEASURED: usize = 2;

/// The three totals, of the host's time or of the GPU's.
#[derive(Clone, Copy, Default)]
pub(super) struct Three {
    pub(super) totals: [f64; 3],
    /// Whether the totals are lower bounds.
    pub(super) at_least: bool,
    /// The part of the second total that is no descendant's.
    pub(super) own: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    /// On the host, and on the GPU. A column that was asked for stands in the first place, as all three totals.
    pub(super) times: [Option<Three>; 2],
    pub(super) calls: u64,
    /// Whether the filter lets the row through.
    pub(super) is_chosen: bool,
}

/// By node of the tree that all runs share. Where names or kernels are listed, the root has their sum.
pub(super) type Estimates = HashMap<NodeId, Estimate>;

/// Each of the three totals as a fraction of the measured total.
fn parts(totals: &Totals) -> [f64; 3] {
    let means = totals.robust_means().filter(|_| totals.total_ns > 0);
    let [typical, with_tail] = means.map_or([1.0; 2], |means| {
        means.map(|ns| (ns * totals.calls as f64 / totals.total_ns as f64).min(1.0))
    });
    [typical, with_tail, 1.0]
}

fn of_column(cell: &Cell) -> Option<Three> {
    let value = cell.number()?.to_f64();
    Some(Three { totals: [value; 3], at_least: cell.exact().is_none(), own: value })
}

fn sum(into: &mut Option<Three>, more: Three) {
    let into = into.get_or_insert_default();
    into.totals.iter_mut().zip(more.totals).for_each(|(sum, more)| *sum += more);
    (into.own, into.at_least) = (into.own + more.own, into.at_least || more.at_least);
}

impl Profile {
    /// Each path's times on the host and on the GPU, by node of the run's own tree.
    fn times_of_paths(&self) -> Vec<[Option<Three>; 2]> {
        let (tree, kernels) = (&self.names.tree, self.all_kernels());
        let kernels = HashMap::from_iter(
            kernels.iter().map(|it| (it.id, (it.totals.calls, parts(&it.totals)))),
        );
        let (mut all, mut children) =
            (vec![[None; 2]; tree.len()], vec![[None::<Three>; 2]; tree.len()]);
        for node in tree.paths().rev() {
            let totals = self.totals(node);
            let [on_host, on_gpu] = children[node.index()].map(Option::unwrap_or_default);
            // A parent with few calls has no typical call, but its children may.
            let host = (totals.calls > 0).then(|| {
                let mut times = parts(totals).map(|part| part * totals.total_ns as f64);
                for kind in [TYPICAL, WITH_TAIL] {
                    times[kind] = times[kind].min(on_host.totals[kind] + totals.self_ns as f64);
                }
                let own = (times[WITH_TAIL] - on_host.totals[WITH_TAIL]).max(0.0);
                Three { totals: times, at_least: false, own }
            });
            // What is launched during a start/stop range is judged in its thread's range.
            let gpu = self.coverage.is_traced.then(|| {
                let own = totals.gpu.as_ref().map(|gpu| &gpu.own);
                let mut times = [own.map_or(0.0, |own| own.ns as f64); 3];
                for (id, tally) in own.iter().flat_map(|own| &own.kernels) {
                    // A kernel that other paths launch too may be of another size there.
                    if let Some((_, parts)) = kernels.get(id).filter(|(all, _)| *all == tally.count)
                    {
                        times
                            .iter_mut()
                            .zip(parts)
                            .for_each(|(ns, part)| *ns -= (1.0 - part) * tally.ns as f64);
                    }
                }
                let has_untimed = totals.gpu.as_ref().is_some_and(|gpu| gpu.all.untimed > 0);
                let totals = std::array::from_fn(|kind| times[kind] + on_gpu.totals[kind]);
                Three {
                    totals,
                    at_least: self.gpu_gaps(has_untimed).is_some(),
                    own: times[WITH_TAIL],
                }
            });
            all[node.index()] = [host, gpu];
            let parent = &mut children[tree.parent(node).index()];
            for (into, more) in parent.iter_mut().zip([host.or(Some(on_host)), gpu]) {
                more.into_iter().for_each(|more| sum(into, more));
            }
        }
        all
    }

    /// Gives `take` each row of a listing, with its node in `tree` and whether the filter lets it through.
    pub(super) fn each_row(
        &self,
        tree: &mut Tree,
        mut take: impl FnMut(NodeId, Subject<'_>, bool),
    ) {
        let mut outermost =
            |tree: &mut Tree, [domain, name]: [&str; 2], subject: Subject<'_>, is_chosen| {
                let label = tree.label(domain, name);
                take(tree.child(Tree::ROOT, label), subject, is_chosen);
            };
        match self.view.listing {
            Listing::Kernels => {
                let chosen =
                    foldhash::HashSet::from_iter(self.kernels().into_iter().map(|it| it.id));
                let all =
                    if self.filter.top.is_some() { self.all_kernels() } else { self.kernels() };
                all.iter().for_each(|it| {
                    outermost(tree, ["", &it.name], it.subject(self), chosen.contains(&it.id))
                });
            }
            Listing::Flat => {
                for row in self.flat_rows_before_top() {
                    outermost(
                        tree,
                        [&row.label.domain, &row.label.name],
                        row.subject(),
                        row.is_match,
                    );
                }
            }
            Listing::Tree | Listing::Why => {
                let nodes = tree.merge(self.names.tree.clone()).unwrap_or_default();
                let rows = self.rows().into_iter().filter(|row| row.is_match);
                let chosen = foldhash::HashSet::from_iter(rows.map(|row| row.node));
                for row in self.all_rows().into_iter().filter(|row| row.is_range()) {
                    take(nodes[row.node.index()], row.subject(), chosen.contains(&row.node));
                }
            }
        }
    }

    pub(super) fn estimates(&self, tree: &mut Tree, column: Option<&str>) -> Estimates {
        let (shown, mut all) = (self.shown(), Estimates::default());
        let metrics = self.metrics(&shown);
        let metric = column.and_then(|name| metrics.iter().find(|metric| metric.name == name));
        let listing = self.view.listing;
        self.each_row(tree, |node, row, is_chosen| {
            let times = match column {
                Some(_) => [metric.and_then(|it: &Metric<'_>| of_column(&it.measured(&row))), None],
                None if listing == Listing::Kernels => {
                    let totals = parts(row.totals).map(|part| part * row.totals.total_ns as f64);
                    [
                        None,
                        Some(Three {
                            totals,
                            at_least: row.gpu_reason().is_some(),
                            own: totals[WITH_TAIL],
                        }),
                    ]
                }
                None => [None; 2],
            };
            all.insert(node, Estimate { times, calls: row.totals.calls, is_chosen });
        });
        if column.is_none() && listing != Listing::Kernels {
            let (own, places) = (&self.names.tree, self.filter.places(&self.names.tree));
            let nodes = if listing == Listing::Flat {
                Vec::new()
            } else {
                tree.merge(own.clone()).unwrap_or_default()
            };
            for (node, times) in own.paths().zip(self.times_of_paths().into_iter().skip(1)) {
                if listing != Listing::Flat {
                    all.entry(nodes[node.index()]).and_modify(|estimate| estimate.times = times);
                } else if places[node.index()].is_shown() {
                    // A name is judged by its own time, as the flat view is sorted by own time.
                    let label = tree.label(&own.label_of(node).domain, &own.label_of(node).name);
                    let Some(estimate) = all.get_mut(&tree.child(Tree::ROOT, label)) else {
                        continue;
                    };
                    let totals = self.totals(node);
                    let measured =
                        [totals.self_ns, totals.gpu.as_ref().map_or(0, |gpu| gpu.own.ns)];
                    for ((into, more), ns) in estimate.times.iter_mut().zip(times).zip(measured) {
                        more.into_iter().for_each(|it| {
                            sum(into, Three { totals: [it.own, it.own, ns as f64], ..it })
                        });
                    }
                }
            }
        }
        // Own times have no parent that would show a new row's time.
        if column.map_or(listing != Listing::Tree, |name| name.ends_with("self_ns")) {
            let mut whole =
                Estimate { is_chosen: self.filter.top.is_none(), ..Estimate::default() };
            for (into, place) in whole.times.iter_mut().zip(0..) {
                all.values()
                    .filter_map(|it| it.times[place])
                    .for_each(|it| sum(into, Three { own: 0.0, ..it }));
            }
            all.insert(Tree::ROOT, whole);
        }
        all
    }
}
