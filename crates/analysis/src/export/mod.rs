//! From inputs to files for other programs. `docs/exports.md` describes each format.

pub(crate) mod lanes;
mod parquet;
mod perfetto;
mod rocprofv3;
mod window;

use crate::event::{Call, Event, Moment, Origin, Work};
use crate::names::{Names, NodeId};
use crate::read::{Options, read, read_into, read_runs};
use crate::{Naming, Profile, Selection, replace_file, saved};
use anyhow::Result;
use itertools::Itertools;
use std::path::{Path, PathBuf};

/// The events that a timeline has.
pub(crate) enum Exported<'a> {
    Call(NodeId, &'a Call<'a>),
    Open(Moment<'a>),
    Mark(Moment<'a>),
    Work(&'a Work),
    Values {
        ids: [u64; 2],
        values: &'a [(usize, f64)],
    },
    Sample {
        column: usize,
        device: &'a str,
        ns: u64,
        value: f64,
    },
    /// The path kept a device idle.
    Idle {
        node: NodeId,
        start: u64,
        ns: u64,
    },
    End,
}

/// A writer that needs what happened when, and not only totals.
pub(crate) trait Timeline {
    fn take(&mut self, names: &Names, origin: &Origin, event: Exported<'_>) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<()>;
}

/// None for an event that no timeline has.
pub(crate) fn exported<'a>(origin: &Origin, event: Event<'a>) -> Option<Exported<'a>> {
    let (began, event) = match event {
        Event::Call(node, call) | Event::SummedCall(node, call) => {
            (call.start.1, Exported::Call(node, call))
        }
        Event::Open(open) | Event::SummedOpen(open) => (open.ns, Exported::Open(open)),
        Event::Mark(mark) | Event::SummedMark(mark) => (mark.ns, Exported::Mark(mark)),
        Event::Work(work) => (0, Exported::Work(work)),
        Event::Values { ids, values, .. } => (0, Exported::Values { ids, values }),
        Event::Sample { column, device, ns, value } => {
            (0, Exported::Sample { column, device, ns, value })
        }
        Event::Idle { place, ns } => {
            (0, Exported::Idle { node: place.node?, start: place.ns?, ns })
        }
        Event::End { .. } => (0, Exported::End),
        _ => return None,
    };
    // A thread finishes its chunk before it sees the limit. What it adds is in the totals alone.
    (origin.keeps_last || origin.timeline_end.is_none_or(|end| began <= end)).then_some(event)
}

/// The formats of `rangemark export`.
#[derive(Clone, Copy, PartialEq)]
pub enum Export {
    /// A timeline, as protobuf.
    Perfetto,
    /// A directory of CSV files.
    Rocprofv3,
    /// One row for each event.
    Parquet,
    /// The sums alone, which `report` merges.
    Totals,
}

/// Writes an export, and gives the warnings.
pub fn export(
    paths: &[PathBuf],
    mut options: Options,
    format: Export,
    output: &Path,
) -> Result<Vec<String>> {
    let selection = std::mem::take(&mut options.selection);
    let has_window = selection != Selection::default();
    let mut timeline: Box<dyn Timeline> = match format {
        Export::Perfetto => Box::new(perfetto::Writer::new(output)?),
        Export::Rocprofv3 => Box::new(rocprofv3::Writer::new(output)?),
        Export::Parquet => Box::new(parquet::Writer::new(output)?),
        Export::Totals => {
            let runs = read_runs(paths, options)?;
            replace_file(output, |file| runs.iter().try_for_each(|run| saved::write(run, file)))?;
            return Ok(runs.iter().flat_map(Profile::warnings).unique().collect());
        }
    };
    if has_window {
        let elapsed = read(paths, options.clone())?.analyses.elapsed;
        timeline = Box::new(window::Window { selection, elapsed, writer: timeline });
    }
    // A timeline has no rows to merge, so its names stay exact.
    read_into(paths, Options { naming: Naming::NONE, ..options }, Some(timeline))
        .map(|it| it.warnings())
}
