//! Totals files, which `export --format totals` writes.

use super::{Input, Reader, Rest};
use crate::coverage::Anomaly;
use crate::feed::Feed;
use crate::saved;
use anyhow::{Result, ensure};
use std::collections::HashSet;
use std::path::Path;

pub(super) struct TotalsFiles;

/// `known` are the identities of the processes so far.
fn read(path: &Path, known: &mut HashSet<String>, feed: &mut Feed) -> Result<()> {
    let mut results = saved::read(&std::fs::read(path)?)?;
    let processes = &mut results.coverage.processes;
    processes.iter_mut().for_each(|process| process.file = path.into());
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

    /// Only together can they tell which of them repeat one another.
    fn group(&self, inputs: Vec<Input>) -> Vec<Vec<Input>> {
        vec![inputs]
    }

    fn read(&self, files: &[Input], feed: &mut Feed) -> Result<Rest> {
        let mut known = HashSet::new();
        for file in files {
            read(&file.path, &mut known, feed).map_err(|error| file.cannot_read(error))?;
            feed.progress.advance(file.bytes);
        }
        Ok(Box::new(|_| Ok(())))
    }
}
