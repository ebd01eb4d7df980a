//! The rows of totals that a process keeps once its timeline has reached the limit.

use super::blocks::Index;
use super::clock::Clock;
use super::gpu::{self, Reported, launching_path};
use super::latest::OpenFields;
use crate::event::{Amount, Counted, Event, FieldSum, Launch, Moment, Number, Sums, Work};
use crate::feed::Feed;
use crate::names::NodeId;
use foldhash::HashMap;
use rangemark_format::row;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

pub(super) const NO_SAMPLES: &str =
    "not collected: samples end with the timeline; see RANGEMARK_TRACE_LIMIT";

struct Row<'a> {
    kind: u64,
    path: usize,
    name: usize,
    begun: u64,
    sums: &'a [u64],
}

fn to_words(bytes: &[u8]) -> Vec<u64> {
    bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
}

fn has_torn_copy(row: &[u64]) -> bool {
    let copies = &row[row::HEAD_WORDS..];
    copies.chunks(copies.len() / 2).any(|copy| copy.first() != copy.last())
}

/// Rereads a row that its thread was updating as it was read. The row's whole copy may be older than what an
/// earlier reader saw, so the row is read again, until it has a whole copy or has stopped changing.
#[cold]
fn read_again(file: &File, offset: u64, torn: &[u64]) -> io::Result<Vec<u64>> {
    const TRIES: usize = 1_000_000;
    let (mut bytes, mut last) = (vec![0; size_of_val(torn)], torn.to_vec());
    for _ in 0..TRIES {
        file.read_exact_at(&mut bytes, offset)?;
        if std::mem::replace(&mut last, to_words(&bytes)) == last || row::sums(&last).is_some() {
            break;
        }
    }
    Ok(last)
}

/// Says whether every row was whole, and `take` accepted it.
fn each_row(
    mut file: &File,
    index: &Index,
    mut take: impl FnMut(Row<'_>) -> Option<()>,
) -> io::Result<bool> {
    let (mut bytes, mut is_whole) = (Vec::new(), true);
    for &(offset, length) in &index.pages {
        bytes.clear();
        file.seek(SeekFrom::Start(offset))?;
        file.take(length).read_to_end(&mut bytes)?;
        let page = to_words(&bytes);
        let mut rest = &page[..];
        while let [kind @ (1..), path, name, width, begun, ..] = *rest {
            let place = offset + size_of_val(&page[..page.len() - rest.len()]) as u64;
            let Some(words) = rest.split_off(..row::words(width.min(length) as usize)) else {
                is_whole = false;
                break;
            };
            let again = has_torn_copy(words).then(|| read_again(file, place, words)).transpose()?;
            let words = again.as_deref().unwrap_or(words);
            let row = |sums| Row { kind, path: path as usize, name: name as usize, begun, sums };
            is_whole &= row::sums(words).map(row).and_then(&mut take).is_some();
        }
    }
    Ok(is_whole)
}

/// Gives `take` the path plus 1 and the kind of each row of GPU work.
pub(super) fn each_work_row(
    file: &File,
    index: &Index,
    mut take: impl FnMut(u64, u64) -> Option<()>,
) -> io::Result<bool> {
    each_row(file, index, |row| take(row.path as u64, row.kind.checked_sub(row::WORK)?))
}

/// The counters of calls past the limit, from each counter's total and self value and the bits of the counters
/// that failed. `reason` says why a counter failed.
pub(super) fn counted(
    index: &Index,
    (values, lost): (&[u64], u64),
    reason: impl Fn(usize) -> Option<usize>,
    feed: &mut Feed,
) -> Option<Vec<(usize, Counted)>> {
    let mut counted = Vec::new();
    for (place, &column) in index.counters.iter().enumerate() {
        let &[total, own] = values.as_chunks().0.get(place)?;
        let amount = Amount { total: total.into(), own: own.into(), ..Amount::default() };
        counted.push(match lost & (row::NO_THREAD | 1 << place) {
            0 => (column, Ok(amount)),
            row::NO_THREAD => (column, Err(feed.names.reason(super::started::NO_THREAD))),
            _ => {
                let otherwise =
                    || feed.names.reason("not collected: it failed on one of the threads");
                (column, Err(reason(place).unwrap_or_else(otherwise)))
            }
        });
    }
    counted.extend(index.unavailable.iter().map(|&(column, reason)| (column, Err(reason))));
    Some(counted)
}

struct Reader<'a> {
    index: &'a Index,
    clock: &'a Clock,
    reported: &'a Reported,
    /// Why each counter failed.
    reasons: HashMap<usize, usize>,
    /// The number of begins less the number of ends. A started range may have its begin and end in different rows.
    open: HashMap<NodeId, i128>,
    fields: OpenFields,
}

