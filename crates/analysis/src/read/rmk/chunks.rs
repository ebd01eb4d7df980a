//! The chunks that a reader may trust, and their bytes.

use super::blocks::{Chunk, ChunkId};
use super::decoder::Decoder;
use rangemark_format::{BLOCK_HEADER_BYTES, CHUNK_HEADER_BYTES, tag};
use std::cmp::Reverse;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// The chunks by thread and sequence, with only the longest of any duplicates.
pub(super) fn distinct(all: &[Chunk]) -> Vec<&Chunk> {
    let mut sorted: Vec<_> = all.iter().collect();
    sorted.sort_by_key(|chunk| (chunk.id.thread, chunk.id.sequence, Reverse(chunk.length)));
    sorted.dedup_by_key(|chunk| (chunk.id.thread, chunk.id.sequence));
    sorted
}

/// Each thread's chunks up to its first gap, with the threads merged
/// by time so that few started ranges wait for their other end. Says too if there was no gap.
pub(super) fn in_order(all: &[Chunk]) -> (Vec<(&Chunk, bool)>, bool) {
    let sorted = distinct(all);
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

/// Whether the chunk's header stands at `offset`, with at least its records committed.
fn is_at(file: &File, chunk: &Chunk, offset: u64) -> bool {
    let mut header = [0; CHUNK_HEADER_BYTES];
    file.read_exact_at(&mut header, offset).is_ok()
        && ChunkId::parse(&header)
            .is_some_and(|(id, committed)| id == chunk.id && committed >= chunk.length)
}

/// Where a running process has copied a live chunk to, before reusing the chunk's place.
#[cold]
fn find_copy(file: &File, chunk: &Chunk) -> Option<u64> {
    let head_before = |offset: u64| {
        let mut head = [0; BLOCK_HEADER_BYTES];
        file.read_exact_at(&mut head, offset - BLOCK_HEADER_BYTES as u64).ok()?;
        let mut head = Decoder(&head);
        Some((head.u32().filter(|&kind| kind != 0)?, u64::from(head.u32()?)))
    };
    let (mut offset, (kind, mut length)) = (chunk.offset, head_before(chunk.offset)?);
    loop {
        offset += length + BLOCK_HEADER_BYTES as u64;
        let its_kind;
        (its_kind, length) = head_before(offset)?;
        if its_kind == kind && is_at(file, chunk, offset) {
            return Some(offset);
        }
    }
}

/// False if the file no longer has the chunk.
pub(super) fn load(file: &File, chunk: &Chunk, records: &mut Vec<u8>) -> io::Result<bool> {
    records.resize(chunk.length as usize, 0);
    let mut read_at = |offset: u64| {
        file.read_exact_at(records, offset + CHUNK_HEADER_BYTES as u64)
            .map(|()| is_at(file, chunk, offset))
    };
    Ok(read_at(chunk.offset)?
        || find_copy(file, chunk).is_some_and(|copy| read_at(copy).unwrap_or(false)))
}

/// Gives the kind, ticks and payload of each record of one stream that has only extended ones.
/// Stops at the first record that `take` refuses, and says whether all were read.
pub(super) fn each_record(
    file: &File,
    chunks: &[Chunk],
    mut take: impl FnMut(u64, u64, Decoder<'_>) -> Option<()>,
) -> io::Result<bool> {
    let ((chunks, has_no_gap), mut buffer, mut ticks) = (in_order(chunks), Vec::new(), 0);
    for (chunk, _) in chunks {
        let mut take_all = |mut records: Decoder<'_>| {
            ticks = Some(chunk.id.base).filter(|&base| base >= ticks)?;
            while !records.0.is_empty() {
                let word = records.varint().filter(|word| word & 3 == tag::EXTENDED)?;
                ticks = ticks.checked_add(word >> 2)?;
                take(records.varint()?, ticks, Decoder(records.sized()?))?;
            }
            Some(())
        };
        if !load(file, chunk, &mut buffer)? || take_all(Decoder(&buffer)).is_none() || chunk.is_cut
        {
            return Ok(false);
        }
    }
    Ok(has_no_gap)
}
