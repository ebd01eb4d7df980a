//! Our own recordings, as `docs/format.md` describes them.
//!
//! A first pass indexes the blocks. The GPU work comes next, and then each thread's chunks are
//! replayed, one in memory at a time.
//! A thread is read up to its first gap or fault, so a cut file gives a prefix of what happened.

mod alignment;
mod autograd;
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

pub(super) use blocks::Peek;

use super::{Input, Reader, Rest};
use crate::analyses::Needs;
use crate::coverage::{Anomaly, BACKWARD_IN_SUMS, NO_EXIT, Process};
use crate::event::Event;
use crate::feed::Feed;
use anyhow::{Context, Result};
use blocks::Index;
use indexmap::IndexMap;
use rangemark_format::{MAGIC, state, tally};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

/// A process holds a lock on its mapped recording for as long as it runs.
fn is_locked(file: &File) -> bool {
    // SAFETY: all-zero is a valid `flock`, for the whole file, and the call changes only that `flock`.
    unsafe {
        let mut lock = libc::flock { l_type: libc::F_RDLCK as _, ..std::mem::zeroed() };
        libc::fcntl(file.as_raw_fd(), libc::F_OFD_GETLK, &mut lock) == 0
            && i32::from(lock.l_type) != libc::F_UNLCK
    }
}

struct Recording {
    path: PathBuf,
    index: Index,
    reported: gpu::Reported,
    /// Whether every record so far could be read.
    is_whole: bool,
}

pub(super) struct Recordings;

impl Reader for Recordings {
    fn name(&self) -> &'static str {
        "a rangemark recording"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["rmk"]
    }

    fn is_ours(&self) -> bool {
        true
    }

    /// Accepts also a recording that is cut short or was copied as text, so that reading can explain the damage.
    fn sniff(&self, _: &Path, start: &[u8]) -> Result<bool> {
        Ok(start.starts_with(&MAGIC[..4]) || MAGIC.starts_with(start))
    }

    fn describe(&self, input: &mut Input) -> Result<()> {
        input.recording = Index::peek(&File::open(&input.path)?);
        if let Some(Peek { origin, identity, .. }) = &input.recording {
            (input.pass, input.identity) = (origin.pass_number, identity.clone());
        }
        Ok(())
    }

    /// A machine's recordings with samples go together, since their processes share what was sampled.
    fn group(&self, inputs: Vec<Input>) -> Vec<Vec<Input>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (place, input) in inputs.into_iter().enumerate() {
            let sampled = input.recording.as_ref().filter(|peek| peek.may_have_samples);
            let machine = sampled.map(|peek| (peek.origin.host.clone(), input.pass));
            // Most groups have one file, and a job has thousands of groups.
            groups.entry(machine.ok_or(place)).or_insert_with(|| Vec::with_capacity(1)).push(input);
        }
        groups.into_values().collect()
    }

    fn read(&self, files: &[Input], feed: &mut Feed) -> Result<Rest> {
        let open =
            |file: &Input| Recording::open(file, feed).map_err(|error| file.cannot_read(error));
        let recordings = files.iter().map(open).collect::<Result<_>>()?;
        Ok(Box::new(|feed| replay_all(recordings, feed)))
    }
}

fn replay_all(recordings: Vec<Recording>, feed: &mut Feed) -> Result<()> {
    let mut sampled = IndexMap::<_, Vec<_>>::new();
    for recording in recordings {
        let Recording { path, index, .. } = &recording;
        if index.series.is_empty() {
            let replayed =
                File::open(path).and_then(|file| replay::replay(&file, index, feed, None));
            let is_whole = replayed.with_context(|| recording.cannot_read())?;
            recording.conclude(is_whole, feed).with_context(|| recording.cannot_read())?;
        } else {
            let machine = (index.origin.host.clone(), index.boot.clone());
            sampled.entry(machine).or_default().push(recording);
        }
    }
    for recordings in sampled.into_values() {
        for (recording, is_whole) in recordings.iter().zip(sweep::replay(&recordings, feed)?) {
            recording.conclude(is_whole, feed).with_context(|| recording.cannot_read())?;
        }
    }
    Ok(())
}

