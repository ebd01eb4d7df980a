//! The first pass: the header, every small block, and where the chunks are.

use super::clock::{Clock, Pair, Stretch};
use super::decoder::Decoder;
use super::names::Names;
use super::samples::Declared;
use crate::event::Origin;
use crate::feed::Feed;
use crate::names::{Kind, PerLaunch};
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use rangemark_format::{
    self as format, BLOCK_HEADER_BYTES, CHUNK_HEADER_BYTES, HEADER_BYTES, MAGIC, block, counter,
    tally,
};
use rangemark_vocabulary::exchanges::is_mpi;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

/// More passes than any set of counters needs.
const MAX_PASSES: u64 = 10_000;
/// More bytes than the recorder puts in any block, so a longer block of a known kind is damage.
const MAX_BLOCK: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct Header {
    pub(super) version: u32,
    bytes: u32,
    pub(super) pid: Option<u32>,
    pub(super) state: u32,
    /// How long the file was after its last append.
    pub(super) length: u64,
    pub(super) tallies: [u64; tally::COUNT],
}

impl Header {
    /// A header that is cut keeps the fields before the cut.
    fn parse(bytes: &[u8]) -> Result<Self> {
        let (magic, rest) = bytes.split_at(bytes.len().min(MAGIC.len()));
        if !MAGIC.starts_with(magic) {
            ensure!(
                !magic.starts_with(&MAGIC[..4]),
                "its line ends were changed by a transfer in text mode; copy it as binary"
            );
            anyhow::bail!("it is not a rangemark recording");
        }
        let mut fields = Decoder(rest);
        let version = fields.u32().unwrap_or(format::VERSION);
        ensure!(
            (1..=format::VERSION).contains(&version),
            "it has format version {version}, and this release reads up to version {}; upgrade rangemark",
            format::VERSION
        );
        let mut header = Self { version, length: HEADER_BYTES as u64, ..Self::default() };
        (header.bytes, header.pid) =
            (fields.u32().unwrap_or(0).max(HEADER_BYTES as u32), fields.u32());
        if bytes.len() == HEADER_BYTES {
            (header.state, header.length) = (fields.u32().unwrap_or(0), fields.u64().unwrap_or(0));
            header.tallies.fill_with(|| fields.u64().unwrap_or(0));
        }
        Ok(header)
    }
}

/// Which chunk this is, and the clock before its first record.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ChunkId {
    pub(super) thread: u32,
    /// The kernel's id of that thread.
    pub(super) tid: u32,
    pub(super) sequence: u32,
    pub(super) base: u64,
}

impl ChunkId {
    /// Parses a chunk's header, and gives also the committed length.
    pub(super) fn parse(bytes: &[u8]) -> Option<(Self, u32)> {
        let mut fields = Decoder(bytes);
        let (thread, tid, sequence, committed) =
            (fields.u32()?, fields.u32()?, fields.u32()?, fields.u32()?);
        Some((Self { thread, tid, sequence, base: fields.u64()? }, committed))
    }
}

pub(super) struct Chunk {
    pub(super) id: ChunkId,
    /// The offset of the chunk's header.
    pub(super) offset: u64,
    /// The bytes of records that the file holds.
    pub(super) length: u32,
    /// Whether the file ends before the chunk's last record.
    pub(super) is_cut: bool,
}

/// What a recording's first blocks say.
pub(in crate::read) struct Peek {
    pub(in crate::read) origin: Origin,
    /// The recording's start on `CLOCK_REALTIME`, or 0.
    pub(in crate::read) start: u64,
    pub(super) identity: String,
    pub(super) may_have_samples: bool,
}

