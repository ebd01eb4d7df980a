//! What happened when, for the writers that need more than totals. It passes through and is not kept.

use super::{Call, GpuWork, NodeId, Origin, Profile};
use anyhow::Result;

/// Times are the process's own; its origin relates them to the system's clocks.
pub(crate) enum Event<'a> {
    Call(NodeId, &'a Call<'a>),
    /// A range that never ended.
    Open(Moment<'a>),
    Mark(Moment<'a>),
    Work(&'a GpuWork),
    /// One kernel's counters, by column. The ids are its correlation's and its dispatch's.
    Values {
        ids: [u64; 2],
        values: &'a [(usize, f64)],
    },
    /// A device's level, or its count per second, from this time on.
    Sample {
        column: usize,
        device: &'a str,
        ns: u64,
        value: f64,
    },
    /// The process has no more events.
    End,
}

#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    pub(crate) node: NodeId,
    pub(crate) thread: u32,
    pub(crate) ns: u64,
    pub(crate) fields: &'a super::Fields,
}

pub(crate) trait Timeline {
    fn take(&mut self, profile: &Profile, origin: &Origin, event: Event<'_>) -> Result<()>;

    fn finish(self: Box<Self>, profile: &Profile) -> Result<()>;
}

/// A timeline, or its first error. It is out of the profile while it looks at that.
pub(crate) type Tap = Result<Box<dyn Timeline>>;

impl Profile {
    /// The counters that were read at a call's edges.
    pub(crate) fn exact_counters<'a>(
        &'a self,
        call: &'a Call<'_>,
    ) -> impl Iterator<Item = (&'a str, i128)> {
        call.counters.iter().filter_map(|(column, counted)| {
            let (key, _) = self
                .columns
                .get_index(*column)
                .filter(|(_, column)| column.kind == super::Kind::Exact)?;
            Some((&*key.name, counted.ok()?.total))
        })
    }

    #[inline]
    pub(crate) fn emit(&mut self, origin: &Origin, event: Event<'_>) {
        if self.tap.is_some() {
            self.pass_on(origin, event);
        }
    }

    #[inline(never)]
    fn pass_on(&mut self, origin: &Origin, event: Event<'_>) {
        let Some(writer) = self.tap.take() else { return };
        // A thread finishes its chunk before it sees the limit. What it adds is in the totals alone.
        let began = match &event {
            Event::Call(_, call) => call.start.1,
            Event::Open(moment) | Event::Mark(moment) => moment.ns,
            _ => 0,
        };
        let writer = match origin.timeline_end {
            Some(end) if began > end && !origin.keeps_last => writer,
            _ => writer.and_then(|mut writer| writer.take(self, origin, event).map(|()| writer)),
        };
        self.tap = Some(writer);
    }

    pub(crate) fn finish_timeline(&mut self) -> Result<()> {
        self.tap.take().map_or(Ok(()), |writer| writer?.finish(self))
    }
}
