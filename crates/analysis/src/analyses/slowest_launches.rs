//! The longest single launches of kernels, each with its size and the range that launched it.

use super::launches::Size;
use super::{Analysis, Context, Needs};
use crate::event::{Event, Origin, Work};
use crate::names::{NameId, Names, NodeId, Places, Tree};
use crate::select::Place;
use crate::table::{Cell, Placement, Table};
use crate::write::shortened;
use crate::{Filter, Options, Profile, Rename};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

const NAME_WIDTH: usize = 50;

struct SlowLaunch {
    work: Work,
    node: NodeId,
    pid: Option<u32>,
    rank: Option<u64>,
    run: usize,
    /// On `CLOCK_REALTIME`.
    real_start: u64,
}

#[derive(Default)]
struct Kept {
    wanted: usize,
    launches: Vec<SlowLaunch>,
    /// No shorter launch can be among the slowest.
    floor_ns: u64,
    filter: Filter,
    renames: Vec<Rename>,
    places: Vec<Place>,
    /// Whether each kernel's name passes the filter.
    passing: HashMap<NameId, bool>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SlowestLaunches {
    /// None unless the slowest launches were asked for.
    #[serde(skip)]
    kept: Option<Box<Kept>>,
}

impl Kept {
    fn offer(&mut self, origin: &Origin, names: &Names, work: &Work) {
        let node = work.launch.node.unwrap_or(Tree::ROOT);
        self.filter.extend(&mut self.places, &names.tree);
        let has_name = *self.passing.entry(work.name).or_insert_with(|| {
            self.filter.has_name(&Rename::all(&self.renames, names.demangled(work.name).into()))
        });
        if has_name && self.filter.has_launcher(&self.places, &names.tree, node) {
            let Origin { pid, rank, run, to_real_time, .. } = *origin;
            let real_start = work.start_ns.wrapping_add(to_real_time);
            self.launches.push(SlowLaunch { work: *work, node, pid, rank, run, real_start });
            if self.launches.len() / 2 > self.wanted {
                self.weed();
            }
        }
    }

    fn weed(&mut self) {
        self.launches.sort_by_key(|launch| (Reverse(launch.work.ns), launch.real_start));
        self.launches.truncate(self.wanted);
        let last = self.launches.get(self.wanted.saturating_sub(1));
        self.floor_ns = last.and_then(|launch| launch.work.ns).unwrap_or(0);
    }
}

impl SlowestLaunches {
    pub(crate) fn is_asked(&self) -> bool {
        self.kept.is_some()
    }
}

impl Analysis for SlowestLaunches {
    fn new(options: &Options) -> Self {
        let kept = options.slowest.filter(|_| options.of_kernels).map(|wanted| Kept {
            wanted,
            filter: options.filter.clone(),
            renames: options.naming.renames.clone(),
            ..Kept::default()
        });
        Self { kept: kept.map(Box::new) }
    }

    fn needs(&self) -> Needs {
        if self.is_asked() { Needs::TIMES } else { Needs::empty() }
    }

    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, Context { origin, names, .. }: &mut Context<'_>) {
        if let (Event::Work(work), Some(kept)) = (event, &mut self.kept)
            && work.is_kernel()
            && work.ns >= Some(kept.floor_ns)
            && origin.pass == 0
        {
            kept.offer(origin, names, work);
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        let (Some(ours), Some(theirs)) = (&mut self.kept, other.kept) else { return Some(()) };
        for mut launch in theirs.launches {
            (launch.node, launch.work.name) =
                (places.node(launch.node)?, places.kernel(launch.work.name)?);
            ours.launches.push(launch);
        }
        ours.weed();
        Some(())
    }

    fn finish(&mut self, _: &Names) {
        self.kept.iter_mut().for_each(|kept| kept.weed());
    }

    fn table(&self, profile: &Profile) -> Option<Table> {
        let (launches, names) = (&self.kept.as_ref()?.launches, &profile.names);
        let short = shortened(profile.all_kernels().into_iter().map(|one| one.name), NAME_WIDTH);
        let row = |launch: &SlowLaunch| {
            let (work, path) = (&launch.work, names.tree.path(launch.node));
            let (name, size) = (names.demangled(work.name), Size(work.sizes()));
            let within = if path.is_empty() { "" } else { ", in " };
            let shown =
                format!("{}{within}{}", short.get(&name).unwrap_or(&name), path.join(" / "));
            let since = profile.analyses.elapsed.start(launch.run, 0);
            let cells = vec![
                Cell::Text(name),
                Cell::path(path),
                Cell::integer(work.ns),
                Cell::integer(launch.real_start.saturating_sub(since)),
                Cell::integer(launch.pid.map(u64::from)),
                Cell::integer(launch.rank),
                Cell::integer(work.launch.ns.map(|_| work.launch.thread.into())),
                Cell::integer(work.device),
                Cell::integer(work.queue),
                size.grid(),
                size.block(),
                size.global(),
            ];
            (shown, cells)
        };
        Some(Table {
            key: "slowest",
            title: "Slowest launches",
            placement: Placement::Alone,
            subject: "kernel",
            keys: &[
                "name",
                "path",
                "duration_ns",
                "start_ns",
                "pid",
                "rank",
                "thread",
                "device",
                "queue",
                "grid",
                "block",
                "global_size",
            ],
            headings: &[
                ("duration_ns", "duration"),
                ("start_ns", "start"),
                ("rank", "rank"),
                ("device", "device"),
                ("global_size", "global size"),
                ("block", "block"),
            ],
            rows: launches.iter().map(row).collect(),
            if_empty: "No kernel that was timed is in the timeline and passes the filters.",
            ..Table::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::analyses::testing::{Script, answer, column, merged_with};
    use crate::{Filter, Options};
    use serde_json::json;

    #[test]
    fn the_filter_chooses_kernels_by_name_and_the_longest_of_all_files_stay() {
        let filter = Filter { names: vec!["GEMM".into()], ..Filter::default() };
        let options = Options { slowest: Some(2), of_kernels: true, filter, ..Options::default() };
        let file = |path: &str, durations: &[u64]| {
            let mut script = Script::new(&options);
            script.launch(path, "norm", 0, [0, 900]);
            durations.iter().for_each(|&ns| script.launch(path, "gemm", 0, [0, ns]));
            script
        };
        let files = [file("a", &[1, 2, 30, 4, 5, 6, 7]), file("b", &[20, 10])];
        let slowest = answer(&merged_with(&options, files), "slowest");
        assert_eq!(column(&slowest, "duration_ns"), json!([30, 20]));
        assert_eq!(column(&slowest, "path"), json!([["a"], ["b"]]));
    }
}