impl Reader<'_> {
    fn work(&self, &[seen, low, high, float, ticks]: &[u64; 5]) -> Option<FieldSum> {
        let integer = Number::Integer(i128::from(high.cast_signed()) << 64 | i128::from(low));
        let sum = match seen & row::HAS_FLOAT {
            0 => integer,
            _ => integer.plus(Number::Float(f64::from_bits(float))),
        };
        (seen != 0).then(|| FieldSum { sum, ns: self.index.ns_past_limit(self.clock, ticks) })
    }

    fn range(&mut self, node: NodeId, row: &Row<'_>, feed: &mut Feed) -> Option<()> {
        let (&[count, total, own, least, most, lost], rest) = row.sums.split_first_chunk()?;
        let (flops, rest) = rest.split_first_chunk()?;
        let (bytes, values) = rest.split_first_chunk()?;
        let reason = |place| self.reasons.get(&place).copied();
        let mut counters = counted(self.index, (values, lost), reason, feed)?;
        for series in &self.index.series {
            counters.push((series.column, Err(feed.names.reason(NO_SAMPLES))));
        }
        *self.open.entry(node).or_default() += i128::from(row.begun) - i128::from(count);
        if let [since @ 1..=u64::MAX, tid] = values[2 * self.index.counters.len()..]
            && row.begun > count
        {
            let ns = self.clock.ns(since, &mut Default::default());
            feed.emit(&self.index.origin, Event::Alive(ns));
            feed.emit(&self.index.origin, Event::Inside { thread: tid as u32, node, ns });
            if self.index.origin.keeps_last {
                let fields = &self.fields.remove(&(tid as u32, node)).unwrap_or_default();
                feed.emit(
                    &self.index.origin,
                    Event::SummedOpen(Moment { node, thread: tid as u32, ns, fields }),
                );
            }
        }
        if count > 0 {
            let [total_ns, self_ns, min_ns, max_ns] =
                [total, own, least, most].map(|ticks| self.index.ns_past_limit(self.clock, ticks));
            let (work, counters) = ([self.work(flops), self.work(bytes)], &counters);
            let calls = Sums { count, total_ns, self_ns, min_ns, max_ns, work, counters };
            feed.emit(&self.index.origin, Event::Sums(node, &calls, None));
            if lost & row::NO_THREAD != 0 {
                feed.emit(&self.index.origin, Event::Unpolled { node, thread: None, by: None });
            }
        }
        Some(())
    }

    fn launch(&self, row: &Row<'_>) -> Option<Launch> {
        Some(Launch { node: launching_path(row.path, self.index)?, ..Launch::default() })
    }

    fn take(&mut self, row: &Row<'_>, feed: &mut Feed) -> Option<()> {
        let Index { names, origin, .. } = self.index;
        match (row.kind, row.sums) {
            (row::RANGE | row::MARK | row::ABANDONED, _) => {
                let node = feed.names.tree.child(names.path(row.path)?, names.site(row.name)?);
                match row.kind {
                    row::RANGE => self.range(node, row, feed)?,
                    row::ABANDONED => *self.open.entry(node).or_default() += i128::from(row.begun),
                    _ => feed.emit(origin, Event::Counts { node, open: 0, marks: row.begun }),
                }
            }
            (row::ENTERED, &[replaced, own, ..]) => {
                let node = feed.names.tree.child(names.path(row.path)?, names.site(row.name)?);
                let [replaces_ns, ns] =
                    [replaced, own].map(|ticks| self.index.ns_past_limit(self.clock, ticks));
                feed.emit(origin, Event::Entered { node, start: None, replaces_ns, ns });
            }
            (row::VALUES, &[count, bits, ..]) => {
                let name = feed.names.work[names.text(row.name)? as usize].clone();
                let sum = [(feed.names.launch_column(&name, origin.pass), f64::from_bits(bits))];
                feed.emit(
                    origin,
                    Event::ValueSums { launch: self.launch(row)?, count, values: &sum },
                );
            }
            (row::EXCHANGE, &[count, ticks, ..]) => {
                let [[path, ranks], [name, bytes]] =
                    [row.path, row.name].map(|word| row::unpack(word as u64));
                let launch = Launch { node: Some(names.path(path as usize)?), ..Launch::default() };
                let (name, ns) =
                    (names.text(name as usize)?, self.index.ns_past_limit(self.clock, ticks));
                let work = &Work::exchange(name, launch, ns, [bytes, ranks]);
                feed.emit(origin, Event::WorkSums { work, count, untimed: 0 });
            }
            (row::WORK.., &[count, ns, untimed, bytes, ..]) => {
                let kind = gpu::kind([0, row.kind - row::WORK], self.index, feed)?;
                if let Some(class) = kind.class {
                    let (name, launch) = (names.text(row.name)?, self.launch(row)?);
                    let (ns, bytes) = (Some(ns), Some(bytes));
                    let work = Work { class, name, launch, ns, bytes, ..Work::default() };
                    if !self.reported.repeats(&work, count, feed) {
                        feed.emit(origin, Event::WorkSums { work: &work, count, untimed });
                    }
                }
            }
            _ => {}
        }
        Some(())
    }
}

/// Reads the rows of totals, and says whether every row could be read.
pub(super) fn read(
    file: &File,
    (index, fields): (&Index, OpenFields),
    reported: &Reported,
    feed: &mut Feed,
) -> io::Result<bool> {
    let Some(clock) = &Clock::new(&index.pairs) else { return Ok(false) };
    let mut reader = Reader {
        index,
        clock,
        reported,
        reasons: HashMap::default(),
        open: HashMap::default(),
        fields,
    };
    each_row(file, index, |row| {
        let text = index.names.text(row.name).filter(|_| row.kind == row::LOST)?;
        let reason = feed.names.reason(&feed.names.work[text as usize].clone());
        reader.reasons.entry(row.path).or_insert(reason);
        Some(())
    })?;
    let is_whole = each_row(file, index, |row| reader.take(&row, feed))?;
    for (node, count) in reader.open {
        let open = count.clamp(0, u64::MAX.into()) as u64;
        feed.emit(&index.origin, Event::Counts { node, open, marks: 0 });
    }
    Ok(is_whole)
}
