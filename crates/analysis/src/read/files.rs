//! Finding the files to read, telling their kinds by their content, and ordering them.

use super::{pytorch, rmk, rocprofv3, runs};
use crate::Profile;
use crate::model::{Anomaly, Origin, TOTALS_MAGIC};
use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use rangemark_format::MAGIC;
use std::collections::HashSet;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// In the order of reading. Totals come before the recordings that they may already hold.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Totals,
    Recording,
    Database,
    Csv,
    Json,
}

pub(super) struct Input {
    pub(super) path: PathBuf,
    pub(super) kind: Kind,
    pub(super) bytes: u64,
    /// From 1. The earliest has to be read first.
    pub(super) pass: Option<u32>,
    /// What stands before the kind in the name of one of rocprofv3's files, such as a pid.
    prefix: String,
    /// Which run of the command it is of.
    pub(super) run: usize,
    /// A recording's process, and when it started.
    pub(super) recording: Option<(Origin, u64)>,
}

impl Input {
    /// Whether two files are parts of one trace.
    pub(super) fn goes_with(&self, other: &Self) -> bool {
        [self.kind, other.kind] == [Kind::Csv; 2]
            && (self.path.parent(), &self.prefix) == (other.path.parent(), &other.prefix)
    }
}

fn start_of(path: &Path, count: u64) -> std::io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(count).read_to_end(&mut start).map(|_| start)
}

fn kind_of(path: &Path) -> Result<Option<Kind>> {
    let start = start_of(path, 32)?;
    Ok(match () {
        // The reader explains one that is cut short, or was copied as text.
        () if start.starts_with(&MAGIC[..4]) || MAGIC.starts_with(&start) => Some(Kind::Recording),
        () if start.starts_with(TOTALS_MAGIC) => Some(Kind::Totals),
        () if start.starts_with(b"SQLite format 3\0") => Some(Kind::Database),
        () if pytorch::is_trace(path)? => Some(Kind::Json),
        () => rocprofv3::is_known(path)?.then_some(Kind::Csv),
    })
}

/// Whether a file is one that could be read, and so is not to be written over.
pub fn is_input(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        && kind_of(path).is_ok_and(|kind| kind.is_some())
}

fn in_directory(directory: &Path, profile: &mut Profile) -> Result<Vec<(PathBuf, Kind)>> {
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut found = Vec::new();
    for entry in WalkDir::new(directory).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let file = entry?.into_path();
        let kind = match &*file.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            _ if !file.is_file() => None,
            // An empty one is a process that was killed as it started, and is reported as that.
            "rmk" => Some(Kind::Recording),
            "rmt" => Some(Kind::Totals),
            "csv" | "db" | "sqlite" | "sqlite3" | "json" | "gz" => {
                kind_of(&file)?.filter(|&kind| kind >= Kind::Database)
            }
            _ => None,
        };
        found.extend(kind.map(|kind| (file, kind)));
    }
    // Files of different tools side by side are most often of one run, which must not count twice.
    let best = found.iter().map(|&(_, kind)| kind.max(Kind::Recording)).min();
    let best =
        best.context("the directory holds no recording (*.rmk), totals (*.rmt) or vendor's trace")?;
    let all = found.len();
    found.retain(|&(_, kind)| kind <= best);
    profile.count(Anomaly::OtherToolsFile, (all - found.len()) as u64);
    Ok(found)
}

fn named(path: &Path, profile: &mut Profile) -> Result<Vec<(PathBuf, Kind)>> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return in_directory(path, profile);
    }
    ensure!(metadata.is_file(), "it is a pipe or a device; save the recording to a file first");
    ensure!(metadata.len() > 0, "the file is empty");
    match (kind_of(path)?, path.extension().and_then(|extension| extension.to_str())) {
        (Some(kind), _) => Ok(vec![(path.into(), kind)]),
        (None, Some("nsys-rep" | "qdrep")) => {
            bail!("convert it first, with `nsys export -t sqlite`")
        }
        (None, _) if pytorch::is_json(path)? => {
            bail!("it is JSON, but not a trace of PyTorch's profiler: it has no traceEvents")
        }
        (None, _) => bail!(
            "it is not a rangemark recording, a CSV file with rocprofv3's columns, a database of rocprofv3 or nsys, or a trace of PyTorch"
        ),
    }
}

