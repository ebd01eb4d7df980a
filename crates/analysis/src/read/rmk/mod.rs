//! Our own recordings, as `docs/format.md` describes them.
//!
//! A first pass indexes the blocks; a second replays each thread's chunks, one in memory at a time.
//! A thread is read up to its first gap or fault, so a cut file gives a prefix of what happened.

mod alignment;
mod blocks;
mod chunks;
mod clock;
mod decoder;
mod elsewhere;
mod frames;
mod gpu;
mod kinds;
mod latest;
mod ledger;
mod names;
mod quick;
mod replay;
mod samples;
mod slots;
mod started;
mod sweep;
mod totals;

use crate::Profile;
use crate::model::{Anomaly, Event, Origin, Process};
use anyhow::{Context, Result};
use blocks::Index;
use indexmap::IndexMap;
use rangemark_format::{state, tally};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

/// A recording's process, and when it started.
pub(super) fn peek(path: &Path) -> Option<(Origin, u64)> {
    Index::peek(&File::open(path).ok()?)
}

/// Its host, pid and first instant. Empty if it has none.
fn identity(index: &Index) -> String {
    let Origin { host, pid, .. } = &index.origin;
    index
        .pairs
        .first()
        .map(|first| format!("{host} {} {} {}", pid.unwrap_or(0), first.ticks, first.ns))
        .unwrap_or_default()
}

/// A process holds a lock on its mapped recording for as long as it runs.
fn is_locked(file: &File) -> bool {
    // SAFETY: all-zero is a valid `flock`, for the whole file, and the call changes only that.
    unsafe {
        let mut lock = libc::flock { l_type: libc::F_RDLCK as _, ..std::mem::zeroed() };
        libc::fcntl(file.as_raw_fd(), libc::F_OFD_GETLK, &mut lock) == 0
            && i32::from(lock.l_type) != libc::F_UNLCK
    }
}

struct Recording {
    path: PathBuf,
    index: Index,
}

#[derive(Default)]
pub(super) struct Reader {
    /// Those with samples, by host and boot. They are replayed together, at the end.
    sampled: IndexMap<(String, String), Vec<Recording>>,
}

impl Reader {
    pub(super) fn read(&mut self, path: &Path, profile: &mut Profile) -> Result<()> {
        let file = File::open(path)?;
        let index = Index::scan(&file, profile)?;
        if !index.pairs.is_empty() && !profile.identities.insert(identity(&index)) {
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
        if !(index.gpu_chunks.is_empty() && index.pages.is_empty()) {
            let file = File::open(&path)?;
            let reported = gpu::Reported::find(&file, &index, profile)?;
            is_whole &= gpu::read(&file, &index, &reported, profile)?;
            is_whole &= latest::read(&file, &index, profile)?;
            // Sums have no times to be chosen by.
            is_whole &= index.pages.is_empty()
                || profile.sieve.is_some()
                || totals::read(&file, &index, &reported, profile)?;
        }
        let (header, is_whole) = (&index.header, is_whole && !index.is_damaged);
        let reason = match () {
            () if header.pid.is_none() || index.length < header.length => {
                Some("the file is cut short")
            }
            () if header.state & state::FAILED != 0 => {
                Some("a write failed, so recording stopped early")
            }
            () if header.state & state::EXITED == 0 => Some(
                "the process has not reached exit: it left by _exit, exec or a signal, or is still running",
            ),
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
        profile.count(Anomaly::FoldedName, header.tallies[tally::MERGED_NAMES]);
        profile.count(Anomaly::DroppedField, header.tallies[tally::FIELDS_DROPPED]);
        profile.emit(&index.origin, Event::End);
        let start_ns = index.pairs.first().map_or(0, |first| first.ns);
        index.pairs.iter().for_each(|pair| profile.note_time(&index.origin, pair.ns));
        if profile.stacks.is_some() {
            let is_over = header.state & state::EXITED != 0;
            let is_late = header.state & (state::FAILED | state::BUFFERED) != 0;
            profile.conclude_stacks(
                &index.origin,
                !is_over && is_locked(&File::open(&path)?),
                is_late && !is_over,
            );
        }
        let first_ns = clock::Clock::new(&index.pairs)
            .map(|clock| clock.ns(latest::first_tick(&index), &mut Default::default()));
        let keeps_last = index.origin.keeps_last;
        profile.processes.push(Process {
            identity: identity(&index),
            timeline_start_ns: first_ns
                .filter(|_| keeps_last)
                .map(|first| first.saturating_sub(start_ns)),
            timeline_end_ns: index
                .origin
                .timeline_end
                .filter(|_| !keeps_last)
                .map(|end| end.saturating_sub(start_ns)),
            ..Process::of(index.origin, reason, &path)
        });
        Ok(())
    }
}
