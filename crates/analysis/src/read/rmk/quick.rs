//! The replay's fast path, for the most of a large recording: ranges that nest, have no counters and
//! are only summed. It stops at the first other record, or at the end of a call that may be among the
//! slowest, and leaves the frames as the replay would have.

use super::blocks::Index;
use super::clock::Clock;
use super::decoder::Decoder;
use super::frames::FrameKind;
use super::replay::Thread;
use super::slots::Slot;
use crate::analyses::Needs;
use crate::event::{self, Event, FieldSum, Number};
use crate::feed::Feed;
use crate::names::{Fields, LabelId, NodeId};
use rangemark_format::nesting::{self, Measure, Role};
use rangemark_format::{MAX_DEPTH, fields, record, tag, value};

#[derive(Clone, Copy)]
struct QuickFrame {
    node: NodeId,
    label: LabelId,
    /// `flops`, then `bytes`.
    work: [Option<u64>; 2],
    /// Where the frame's fields begin in `Quick::numbers`.
    first_number: usize,
}

/// One path's calls that have not been given yet.
#[derive(Clone, Copy, Default)]
struct Sums {
    count: u64,
    total_ns: u64,
    self_ns: u64,
    /// Inverted, so that 0 is none.
    min_ns: u64,
    max_ns: u64,
    /// For `flops` and for `bytes`: the sum, the time of the calls that had the field, and whether any did.
    work: [(u128, u64, bool); 2],
}

#[derive(Default)]
pub(super) struct Quick<'a> {
    open: Vec<QuickFrame>,
    /// The fields of the open frames, if lists of fields are kept.
    numbers: Vec<Slot<'a>>,
    /// One measure for the frame below the open frames, and then one for each open frame.
    measures: Vec<Measure>,
    /// By node.
    sums: Vec<Sums>,
    touched: Vec<NodeId>,
}

/// Takes the record of a call of MPI, and gives the time of the call's end.
#[inline(never)]
fn exchange(
    records: &mut Decoder<'_>,
    place: (NodeId, u32, u64),
    from: (&Index, &Clock),
    feed: &mut Feed,
) -> Option<u64> {
    let call =
        super::gpu::exchange(Decoder(records.sized()?), place, from, &mut Default::default())?;
    feed.emit(&from.0.origin, Event::Work(&call));
    Some(call.start_ns + call.ns?)
}

impl<'a> Quick<'a> {
    /// None at an invalid record.
    pub(super) fn take(
        &mut self,
        thread: &mut Thread<'a>,
        records: &mut Decoder<'_>,
        from: (&Index, &Clock),
        feed: &mut Feed,
    ) -> Option<()> {
        self.measures.push(Measure::starting_at(0));
        records.0 = match feed.needs.contains(Needs::POSITIONS) {
            true => self.steps::<true>(thread, records.0, from, feed),
            false => self.steps::<false>(thread, records.0, from, feed),
        };
        self.hand_over(thread, from.0, feed)
    }

