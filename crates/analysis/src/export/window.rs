//! The part of a timeline that `export --from` and `--to` ask for: whatever overlaps the window.

use super::{Exported, Timeline};
use crate::Selection;
use crate::analyses::elapsed::Elapsed;
use crate::event::Origin;
use crate::names::Names;
use anyhow::Result;

pub(super) struct Window {
    pub(super) selection: Selection,
    /// When each run started.
    pub(super) elapsed: Elapsed,
    pub(super) writer: Box<dyn Timeline>,
}

impl Timeline for Window {
    fn take(&mut self, names: &Names, origin: &Origin, event: Exported<'_>) -> Result<()> {
        let (start, ns) = match event {
            Exported::Call(_, call) => (call.start.1, call.total_ns),
            Exported::Open(open) => (open.ns, u64::MAX),
            Exported::Mark(mark) => (mark.ns, 0),
            Exported::Work(work) => (work.start_ns, work.ns.unwrap_or(0)),
            Exported::Sample { ns, .. } => (ns, 0),
            _ => return self.writer.take(names, origin, event),
        };
        let since = start
            .wrapping_add(origin.to_real_time)
            .saturating_sub(self.elapsed.start(origin.run, origin.pass));
        let Selection { from_ns, to_ns, .. } = self.selection;
        match since.saturating_add(ns) >= from_ns && to_ns.is_none_or(|to| since < to) {
            true => self.writer.take(names, origin, event),
            false => Ok(()),
        }
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.writer.finish()
    }
}
