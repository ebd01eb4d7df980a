//! Past the limit on the timeline: markers become totals per path, as the reader would make them.
//!
//! Frames that were open at the limit are *inherited*. Their begins are in the stream, so their ends
//! go there too, after a record of how much their aggregated children have covered.
//!
//! A timeline that keeps the latest calls has its limit at once, and each call goes there as it ends.

mod call;
mod fast;
mod frames;

pub(super) use call::{EndedCall, Work};
pub(super) use frames::FrameKind;

use super::ranges::Marker;
use super::thread::Thread;
use crate::names::{self, Entry};
use crate::recorder::clock::Clock;
use crate::recorder::{self, Row, Rows, Stream};
use crate::tallies;
use frames::MeasuredFrames;
use rangemark_abi::field::Field;
use rangemark_format::{block, latest, record, row, tally};
use rangemark_sys::list::List;

pub(super) struct Aggregator {
    /// Whether this thread has seen the limit.
    pub(super) is_on: bool,
    /// How many of the outermost frames began before the limit.
    inherited: usize,
    frames: MeasuredFrames,
    /// The rows pass with the thread's state to the next thread.
    rows: Rows,
    shortcuts: List<fast::Shortcut>,
    /// Open only where the timeline keeps the latest calls.
    pub(super) latest: Stream,
    /// The counters whose failure has a row.
    explained: u64,
}

impl Aggregator {
    pub(super) fn new(clock: Clock) -> Self {
        let (frames, rows, latest) =
            (MeasuredFrames::default(), Rows::new(0), Stream::closed(clock));
        Self {
            is_on: false,
            inherited: 0,
            frames,
            rows,
            shortcuts: List::new(),
            latest,
            explained: 0,
        }
    }

    /// For a thread that exits, or whose recording is gone. A stream of the latest calls stays open for the
    /// next thread, as each would else take a whole place in the file for its few calls.
    pub(super) fn stop(&mut self) {
        self.is_on = false;
        self.move_to(crate::epoch::era());
    }

    fn move_to(&mut self, era: u32) {
        if self.rows.era != era {
            self.latest.close();
            (self.rows, self.explained) = (Rows::new(era), 0);
        }
    }

    /// For a thread that exits: its open ranges are counted apart, so that no later thread seems to be in them.
    pub(super) fn abandon_open_ranges(&mut self) {
        for index in (0..self.frames.open.len()).filter(|_| self.is_on) {
            if let FrameKind::Range(Some(row)) = self.frames.open[index].kind
                && let [_, path, site] = row.key()
                && let Some(apart) = self.rows.find([row::ABANDONED, path, site], 0)
            {
                apart.count();
                row.uncount();
            }
        }
    }

    /// Sets a field of the frame with `above` frames inside it. The latest calls keep all their fields, and these are
    /// written at once, since they have to be there if the call never ends.
    pub(super) fn set_field(&mut self, above: usize, field: &Field<'_>) {
        let Some(frame) = self.frames.open.iter_mut().nth_back(above) else { return };
        frame.work.set(field);
        if let FrameKind::Range(Some(row)) = frame.kind
            && self.latest.is_open()
            && Work::leaves_out(field)
        {
            self.keep_field(row, field);
        }
    }

    fn keep_field(&mut self, row: Row, Field { key, value }: &Field<'_>) {
        match names::key(key.bytes()) {
            Some(key) => self.latest.field_of(record::OPEN_FIELD, &row.key()[1..], key, value),
            None => tallies::count(tally::FIELDS_DROPPED),
        }
    }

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

    /// The row of the time for which a path's futures or spans were running.
    pub(super) fn entered_row(&mut self, path: &Entry) -> Option<Row> {
        self.rows.find([row::ENTERED, path.parent_id(), path.site_id()], 2)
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
        let (era, aggregator) = (self.era.unwrap_or(0), &mut self.aggregator);
        aggregator.move_to(era);
        (aggregator.is_on, aggregator.inherited) = (true, self.stack.open().len());
        if aggregator.shortcuts.reset(fast::SHORTCUTS).is_some() {
            (0..fast::SHORTCUTS).for_each(|_| aggregator.shortcuts.push(Default::default()));
        }
        if aggregator.latest.is_open() {
            aggregator.latest.hand_over(self.stream.tid().unwrap_or(0));
        } else if recorder::keeps_last() {
            aggregator.latest = Stream::open(block::LATEST, &self.outputs.recorder, era);
        }
        if aggregator.frames.reset(self.meter.values().count(), aggregator.inherited).is_none() {
            self.stream.close();
        }
    }

