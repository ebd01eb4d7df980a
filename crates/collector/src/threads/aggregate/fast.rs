//! The fast path past the limit: a range with no counters, at a path that its thread has met before.

use super::{Aggregator, EndedCall, FrameKind, Work};
use crate::names::Entry;
use crate::recorder::Row;
use crate::recorder::clock::Clock;
use core::ptr;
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
    pub(in crate::threads) fn fast_begin(&mut self, site: &Entry, work: Work) -> Option<()> {
        let parent = self.parent();
        let shortcut = self.shortcuts.get(place(parent, site))?;
        (shortcut.parent == parent && shortcut.site == ptr::from_ref(site).addr()).then_some(())?;
        let row = shortcut.row?.of_width(row::range_width(0))?;
        row.begin(self.frames.push_range(row, work, Clock::counter()));
        Some(())
    }

    /// Ends the innermost frame, and gives the time.
    #[inline(always)]
    pub(in crate::threads) fn fast_end(&mut self) -> Option<u64> {
        let (now, frame) = (Clock::counter(), self.frames.open.last()?);
        let (FrameKind::Range(Some(row)), work) = (frame.kind, frame.work) else { return None };
        let (row, keeps_last) = (row.of_width(row::range_width(0))?, self.latest.is_open());
        (!keeps_last || (self.latest.is_fast() && work.is_empty())).then_some(())?;
        let measures = [self.frames.pop_range(now)?].into_iter();
        let [total, own] = EndedCall { measures, lost: 0, work }.add_to(row);
        if keeps_last {
            // SAFETY: checked above.
            let (mut writer, [_, path, site]) = (unsafe { self.latest.fast() }, row.key());
            writer.edge(latest::RANGE, now);
            for number in [path, site, total, total - own] {
                writer.varint(number);
            }
        }
        Some(now)
    }
}