impl Recording {
    /// Indexes a file, and gives its GPU work.
    fn open(input: &Input, feed: &mut Feed) -> Result<Self> {
        let file = File::open(&input.path)?;
        let mut index = Index::scan(&file, input.run, feed)?;
        if !index.autograd.threads.is_empty() {
            index.autograd.parents = autograd::follow_caller(&file, &index, feed)?;
            let has_sums =
                index.origin.has_gpu && (index.limit.is_some() || index.origin.keeps_last);
            feed.coverage.gaps.extend(has_sums.then(|| BACKWARD_IN_SUMS.into()));
        }
        let reported = gpu::Reported::find(&file, &index, feed)?;
        let is_whole = gpu::read(&file, &index, &reported, feed)?;
        Ok(Self { path: input.path.clone(), index, reported, is_whole })
    }

    fn cannot_read(&self) -> String {
        format!("cannot read {}", self.path.display())
    }

    /// Adds the process and its sums, once its threads have been replayed.
    fn conclude(&self, mut is_whole: bool, feed: &mut Feed) -> Result<()> {
        let Self { path, index, reported, .. } = self;
        is_whole &= self.is_whole;
        if !index.pages.is_empty() {
            let file = File::open(path)?;
            let mut open = latest::OpenFields::default();
            is_whole &= latest::read(&file, index, &mut open, feed)?;
            // Sums have no times to be chosen by.
            is_whole &= feed.gate.is_some() || totals::read(&file, (index, open), reported, feed)?;
        }
        let (header, is_whole) = (&index.header, is_whole && !index.is_damaged);
        let reason = match () {
            () if header.pid.is_none() || index.length < header.length => {
                Some("the file is cut short")
            }
            () if header.state & state::FAILED != 0 => {
                Some("a write failed, so recording stopped early")
            }
            () if header.state & state::EXITED == 0 => Some(NO_EXIT),
            () if !is_whole => Some("the file is damaged"),
            () => None,
        };
        let gpu_dropped = header.tallies[tally::GPU_DROPPED];
        gpu::conclude(index, reason.is_none(), gpu_dropped, feed);
        crate::add(&mut feed.coverage.dropped, header.tallies[tally::DROPPED]);
        crate::add(&mut feed.coverage.dropped, gpu_dropped);
        feed.coverage.count(Anomaly::DroppedGpuRecord, gpu_dropped);
        feed.coverage.count(Anomaly::EndWithoutBegin, header.tallies[tally::END_WITHOUT_BEGIN]);
        feed.coverage.count(Anomaly::TruncatedText, header.tallies[tally::TRUNCATED]);
        feed.coverage.count(Anomaly::FoldedName, header.tallies[tally::MERGED_NAMES]);
        feed.coverage.count(Anomaly::DroppedField, header.tallies[tally::FIELDS_DROPPED]);
        let start_ns = index.pairs.first().map_or(0, |first| first.ns);
        index.pairs.iter().for_each(|pair| feed.emit(&index.origin, Event::Alive(pair.ns)));
        let is_over = header.state & state::EXITED != 0;
        let is_running =
            !is_over && feed.needs.contains(Needs::LIVENESS) && is_locked(&File::open(path)?);
        let is_stale = !is_over && header.state & (state::FAILED | state::BUFFERED) != 0;
        feed.emit(&index.origin, Event::End { is_running, is_stale });
        let first_ns = clock::Clock::new(&index.pairs)
            .map(|clock| clock.ns(latest::first_tick(index), &mut Default::default()));
        let keeps_last = index.origin.keeps_last;
        feed.coverage.processes.push(Process {
            identity: index.identity(),
            timeline_start_ns: first_ns
                .filter(|_| keeps_last)
                .map(|first| first.saturating_sub(start_ns)),
            timeline_end_ns: index
                .origin
                .timeline_end
                .filter(|_| !keeps_last)
                .map(|end| end.saturating_sub(start_ns)),
            ..Process::of(index.origin.clone(), reason, path)
        });
        Ok(())
    }
}
