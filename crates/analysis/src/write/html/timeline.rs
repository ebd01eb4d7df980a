//! The timeline's data.

use super::Pool;
use super::ranges::Listed;
use crate::Profile;
use crate::export::lanes::{Activity, Lane, Lanes, Place, Slice, Subject};
use crate::names::Tree;
use foldhash::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;
use serde_json::{Value, json};

const LANES: usize = 40;
/// How many rows of slices all lanes have together, and one lane at least and at most.
const ROWS: [usize; 3] = [160, 4, 24];
const PATHS: usize = 8;

fn title(place: Place) -> String {
    match place {
        Place::Thread(thread) => format!("thread {thread}"),
        Place::Queue(device, queue) => format!("GPU {device}, queue {queue}"),
        Place::Copies(device) => format!("GPU {device}, copies"),
        Place::Idle => "GPU kept idle by".into(),
    }
}

/// For each activity, a letter for each step: `a` is none of the step, and `u` all of the step.
fn strips(lane: &Lane, step_ns: f64) -> Vec<String> {
    let waiting = &lane.steps[Activity::Waiting as usize];
    let strip = |(activity, steps): (usize, &Vec<f64>)| {
        let within = |step| {
            waiting.get(step).filter(|_| activity == Activity::Host as usize).unwrap_or(&0.0)
        };
        let shares =
            steps.iter().enumerate().map(|(step, ns)| (ns.min(step_ns) - within(step)) / step_ns);
        shares
            .map(|share| char::from(b'a' + (20.0 * share.clamp(0.0, 1.0)).round() as u8))
            .collect()
    };
    lane.steps.iter().enumerate().map(strip).collect()
}

/// Each slice goes into the first row that is free, which puts a child under its parent.
fn in_rows(slices: &mut [Slice]) -> impl Iterator<Item = (usize, &Slice)> {
    slices.sort_by_key(|slice| (slice.start, !slice.ns, slice.activity as u8));
    let mut ends = Vec::<u64>::new();
    slices.iter().map(move |slice| {
        let row =
            ends.iter().position(|&end| end <= slice.start).unwrap_or(ends.len()).min(ROWS[2]);
        *crate::slot(&mut ends, row) = slice.start.saturating_add(slice.ns);
        (row, slice)
    })
}

fn command(lanes: &Lanes) -> String {
    let paths = Vec::from_iter(lanes.paths.iter().map(|path| path.to_string_lossy()));
    let paths =
        shlex::try_join(paths.iter().map(|path| &**path)).ok().filter(|_| paths.len() <= PATHS);
    format!(
        "rangemark export {} --format perfetto -o window.pftrace",
        paths.as_deref().unwrap_or("FILES")
    )
}

