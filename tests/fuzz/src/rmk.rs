//! Changes to a recording that keep its lengths true, so that the reader gets past them.
//!
//! A block of a kind that is not named here is changed as bytes and as words.

use crate::Mutator;

const HEADER: usize = 128;
const PADDING: u32 = 1;
/// The blocks that hold records: a thread's, a GPU's and the sampler's.
const CHUNKS: [u32; 3] = [6, 16, 33];
const TOTALS: u32 = 49;
const CHUNK_HEADER: usize = 24;
const COMMITTED: std::ops::Range<usize> = 12..16;

type Block = (u32, Vec<u8>);

fn take_u32(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

fn take_word(bytes: &mut &[u8]) -> Option<u64> {
    let word = bytes.split_off(..usize::from(bytes.first()? & 7) + 1)?;
    Some(number_of(word) >> 3)
}

fn number_of(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn word(number: u64) -> Vec<u8> {
    let extra = (number << 3 | 1).ilog2() / 8;
    (number << 3 | u64::from(extra)).to_le_bytes()[..=extra as usize].into()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&word(bytes.len() as u64), bytes].concat()
}

/// The blocks that are whole, without padding and without unused room.
fn blocks(file: &[u8]) -> Vec<Block> {
    let mut rest = file.get(HEADER..).unwrap_or_default();
    let next = || {
        let (kind, length) = (take_u32(&mut rest)?, take_u32(&mut rest)?);
        let mut content = rest.split_off(..length as usize)?;
        if CHUNKS.contains(&kind) {
            content = content.get(..CHUNK_HEADER + number_of(content.get(COMMITTED)?) as usize)?;
        }
        if kind == TOTALS {
            // The last row may end in a copy that is all zeros.
            let used = content.iter().rposition(|&byte| byte != 0).unwrap_or(0);
            content = &content[..content.len().min(used.next_multiple_of(8) + 256)];
        }
        Some((kind, content.into()))
    };
    std::iter::from_fn(next).filter(|(kind, _)| *kind != PADDING).collect()
}

fn join(header: &[u8], blocks: &[Block]) -> Vec<u8> {
    let mut file = header[..HEADER].to_vec();
    for (kind, content) in blocks {
        file.extend([*kind, content.len() as u32].map(u32::to_le_bytes).as_flattened());
        file.extend(content);
    }
    let length = file.len() as u64;
    file[24..32].copy_from_slice(&length.to_le_bytes());
    file
}

/// The same recording in a few KiB.
pub fn compact(file: &[u8]) -> Vec<u8> {
    join(file, &blocks(file))
}

/// Changes one of the words that `content` is made of, or one of its sized numbers.
fn change_field(mutator: &mut Mutator, content: &mut Vec<u8>) {
    let mut rest = &content[..];
    let (mut fields, texts) = (Vec::new(), mutator.below(4));
    loop {
        let start = content.len() - rest.len();
        let Some(number) = take_word(&mut rest) else { break };
        // Only the record's kind says which words are lengths, so this guesses.
        let is_sized = texts == 0 || (texts == 1 && mutator.below(2) == 0);
        let text = is_sized.then(|| rest.split_off(..number as usize)).flatten();
        fields.push((start..content.len() - rest.len(), number, text));
    }
    if fields.is_empty() {
        return mutator.bytes(content);
    }
    let (place, new) = match mutator.pick(&fields).clone() {
        (place, number, None) => (place, word(mutator.number(number))),
        (place, _, Some(wide)) if wide.len() <= 8 => {
            (place, sized(&mutator.number(number_of(wide)).to_le_bytes()))
        }
        (place, _, Some(text)) => {
            let mut text = text.to_vec();
            mutator.text(&mut text);
            (place, sized(&text))
        }
    };
    content.splice(place, new);
}

/// A record's first word, its site or kind, and its payload.
type Record = (u64, Option<u64>, Option<Vec<u8>>);

fn take_record(bytes: &mut &[u8]) -> Option<Record> {
    let first = take_word(bytes)?;
    let second = if first & 3 == 0 { None } else { Some(take_word(bytes)?) };
    if first & 3 < 3 {
        return Some((first, second, None));
    }
    let length = take_word(bytes)? as usize;
    Some((first, second, Some(bytes.split_off(..length)?.into())))
}

fn change_records(mutator: &mut Mutator, chunk: &mut Vec<u8>) {
    let mut rest = &chunk[CHUNK_HEADER..];
    let mut records: Vec<_> = std::iter::from_fn(|| take_record(&mut rest)).collect();
    let index = mutator.below(records.len());
    match (mutator.below(8), records.get_mut(index)) {
        (0 | 1, Some((first, ..))) => *first = mutator.number(*first >> 2) << 2 | *first & 3,
        (2, Some((_, Some(second), _))) => *second = mutator.number(*second),
        (3..=5, Some((.., Some(payload)))) => change_field(mutator, payload),
        _ => mutator.list(&mut records),
    }
    chunk.truncate(CHUNK_HEADER);
    for (first, second, payload) in records {
        chunk.extend([Some(first), second].into_iter().flatten().flat_map(word));
        chunk.extend(payload.as_deref().map(sized).unwrap_or_default());
    }
}

fn change_sum(mutator: &mut Mutator, page: &mut [u8]) {
    let words = page.as_chunks_mut().0;
    if let Some(word) = words.get_mut(mutator.below(words.len())) {
        *word = mutator.number(u64::from_le_bytes(*word)).to_le_bytes();
    }
}

/// One change: to a record, a block, the order of blocks, or any bytes.
pub fn change(mutator: &mut Mutator, file: &mut Vec<u8>) {
    let mut blocks = blocks(file);
    let chunks = Vec::from_iter((0..blocks.len()).filter(|&at| CHUNKS.contains(&blocks[at].0)));
    if chunks.is_empty() {
        return mutator.bytes(file);
    }
    let any = mutator.below(blocks.len());
    match mutator.below(12) {
        0 => return mutator.bytes(file),
        1 => mutator.list(&mut blocks),
        2 => blocks[any].0 = mutator.below(64) as u32,
        3 | 4 => mutator.bytes(&mut blocks[any].1),
        5..=8 if blocks[any].0 == TOTALS => change_sum(mutator, &mut blocks[any].1),
        5 | 6 => change_field(mutator, &mut blocks[any].1),
        _ => {
            let (_, chunk) = &mut blocks[*mutator.pick(&chunks)];
            change_records(mutator, chunk);
            let committed = (chunk.len() - CHUNK_HEADER) as u32;
            chunk[COMMITTED].copy_from_slice(&committed.to_le_bytes());
        }
    }
    *file = join(file, &blocks);
}