#[derive(Default)]
pub(super) struct Index {
    pub(super) header: Header,
    pub(super) length: u64,
    pub(super) origin: Origin,
    pub(super) pairs: Vec<Pair>,
    /// The boot's id. Empty if it is not known.
    pub(super) boot: String,
    /// The columns of the counters that are read at range edges.
    pub(super) counters: Vec<usize>,
    /// The columns that the process was asked for and does not have, each with the reason.
    pub(super) unavailable: Vec<(usize, usize)>,
    /// The columns of the counters that are sampled, if their devices start.
    sampled: Vec<usize>,
    /// The columns of the counters of kernels, each with the pattern that chose them, or none.
    kernel_patterns: IndexMap<usize, String>,
    pub(super) series: Vec<Declared>,
    /// For each backend that was to trace GPU work, why the backend did not trace; empty if it did.
    pub(super) sources: IndexMap<String, String>,
    pub(super) gpu_chunks: Vec<Chunk>,
    pub(super) sample_chunks: Vec<Chunk>,
    pub(super) latest_chunks: Vec<Chunk>,
    pub(super) names: Names,
    pub(super) autograd: super::autograd::Autograd,
    pub(super) chunks: Vec<Chunk>,
    /// The tick at which the timeline ends, if it does.
    pub(super) limit: Option<u64>,
    /// The offset and length of each block of totals.
    pub(super) pages: Vec<(u64, u64)>,
    pub(super) is_damaged: bool,
}

/// Up to `count` bytes: fewer where the file ends.
fn read(input: impl Read, count: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count as usize);
    input.take(count).read_to_end(&mut bytes).map(|_| bytes)
}

impl Index {
    /// How long ticks that were summed past the limit took.
    pub(super) fn ns_past_limit(&self, clock: &Clock, ticks: u64) -> u64 {
        clock.duration_after(self.limit.unwrap_or(0), ticks)
    }

    /// The recording's host, pid and first instant. Empty if the recording has no clock pair.
    pub(super) fn identity(&self) -> String {
        let Origin { host, pid, .. } = &self.origin;
        let text =
            |first: &Pair| format!("{host} {} {} {}", pid.unwrap_or(0), first.ticks, first.ns);
        self.pairs.first().map(text).unwrap_or_default()
    }

    pub(super) fn peek(file: &File) -> Option<Peek> {
        let start = read(file, 4096).ok()?;
        let header = Header::parse(&start[..HEADER_BYTES.min(start.len())]).ok()?;
        let mut rest = Decoder(start.get(header.bytes as usize..)?);
        let mut blocks = std::iter::from_fn(|| {
            let (kind, length) = (rest.u32()?, rest.u32()? as usize);
            Some((kind, rest.0.split_off(..length)?))
        });
        let mut index = Self::default();
        let (_, process) = blocks.next().filter(|&(kind, _)| kind == block::PROCESS)?;
        index.describe_process(Decoder(process))?;
        index.origin.pid = header.pid;
        let (mut start, mut may_have_samples, mut last_kind) = (0, false, 0);
        for (kind, content) in blocks {
            let mut fields = Decoder(content);
            if kind == block::CLOCK && index.pairs.is_empty() {
                index.pairs.push(Pair { ticks: fields.u64()?, ns: fields.u64()? });
                start = fields.u64().and_then(|_| fields.u64()).unwrap_or(0);
            } else if kind == block::COUNTER {
                let kind =
                    fields.sized().and_then(|_| fields.sized()).and_then(|_| fields.varint());
                may_have_samples |= matches!(kind, Some(counter::CUMULATIVE | counter::GAUGE));
            }
            last_kind = kind;
        }
        // More counters may follow those that were read.
        may_have_samples |= last_kind == block::COUNTER;
        Some(Peek { identity: index.identity(), origin: index.origin, start, may_have_samples })
    }

