//! The second pass: each thread's records, turned into calls.

use super::blocks::{Chunk, ChunkId, Index};
use super::clock::{Clock, Stretch};
use super::decoder::Decoder;
use super::frames::{Frames, Kind};
use super::names::Names;
use super::started::Started;
use crate::Profile;
use crate::model::{Call, Counted, Fields, Value};
use foldhash::HashMap;
use rangemark::__private::format::{CHUNK_HEADER_BYTES, record, tag};
use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::mem;

/// Says whether every record could be read.
pub(super) fn replay(file: &File, index: &Index, profile: &mut Profile) -> io::Result<bool> {
    let Some(clock) = Clock::new(&index.pairs) else { return Ok(index.chunks.is_empty()) };
    let (chunks, mut is_whole) = in_order(&index.chunks);
    let mut replay = Replay {
        names: &index.names,
        counters: &index.counters,
        clock,
        started: Started::new(&index.counters),
        counted: Vec::new(),
        profile,
    };
    // A thread that has met a fault stays here as None.
    let mut threads: HashMap<u32, Option<Thread>> = HashMap::default();
    let mut buffer = Vec::new();
    for (chunk, is_last) in chunks {
        let entry = threads
            .entry(chunk.id.thread)
            .or_insert_with(|| Some(Thread::new(index.counters.len())));
        let Some(thread) = entry else { continue };
        let is_read = load(file, chunk, &mut buffer)?
            && replay.chunk(thread, chunk.id, &buffer).is_some()
            && !chunk.is_cut;
        is_whole &= is_read;
        if is_last || !is_read {
            replay.finish(thread);
            *entry = None;
        }
        if is_last {
            threads.remove(&chunk.id.thread);
        }
    }
    replay.started.finish(replay.profile);
    Ok(is_whole)
}

/// Each thread's chunks up to its first gap, the longest of any duplicates, with the threads merged
/// by time so that few started ranges wait for their other end. Says too if there was no gap.
fn in_order(all: &[Chunk]) -> (Vec<(&Chunk, bool)>, bool) {
    let mut sorted: Vec<_> = all.iter().collect();
    sorted.sort_by_key(|chunk| (chunk.id.thread, chunk.id.sequence, Reverse(chunk.length)));
    sorted.dedup_by_key(|chunk| (chunk.id.thread, chunk.id.sequence));
    let mut chunks = Vec::with_capacity(sorted.len());
    for thread in sorted.chunk_by(|a, b| a.id.thread == b.id.thread) {
        let follows = |&index: &usize| {
            thread[index].id.sequence as usize == index
                && thread[index.saturating_sub(1)].id.base <= thread[index].id.base
        };
        let count = (0..thread.len()).take_while(follows).count();
        chunks.extend(
            thread[..count].iter().enumerate().map(|(index, &chunk)| (chunk, index + 1 == count)),
        );
    }
    chunks.sort_by_key(|(chunk, _)| chunk.id.base);
    let has_no_gap = chunks.len() == sorted.len();
    (chunks, has_no_gap)
}

/// False if a process that is still running has reused the chunk since the first pass.
fn load(mut file: &File, chunk: &Chunk, records: &mut Vec<u8>) -> io::Result<bool> {
    let mut header = [0; CHUNK_HEADER_BYTES];
    records.resize(chunk.length as usize, 0);
    file.seek(SeekFrom::Start(chunk.offset + CHUNK_HEADER_BYTES as u64))?;
    file.read_exact(records)?;
    file.seek(SeekFrom::Start(chunk.offset))?;
    file.read_exact(&mut header)?;
    Ok(ChunkId::parse(&header)
        .is_some_and(|(id, committed)| id == chunk.id && committed >= chunk.length))
}

struct Thread {
    frames: Frames,
    ticks: u64,
    stretch: Stretch,
    /// The fields of the next begin, start or mark.
    fields: Fields,
    /// For each counter, why it has stopped counting.
    lost: Vec<Option<usize>>,
}

impl Thread {
    fn new(counters: usize) -> Self {
        Self {
            frames: Frames::new(counters),
            ticks: 0,
            stretch: Stretch::default(),
            fields: Fields::default(),
            lost: vec![None; counters],
        }
    }
}

struct Replay<'a> {
    names: &'a Names,
    counters: &'a [usize],
    clock: Clock,
    started: Started<'a>,
    /// The counters of the call that is being ended.
    counted: Vec<(usize, Counted)>,
    profile: &'a mut Profile,
}

