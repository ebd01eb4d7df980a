//! Replaying the recordings of one machine together, record by record in the order of time.
//!
//! That order tells whose ranges were open when a device was sampled. The replay holds the samples, and
//! one chunk for each thread that is running.

use super::Recording;
use super::blocks::Chunk;
use super::chunks::{in_order, load};
use super::clock::{Clock, Stretch};
use super::decoder::Decoder;
use super::ledger::{Ledger, Meter, Tap};
use super::replay::{Outputs, Replay, Thread};
use super::samples::{self, Curve, Series};
use crate::analyses::Needs;
use crate::analyses::samples::Account;
use crate::event::Event;
use crate::feed::Feed;
use crate::names::Kind;
use anyhow::{Context, Result};
use indexmap::IndexMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io;

struct Process<'a> {
    recording: &'a Recording,
    clock: Clock,
    taps: Vec<Tap>,
    /// When the process was last sampled, which is as long as its open ranges are known to have lasted.
    end: u64,
}

/// The series of each device and column.
type Devices<'a> = IndexMap<(&'a str, usize), Vec<Series>>;

impl<'a> Process<'a> {
    /// Reads the process's samples, and says whether all could be read.
    fn sample(&mut self, devices: &mut Devices<'a>, feed: &mut Feed) -> io::Result<bool> {
        let Recording { path, index, .. } = self.recording;
        let (all, is_whole) = samples::read(&File::open(path)?, index, &self.clock, feed)?;
        for (declared, mut series) in index.series.iter().zip(all) {
            if index.limit.is_some() {
                series.lost.get_or_insert_with(|| feed.names.reason(super::totals::NO_SAMPLES));
            }
            let column = &mut feed.names.columns[declared.column];
            column.period_ns = column.period_ns.max(declared.period_ns).max(series.period_ns());
            self.end = self.end.max(series.last.unwrap_or_default().0);
            let known = self.taps.iter().position(|tap| tap.column == declared.column);
            let tap = known.unwrap_or_else(|| {
                let is_gauge = column.kind == Kind::Gauge;
                let is_mean = is_gauge && column.unit == "%";
                let (column, devices) = (declared.column, Vec::new());
                let (lost, last_step) = Default::default();
                self.taps.push(Tap { column, is_gauge, is_mean, lost, last_step, devices });
                self.taps.len() - 1
            });
            let (tap, entry) =
                (&mut self.taps[tap], devices.entry((&declared.device, declared.column)));
            let device = (entry.index(), feed.accounts + entry.index());
            if !tap.devices.contains(&device) {
                tap.devices.push(device);
            }
            tap.lost = tap.lost.or(series.lost);
            if let (Some((last, _)), None) = (series.last, series.lost) {
                tap.last_step = (last, last.saturating_add(series.period_ns()));
            }
            entry.or_default().push(series);
        }
        Ok(is_whole)
    }
}

/// Where one thread has got to.
struct Cursor<'a> {
    process: usize,
    /// Made when the thread's first chunk is due.
    thread: Option<Box<Thread<'a>>>,
    /// The thread's remaining chunks, the last chunk first.
    chunks: Vec<&'a Chunk>,
    records: Vec<u8>,
    position: usize,
    is_finished: bool,
}

impl<'a> Cursor<'a> {
    /// Replays up to `until`. Gives the time of the thread's next event, if there is one.
    fn advance(
        &mut self,
        until: u64,
        process: &Process<'_>,
        replay: &mut Replay<'a>,
        outputs: &mut Outputs<'_>,
    ) -> io::Result<Option<u64>> {
        let thread = self.thread.get_or_insert_with(|| Box::new(replay.thread()));
        while !self.is_finished {
            let mut records = Decoder(&self.records[self.position..]);
            let next = replay.records(thread, &mut records, until, outputs);
            self.position = self.records.len() - records.0.len();
            let is_sound = match (next, self.chunks.last()) {
                (Some(Some(time)), _) => return Ok(Some(time)),
                (Some(None), Some(&chunk)) => {
                    (self.position, _) = (0, self.chunks.pop());
                    replay.is_whole &= !chunk.is_cut;
                    self.chunks.truncate(if chunk.is_cut { 0 } else { usize::MAX });
                    let file = File::open(&process.recording.path)?;
                    if load(&file, chunk, &mut self.records)? && thread.move_to(chunk).is_some() {
                        continue;
                    }
                    false
                }
                (next, _) => next.is_some(),
            };
            replay.is_whole &= is_sound;
            replay.finish_thread(thread, outputs.feed);
            (self.is_finished, self.records) = (true, Vec::new());
            if thread.ledger.is_busy() {
                return Ok(Some(process.end));
            }
        }
        thread.ledger.abandon(process.end, outputs.meters);
        self.thread = None;
        Ok(None)
    }
}