    /// Gives the records that are left. Not inlined, so that the loop has the registers to itself.
    #[inline(never)]
    fn steps<'b, const POSITIONS: bool>(
        &mut self,
        thread: &mut Thread<'a>,
        mut left: &'b [u8],
        from: (&Index, &Clock),
        feed: &mut Feed,
    ) -> &'b [u8] {
        let mut rest = Decoder(left);
        while self.step::<POSITIONS>(thread, &mut rest, from, feed).is_some() {
            left = rest.0;
        }
        left
    }

    /// None, with nothing changed, at a record that the fast path does not handle.
    #[inline(always)]
    fn step<const POSITIONS: bool>(
        &mut self,
        thread: &mut Thread<'a>,
        records: &mut Decoder<'_>,
        (index, clock): (&Index, &Clock),
        feed: &mut Feed,
    ) -> Option<()> {
        let word = records.varint()?;
        let ticks = thread.ticks.checked_add(word >> 2)?;
        let now;
        match word & 3 {
            tag::BEGIN if thread.frames.open.len() + self.open.len() < MAX_DEPTH => {
                let site = records.varint()?;
                let label = index.names.site(site as usize)?;
                let parent =
                    self.open.last().map_or_else(|| thread.frames.base(), |frame| frame.node);
                (now, thread.slots.next) =
                    (clock.ns(ticks, &mut thread.stretch), fields::first_slot(site));
                self.open.push(QuickFrame {
                    node: feed.names.tree.child(parent, label),
                    label,
                    work: [None; 2],
                    first_number: self.numbers.len(),
                });
                self.measures.push(Measure::starting_at(now));
            }
            tag::END => {
                let (frame, both) = (*self.open.last()?, self.measures.last_chunk_mut::<2>()?);
                now = clock.ns(ticks, &mut thread.stretch);
                let (node, start) = (frame.node, (thread.tid, both[1].start()));
                (!feed.wants_call(node, both[1].total_and_own(now)[0])).then_some(())?;
                self.open.pop();
                self.numbers.truncate(frame.first_number);
                nesting::settle(both, &[now], [1, 2], |_| Role::Range, |_| false);
                let [total, own] = self.measures.pop()?.total_and_own(now);
                feed.analyses.on_duration(&index.origin, node, start, total);
                self.add(&frame, total, own);
            }
            tag::NUMBER if index.header.version > 1 => {
                let (frame, slot) = (self.open.last_mut()?, thread.slots.peek()?);
                let is_work = slot.key.is_flops || slot.key.is_bytes;
                let is_unsigned = slot.kind == value::UNSIGNED
                    || (slot.kind == value::SIGNED && slot.bits >> 63 == 0);
                (is_unsigned || !is_work).then_some(())?;
                let slot = thread.slots.take(word >> 2)?;
                if is_work {
                    frame.work[usize::from(slot.key.is_bytes)] = Some(slot.bits);
                }
                if feed.names.field_lists.is_some() {
                    self.numbers.push(slot);
                }
                return Some(());
            }
            tag::EXTENDED if records.varint()? == record::EXCHANGE => {
                let node =
                    self.open.last().map_or_else(|| thread.frames.base(), |frame| frame.node);
                now = exchange(records, (node, thread.tid, ticks), (index, clock), feed)?;
            }
            _ => return None,
        }
        (thread.ticks, thread.frames.now[0]) = (ticks, now);
        if POSITIONS {
            let node = self.open.last().map_or_else(|| thread.frames.base(), |frame| frame.node);
            feed.emit(&index.origin, Event::Position { thread: thread.tid, node, ns: now });
        }
        Some(())
    }

    #[inline(always)]
    fn add(&mut self, frame: &QuickFrame, total: u64, own: u64) {
        if self.sums.len() <= frame.node.index() {
            self.sums.resize(frame.node.index() + 1, Sums::default());
        }
        let sums = &mut self.sums[frame.node.index()];
        if sums.count == 0 {
            self.touched.push(frame.node);
        }
        sums.count += 1;
        (sums.total_ns, sums.self_ns) =
            (sums.total_ns.saturating_add(total), sums.self_ns.saturating_add(own));
        (sums.min_ns, sums.max_ns) = (sums.min_ns.max(!total), sums.max_ns.max(total));
        for (sum, amount) in sums.work.iter_mut().zip(frame.work) {
            if let Some(amount) = amount {
                *sum = (sum.0 + u128::from(amount), sum.1.saturating_add(total), true);
            }
        }
    }

    fn hand_over(&mut self, thread: &mut Thread<'_>, index: &Index, feed: &mut Feed) -> Option<()> {
        for node in self.touched.drain(..) {
            let Sums { count, total_ns, self_ns, min_ns, max_ns, work } =
                std::mem::take(&mut self.sums[node.index()]);
            let work = work.map(|(sum, ns, is_seen)| {
                is_seen.then_some(FieldSum { sum: Number::Integer(sum as i128), ns })
            });
            let calls = event::Sums {
                count,
                total_ns,
                self_ns,
                min_ns: !min_ns,
                max_ns,
                work,
                counters: &[],
            };
            feed.emit(&index.origin, Event::Sums(node, &calls, Some(thread.tid)));
        }
        let (now, mut measures) = (thread.frames.now[0], self.measures.drain(..));
        thread.frames.cover(&[measures.next()?.take_covered()]);
        for (place, (frame, mut measure)) in self.open.iter().zip(measures).enumerate() {
            let [flops, bytes] = frame.work.map(|amount| Some(Number::Integer(amount?.into())));
            let mut fields = Fields { flops, bytes, ..Fields::default() };
            let end = self.open.get(place + 1).map_or(self.numbers.len(), |next| next.first_number);
            for slot in &self.numbers[frame.first_number..end] {
                slot.set_in(&mut fields, feed);
            }
            thread.frames.now[0] = measure.start();
            thread.frames.push(FrameKind::Range(frame.label), frame.node, fields)?;
            thread.frames.cover(&[measure.take_covered()]);
        }
        thread.frames.now[0] = now;
        self.open.clear();
        self.numbers.clear();
        Some(())
    }
}
