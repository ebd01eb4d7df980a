//! Which of rocprofv3's files are of one process, and which runs are passes over the same work.

use super::Input;
use super::table::Table;
use indexmap::IndexSet;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The counters that a file's first kernels have. None unless it is a file of counters.
fn counters_in(path: &Path) -> Option<BTreeSet<String>> {
    const ROWS: usize = 2000;
    let mut table = Table::open(path).ok()??;
    let [name] = table.required(["Counter_Name"]).ok()?;
    let names = std::iter::from_fn(|| (table.next().ok()? > 0).then(|| table.text(name).into()));
    Some(names.take(ROWS).collect())
}

/// What the files of one process have before their kinds, such as `4242_`.
fn run_of(path: &Path) -> String {
    let kinds = [
        "agent_",
        "kernel_",
        "hip_",
        "hsa_",
        "marker_",
        "memory_copy_",
        "counter_",
        "scratch_",
        "rccl_",
        "domain_",
        "regions_",
    ];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let start = kinds.iter().filter_map(|kind| name.rfind(kind)).max();
    name[..start.unwrap_or(0)].into()
}

/// Runs in one folder that collected different counters are passes over the same work.
fn number_passes(runs: &mut BTreeMap<String, Vec<Input>>) {
    let mut sets = IndexSet::new();
    let pass = |files: &Vec<Input>| {
        let mut its = files.iter().filter_map(|file| counters_in(&file.path));
        Some(sets.insert_full(its.find(|set| !set.is_empty())?).0 as u32 + 1)
    };
    let passes = Vec::from_iter(runs.values().map(pass));
    for (files, pass) in runs.values_mut().zip(passes).filter(|_| sets.len() > 1) {
        files.iter_mut().for_each(|file| file.pass = file.pass.or(pass));
    }
}

pub(super) fn by_process(inputs: Vec<Input>) -> Vec<Vec<Input>> {
    let mut folders = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for input in inputs {
        let folder = folders.entry(input.path.parent().map(Path::to_owned)).or_default();
        folder.entry(run_of(&input.path)).or_default().push(input);
    }
    for runs in folders.values_mut() {
        // A file that has been renamed belongs to the only run in its folder.
        if let Some(renamed) = (runs.len() == 2).then(|| runs.remove("")).flatten() {
            runs.values_mut().take(1).zip([renamed]).for_each(|(files, more)| files.extend(more));
        }
        number_passes(runs);
    }
    folders.into_values().flat_map(BTreeMap::into_values).collect()
}