    /// Puts a call that has been added to `row` into the timeline too, if the timeline keeps the latest calls.
    #[inline]
    pub(super) fn record_latest(
        &mut self,
        tag: u64,
        time: u64,
        row: Row,
        [total, own]: [u64; 2],
        work: Work,
    ) {
        let (stream, [_, path, site]) = (&mut self.aggregator.latest, row.key());
        if stream.is_open() {
            // A chunk is read without those before it.
            stream.make_room();
            for Field { key, value } in work.fields() {
                names::key(key.get().unwrap_or_default())
                    .inspect(|key| stream.field(None, key, &value));
            }
            stream.latest(tag, time, &[path, site, total, total - own]);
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
        let parent = self.stack.path_within(depth);
        let row = self.aggregator.row(row::RANGE, parent.map(|path| path.id), site.id);
        if let Some((parent, row)) = parent.zip(row) {
            self.aggregator.remember(parent, site, row);
            row.set_thread(self.stream.tid().unwrap_or(0));
            row.begin(self.stream.clock.now());
        }
        self.aggregate_open(FrameKind::Range(row), Work::default());
        marker.fields.iter().for_each(|field| self.aggregator.set_field(0, field));
    }

    pub(super) fn aggregate_mark(&mut self, site: &Entry, fields: &[Field<'_>]) {
        let (parent, now) = (self.stack.path().map(|path| path.id), self.stream.clock.now());
        if let Some(row) = self.aggregator.row(row::MARK, parent, site.id) {
            row.count();
            if self.aggregator.latest.is_open() {
                fields.iter().for_each(|field| self.aggregator.keep_field(row, field));
            }
            self.aggregator.latest.latest(latest::MARK, now, &row.key()[1..]);
        }
        self.stream.keep_totals(now);
    }

    /// Once there are very many rows, a new size of a collective is no longer told from the others.
    pub(super) fn aggregate_exchange(
        &mut self,
        name: &Entry,
        [end, ticks]: [u64; 2],
        [bytes, ranks]: [u64; 2],
    ) {
        const MANY_ROWS: usize = 1 << 16;
        let (path, rows) = (self.stack.path().map(|path| path.id), &mut self.aggregator.rows);
        let key = |path, bytes| [row::EXCHANGE, row::pack(path, ranks), row::pack(name.id, bytes)];
        let row = path.and_then(|path| {
            let sized = Some(key(path, bytes)).filter(|_| bytes >> (64 - row::ID_BITS) == 0);
            let sized = sized.filter(|&key| rows.count() < MANY_ROWS || rows.known(key).is_some());
            rows.find(sized.unwrap_or(key(path, 0)), 2)
        });
        match row {
            Some(row) => row.add([1, ticks]),
            None => tallies::count(tally::DROPPED),
        }
        self.stream.keep_totals(end);
    }

    /// Ends the frame that has `above` inside it, before it leaves the stack.
    #[inline]
    pub(super) fn aggregate_end(&mut self, time: u64, above: usize) {
        self.read_measures(time);
        let (index, inherited) = (self.stack.open().len() - 1 - above, self.aggregator.inherited);
        self.aggregator.frames.settle(index.max(inherited), &mut self.stack);
        let frames = &mut self.aggregator.frames;
        match frames.open[index].kind {
            FrameKind::Range(Some(row)) => {
                let (times, work) = (frames.call(index).add_to(row), frames.open[index].work);
                self.record_latest(latest::RANGE, time, row, times, work);
            }
            FrameKind::Entry(Some(row)) => {
                row.add([0, frames.call(index).measures.next().map_or(0, |[_, own]| own)])
            }
            FrameKind::Range(None) | FrameKind::Entry(None) | FrameKind::Context => {}
            FrameKind::Poll { handle, .. } => {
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
