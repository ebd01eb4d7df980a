//! What happened when, for the writers that need more than totals. It passes through and is not kept.

use super::{Call, GpuWork, NodeId, Origin, Profile, Value};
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

/// A timeline, and the fields that only it has a use for.
pub(crate) struct Tap {
    /// Or its first error. It is out of the profile while it looks at that.
    writer: Option<Result<Box<dyn Timeline>>>,
    fields: Vec<Vec<(Box<str>, Value)>>,
    free: Vec<u32>,
}

impl Tap {
    pub(crate) fn new(writer: Box<dyn Timeline>) -> Self {
        Self { writer: Some(Ok(writer)), fields: Vec::new(), free: Vec::new() }
    }

    /// A later value for a key replaces the earlier one.
    pub(crate) fn set_field(&mut self, list: &mut Option<u32>, key: &str, value: Value) {
        let index =
            *list.get_or_insert_with(|| self.free.pop().unwrap_or(self.fields.len() as u32));
        let fields = super::gpu::slot(&mut self.fields, index as usize);
        fields.retain(|(other, _)| **other != *key);
        fields.push((key.into(), value));
    }

    /// Moves the fields of `later` into `list`.
    pub(crate) fn merge_fields(&mut self, list: &mut Option<u32>, later: Option<u32>) {
        for (key, value) in later.map(|later| self.release(later)).unwrap_or_default() {
            self.set_field(list, &key, value);
        }
    }

    fn release(&mut self, list: u32) -> Vec<(Box<str>, Value)> {
        self.free.push(list);
        std::mem::take(&mut self.fields[list as usize])
    }
}

impl Profile {
    /// Every field of a range or mark, during its event.
    pub(crate) fn all_fields(&self, fields: &super::Fields) -> &[(Box<str>, Value)] {
        fields.list.zip(self.tap.as_ref()).map_or(&[], |(list, tap)| &tap.fields[list as usize])
    }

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
        let list = match &event {
            Event::Call(_, Call { fields, .. })
            | Event::Open(Moment { fields, .. })
            | Event::Mark(Moment { fields, .. }) => fields.list,
            _ => None,
        };
        let Some(writer) = self.tap.as_mut().and_then(|tap| tap.writer.take()) else { return };
        // A thread finishes its chunk before it sees the limit. What it adds is in the totals alone.
        let began = match &event {
            Event::Call(_, call) => call.start.1,
            Event::Open(moment) | Event::Mark(moment) => moment.ns,
            _ => 0,
        };
        let writer = match origin.timeline_end {
            Some(end) if began > end => writer,
            _ => writer.and_then(|mut writer| writer.take(self, origin, event).map(|()| writer)),
        };
        if let Some(tap) = &mut self.tap {
            tap.writer = Some(writer);
            list.map(|list| tap.release(list));
        }
    }

    pub(crate) fn finish_timeline(&mut self) -> Result<()> {
        self.tap.take().and_then(|tap| tap.writer).map_or(Ok(()), |writer| writer?.finish(self))
    }
}
