//! Past the limit on the timeline: markers become totals per path, as the reader would make them.
//!
//! MeasuredFrames that were open at the limit are *inherited*. Their begins are in the stream, so their ends
//! go there too, after a record of how much their aggregated children have covered.

mod call;
mod frames;

pub(super) use call::{EndedCall, Work};
pub(super) use frames::FrameKind;

use super::ranges::Marker;
use super::thread::Thread;
use crate::names::{self, Entry};
use crate::recorder::{Row, Rows, Stream};
use crate::tallies;
use frames::MeasuredFrames;
use rangemark_abi::field::Field;
use rangemark_format::{record, row, tally};

#[derive(Default)]
pub(super) struct Aggregator {
    /// Whether this thread has seen the limit.
    pub(super) is_on: bool,
    /// How many of the outermost frames began before it.
    inherited: usize,
    frames: MeasuredFrames,
    /// They pass with the state to the next thread.
    rows: Rows,
    /// The process that the rows are of.
    forks: u32,
    /// The counters whose failure has a row.
    explained: u64,
}

impl Aggregator {
    pub(super) fn width(&self) -> usize {
        self.frames.width()
    }

    /// Counts a dropped marker if there is no row to be had.
    #[inline(always)]
    fn row(&mut self, kind: u64, parent: Option<u64>, site: u64) -> Option<Row> {
        let width = if kind == row::RANGE { row::range_width(self.width() - 1) } else { 0 };
        let row = parent.and_then(|parent| self.rows.find([kind, parent, site], width));
        if row.is_none() {
            tallies::count(tally::DROPPED);
        }
        row
    }

    /// The row of a started range.
    pub(super) fn row_of(&mut self, path: &Entry) -> Option<Row> {
        self.row(row::RANGE, Some(path.parent_id()), path.site_id())
    }
}

impl Thread {
    /// Whether markers go to rows. Once recording has failed, they go nowhere.
    #[inline(always)]
    pub(super) fn is_aggregating(&self) -> bool {
        self.aggregator.is_on && self.stream.is_open()
    }

    #[cold]
    pub(super) fn start_aggregating(&mut self) {
        let forks = crate::epoch::forks();
        if self.aggregator.forks != forks {
            (self.aggregator.rows, self.aggregator.explained, self.aggregator.forks) =
                (Rows::default(), 0, forks);
        }
        (self.aggregator.is_on, self.aggregator.inherited) = (true, self.stack.open().len());
        self.stream.slow_down();
        let counters = self.meter.values().count();
        if self.aggregator.frames.reset(counters, self.aggregator.inherited).is_none() {
            self.stream = Stream::closed(self.stream.clock);
        }
    }

    /// Takes the time and the counters for the edge that comes next.
    #[inline(always)]
    fn read_measures(&mut self, time: u64) {
        if self.aggregator.frames.set_now(time, self.meter.values()) & !self.aggregator.explained
            != 0
        {
            self.explain_failures();
        }
    }

    #[cold]
    fn explain_failures(&mut self) {
        for (index, reason) in self.meter.failures() {
            self.aggregator.explained |= 1 << index;
            let key = names::text(reason).map(|reason| [row::LOST, index as u64, reason.id]);
            key.and_then(|key| self.aggregator.rows.find(key, 0));
        }
    }

    /// For a frame that goes on the stack.
    #[inline(always)]
    pub(super) fn aggregate_open(&mut self, kind: FrameKind, work: Work) {
        self.read_measures(self.stream.clock.now());
        self.aggregator.frames.push(kind, work);
    }

    /// For the range that has just gone on the stack.
    #[inline]
    pub(super) fn aggregate_begin(&mut self, site: &Entry, marker: &Marker<'_>) {
        let depth = self.stack.open().len() - 1;
        let parent = self.stack.path_within(depth).map(|path| path.id);
        let row = self.aggregator.row(row::RANGE, parent, site.id);
        row.into_iter().for_each(Row::count);
        self.aggregate_open(FrameKind::Range(row), Work::of(marker.fields));
    }

    pub(super) fn aggregate_mark(&mut self, site: &Entry) {
        let parent = self.stack.path().map(|path| path.id);
        self.aggregator.row(row::MARK, parent, site.id).into_iter().for_each(Row::count);
        self.stream.keep_totals(self.stream.clock.now());
    }

    pub(super) fn aggregate_field(&mut self, above: usize, field: &Field<'_>) {
        let index = self.stack.open().len() - 1 - above;
        self.aggregator.frames.open[index].work.set(field);
    }

    /// Ends the frame that has `above` inside it, before it leaves the stack.
    #[inline]
    pub(super) fn aggregate_end(&mut self, time: u64, above: usize) {
        self.read_measures(time);
        let (index, inherited) = (self.stack.open().len() - 1 - above, self.aggregator.inherited);
        self.aggregator.frames.settle(index.max(inherited), &mut self.stack);
        let frames = &mut self.aggregator.frames;
        match frames.open[index].kind {
            FrameKind::Range(Some(row)) => frames.call(index).add_to(row),
            FrameKind::Range(None) | FrameKind::Context => {}
            FrameKind::Poll(handle) => {
                super::started::add_poll(handle, frames.width(), frames.call(index))
            }
            FrameKind::Inherited => self.end_inherited(time, index),
        }
        self.aggregator.frames.remove(index);
        self.stream.keep_totals(time);
    }

    #[cold]
    fn end_inherited(&mut self, time: u64, index: usize) {
        self.aggregator.inherited -= 1;
        let (innermost, frames) = (self.aggregator.inherited, &mut self.aggregator.frames);
        self.stream.wides_of(record::COVERED, frames.take_covered(innermost));
        let work = frames.open[index].work;
        work.fields().for_each(|field| self.record_field(Some(innermost - index), &field));
        self.record_counters();
        self.stream.end(time, innermost - index);
    }
}