    pub(super) fn scan(file: &File, run: usize, feed: &mut Feed) -> Result<Self> {
        let mut input = BufReader::with_capacity(4096, file);
        let header = Header::parse(&read(&mut input, HEADER_BYTES as u64)?)?;
        let mut offset = input.seek(SeekFrom::Start(header.bytes.into()))?;
        let mut index = Self { header, length: file.metadata()?.len(), ..Self::default() };

        (index.origin.number, index.origin.pid) = (feed.names.next_process(), index.header.pid);
        index.origin.run = run;
        index.origin.keeps_last = index.header.state & format::state::KEEPS_LAST != 0;

        offset = index.scan_blocks(&mut input, offset, feed)?;
        // A running process may have moved a live chunk to the file's end since the scan began.
        let length = file.metadata()?.len();
        if length > index.length {
            (index.length, index.is_damaged) = (length, false);
            input.seek(SeekFrom::Start(offset))?;
            offset = index.scan_blocks(&mut input, offset, feed)?;
        }
        let mut next = [0; MAGIC.len()];
        ensure!(
            file.read_exact_at(&mut next, offset).is_err() || next != MAGIC,
            "at byte {offset} another recording begins; keep each in a file of its own, and name their directory"
        );
        // A block that runs past what the header vouches for may be one that was under way at the end.
        index.is_damaged |= offset != index.length && index.length == index.header.length;
        index.origin.timeline_end = index.limit.map(|ticks| {
            Clock::new(&index.pairs).map_or(0, |clock| clock.ns(ticks, &mut Stretch::default()))
        });
        index.origin.has_mpi = feed.names.work.iter().any(|name| is_mpi(name));
        for column in std::mem::take(&mut index.sampled) {
            let is_known = index.series.iter().any(|series| series.column == column)
                || index.unavailable.iter().any(|&(other, _)| other == column);
            if !is_known {
                index.unavailable.push((
                    column,
                    feed.names.reason("not collected: the program never started the device"),
                ));
            }
        }
        for (column, pattern) in std::mem::take(&mut index.kernel_patterns) {
            feed.names.columns[column].patterns.insert(pattern);
        }
        Ok(index)
    }

    /// Takes in the blocks from `offset` on. Gives the offset of the first block that is not whole.
    fn scan_blocks(
        &mut self,
        input: &mut BufReader<&File>,
        mut offset: u64,
        feed: &mut Feed,
    ) -> std::io::Result<u64> {
        while offset + BLOCK_HEADER_BYTES as u64 <= self.length {
            let head = read(&mut *input, BLOCK_HEADER_BYTES as u64)?;
            let mut head = Decoder(&head);
            let (kind, length) = (head.u32().unwrap_or(0), u64::from(head.u32().unwrap_or(0)));
            let start = offset + BLOCK_HEADER_BYTES as u64;
            let wanted = match kind {
                block::CHUNK | block::SAMPLES | block::GPU | block::LATEST => {
                    length.min(CHUNK_HEADER_BYTES as u64)
                }
                block::PROCESS
                | block::CLOCK
                | block::COUNTER
                | block::NAME
                | block::SERIES
                | block::SOURCE
                | block::DEVICE
                | block::UNTRACED
                | block::AUTOGRAD
                | block::LEFT_OUT
                | block::LIMIT => length,
                _ => 0,
            };
            self.is_damaged = kind == 0
                || MAGIC.starts_with(&kind.to_le_bytes())
                || ((wanted > 0 || kind == block::TOTALS) && length > MAX_BLOCK);
            if self.is_damaged || start + wanted > self.length {
                break;
            }
            let content = read(&mut *input, wanted)?;
            self.is_damaged = self.take_in(kind, &content, start, length, feed).is_none();
            if self.is_damaged {
                break;
            }
            input.seek_relative((length - wanted) as i64)?;
            offset = start + length;
        }
        Ok(offset)
    }

    fn describe_process(&mut self, mut fields: Decoder<'_>) -> Option<()> {
        self.origin.rank = fields.varint()?.checked_sub(1);
        (self.origin.host, self.origin.program) = (fields.text()?.into(), fields.text()?.into());
        self.boot = fields.text().unwrap_or_default().into();
        let pass = Some(fields.varint().unwrap_or(0)).filter(|&pass| pass <= MAX_PASSES)?;
        self.origin.pass_number = Some(pass as u32).filter(|&pass| pass > 0);
        self.origin.ranks = fields.varint().filter(|&ranks| ranks > 0);
        Some(())
    }