/// Says of each recording whether every record could be read.
pub(super) fn replay(recordings: &[Recording], feed: &mut Feed) -> Result<Vec<bool>> {
    let (mut processes, mut devices) = (Vec::new(), Devices::new());
    let mut wholeness: Vec<_> = recordings.iter().map(|one| one.index.chunks.is_empty()).collect();
    for (number, recording) in recordings.iter().enumerate() {
        let Some(clock) = Clock::new(&recording.index.pairs) else { continue };
        let mut process = Process { recording, clock, taps: Vec::new(), end: 0 };
        wholeness[number] =
            process.sample(&mut devices, feed).with_context(|| recording.cannot_read())?;
        processes.push((number, process));
    }
    let (mut accounts, mut meters) = (Vec::new(), Vec::new());
    for ((device, column), series) in devices {
        let (mut curve, kind, origin) =
            (Curve::merge(series), feed.names.columns[column].kind, &recordings[0].index.origin);
        let sampler = recordings
            .iter()
            .find(|one| one.index.series.iter().any(|series| series.column == column));
        if let Some(Recording { index, .. }) =
            sampler.filter(|_| feed.needs.contains(Needs::TIMELINE))
        {
            curve.rates(kind).for_each(|(ns, value)| {
                feed.emit(&index.origin, Event::Sample { column, device, ns, value })
            });
        }
        let mut chart = curve.chart(kind);
        chart.start_ns = chart.start_ns.wrapping_add(origin.to_real_time);
        accounts.push(Account {
            host: origin.host.clone(),
            device: device.into(),
            column,
            chart,
            ..Account::default()
        });
        meters.push(Meter::new(curve));
    }

    let (mut replays, mut cursors, mut due) = (Vec::new(), Vec::new(), BinaryHeap::new());
    for (_, Process { recording, clock, taps, .. }) in &processes {
        let (mut chunks, has_no_gap) = in_order(&recording.index.chunks);
        chunks.sort_by_key(|(chunk, _)| (chunk.id.thread, Reverse(chunk.id.sequence)));
        for thread in chunks.chunk_by(|(a, _), (b, _)| a.id.thread == b.id.thread) {
            let chunks: Vec<_> = thread.iter().map(|&(chunk, _)| chunk).collect();
            let start = clock.ns(chunks[chunks.len() - 1].id.base, &mut Stretch::default());
            due.push(Reverse((start, cursors.len())));
            let (process, records) = (replays.len(), Vec::new());
            cursors.push(Cursor {
                process,
                thread: None,
                chunks,
                records,
                position: 0,
                is_finished: false,
            });
        }
        replays.push(Replay::new(&recording.index, clock, taps, has_no_gap));
    }

    // Past its limit a process may have a range open at any time, so no range is known to be alone.
    let mut unseen = Vec::new();
    for (_, Process { recording, clock, taps, .. }) in &processes {
        if let Some(end) = recording.index.origin.timeline_end {
            due.push(Reverse((end, cursors.len() + unseen.len())));
            unseen.push((Ledger::new(taps), clock.last_ns().max(end)));
        }
    }

    let mut outputs = Outputs { feed, meters: &mut meters, watch: None };
    while let Some(Reverse((time, index))) = due.pop() {
        if let Some((ledger, until)) = index.checked_sub(cursors.len()).map(|at| &mut unseen[at]) {
            if ledger.is_busy() {
                ledger.abandon(time, outputs.meters);
            } else {
                ledger.begin(time, outputs.meters);
                due.push(Reverse((*until, index)));
            }
            continue;
        }
        let until = due.peek().map_or(u64::MAX, |&Reverse((time, _))| time);
        let cursor = &mut cursors[index];
        let (process, replay) = (&processes[cursor.process].1, &mut replays[cursor.process]);
        let next = cursor
            .advance(until, process, replay, &mut outputs)
            .with_context(|| process.recording.cannot_read())?;
        due.extend(next.map(|time| Reverse((time, index))));
    }
    for (replay, (number, _)) in replays.into_iter().zip(&processes) {
        wholeness[*number] &= replay.finish(feed);
    }
    for (meter, mut account) in meters.into_iter().zip(accounts) {
        meter.close(&mut account);
        feed.emit(&recordings[0].index.origin, Event::Account(feed.accounts, &account));
        feed.accounts += 1;
    }
    Ok(wholeness)
}
