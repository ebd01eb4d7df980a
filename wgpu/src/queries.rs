//! A pool of timestamp queries, lent in pairs.

use crate::lock;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

const PAIRS_IN_SET: u32 = wgpu::QUERY_SET_MAX_QUERIES / 2;
const PAIR_BYTES: u64 = 2 * wgpu::QUERY_SIZE as u64;
/// Further passes are not timed until earlier ones have been read back.
const MAX_SETS: usize = 16;

#[derive(Default)]
pub(crate) struct Queries {
    sets: Mutex<Vec<wgpu::QuerySet>>,
    /// Pairs come back in about the order in which they left, so that most of a batch is one run.
    free: Arc<Mutex<VecDeque<u32>>>,
}

/// The queries for the start and end of one pass. They are free again when this drops.
pub(crate) struct Pair {
    pub(crate) number: u32,
    set: wgpu::QuerySet,
    free: Arc<Mutex<VecDeque<u32>>>,
}

impl Queries {
    pub(crate) fn take(&self, device: &wgpu::Device) -> Option<Pair> {
        let mut sets = lock(&self.sets);
        if lock(&self.free).is_empty() && sets.len() < MAX_SETS {
            let first = sets.len() as u32 * PAIRS_IN_SET;
            sets.push(device.create_query_set(&wgpu::QuerySetDescriptor {
                label: Some("rangemark"),
                ty: wgpu::QueryType::Timestamp,
                count: 2 * PAIRS_IN_SET,
            }));
            lock(&self.free).extend(first..first + PAIRS_IN_SET);
        }
        let number = lock(&self.free).pop_front()?;
        let set = sets[(number / PAIRS_IN_SET) as usize].clone();
        Some(Pair { number, set, free: self.free.clone() })
    }

    pub(crate) fn are_in_use(&self) -> bool {
        let pairs = lock(&self.sets).len() * PAIRS_IN_SET as usize;
        lock(&self.free).len() < pairs
    }
}

impl Pair {
    fn first_query(&self) -> u32 {
        self.number % PAIRS_IN_SET * 2
    }

    pub(crate) fn writes(&self) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.set,
            beginning_of_pass_write_index: Some(self.first_query()),
            end_of_pass_write_index: Some(self.first_query() + 1),
        }
    }
}

impl Drop for Pair {
    fn drop(&mut self) {
        lock(&self.free).push_back(self.number);
    }
}

/// Encodes a copy of these pairs into a buffer that can be mapped. Gives the buffer, and each pair's offset in it.
pub(crate) fn resolve(
    device: &wgpu::Device,
    encoder: &mut wgpu::CommandEncoder,
    pairs: &[&Pair],
) -> (wgpu::Buffer, Vec<usize>) {
    use wgpu::BufferUsages as Usage;
    let runs = || pairs.chunk_by(|a, b| a.number + 1 == b.number && b.first_query() != 0);
    let bytes = |run: &[&Pair]| {
        (run.len() as u64 * PAIR_BYTES).next_multiple_of(wgpu::QUERY_RESOLVE_BUFFER_ALIGNMENT)
    };
    let (label, size) = (Some("rangemark"), runs().map(bytes).sum());
    let [resolved, readable] =
        [Usage::QUERY_RESOLVE | Usage::COPY_SRC, Usage::COPY_DST | Usage::MAP_READ].map(|usage| {
            let mapped_at_creation = false;
            device.create_buffer(&wgpu::BufferDescriptor { label, size, usage, mapped_at_creation })
        });
    let (mut offsets, mut start) = (Vec::new(), 0);
    for run in runs() {
        let (first, count) = (run[0].first_query(), run.len() as u32);
        encoder.resolve_query_set(&run[0].set, first..first + 2 * count, &resolved, start);
        offsets.extend((0..count.into()).map(|pair: u64| (start + pair * PAIR_BYTES) as usize));
        start += bytes(run);
    }
    encoder.copy_buffer_to_buffer(&resolved, 0, &readable, 0, size);
    (readable, offsets)
}