/// `short` has each kernel's short name, by its whole name.
pub(super) fn of(
    profile: &Profile,
    lanes: &Lanes,
    (tree, short): (&Listed<'_>, &HashMap<String, String>),
    pool: &mut Pool,
) -> Value {
    let busy = |lane: &usize| lanes.lanes[*lane].steps.iter().flatten().sum::<f64>() as u64;
    // Where processes share a device, one process's gaps may be another's work.
    let with_devices = lanes.lanes.keys().filter(|(_, place)| *place == Place::Idle).count();
    let has_idle = profile.budget.is_ok() && with_devices <= profile.usages().len();
    let key = |lane: &usize| lanes.lanes.get_index(*lane).map(|(key, _)| *key);
    let all = (0..lanes.lanes.len())
        .filter(|lane| has_idle || key(lane).is_some_and(|(_, place)| place != Place::Idle));
    let all = all.filter(|lane| {
        busy(lane) > 0 || lanes.regions.iter().flat_map(|it| &it.slices).any(|it| it.lane == *lane)
    });
    let count = all.clone().count();
    let shown =
        Vec::from_iter(all.sorted_by_cached_key(|lane| !busy(lane)).take(LANES).sorted_by_key(key));
    let most_rows = (ROWS[0] / shown.len().max(1)).clamp(ROWS[1], ROWS[2]);

    let mut own = profile.names.tree.clone();
    let nodes = own.merge(lanes.names.tree.clone()).unwrap_or_default();
    let places = HashMap::from_iter(tree.ranges.iter().map(|(place, row)| (row.node, *place)));
    // A slice that two regions have is there once, but equal slices of one region stay.
    let each = lanes.regions.iter().flat_map(|region| region.slices.iter().copied().counts());
    let counted = each.into_grouping_map().max().into_iter();
    let all = counted.flat_map(|(slice, count)| std::iter::repeat_n(slice, count));
    let (mut by_lane, mut kinds) = (all.into_group_map_by(|slice| slice.lane), IndexSet::new());
    let has_processes = lanes.processes.len() > 1;
    let mut is_cut = false;
    let lane = |&number: &usize| {
        let (mut slices, mut numbers, mut last) =
            (by_lane.remove(&number).unwrap_or_default(), Vec::new(), 0);
        slices.sort_by_key(|slice| match slice.subject {
            Subject::Range(node) => (node.index(), slice.launch),
            Subject::Work(name) => (name as usize, slice.launch),
        });
        for (row, slice) in in_rows(&mut slices) {
            is_cut |= row >= most_rows;
            if row < most_rows {
                let launcher = slice.launch.and_then(|(lane, at)| {
                    Some((shown.iter().position(|&it| it == lane)? + 1, at))
                });
                let (from, more) =
                    launcher.map_or((0, 0), |(from, at)| (from, slice.start.saturating_sub(at)));
                let kind = kinds.insert_full((slice.subject, slice.activity)).0;
                numbers.extend([
                    slice.start - last,
                    slice.ns,
                    kind as u64,
                    row as u64,
                    from as u64,
                    more,
                ]);
                last = slice.start;
            }
        }
        let ((_, place), lane) = lanes.lanes.get_index(number)?;
        let title = if has_processes {
            format!("{}: {}", lane.process, title(*place))
        } else {
            title(*place)
        };
        Some(json!({"title": title, "strips": strips(lane, lanes.step_ns()), "slices": numbers}))
    };
    let drawn = Vec::from_iter(shown.iter().filter_map(lane));
    let kind = |&(subject, activity): &(Subject, Activity)| match subject {
        Subject::Range(Tree::ROOT) => {
            json!([pool.name(crate::write::OUTSIDE), activity as u8, tree.outside])
        }
        Subject::Range(node) => {
            let place = nodes.get(node.index()).and_then(|node| places.get(node));
            json!([pool.name(&lanes.names.tree.label_of(node).name), activity as u8, place])
        }
        Subject::Work(name) => {
            let name = lanes.names.demangled(name);
            json!([pool.name(short.get(&name).unwrap_or(&name)), activity as u8, null])
        }
    };
    let kinds = Vec::from_iter(kinds.iter().map(kind));
    let hidden = lanes.processes.values().filter(|&&is_shown| !is_shown).count();
    let notes = [
        (hidden > 0)
            .then(|| format!("{hidden} of {} processes are left out.", lanes.processes.len())),
        (count > LANES).then(|| format!("The {LANES} busiest of {count} lanes are shown.")),
        is_cut.then(|| format!("A lane shows {most_rows} levels.")),
        profile
            .coverage
            .has_sums()
            .then(|| "Calls past the trace limit have no times, and are not drawn.".into()),
        (profile.analyses.elapsed.run_count() > 1).then(|| "It shows one of several runs.".into()),
    ];
    let repeating = lanes
        .repeating
        .map(|(node, spans)| json!([pool.name(&profile.names.tree.label_of(node).name), spans]));
    json!({
        "lanes": drawn,
        "kinds": kinds,
        "regions": Vec::from_iter(lanes.regions.iter().map(|region| (region.span, region.floor_ns))),
        "repeating": repeating,
        "note": notes.into_iter().flatten().join(" "),
        "command": pool.name(&command(lanes)),
    })
}
