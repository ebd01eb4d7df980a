//! Our own recordings, as `docs/format.md` describes them.
//!
//! A first pass indexes the blocks; a second replays each thread's chunks, one in memory at a time.
//! A thread is read up to its first gap or fault, so a cut file gives a prefix of what happened.

mod blocks;
mod chunks;
mod clock;
mod decoder;
mod frames;
mod gpu;
mod ledger;
mod names;
mod replay;
mod samples;
mod started;
mod sweep;

use crate::Profile;
use crate::model::{Anomaly, Process};
use anyhow::{Context, Result};
use blocks::Index;
use indexmap::IndexMap;
use rangemark::__private::format::{MAGIC, state, tally};
use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Whether the file starts as a recording does.
pub fn is_recording(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == MAGIC
}

/// Under `run --replay`, from 1. The earliest pass has to be read first.
pub(super) fn pass_of(path: &Path) -> u32 {
    File::open(path).ok().and_then(|file| Index::peek_pass(&file)).unwrap_or(1)
}

struct Recording {
    path: PathBuf,
    index: Index,
}

#[derive(Default)]
pub(super) struct Reader {
    /// Those with samples, by host and boot. They are replayed together, at the end.
    sampled: IndexMap<(String, String), Vec<Recording>>,
    /// The host, pid and first instant of each recording so far.
    seen: HashSet<(String, Option<u32>, clock::Pair)>,
}

impl Reader {
    pub(super) fn read(&mut self, path: &Path, profile: &mut Profile) -> Result<()> {
        let file = File::open(path)?;
        let mut index = Index::scan(&file, profile)?;
        index.origin.number = self.seen.len();
        let header = &index.header;
        if index
            .pairs
            .first()
            .is_some_and(|&first| !self.seen.insert((index.origin.host.clone(), header.pid, first)))
        {
            profile.count(Anomaly::DuplicateRecording, 1);
            return Ok(());
        }

        let recording = Recording { path: path.into(), index };
        if recording.index.series.is_empty() {
            let is_whole = replay::replay(&file, &recording.index, profile)?;
            recording.conclude(is_whole, profile)?;
        } else {
            let machine = (recording.index.origin.host.clone(), recording.index.boot.clone());
            self.sampled.entry(machine).or_default().push(recording);
        }
        Ok(())
    }

    pub(super) fn finish(self, profile: &mut Profile) -> Result<()> {
        for recordings in self.sampled.into_values() {
            let wholeness = sweep::replay(&recordings, profile)?;
            for (recording, is_whole) in recordings.into_iter().zip(wholeness) {
                let path = recording.path.clone();
                recording
                    .conclude(is_whole, profile)
                    .with_context(|| format!("cannot read {}", path.display()))?;
            }
        }
        Ok(())
    }
}

impl Recording {
    /// Adds the process and its GPU work, once its threads have been replayed.
    fn conclude(self, mut is_whole: bool, profile: &mut Profile) -> Result<()> {
        let Self { path, index } = self;
        if !index.gpu_chunks.is_empty() {
            is_whole &= gpu::read(&File::open(&path)?, &index, profile)?;
        }
        let (header, is_whole) = (&index.header, is_whole && !index.is_damaged);
        let reason = match () {
            () if header.pid.is_none() || index.length < header.length => {
                Some("the file is cut short")
            }
            () if header.state & state::FAILED != 0 => {
                Some("a write failed, so recording stopped early")
            }
            () if header.state & state::EXITED == 0 => {
                Some("the process was killed, is still running, or left by exec or _exit")
            }
            () if !is_whole => Some("the file is damaged"),
            () => None,
        };
        let gpu_dropped = header.tallies[tally::GPU_DROPPED];
        gpu::conclude(&index, reason.is_none(), gpu_dropped, profile);
        profile.dropped = profile
            .dropped
            .saturating_add(header.tallies[tally::DROPPED])
            .saturating_add(gpu_dropped);
        profile.count(Anomaly::DroppedGpuRecord, gpu_dropped);
        profile.count(Anomaly::EndWithoutBegin, header.tallies[tally::END_WITHOUT_BEGIN]);
        profile.count(Anomaly::TruncatedText, header.tallies[tally::TRUNCATED]);
        profile.count(Anomaly::FoldedName, header.tallies[tally::FOLDED]);
        profile.processes.push(Process {
            pid: header.pid,
            rank: index.origin.rank,
            complete: reason.is_none(),
            reason,
            host: index.origin.host,
            program: index.origin.program,
            pass: index.pass,
            file: path,
        });
        Ok(())
    }
}
