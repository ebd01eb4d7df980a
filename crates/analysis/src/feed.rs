//! Where readers hand in events: through the selection, to each analysis and to an export.

use crate::analyses::{Analyses, Context, Needs};
use crate::coverage::{Anomaly, Coverage};
use crate::event::{Event, Origin, Work};
use crate::export::Timeline;
use crate::names::{Names, NodeId};
use crate::profile::Results;
use crate::read::{Options, Progress};
use crate::select::{Gate, Naming};
use anyhow::Result;
use std::mem::take;

pub(crate) struct Feed {
    pub(crate) names: Names,
    pub(crate) coverage: Coverage,
    pub(crate) progress: Progress,
    /// What the analyses, the selection and the export need between them.
    pub(crate) needs: Needs,
    pub(crate) analyses: Analyses,
    /// How many [`Event::Account`]s there have been.
    pub(crate) accounts: usize,
    pub(crate) gate: Option<Box<Gate>>,
    /// An export's writer, or its first error.
    timeline: Option<Result<Box<dyn Timeline>>>,
    /// The events that analyses have derived, and the other analyses have not seen yet.
    derived: Vec<Event<'static>>,
}

impl Feed {
    pub(crate) fn new(
        options: &Options,
        progress: Progress,
        gate: Option<Gate>,
        timeline: Option<Box<dyn Timeline>>,
    ) -> Self {
        let mut feed = Self {
            names: Names { by: options.by.clone(), ..Names::default() },
            coverage: Coverage::default(),
            progress,
            needs: Needs::default(),
            analyses: Analyses::new(options),
            accounts: 0,
            gate: gate.map(Box::new),
            timeline: timeline.map(Ok),
            derived: Vec::new(),
        };
        feed.names.tree.naming = options.naming.clone();
        feed.update_needs();
        feed
    }

    pub(crate) fn update_needs(&mut self) {
        self.needs = self.analyses.needs();
        if self.gate.is_some() {
            self.needs |= Needs::EACH_CALL | Needs::TIMES;
        }
        if self.timeline.is_some() {
            self.needs |= Needs::EACH_CALL | Needs::TIMES | Needs::FIELDS | Needs::TIMELINE;
        }
        if self.needs.contains(Needs::FIELDS) {
            self.names.field_lists.get_or_insert_default();
        }
    }

    /// Whether a reader that sums calls itself has to give this call whole all the same.
    #[inline(always)]
    pub(crate) fn wants_call(&self, node: NodeId, ns: u64) -> bool {
        self.analyses.wants_call(node, ns)
    }

    /// Inlined so that each analysis's match on the kind of event folds away.
    #[inline(always)]
    pub(crate) fn emit(&mut self, origin: &Origin, event: Event<'_>) {
        let fields = match event {
            Event::Call(_, call) | Event::SummedCall(_, call) => Some(call.fields),
            Event::Open(moment)
            | Event::SummedOpen(moment)
            | Event::Mark(moment)
            | Event::SummedMark(moment) => Some(moment.fields),
            _ => None,
        };
        let is_for_analyses_alone = matches!(event, Event::Position { .. });
        if is_for_analyses_alone || (self.gate.is_none() && self.timeline.is_none()) {
            self.analyse(origin, &event);
        } else {
            self.select_and_export(origin, event);
        }
        if let Some(fields) = fields {
            self.names.release(fields);
        }
    }

    #[inline(always)]
    fn analyse(&mut self, origin: &Origin, event: &Event<'_>) {
        match *event {
            Event::Work(work) => self.note_work(origin, work, work.count()),
            Event::WorkSums { work, count, .. } => {
                self.coverage.has_work_sums |= work.is_launched();
                self.note_work(origin, work, count);
            }
            Event::Values { values, .. } | Event::ValueSums { values, .. } => {
                values.iter().for_each(|&(column, _)| self.names.columns[column].has_values = true)
            }
            _ => {}
        }
        let (names, derived) = (&mut self.names, &mut self.derived);
        self.analyses.on_event(event, &mut Context { origin, names, derived });
        if !self.derived.is_empty() {
            self.pass_derived(origin);
        }
    }

    #[inline(never)]
    fn pass_derived(&mut self, origin: &Origin) {
        while let Some(event) = self.derived.pop() {
            let (names, derived) = (&mut self.names, &mut self.derived);
            self.analyses.on_event(&event, &mut Context { origin, names, derived });
            self.export(origin, event);
        }
    }

    #[inline]
    fn note_work(&mut self, origin: &Origin, work: &Work, count: u64) {
        self.coverage.is_traced |= work.is_launched();
        self.coverage.has_mpi = self.coverage.has_mpi || self.names.is_mpi(work);
        if work.is_launched() && work.launch.node.is_none() && origin.pass == 0 {
            let is_migration = self.names.is_migration(work);
            let anomaly = if is_migration { Anomaly::Migration } else { Anomaly::UnknownLaunch };
            self.coverage.count(anomaly, count);
        }
    }

    #[inline(never)]
    fn select_and_export(&mut self, origin: &Origin, event: Event<'_>) {
        let passed = match &mut self.gate {
            Some(gate) => gate.pass(&self.names.tree, origin, event),
            None => Some(event),
        };
        let Some(event) = passed else { return };
        self.analyse(origin, &event);
        self.export(origin, event);
    }

    fn export(&mut self, origin: &Origin, event: Event<'_>) {
        if let Some(Ok(writer)) = &mut self.timeline
            && let Some(event) = crate::export::exported(origin, event)
            && let Err(error) = writer.take(&self.names, origin, event)
        {
            self.timeline = Some(Err(error));
        }
    }

    /// Called after the work of all the files that are read together.
    pub(crate) fn end_work(&mut self) {
        self.emit(&Origin::default(), Event::WorkDone);
        self.update_needs();
    }

    /// Adds the results that a totals file holds.
    pub(crate) fn merge(&mut self, more: Results) -> Result<()> {
        let (names, coverage, analyses) =
            (take(&mut self.names), take(&mut self.coverage), take(&mut self.analyses));
        let mut results = Results { names, coverage, analyses };
        let merged = results.merge(more, &[]);
        Results { names: self.names, coverage: self.coverage, analyses: self.analyses } = results;
        merged
    }

    pub(crate) fn finish(mut self) -> Result<Results> {
        self.emit(&Origin::default(), Event::Done);
        self.timeline.map_or(Ok(()), |writer| writer?.finish())?;
        self.names.tree.naming = Naming::NONE;
        Ok(Results { names: self.names, coverage: self.coverage, analyses: self.analyses })
    }
}
