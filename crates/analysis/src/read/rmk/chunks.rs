//! The chunks that a reader may trust, and their bytes.

use super::blocks::{Chunk, ChunkId};
use super::decoder::Decoder;
use rangemark_format::{CHUNK_HEADER_BYTES, tag};
use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

/// Each thread's chunks up to its first gap, the longest of any duplicates, with the threads merged
/// by time so that few started ranges wait for their other end. Says too if there was no gap.
pub(super) fn in_order(all: &[Chunk]) -> (Vec<(&Chunk, bool)>, bool) {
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
pub(super) fn load(mut file: &File, chunk: &Chunk, records: &mut Vec<u8>) -> io::Result<bool> {
    let mut header = [0; CHUNK_HEADER_BYTES];
    records.resize(chunk.length as usize, 0);
    file.seek(SeekFrom::Start(chunk.offset + CHUNK_HEADER_BYTES as u64))?;
    file.read_exact(records)?;
    file.seek(SeekFrom::Start(chunk.offset))?;
    file.read_exact(&mut header)?;
    Ok(ChunkId::parse(&header)
        .is_some_and(|(id, committed)| id == chunk.id && committed >= chunk.length))
}

/// Gives the kind, ticks and payload of each record of one stream that has only extended ones.
/// Stops at the first that `take` refuses, and says whether all were read.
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