/// rocprofv3 puts each pass into a folder such as `pmc_2`.
fn vendors_pass(path: &Path) -> Option<u32> {
    let number = |folder: &Path| {
        let (word, number) = folder.file_name()?.to_str()?.split_once('_')?;
        ["pmc", "pass"].contains(&word).then(|| number.parse().ok())?
    };
    path.ancestors().skip(1).take(2).find_map(number)
}

/// Runs of rocprofv3 in one folder that collected different counters are passes over the same work.
fn number_counter_runs(inputs: &mut [Input]) {
    let mut folders = IndexMap::<_, Vec<_>>::new();
    for input in inputs.iter_mut().filter(|one| one.kind == Kind::Csv && one.pass.is_none()) {
        folders.entry(input.path.parent().map(Path::to_owned)).or_default().push(input);
    }
    for mut files in folders.into_values() {
        let (mut sets, mut passes) = (IndexSet::new(), IndexMap::new());
        for file in &files {
            if let Some(set) = rocprofv3::counters_in(&file.path).filter(|set| !set.is_empty()) {
                passes
                    .entry(file.prefix.clone())
                    .or_insert_with(|| sets.insert_full(set).0 as u32 + 1);
            }
        }
        for file in files.iter_mut().filter(|_| sets.len() > 1) {
            file.pass = passes.get(&file.prefix).copied();
        }
    }
}

pub(super) fn find(
    paths: &[PathBuf],
    host: Option<&str>,
    profile: &mut Profile,
) -> Result<Vec<Input>> {
    let (mut inputs, mut seen, hasher) = (Vec::new(), HashSet::new(), RandomState::new());
    for path in paths {
        for (path, kind) in
            named(path, profile).with_context(|| format!("cannot read {}", path.display()))?
        {
            let cannot_read = || format!("cannot read {}", path.display());
            let bytes = path.metadata().with_context(cannot_read)?.len();
            let recording = (kind == Kind::Recording).then(|| rmk::peek(&path)).flatten();
            let origin = recording.as_ref().map(|(origin, _)| origin);
            let pass = match kind {
                Kind::Recording => origin.and_then(|origin| origin.pass_number),
                _ => vendors_pass(&path),
            };
            if host.is_some() && host != origin.map(|origin| &*origin.host) {
                continue;
            }
            // Ours know their own identity. The processes of a machine have the same file of agents.
            if kind >= Kind::Database
                && !seen.insert((
                    bytes,
                    hasher.hash_one(start_of(&path, 4 << 20).with_context(cannot_read)?),
                ))
            {
                profile.count(
                    Anomaly::DuplicateRecording,
                    (kind != Kind::Csv || rocprofv3::has_times(&path)).into(),
                );
                continue;
            }
            let prefix = if kind == Kind::Csv { rocprofv3::run_of(&path) } else { String::new() };
            inputs.push(Input { path, kind, bytes, pass, prefix, run: 0, recording });
        }
    }
    ensure!(
        !inputs.is_empty(),
        "none of the recordings is of this machine, {}",
        host.unwrap_or_default()
    );
    // A file that has been renamed belongs to the only run in its folder.
    for index in 0..inputs.len() {
        if inputs[index].kind == Kind::Csv && inputs[index].prefix.is_empty() {
            let beside =
                inputs.iter().filter(|other| other.path.parent() == inputs[index].path.parent());
            let runs: HashSet<_> =
                beside.map(|other| &other.prefix).filter(|run| !run.is_empty()).collect();
            if let [only] = Vec::from_iter(runs)[..] {
                inputs[index].prefix = only.clone();
            }
        }
    }
    number_counter_runs(&mut inputs);
    runs::number(&mut inputs);
    inputs.sort_by_cached_key(|input| {
        let folder = input.path.parent().filter(|_| input.kind == Kind::Csv).map(Path::to_owned);
        (input.pass.unwrap_or(1), input.kind, folder, input.prefix.clone())
    });
    Ok(inputs)
}