impl Replay<'_> {
    /// None at the first record that cannot be.
    fn chunk(&mut self, thread: &mut Thread, id: ChunkId, records: &[u8]) -> Option<()> {
        thread.ticks = Some(id.base).filter(|&base| base >= thread.ticks)?;
        let mut records = Decoder(records);
        while !records.0.is_empty() {
            let word = records.word()?;
            thread.ticks = thread.ticks.checked_add(word >> 2)?;
            thread.frames.now[0] = self.clock.ns(thread.ticks, &mut thread.stretch);
            match word & 3 {
                tag::END => self.end(thread, 0)?,
                tag::BEGIN => {
                    let label = self.names.site(records.index()?)?;
                    let node = self.profile.tree.child(thread.frames.base(), label);
                    thread.frames.push(Kind::Range(label), node, mem::take(&mut thread.fields))?;
                }
                tag::MARK => {
                    let node = self
                        .profile
                        .tree
                        .child(thread.frames.base(), self.names.site(records.index()?)?);
                    self.profile.tree.add_mark(node);
                    thread.fields = Fields::default();
                }
                _ => self.extended(thread, records.word()?, Decoder(records.sized()?))?,
            }
        }
        Some(())
    }

    fn extended(&mut self, thread: &mut Thread, kind: u64, mut payload: Decoder<'_>) -> Option<()> {
        let now = thread.frames.now[0];
        match kind {
            record::END_BELOW => self.end(thread, payload.index()?)?,
            record::FIELD => self.field(&mut thread.fields, payload)?,
            record::LATE_FIELD => {
                let index = thread.frames.index(payload.index()?)?;
                self.field(&mut thread.frames.open[index].fields, payload)?;
            }
            record::COUNTERS => {
                for value in &mut thread.frames.now[1..] {
                    *value = value.checked_add(payload.word()?)?;
                }
            }
            record::COUNTER_LOST => {
                let lost = thread.lost.get_mut(payload.index()?)?;
                *lost = Some(self.profile.reasons.insert_full(payload.text()?.into()).0);
            }
            record::START => {
                let (id, node) = (payload.word()?, self.names.path(payload.index()?)?);
                self.started.start(id, (now, node, mem::take(&mut thread.fields)), self.profile);
            }
            record::STOP => self.started.stop(payload.word()?, now, payload.word()?, self.profile),
            record::RESUME => {
                let (id, node) = (payload.word()?, self.names.path(payload.index()?)?);
                thread.frames.push(Kind::Resume(id), node, Fields::default())?;
            }
            record::CONTEXT => thread.frames.push(
                Kind::Context,
                self.names.path(payload.index()?)?,
                Fields::default(),
            )?,
            _ => {}
        }
        Some(())
    }

    /// A later value for a key replaces the earlier one.
    fn field(&mut self, fields: &mut Fields, mut payload: Decoder<'_>) -> Option<()> {
        let key = self.names.key(payload.index()?)?;
        if !(key.is_flops || key.is_bytes || key.splits) {
            return Some(());
        }
        let value = payload.value()?;
        let number = if let Some(Value::Number(number)) = value { Some(number) } else { None };
        if key.is_flops {
            fields.flops = number;
        }
        if key.is_bytes {
            fields.bytes = number;
        }
        if key.splits {
            fields.by = value.map(|value| self.profile.by_values.insert_full(value).0);
        }
        Some(())
    }

    #[inline]
    fn end(&mut self, thread: &mut Thread, above: usize) -> Option<()> {
        let index = thread.frames.index(above)?;
        thread.frames.settle(index);
        {
            let mut values = thread.frames.values(index);
            let (total_ns, self_ns) = values.next()?;
            self.counted.clear();
            for ((&counter, lost), value) in self.counters.iter().zip(&thread.lost).zip(values) {
                self.counted.push((counter, lost.map_or(Ok(value), Err)));
            }
            let frame = &thread.frames.open[index];
            let call = Call { total_ns, self_ns, fields: &frame.fields, counters: &self.counted };
            match frame.kind {
                Kind::Range(_) => self.profile.add_call(frame.node, &call),
                Kind::Resume(id) => self.started.poll(id, &call, self.profile),
                Kind::Context => {}
            }
        }
        thread.frames.remove(index, &mut self.profile.tree);
        Some(())
    }

    fn finish(&mut self, thread: &Thread) {
        for frame in thread.frames.open.iter().filter(|frame| matches!(frame.kind, Kind::Range(_)))
        {
            self.profile.add_open(frame.node, &frame.fields);
        }
    }
}