    fn declare_counter(&mut self, mut fields: Decoder<'_>, feed: &mut Feed) -> Option<()> {
        let (unit, name) = (fields.text()?, fields.text()?);
        let column = feed.names.column(&name, self.origin.pass);
        let kind = match fields.varint().unwrap_or(counter::THREAD) {
            counter::THREAD => {
                (self.counters.len() < format::MAX_COUNTERS).then(|| self.counters.push(column))?;
                Kind::Exact
            }
            sampled @ (counter::CUMULATIVE | counter::GAUGE) => {
                self.sampled.push(column);
                if sampled == counter::GAUGE { Kind::Gauge } else { Kind::Cumulative }
            }
            of_kernels @ (counter::LAUNCH_SUM | counter::LAUNCH_SINGLE | counter::DEFINED) => {
                let given = match of_kernels {
                    counter::LAUNCH_SUM => PerLaunch::Sum,
                    counter::LAUNCH_SINGLE => PerLaunch::Single,
                    _ => PerLaunch::Defined(fields.text()?.into()),
                };
                feed.names.set_per_launch(column, given);
                self.kernel_patterns.entry(column).or_default();
                Kind::Exact
            }
            counter::MATCHING_KERNELS => {
                self.kernel_patterns.insert(column, fields.text()?.into());
                return Some(());
            }
            counter::DOUBTFUL => {
                feed.names.columns[column].warning = Some(fields.text()?.into());
                return Some(());
            }
            other => {
                let reason = match other {
                    counter::UNAVAILABLE => fields.text()?,
                    _ => "unsupported: a later release of rangemark recorded it".into(),
                };
                let reason = feed.names.reason(&reason);
                feed.names.columns[column].lost.get_or_insert(reason);
                self.unavailable.push((column, reason));
                return Some(());
            }
        };
        feed.names.columns[column].kind = kind;
        if !unit.is_empty() {
            feed.names.columns[column].unit = unit.into();
        }
        Some(())
    }

    fn take_in(
        &mut self,
        kind: u32,
        content: &[u8],
        offset: u64,
        length: u64,
        feed: &mut Feed,
    ) -> Option<()> {
        let mut fields = Decoder(content);
        match kind {
            block::PROCESS => {
                self.describe_process(fields)?;
                self.origin.pass =
                    feed.names.passes.insert_full(self.origin.pass_number.unwrap_or(1)).0;
            }
            block::CLOCK => {
                let pair = Pair { ticks: fields.u64()?, ns: fields.u64()? };
                if self.pairs.is_empty() {
                    self.origin.to_boot_time = fields.u64()?.wrapping_sub(pair.ns);
                    self.origin.to_real_time = fields.u64()?.wrapping_sub(pair.ns);
                }
                self.pairs.push(pair);
            }
            block::COUNTER => self.declare_counter(fields, feed)?,
            block::SERIES => {
                let column = feed.names.column(&fields.text()?, self.origin.pass);
                let (device, wraps_at, period_ns) =
                    (fields.text()?.into(), fields.u64()?, fields.u64()?);
                self.series.push(Declared { column, device, wraps_at, period_ns });
            }
            block::SOURCE => {
                self.sources.insert(fields.text()?.into(), fields.text()?.into());
                self.origin.has_gpu = true;
            }
            block::DEVICE => {
                let agent = super::gpu::agent(fields, self, feed)?;
                self.origin.agents.push(agent.clone());
                feed.names.add_agent(agent);
            }
            block::UNTRACED => _ = feed.coverage.untraced.insert(fields.text()?.into()),
            block::LEFT_OUT => _ = feed.coverage.left_out.insert(fields.varint()? as u32),
            block::AUTOGRAD => _ = self.autograd.threads.insert(fields.varint()? as u32),
            block::LIMIT => self.limit = Some(fields.u64()?),
            block::TOTALS => self.pages.push((offset, length)),
            block::NAME => self.names.define(fields, feed)?,
            block::CHUNK | block::SAMPLES | block::GPU | block::LATEST => {
                let (id, committed) = ChunkId::parse(content)?;
                let room = length - CHUNK_HEADER_BYTES as u64;
                let present =
                    (self.length - offset - CHUNK_HEADER_BYTES as u64).min(committed.into()) as u32;
                (u64::from(committed) <= room).then_some(())?;
                if present > 0 {
                    let chunks = match kind {
                        block::CHUNK => &mut self.chunks,
                        block::SAMPLES => &mut self.sample_chunks,
                        block::LATEST => &mut self.latest_chunks,
                        _ => &mut self.gpu_chunks,
                    };
                    chunks.push(Chunk { id, offset, length: present, is_cut: present < committed });
                }
            }
            _ => {}
        }
        Some(())
    }
}
