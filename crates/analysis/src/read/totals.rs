//! Totals files, which `export --format totals` writes.

use super::{Input, Reader, Rest};
use crate::coverage::Anomaly;
use crate::feed::Feed;
use crate::saved;
use anyhow::{Result, ensure};
use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

pub(super) struct TotalsFiles;

/// One input for each run, which starts a line.
pub(super) fn runs_of(file: &Input) -> Result<Vec<Input>> {
    let (mut reader, mut starts) = (BufReader::new(File::open(&file.path)?), vec![0]);
    while reader.skip_until(b'\n')? > 0 {
        let (start, mut next) = (reader.stream_position()?, Vec::new());
        reader.by_ref().take(saved::MAGIC.len() as u64).read_to_end(&mut next)?;
        starts.extend((next == saved::MAGIC).then_some(start));
    }
    let ends = starts.iter().copied().skip(1).chain([file.bytes]);
    let run = |(place, (&start, end)): (usize, (&u64, u64))| {
        let (path, identity, bytes) = (file.path.clone(), String::new(), end.saturating_sub(start));
        Input { path, identity, bytes, part: (place, start), recording: None, ..*file }
    };
    Ok(starts.iter().zip(ends).enumerate().map(run).collect())
}

/// `known` are the identities of the processes so far.
fn read(input: &Input, known: &mut HashSet<String>, feed: &mut Feed) -> Result<()> {
    let mut bytes = vec![0; input.bytes as usize];
    File::open(&input.path)?.read_exact_at(&mut bytes, input.part.1)?;
    let mut results = saved::read(&bytes)?;
    let processes = &mut results.coverage.processes;
    processes
        .iter_mut()
        .for_each(|process| (process.file, process.run) = (input.path.clone(), input.run));
    let identities = processes.iter().map(|one| &one.identity).filter(|its| !its.is_empty());
    let is_new = Vec::from_iter(identities.map(|identity| known.insert(identity.clone())));
    if !is_new.contains(&false) {
        return feed.merge(results);
    }
    ensure!(
        !is_new.contains(&true),
        "some of its processes are in another file too, and would count twice"
    );
    feed.coverage.count(Anomaly::DuplicateRecording, is_new.len() as u64);
    Ok(())
}

impl Reader for TotalsFiles {
    fn name(&self) -> &'static str {
        "a totals file"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["rmt"]
    }

    fn is_ours(&self) -> bool {
        true
    }

    fn sniff(&self, _: &Path, start: &[u8]) -> Result<bool> {
        Ok(start.starts_with(saved::MAGIC))
    }

    fn describe(&self, _: &mut Input) -> Result<()> {
        Ok(())
    }

    /// Only when totals files are read together can the reader tell which files repeat one another.
    fn group(&self, inputs: Vec<Input>) -> Vec<Vec<Input>> {
        vec![inputs]
    }

    fn read(&self, files: &[Input], feed: &mut Feed) -> Result<Rest> {
        let mut known = HashSet::new();
        for file in files {
            read(file, &mut known, feed).map_err(|error| file.cannot_read(error))?;
            feed.progress.advance(file.bytes);
        }
        Ok(Box::new(|_| Ok(())))
    }
}
