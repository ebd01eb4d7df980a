//! Which files are of one run of the command. A job's ranks are one run, and so are a replay's passes.

use super::files::Input;
use super::rmk::Peek;
use indexmap::IndexMap;
use std::collections::BTreeSet;
use std::path::Path;

/// The `RUN` of `HOST-PID-NONCE-RUN.rmk`, which each `rangemark run` makes up.
fn id_in_name(input: &Input) -> Option<&str> {
    let origin = &input.recording.as_ref()?.origin;
    let (_, rest) = input.path.file_stem()?.to_str()?.rsplit_once(&format!("-{}-", origin.pid?))?;
    Some(rest.split_once('-')?.1)
}

/// The innermost folder with a name such as `run-2`.
fn folder_of_run(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).find(|folder| {
        let name = folder.file_name().and_then(|name| name.to_str()?.strip_prefix("run"));
        name.is_some_and(|rest| rest.trim_start_matches(['-', '_']).parse::<u32>().is_ok())
    })
}

/// The files of one `rangemark run`, or the files that no `rangemark run` made.
#[derive(Default)]
struct Launch {
    ranks: BTreeSet<u64>,
    start: Option<u64>,
    inputs: Vec<usize>,
}

pub(super) fn number(inputs: &mut [Input]) {
    let mut launches = IndexMap::<_, Launch>::new();
    for (place, input) in inputs.iter().enumerate() {
        let launch = launches
            .entry((
                folder_of_run(&input.path),
                id_in_name(input),
                input.is_totals().then_some(input.part.0),
            ))
            .or_default();
        launch.inputs.push(place);
        if let Some(Peek { origin, start, .. }) = &input.recording {
            launch.ranks.extend(origin.rank);
            launch.start = Some(launch.start.unwrap_or(*start).min(*start));
        }
    }
    launches.sort_by(|_, a, _, b| a.start.cmp(&b.start));
    // Under a launcher each rank has an id of its own. A rank joins the earliest job that lacks that rank.
    let mut runs = Vec::<(Option<&Path>, Launch)>::new();
    for ((folder, ..), launch) in launches {
        let lacks_it = |(its_folder, run): &&mut (Option<&Path>, Launch)| {
            *its_folder == folder && !run.ranks.is_empty() && run.ranks.is_disjoint(&launch.ranks)
        };
        match runs.iter_mut().find(lacks_it).filter(|_| !launch.ranks.is_empty()) {
            Some((_, run)) => {
                run.ranks.extend(launch.ranks);
                run.inputs.extend(launch.inputs);
            }
            None => runs.push((folder, launch)),
        }
    }
    let runs = Vec::from_iter(runs.into_iter().map(|(_, run)| run.inputs));
    for (number, places) in runs.into_iter().enumerate() {
        places.into_iter().for_each(|place| inputs[place].run = number);
    }
}
