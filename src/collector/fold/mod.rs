//! Past the limit on the timeline: markers become totals per path, as the reader would make them.
//!
//! Frames that were open at the limit are *inherited*. Their begins are in the stream, so their ends
//! go there too, after a record of how much their folded children have covered.

mod call;
mod frames;

pub(super) use call::{Call, Work};
pub(super) use frames::Kind;

use super::names::{self, Entry};
use super::ranges::Marker;
use super::thread::Thread;
use crate::format::{record, row, tally};
use crate::marker::field::Field;
use crate::recorder::{Row, Rows, Stream, header};
use frames::Frames;

#[derive(Default)]
pub(super) struct Fold {
    /// Whether this thread has seen the limit.
    pub(super) is_on: bool,
    /// How many of the outermost frames began before it.
    inherited: usize,
    frames: Frames,
    /// They pass with the state to the next thread.
    rows: Rows,
    /// The process that the rows are of.
    forks: u32,
    /// The counters whose failure has a row.
    explained: u64,
}

impl Fold {
    pub(super) fn width(&self) -> usize {
        self.frames.width()
    }

    /// Counts a dropped marker if there is no row to be had.
    #[inline(always)]
    fn row(&mut self, kind: u64, parent: Option<u64>, site: u64) -> Option<Row> {
        let width = if kind == row::RANGE { row::range_width(self.width() - 1) } else { 0 };
        let row = parent.and_then(|parent| self.rows.find([kind, parent, site], width));
        if row.is_none() {
            header::count(tally::DROPPED);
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
    pub(super) fn is_folding(&self) -> bool {
        self.fold.is_on && self.stream.is_open()
    }

    #[cold]
    pub(super) fn start_folding(&mut self) {
        let forks = super::lifecycle::forks();
        if self.fold.forks != forks {
            (self.fold.rows, self.fold.explained, self.fold.forks) = (Rows::default(), 0, forks);
        }
        (self.fold.is_on, self.fold.inherited) = (true, self.stack.open().len());
        self.stream.slow_down();
        let counters = self.meter.values().count();
        if self.fold.frames.reset(counters, self.fold.inherited).is_none() {
            self.stream = Stream::closed(self.stream.clock);
        }
    }

    /// Takes the time and the counters for the edge that comes next.
    #[inline(always)]
    fn read_measures(&mut self, time: u64) {
        if self.fold.frames.set_now(time, self.meter.values()) & !self.fold.explained != 0 {
            self.explain_failures();
        }
    }

    #[cold]
    fn explain_failures(&mut self) {
        for (index, reason) in self.meter.failures() {
            self.fold.explained |= 1 << index;
            let key = names::text(reason).map(|reason| [row::LOST, index as u64, reason.id]);
            key.and_then(|key| self.fold.rows.find(key, 0));
        }
    }

    /// For a frame that goes on the stack.
    #[inline(always)]
    pub(super) fn fold_open(&mut self, kind: Kind, work: Work) {
        self.read_measures(self.stream.clock.now());
        self.fold.frames.push(kind, work);
    }

    /// For the range that has just gone on the stack.
    #[inline]
    pub(super) fn fold_begin(&mut self, site: &Entry, marker: &Marker<'_>) {
        let depth = self.stack.open().len() - 1;
        let parent = self.stack.path_within(depth).map(|path| path.id);
        let row = self.fold.row(row::RANGE, parent, site.id);
        row.into_iter().for_each(Row::count);
        self.fold_open(Kind::Range(row), Work::of(marker.fields));
    }

    pub(super) fn fold_mark(&mut self, site: &Entry) {
        let parent = self.stack.path().map(|path| path.id);
        self.fold.row(row::MARK, parent, site.id).into_iter().for_each(Row::count);
        self.stream.keep_totals(self.stream.clock.now());
    }

    pub(super) fn fold_field(&mut self, above: usize, field: &Field<'_>) {
        let index = self.stack.open().len() - 1 - above;
        self.fold.frames.open[index].work.set(field);
    }

    /// Ends the frame that has `above` inside it, before it leaves the stack.
    #[inline]
    pub(super) fn fold_end(&mut self, time: u64, above: usize) {
        self.read_measures(time);
        let (index, inherited) = (self.stack.open().len() - 1 - above, self.fold.inherited);
        self.fold.frames.settle(index.max(inherited), &mut self.stack);
        let frames = &mut self.fold.frames;
        match frames.open[index].kind {
            Kind::Range(Some(row)) => frames.call(index).add_to(row),
            Kind::Range(None) | Kind::Context => {}
            Kind::Poll(handle) => {
                super::started::add_poll(handle, frames.width(), frames.call(index))
            }
            Kind::Inherited => self.end_inherited(time, index),
        }
        self.fold.frames.remove(index);
        self.stream.keep_totals(time);
    }

    #[cold]
    fn end_inherited(&mut self, time: u64, index: usize) {
        self.fold.inherited -= 1;
        let (innermost, frames) = (self.fold.inherited, &mut self.fold.frames);
        self.stream.wides_of(record::COVERED, frames.take_covered(innermost));
        let work = frames.open[index].work;
        work.fields().for_each(|field| self.record_field(Some(innermost - index), &field));
        self.record_counters();
        self.stream.end(time, innermost - index);
    }
}
