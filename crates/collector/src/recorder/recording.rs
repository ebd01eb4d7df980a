//! One process's open recording: its blocks, and the live chunks that it lends to threads.
//!
//! After the first failed write nothing more is appended, so the file ends in at most one cut block.

use super::chunk::{self, Chunk, block_header};
use super::clock::{Clock, Pair};
use super::encoder::{Encoder, VARINT_BYTES};
use super::file::Path;
use super::header::Header;
use super::loans::Loans;
use super::pages::Pages;
use super::ring::Ring;
use super::store::Store;
use super::{Declaration, Destination, Settings, libraries, limit};
use crate::names::{self, Entry};
use crate::tallies::{self, truncated};
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::*, fence};
use rangemark_format::{self as format, block, state};
use rangemark_sys::errno::Errno;
use rangemark_sys::message::warn_once;
use rangemark_sys::text::Shown;
use std::os::unix::ffi::OsStrExt;

/// The longest name or unit of a counter or a device.
const MAX_LABEL: usize = 256;

/// The tick from which another clock pair is wanted.
static NEXT_PAIR: AtomicU64 = AtomicU64::new(u64::MAX);

static ANY_HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// Whether a recording of this process has ended, without the two system calls that the lock takes.
/// If not, its last flush will see what this thread has written.
pub(super) fn any_has_ended() -> bool {
    fence(SeqCst);
    ANY_HAS_ENDED.load(Relaxed)
}

#[inline]
pub(super) fn is_pair_due(now: u64) -> bool {
    now >= NEXT_PAIR.load(Relaxed)
}

pub(super) struct Recording {
    file: Store,
    pub(super) header: &'static Header,
    clock: Clock,
    first_tick: u64,
    last_name: &'static Entry,
    threads: u32,
    loans: Loans,
    /// The file's length at which the timeline ends. None once the timeline has ended.
    limit: Option<u64>,
    /// Past the limit, the offset of the clock pair that is kept up to date.
    last_pair: Option<u64>,
    pages: Pages,
    /// Only where the timeline keeps the latest calls.
    ring: Option<Ring>,
    pub(super) era: u32,
    wants_gpu: bool,
}

impl Recording {
    pub(super) fn create(
        destination: &Destination,
        settings: &Settings,
        era: u32,
    ) -> Result<Self, Errno> {
        let first_pair = settings.clock.pair();
        let mut name = Path::new();
        destination.process.name_file(&mut name);
        let directory = destination.directory.as_os_str().as_bytes();
        let mut file = Store::create(directory, &destination.local, name.as_bytes())?;
        let flag = |is_set: bool, bit: u32| if is_set { bit } else { 0 };
        let flags = flag(!file.is_shared(), state::BUFFERED)
            | flag(destination.keeps_last, state::KEEPS_LAST);
        let header = Header::create(&mut file, flags)?;
        tallies::publish(&header.tallies);

        let mut recording = Self {
            file,
            header,
            clock: settings.clock,
            first_tick: first_pair[0],
            last_name: &names::ROOT,
            threads: 0,
            loans: Loans::default(),
            limit: None,
            last_pair: None,
            pages: Pages::default(),
            ring: destination.keeps_last.then(|| Ring::new(destination.limit)),
            era,
            wants_gpu: settings.wants_gpu,
        };
        recording.write_preamble(destination, settings, first_pair);
        recording.limit = Some(if destination.keeps_last { 0 } else { destination.limit });
        recording.check_limit();
        Ok(recording)
    }

