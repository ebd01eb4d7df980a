//! What the recorder and the reader share: the numbers of the format, and the rules of [`nesting`].
//!
//! `docs/format.md` describes the layout. A number that a release has written never changes meaning.
//! Nothing here uses the heap.

#![no_std]

pub mod fields;
pub mod nesting;
pub mod work;

/// The first bytes of a recording. The high bit and line ends expose a transfer in text mode.
pub const MAGIC: [u8; 8] = *b"\x89RMK\r\n\x1a\n";
/// Changes only when an older reader could no longer skip what it does not know.
pub const VERSION: u32 = 2;
/// Bytes of the file header.
pub const HEADER_BYTES: usize = 128;
/// Bytes of a block's kind and length.
pub const BLOCK_HEADER_BYTES: usize = 8;
/// Bytes of a chunk's thread, sequence number, committed length and base clock.
pub const CHUNK_HEADER_BYTES: usize = 24;
/// Ranges open at once on one thread.
pub const MAX_DEPTH: usize = 4096;
/// Counters read at range edges.
pub const MAX_COUNTERS: usize = 32;

/// Whether choosing the domain `outer` chooses `domain`. A Rust crate or module has the modules in it.
pub fn is_within(domain: &[u8], outer: &[u8]) -> bool {
    domain.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(b"::"))
}

/// Bits of the header's state.
pub mod state {
    /// Where the state stands in the file.
    pub const OFFSET: usize = 20;
    /// The process reached `exit`, or the window that it recorded has ended.
    pub const EXITED: u32 = 1;
    /// A write failed, so recording stopped early.
    pub const FAILED: u32 = 2;
    /// The file is not mapped, so records reach it late.
    pub const BUFFERED: u32 = 4;
    /// Every call is in the totals, and the latest are in the timeline too.
    pub const KEEPS_LAST: u32 = 8;
}

/// Indexes of the header's tallies.
pub mod tally {
    /// Markers that were not delivered.
    pub const DROPPED: usize = 0;
    /// Ends and stops of ranges that were not open.
    pub const END_WITHOUT_BEGIN: usize = 1;
    /// Names and texts cut at their limit.
    pub const TRUNCATED: usize = 2;
    /// Names and paths past the limit on distinct ones.
    pub const MERGED_NAMES: usize = 3;
    /// Records of GPU work that were lost.
    pub const GPU_DROPPED: usize = 4;
    /// Fields whose key was past the limit on distinct ones.
    pub const FIELDS_DROPPED: usize = 5;
    /// No count, but the tick up to which the latest calls have been overwritten.
    pub const OVERWRITTEN_UNTIL: usize = 6;
    /// Tallies that the header has room for.
    pub const COUNT: usize = 12;
}

/// Kinds of block.
pub mod block {
    /// Aligns the next block.
    pub const PADDING: u32 = 1;
    /// Rank, host and command.
    pub const PROCESS: u32 = 2;
    /// One instant on the recorder's clock and on the system's.
    pub const CLOCK: u32 = 3;
    /// One counter that was asked for.
    pub const COUNTER: u32 = 4;
    /// One domain, site, field key or path.
    pub const NAME: u32 = 5;
    /// Records of one thread.
    pub const CHUNK: u32 = 6;
    /// A thread on which PyTorch runs backward passes.
    pub const AUTOGRAD: u32 = 7;
    /// A marked child that was running before a window opened, and is not in it.
    pub const LEFT_OUT: u32 = 8;
    /// Records of GPU work, laid out as a thread's.
    pub const GPU: u32 = 16;
    /// A backend that traces GPU work, or why it does not.
    pub const SOURCE: u32 = 17;
    /// The properties of one device.
    pub const DEVICE: u32 = 18;
    /// A GPU library that the process had loaded, and whose work was not traced.
    pub const UNTRACED: u32 = 19;
    /// One sampled counter of one device.
    pub const SERIES: u32 = 32;
    /// Records of the sampler, laid out as a thread's.
    pub const SAMPLES: u32 = 33;
    /// Where the timeline ends.
    pub const LIMIT: u32 = 48;
    /// Rows of totals of what came after the timeline's end.
    pub const TOTALS: u32 = 49;
    /// Some of a thread's latest calls, laid out as its other records. See [`latest`](crate::latest).
    pub const LATEST: u32 = 50;
}

