//! The fast path past the limit: a range with no counters, at a path that its thread has met before.

use super::{Aggregator, EndedCall, FrameKind, Work};
use crate::names::Entry;
use crate::recorder::Row;
use crate::recorder::clock::Clock;
use crate::threads::fast_path::Numbers;
use core::ptr;
use rangemark_abi::field::Field;
use rangemark_format::{latest, row};

pub(super) const SHORTCUTS: usize = 512;
/// The identity of the empty path.
const OUTERMOST: usize = 1;

/// A row that has been found before.
#[derive(Clone, Copy, Default)]
pub(super) struct Shortcut {
    parent: usize,
    site: usize,
    row: Option<Row>,
}

#[inline(always)]
fn place(parent: usize, site: &Entry) -> usize {
    (parent / 8).wrapping_add(site.id as usize * 37) % SHORTCUTS
}

impl Aggregator {
    #[inline(always)]
    fn parent(&self) -> usize {
        self.frames.open.last().map_or(OUTERMOST, |frame| frame.identity)
    }

    /// Remembers the row of `site` within the innermost frame, whose children have the path `parent`.
    pub(super) fn remember(&mut self, parent: &Entry, site: &Entry, row: Row) {
        if let Some(frame) = self.frames.open.last_mut().filter(|frame| frame.identity == 0) {
            frame.identity = ptr::from_ref(parent).addr();
        }
        let parent = self.parent();
        if let Some(shortcut) = self.shortcuts.get_mut(place(parent, site)) {
            *shortcut = Shortcut { parent, site: ptr::from_ref(site).addr(), row: Some(row) };
        }
    }

    #[inline(always)]
    pub(in crate::threads) fn fast_begin<const COUNT: usize>(
        &mut self,
        site: &Entry,
        numbers: Option<Numbers<'_, COUNT>>,
    ) -> Option<()> {
        let has_others = numbers.is_some_and(|numbers| numbers.shape.has_others);
        (!has_others || !self.latest.is_open()).then_some(())?;
        let work = numbers.map(Work::among).unwrap_or_default();
        let parent = self.parent();
        let shortcut = self.shortcuts.get(place(parent, site))?;
        (shortcut.parent == parent && shortcut.site == ptr::from_ref(site).addr()).then_some(())?;
        let row = shortcut.row?.of_width(row::range_width(0))?;
        row.begin(self.frames.push_range(row, work, Clock::counter()));
        Some(())
    }

    #[inline(always)]
    pub(in crate::threads) fn fast_field(&mut self, field: &Field<'_>) -> Option<()> {
        (!self.latest.is_open() || !Work::leaves_out(field)).then_some(())?;
        self.frames.open.last_mut().map(|frame| frame.work.set(field))
    }

    /// Ends the innermost frame, and gives the time.
    #[inline(always)]
    pub(in crate::threads) fn fast_end(&mut self) -> Option<u64> {
        let (now, frame) = (Clock::counter(), self.frames.open.last()?);
        let (FrameKind::Range(Some(row)), work) = (frame.kind, frame.work) else { return None };
        // Each call is compiled by itself, without the branches that its work cannot take.
        match work.as_counts() {
            Some(counts) => self.end_with(row, counts, now),
            None if work.is_empty() => self.end_with(row, Work::default(), now),
            None => self.end_with(row, work, now),
        }
    }

    #[inline(always)]
    fn end_with(&mut self, row: Row, work: Work, now: u64) -> Option<u64> {
        let (row, keeps_last) = (row.of_width(row::range_width(0))?, self.latest.is_open());
        let amounts =
            if keeps_last { work.amounts().filter(|_| self.latest.is_fast())? } else { [0; 2] };
        let measures = [self.frames.pop_range(now)?].into_iter();
        let [total, own] = EndedCall { measures, lost: 0, work }.add_to(row);
        if keeps_last {
            // SAFETY: checked above.
            let (mut writer, [_, path, site]) = (unsafe { self.latest.fast() }, row.key());
            if !work.is_empty() {
                writer.amounts(amounts);
            }
            writer.edge(latest::RANGE, now);
            for number in [path, site, total, total - own] {
                writer.varint(number);
            }
        }
        Some(now)
    }
}