    fn write_preamble(
        &mut self,
        destination: &Destination,
        settings: &Settings,
        first_pair: Pair,
    ) -> Option<()> {
        self.write_block(block::PROCESS, |block| destination.process.encode(block), &[])?;
        for Declaration { name, unit, kind, reason } in &settings.counters {
            self.write_counter(name, unit, *kind, reason)?;
        }
        self.write_pair(first_pair)?;
        self.write_new_names()?;
        // Two pairs give the clock's rate even if the process is killed at once. A pair is good
        // to some tens of nanoseconds, so this far apart they give it within 0.05%.
        const LEAST_SPAN_NS: u64 = 100_000;
        let mut pairs = core::iter::repeat_with(|| settings.clock.pair()).take(10_000);
        let second_pair = pairs.find(|pair| pair[1] >= first_pair[1] + LEAST_SPAN_NS);
        self.write_pair(second_pair.unwrap_or_else(|| settings.clock.pair()))
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut Store) -> Result<T, Errno>) -> Option<T> {
        if self.header.has(state::FAILED) {
            return None;
        }
        let result = work(&mut self.file);
        self.header.length.store(self.file.length, Relaxed);
        if let Err(error) = result {
            self.header.set(state::FAILED);
            NEXT_PAIR.store(u64::MAX, Relaxed);
            warn_once!(
                "recording stops here: cannot write {}: {error}",
                Shown(self.file.path.as_bytes())
            );
        }
        result.ok()
    }

    /// Ends the timeline if the file has reached its limit.
    fn check_limit(&mut self) -> Option<()> {
        let limit = self.limit.take_if(|limit| self.file.length >= *limit)?;
        let pair = self.clock.pair();
        limit::set_reached(true);
        let end = if limit == 0 { self.first_tick } else { pair[0] };
        self.write_block(block::LIMIT, |block| block.bytes(&end.to_le_bytes()), &[])?;
        self.write_pair(pair)?;
        let offset = self.file.length + format::BLOCK_HEADER_BYTES as u64;
        self.write_pair(pair)?;
        self.last_pair = Some(offset);
        Some(())
    }

    /// Appends a block of a few encoded values and then `tail`.
    pub(super) fn write_block(
        &mut self,
        kind: u32,
        encode: impl FnOnce(&mut Encoder<'_>),
        tail: &[u8],
    ) -> Option<()> {
        self.write_block_in(&mut [0; 4 * MAX_LABEL], kind, encode, tail)
    }

    /// Markers define names, and may have little stack for a buffer.
    fn write_block_in(
        &mut self,
        buffer: &mut [u8],
        kind: u32,
        encode: impl FnOnce(&mut Encoder<'_>),
        tail: &[u8],
    ) -> Option<()> {
        let mut encoder = Encoder::new(buffer);
        encode(&mut encoder);
        let start = encoder.finish()?;
        self.attempt(|file| {
            file.append([&block_header(kind, start.len() + tail.len()), start, tail])
        })
    }

    pub(super) fn write_counter(
        &mut self,
        name: &str,
        unit: &str,
        kind: u64,
        detail: &str,
    ) -> Option<()> {
        let describe = |block: &mut Encoder<'_>| {
            [unit, name].iter().for_each(|text| block.text(truncated(text.as_bytes(), MAX_LABEL)));
            [kind, detail.len() as u64].into_iter().for_each(|number| block.varint(number));
        };
        self.write_block(block::COUNTER, describe, detail.as_bytes())
    }

    pub(super) fn write_series(
        &mut self,
        counter: &str,
        device: &str,
        numbers: [u64; 2],
    ) -> Option<()> {
        let describe = |block: &mut Encoder<'_>| {
            [counter, device]
                .iter()
                .for_each(|text| block.text(truncated(text.as_bytes(), MAX_LABEL)));
            numbers.iter().for_each(|number| block.bytes(&number.to_le_bytes()));
        };
        self.write_block(block::SERIES, describe, &[])
    }

    /// The next pair is due when the run has lasted twice as long, and at the latest in about a second.
    fn write_pair(&mut self, pair: Pair) -> Option<()> {
        // Pages that are not mapped are saved with each pair, at about 4 MiB a second.
        let rounds = if self.is_buffered() { 1 + (self.pages.bytes >> 22) as u64 } else { 1 };
        let wait = rounds * pair[0].saturating_sub(self.first_tick).clamp(1 << 20, 1 << 31);
        NEXT_PAIR.store(pair[0].saturating_add(wait), Relaxed);
        let bytes = pair.map(u64::to_le_bytes);
        let Some(offset) = self.last_pair else {
            return self.write_block(block::CLOCK, |_| {}, bytes.as_flattened());
        };
        self.attempt(|file| file.write_at(offset, [bytes.as_flattened()]))?;
        if self.is_buffered() { self.flush() } else { Some(()) }
    }

    pub(super) fn write_pair_if_due(&mut self) -> Option<()> {
        if is_pair_due(self.clock.now()) { self.write_pair(self.clock.pair()) } else { Some(()) }
    }

    pub(super) fn write_new_names(&mut self) -> Option<()> {
        while let Some(entry) = self.last_name.next_defined() {
            let describe = |block: &mut Encoder<'_>| {
                let numbers =
                    [entry.kind, entry.parent_id(), entry.site_id(), entry.text.len() as u64];
                numbers.into_iter().for_each(|number| block.varint(number));
            };
            self.write_block_in(&mut [0; 4 * VARINT_BYTES], block::NAME, describe, entry.text)?;
            self.last_name = entry;
            // A library that is unloaded before the exit is there while ranges count its work.
            if entry.kind == format::name::KEY && matches!(entry.text, b"flops" | b"bytes") {
                self.write_untraced()?;
            }
        }
        Some(())
    }

    fn write_untraced(&mut self) -> Option<()> {
        libraries::untraced(self.wants_gpu).try_for_each(|name| {
            let length = |block: &mut Encoder<'_>| block.varint(name.len() as u64);
            self.write_small_block(block::UNTRACED, length, name.as_bytes())
        })
    }

    /// Appends a block that starts with a single number, which takes little of the caller's stack.
    pub(super) fn write_small_block(
        &mut self,
        kind: u32,
        number: impl FnOnce(&mut Encoder<'_>),
        rest: &[u8],
    ) -> Option<()> {
        self.write_block_in(&mut [0; VARINT_BYTES], kind, number, rest)
    }

    /// Whether records reach the file only when they are flushed.
    pub(super) fn is_buffered(&self) -> bool {
        !self.file.is_mapped
    }

    /// Lends an empty chunk, as a block of this kind, to the calling thread, whose clock starts at `base`.
    pub(super) fn lend(&mut self, kind: u32, base: u64) -> Option<Chunk> {
        let chunk = self.take_chunk(chunk::SMALL)?;
        // SAFETY: the call has no precondition.
        let tid = unsafe { libc::syscall(libc::SYS_gettid) };
        chunk.assign(kind, self.threads, tid as u32, base);
        self.threads = self.threads.wrapping_add(1);
        self.check_limit();
        Some(chunk)
    }

    fn take_chunk(&mut self, bytes: usize) -> Option<Chunk> {
        let mut loans = core::mem::take(&mut self.loans);
        let chunk = self.attempt(|file| loans.take(bytes, file));
        self.loans = loans;
        chunk
    }

    /// Zeroed words in the file, for rows of totals. They take `bytes` there.
    pub(super) fn lend_page(&mut self, bytes: usize) -> Option<&'static [AtomicU64]> {
        self.with_pages(|pages, file| pages.add(bytes, file))?
    }

    fn with_pages<T>(
        &mut self,
        work: impl FnOnce(&mut Pages, &mut Store) -> Result<T, Errno>,
    ) -> Option<T> {
        let mut pages = core::mem::take(&mut self.pages);
        let result = self.attempt(|file| work(&mut pages, file));
        self.pages = pages;
        result
    }

    fn copy(&mut self, chunk: Chunk) -> Option<()> {
        match chunk.snapshot() {
            (_, []) => Some(()),
            _ if chunk.kind() == block::LATEST => {
                let (mut ring, now) = (self.ring.take()?, self.clock.now());
                let overwritten = &self.header.tallies[format::tally::OVERWRITTEN_UNTIL];
                let kept = self.attempt(|file| ring.keep((chunk, now), file, overwritten));
                self.ring = Some(ring);
                kept
            }
            (head, records) => self.attempt(|file| file.append([&head, records])),
        }
    }

    /// Copies a chunk to the file's end and empties it. If that fails, it keeps its records.
    fn empty(&mut self, chunk: Chunk, base: u64) -> Option<()> {
        self.loans.has(chunk).then(|| self.copy(chunk))??;
        chunk.advance(base);
        self.check_limit();
        self.write_pair_if_due()
    }

    /// Empties a thread's chunk, and gives the chunk that the thread is to go on with, which has `room`.
    pub(super) fn rotate(&mut self, chunk: Chunk, base: u64, room: usize) -> Option<Chunk> {
        /// A thread that has filled a small chunk this often is busy.
        const BUSY: u32 = 8;
        self.empty(chunk, base)?;
        let is_full = |ring: &Ring| self.file.length + 2 * chunk::LARGE as u64 > ring.limit;
        if chunk.bytes as usize == chunk::LARGE
            || ((chunk.sequence() < BUSY || self.ring.as_ref().is_some_and(is_full))
                && room <= chunk.capacity())
        {
            return Some(chunk);
        }
        let large = self.take_chunk(chunk::LARGE)?;
        large.succeed(chunk);
        self.loans.give(chunk);
        Some(large)
    }

    /// Takes back the chunk of a thread that exits.
    pub(super) fn take_back(&mut self, chunk: Chunk) -> Option<()> {
        self.empty(chunk, 0).map(|()| self.loans.give(chunk))
    }

    pub(super) fn has(&self, chunk: Chunk) -> bool {
        self.loans.has(chunk)
    }

    pub(super) fn is_sealed(&mut self) -> bool {
        self.file.is_sealed()
    }

    /// At the end of a window. Threads let go of their chunks and rows as they notice.
    pub(super) fn close(&mut self, is_sealed: bool) {
        ANY_HAS_ENDED.store(true, SeqCst);
        if !is_sealed {
            NEXT_PAIR.store(0, Relaxed);
            self.note_exit();
        }
        NEXT_PAIR.store(u64::MAX, Relaxed);
        tallies::withdraw();
        self.header.close();
        // A marker that is under way may go on to use a name that this file will never have.
        self.disown();
        core::mem::take(&mut self.loans).close();
    }

    /// Keeps what a marker that is under way still writes out of a finished file, or the parent process's.
    pub(super) fn disown(&self) {
        self.loans.disown();
        self.pages.disown();
    }

    /// Notes that the process has reached `exit`.
    pub(super) fn note_exit(&mut self) -> Option<()> {
        self.write_untraced();
        // Past the limit, nothing else says how long the process ran.
        self.last_pair.and_then(|_| self.write_pair(self.clock.pair()));
        ANY_HAS_ENDED.store(true, Relaxed);
        fence(SeqCst);
        self.header.set(state::EXITED);
        self.file.unprotect();
        self.flush()
    }

    pub(super) fn flush(&mut self) -> Option<()> {
        self.write_pair_if_due();
        if self.is_buffered() {
            for index in 0..self.loans.all.len() {
                let loan = &mut self.loans.all[index];
                let chunk = loan.chunk;
                if core::mem::replace(&mut loan.copied, chunk.progress()) != loan.copied {
                    self.copy(chunk);
                }
            }
            self.with_pages(Pages::save);
            self.check_limit();
            self.file.write_at(0, [&self.header.to_bytes()]).ok()?;
        }
        Some(())
    }
}