/// A row of totals: kind, path, name, width, how many began, and two stamped copies of its sums.
pub mod row {
    /// The calls of a site within a path.
    pub const RANGE: u64 = 1;
    /// The marks of a site within a path.
    pub const MARK: u64 = 2;
    /// Why a counter failed. Its index stands for the path.
    pub const LOST: u64 = 3;
    /// One counter of the kernels that a path launched.
    pub const VALUES: u64 = 4;
    /// Calls of a site within a path that were open when their thread exited.
    pub const ABANDONED: u64 = 5;
    /// Calls of one function of MPI within a path. The path is [packed](pack) with the ranks, and the name with the bytes.
    pub const EXCHANGE: u64 = 6;
    /// The self ticks of calls that ran in polls or entries, and the self ticks of those polls and entries.
    pub const ENTERED: u64 = 7;
    /// Plus the id of a kind of work: that work, of one name and one path.
    pub const WORK: u64 = 16;

    /// Where the number of sums stands.
    pub const WIDTH: usize = 3;
    /// Where the count of begins or marks stands.
    pub const BEGUN: usize = 4;
    /// Words before the sums.
    pub const HEAD_WORDS: usize = 5;
    /// Among the bits of failed counters: a call was a started range that was never polled.
    pub const NO_THREAD: u64 = 1 << 63;
    /// Some call had a summed field as an integer.
    pub const HAS_INTEGER: u64 = 1;
    /// Some call had a summed field as a float.
    pub const HAS_FLOAT: u64 = 2;

    /// The low bits of a packed word, which hold a name's id.
    pub const ID_BITS: u32 = 24;

    /// An id and a number in one word.
    pub const fn pack(id: u64, number: u64) -> u64 {
        number << ID_BITS | id
    }

    /// The id and the number.
    pub const fn unpack(word: u64) -> [u64; 2] {
        [word & ((1 << ID_BITS) - 1), word >> ID_BITS]
    }

    /// The sums of a range's row. The last two are when its latest call began, and on which thread.
    pub const fn range_width(counters: usize) -> usize {
        18 + 2 * counters
    }

    /// The words of a row that has `width` sums.
    pub const fn words(width: usize) -> usize {
        HEAD_WORDS + 2 * (width + 2)
    }

    /// The later of a row's copies whose stamps agree.
    pub fn sums(row: &[u64]) -> Option<&[u64]> {
        let copies = row.get(HEAD_WORDS..)?;
        let whole = <[_; 2]>::from(copies.split_at(copies.len() / 2)).map(|copy| match copy {
            [first, sums @ .., last] if first == last => Some((first, sums)),
            _ => None,
        });
        whole.into_iter().flatten().max_by_key(|&(stamp, _)| stamp).map(|(_, sums)| sums)
    }
}

/// Kinds of counter.
pub mod counter {
    /// Read at range edges.
    pub const THREAD: u64 = 0;
    /// A count that is sampled.
    pub const CUMULATIVE: u64 = 1;
    /// A level that is sampled, as the bits of a double.
    pub const GAUGE: u64 = 2;
    /// Not collected in this process; the reason follows.
    pub const UNAVAILABLE: u64 = 3;
    /// Measured for each kernel, and added up.
    pub const LAUNCH_SUM: u64 = 4;
    /// Measured for each kernel, and not to be added up.
    pub const LAUNCH_SINGLE: u64 = 5;
    /// Computed from others; the expression follows.
    pub const DEFINED: u64 = 6;
    /// Says that a counter of kernels is measured only for those that match; the pattern follows.
    pub const MATCHING_KERNELS: u64 = 7;
    /// Says that a counter's values may be off; the reason follows.
    pub const DOUBTFUL: u64 = 8;
}

/// Kinds of name.
pub mod name {
    /// A library's switch.
    pub const DOMAIN: u64 = 0;
    /// A range's or mark's name within a domain.
    pub const SITE: u64 = 1;
    /// A field's key.
    pub const KEY: u64 = 2;
    /// A site within a parent path.
    pub const PATH: u64 = 3;
    /// The name of GPU work, or of a counter of it.
    pub const TEXT: u64 = 4;
    /// A device runtime, which numbers its devices and keeps their clock.
    pub const RUNTIME: u64 = 5;
    /// A kind of work within a runtime, as [`work`](crate::work) describes it.
    pub const WORK_KIND: u64 = 6;
    /// Where the marker of a site stands: the line, a space, and the file.
    pub const SOURCE: u64 = 7;
}

/// The low two bits of a record's first varint. The rest is the clock's advance.
pub mod tag {
    /// Ends the innermost open frame.
    pub const END: u64 = 0;
    /// Begins a range; a site follows.
    pub const BEGIN: u64 = 1;
    /// A number on the innermost frame. In place of an advance it has what [`fields`](crate::fields) says.
    pub const NUMBER: u64 = 2;
    /// What the tag 2 means in version 1: a mark, whose site follows.
    pub const MARK_1: u64 = 2;
    /// A kind, a length and that many bytes follow.
    pub const EXTENDED: u64 = 3;
}

