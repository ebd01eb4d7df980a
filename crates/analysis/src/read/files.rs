//! Finding the files to read, and telling their formats by their content.

use super::rmk::Peek;
use super::{READERS, runs};
use crate::coverage::{Anomaly, Coverage};
use anyhow::{Context, Error, Result, bail, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use std::fs::File;
use std::hash::BuildHasher;
use std::io::Read;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Fewer files than this are not worth starting threads for.
const MANY: usize = 64;

pub(super) struct Input {
    pub(super) path: PathBuf,
    /// The place of the file's reader in `READERS`.
    pub(super) reader: usize,
    pub(super) bytes: u64,
    /// An id that every copy of the file has. Empty if copies are to be read too.
    pub(super) identity: String,
    /// The pass's number, from 1.
    pub(super) pass: Option<u32>,
    /// Which run of the command the file is of.
    pub(super) run: usize,
    /// A totals file is an input for each of its runs. This is the run's place in the file, and its offset.
    pub(super) part: (usize, u64),
    /// What a recording's first blocks say.
    pub(super) recording: Option<Peek>,
}

impl Input {
    pub(super) fn is_totals(&self) -> bool {
        self.reader == 0
    }

    pub(super) fn is_recording(&self) -> bool {
        READERS[self.reader].is_ours() && !self.is_totals()
    }

    /// Names the file, unless the error does.
    pub(super) fn cannot_read(&self, error: Error) -> Error {
        match error.to_string().starts_with("cannot read ") {
            true => error,
            false => error.context(format!("cannot read {}", self.path.display())),
        }
    }

    /// For a file that does not know its own identity. rocprofv3 puts each pass into a folder such as `pmc_2`.
    pub(super) fn describe_by_content(&mut self) -> Result<()> {
        let hasher = foldhash::quality::FixedState::default();
        let hash = hasher.hash_one(start_of(&self.path, 4 << 20)?);
        let number = |folder: &Path| {
            let (word, number) = folder.file_name()?.to_str()?.split_once('_')?;
            ["pmc", "pass"].contains(&word).then(|| number.parse().ok())?
        };
        self.identity = format!("{} {hash}", self.bytes);
        self.pass = self.path.ancestors().skip(1).take(2).find_map(number);
        Ok(())
    }
}

pub(super) fn start_of(path: &Path, count: u64) -> std::io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(count).read_to_end(&mut start).map(|_| start)
}

/// The first reader that is asked and knows the file.
fn reader_of(path: &Path, is_asked: impl Fn(usize) -> bool) -> Result<Option<usize>> {
    let start = start_of(path, 32)?;
    for place in (0..READERS.len()).filter(|&place| is_asked(place)) {
        if READERS[place].sniff(path, &start)? {
            return Ok(Some(place));
        }
    }
    Ok(None)
}

/// Whether a file is one that could be read, and so is not to be written over.
pub fn is_input(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        && reader_of(path, |_| true).map_or(true, |reader| reader.is_some())
}

fn in_directory(directory: &Path, found: &mut Coverage) -> Result<Vec<(PathBuf, usize)>> {
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(directory).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let entry = entry?;
        let (file, is_file) = (entry.path(), entry.file_type().is_file());
        let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let reader = match READERS.iter().position(|its| its.extensions().contains(&&*extension)) {
            Some(_) if !is_file && !file.is_file() => None,
            // An empty recording is a process that was killed as it started, and is reported as that.
            Some(place) if READERS[place].is_ours() => Some(place),
            Some(_) => reader_of(file, |place| !READERS[place].is_ours())
                .with_context(|| file.display().to_string())?,
            None => None,
        };
        files.extend(reader.map(|reader| (entry.into_path(), reader)));
    }
    // Files of different tools side by side are most often of one run, which must not count twice.
    let tool = |reader: usize| if READERS[reader].is_ours() { 0 } else { reader };
    let best = files.iter().map(|&(_, reader)| tool(reader)).min();
    let best =
        best.context("the directory holds no recording (*.rmk), totals (*.rmt) or vendor's trace")?;
    let others = files.extract_if(.., |&mut (_, reader)| tool(reader) != best).count();
    found.count(Anomaly::OtherToolsFile, others as u64);
    Ok(files)
}

fn named(path: &Path, found: &mut Coverage) -> Result<Vec<(PathBuf, usize)>> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return in_directory(path, found);
    }
    ensure!(metadata.is_file(), "it is a pipe or a device; save the recording to a file first");
    ensure!(metadata.len() > 0, "the file is empty");
    if let Some(reader) = reader_of(path, |_| true)? {
        return Ok(vec![(path.into(), reader)]);
    }
    let start = start_of(path, 32)?;
    if let Some(cause) = READERS.iter().find_map(|reader| reader.near_miss(path, &start)) {
        bail!(cause);
    }
    let names = Vec::from_iter(READERS.iter().skip(1).map(|reader| reader.name()));
    bail!("it is not {}, or {}", names.join(", "), READERS[0].name())
}

fn described((path, reader): (PathBuf, usize)) -> Result<Input> {
    let identity = String::new();
    let mut input = Input {
        path,
        reader,
        bytes: 0,
        identity,
        pass: None,
        run: 0,
        part: (0, 0),
        recording: None,
    };
    let bytes = input.path.metadata().map(|file| input.bytes = file.len()).map_err(Error::from);
    match bytes.and_then(|()| READERS[reader].describe(&mut input)) {
        Ok(()) => Ok(input),
        Err(error) => Err(input.cannot_read(error)),
    }
}

/// Takes out the files that repeat a sibling, and gives their number.
fn weed_repeats(files: &mut Vec<(PathBuf, usize)>) -> u64 {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let theirs = files.iter().filter(|(_, reader)| !READERS[*reader].is_ours());
    let folders = theirs
        .map(|(path, reader)| ((path.with_file_name(""), *reader), name(path)))
        .into_group_map();
    let repeats = |(path, reader): &mut (PathBuf, usize)| {
        let (own, siblings) = (name(path), folders.get(&(path.with_file_name(""), *reader)));
        siblings.into_iter().flatten().any(|sibling| READERS[*reader].repeats(&own, sibling))
    };
    files.extract_if(.., repeats).count() as u64
}

/// Finds the inputs, and gives also what the search has shown about coverage.
pub(super) fn find(paths: &[PathBuf], host: Option<&str>) -> Result<(Vec<Input>, Coverage)> {
    let (mut files, mut found) = (Vec::new(), Coverage::default());
    for path in paths {
        let cannot_read = || format!("cannot read {}", path.display());
        files.extend(named(path, &mut found).with_context(cannot_read)?);
    }
    found.count(Anomaly::DuplicateRecording, weed_repeats(&mut files));
    let mut inputs: Vec<_> = match files.len() {
        ..MANY => files.into_iter().map(described).collect::<Result<_>>()?,
        _ => files.into_par_iter().map(described).collect::<Result<_>>()?,
    };
    if let Some(host) = host {
        inputs
            .retain(|input| input.recording.as_ref().is_some_and(|peek| peek.origin.host == host));
        ensure!(!inputs.is_empty(), "none of the recordings is of this machine, {host}");
    }
    for file in Vec::from_iter(inputs.extract_if(.., |input| input.is_totals())) {
        inputs.extend(super::totals::runs_of(&file).map_err(|error| file.cannot_read(error))?);
    }
    runs::number(&mut inputs);
    Ok((inputs, found))
}