/// The tags in a block of the latest calls. Each record stands alone: a parent path and a site follow.
pub mod latest {
    /// A range has ended; its ticks follow, and those that its children covered.
    pub const RANGE: u64 = 0;
    /// A started range has ended, laid out as a range's end.
    pub const STARTED: u64 = 1;
    /// A mark.
    pub const MARK: u64 = 2;
}

/// Nanoseconds in `ticks`, at the `rate` of a record that [follows the clock](record::FOLLOW).
#[inline(always)]
pub const fn followed_ns(ticks: u64, rate: u64) -> u64 {
    ((ticks as u128 * rate as u128) >> 32) as u64
}

/// Kinds of extended record.
pub mod record {
    /// Ends a frame that is not the innermost.
    pub const END_BELOW: u64 = 0;
    /// A field of the next begin, start or mark.
    pub const FIELD: u64 = 1;
    /// A field of a frame that is open.
    pub const LATE_FIELD: u64 = 2;
    /// How far each counter has advanced.
    pub const COUNTERS: u64 = 3;
    /// A counter that this thread cannot read from here on.
    pub const COUNTER_LOST: u64 = 4;
    /// Starts a range that may stop on any thread.
    pub const START: u64 = 5;
    /// Stops a started range.
    pub const STOP: u64 = 6;
    /// Opens a frame in which a started range runs: one poll of a future.
    pub const RESUME: u64 = 7;
    /// Opens a frame that lends its path to the ranges inside.
    pub const CONTEXT: u64 = 8;
    /// The value of a series.
    pub const SAMPLE: u64 = 9;
    /// A series that cannot be read from here on.
    pub const SERIES_LOST: u64 = 10;
    /// One piece of GPU work.
    pub const WORK: u64 = 11;
    /// Counters of one kernel.
    pub const VALUES: u64 = 12;
    /// One instant on the recorder's clock and on a runtime's.
    pub const RUNTIME_CLOCK: u64 = 13;
    /// How much of the innermost frame its children past the limit have covered.
    pub const COVERED: u64 = 14;
    /// A started range's polls past the limit, as one.
    pub const POLLS: u64 = 15;
    /// A mark.
    pub const MARK: u64 = 16;
    /// The key and the value of one of the slots of [`fields`](crate::fields).
    pub const SLOT: u64 = 17;
    /// One counter grows with the clock, until the next record of counters.
    pub const FOLLOW: u64 = 18;
    /// A field of the started range that this thread stops next.
    pub const STARTED_FIELD: u64 = 19;
    /// The thread has exited with frames open.
    pub const THREAD_EXIT: u64 = 20;
    /// Among the latest calls: the records that follow are another thread's.
    pub const THREAD: u64 = 21;
    /// Among the latest calls: a field of the call that is open at a path, or of the next mark there.
    pub const OPEN_FIELD: u64 = 22;
    /// Among the latest calls: `flops` and `bytes` of the call that follows.
    pub const AMOUNTS: u64 = 23;
    /// A call of MPI has ended.
    pub const EXCHANGE: u64 = 24;
}

/// Types of a field's value.
pub mod value {
    /// Up to eight bytes, without the high zero bytes.
    pub const UNSIGNED: u32 = 0;
    /// Two's complement, stored as `UNSIGNED` is.
    pub const SIGNED: u32 = 1;
    /// The bits of an IEEE 754 double, stored as `UNSIGNED` is.
    pub const FLOAT: u32 = 2;
    /// 0 or 1, stored as `UNSIGNED` is.
    pub const BOOL: u32 = 3;
    /// Bytes.
    pub const TEXT: u32 = 4;
}

/// Encodes a number below 2^61 as a varint: little-endian bytes, and how many of them count.
///
/// The low three bits hold the length less one, so each direction takes one load or store.
#[inline]
pub const fn encode_varint(number: u64) -> (u64, usize) {
    let extra = ((number << 3) | 1).ilog2() / 8;
    ((number << 3) | extra as u64, extra as usize + 1)
}

/// Decodes the varint at the low end of `bytes`: its number and its length.
#[inline]
pub const fn decode_varint(bytes: u64) -> (u64, usize) {
    let extra = bytes & 7;
    let unused = 56 - 8 * extra;
    ((bytes << unused) >> (unused + 3), extra as usize + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varints_round_trip_whatever_follows_them() {
        for bits in 0..=61 {
            let number = (1u64 << bits) - 1;
            let (word, length) = encode_varint(number);
            assert_eq!(length, (bits + 3usize).div_ceil(8));
            let following = u64::MAX.checked_shl(8 * length as u32).unwrap_or(0);
            assert_eq!(decode_varint(word | following), (number, length));
        }
    }
}
