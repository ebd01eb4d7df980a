//! From paths on the command line to one profile.

mod files;
mod nsys;
mod rmk;
mod rocpd;
mod rocprofv3;
mod sqlite;
mod totals;
mod trace;

pub use files::is_input;
pub(crate) use rocprofv3::RUNTIME as ROCM;

use crate::Profile;
use crate::model::{Anomaly, Timeline};
use anyhow::{Context, Result, bail, ensure};
use files::{Input, Kind};
use std::path::PathBuf;

/// How to read.
#[derive(Default)]
pub struct Options {
    /// A field whose values split the totals.
    pub by: Option<String>,
    /// Leaves out the recordings of other machines than this one.
    pub host: Option<String>,
    /// Is told the bytes that have been read, and how many there are in all.
    pub progress: Option<Box<dyn Fn(u64, u64)>>,
}

/// Reads recordings, vendors' files, totals, and directories of them.
pub fn read(paths: &[PathBuf], options: Options) -> Result<Profile> {
    read_into(paths, options, None)
}

pub(crate) fn read_into(
    paths: &[PathBuf],
    options: Options,
    timeline: Option<Box<dyn Timeline>>,
) -> Result<Profile> {
    let mut profile = Profile {
        by: options.by,
        field_lists: timeline.is_some().then(Default::default),
        tap: timeline.map(Ok),
        ..Profile::default()
    };
    profile.tree.is_split = profile.by.is_some();
    let inputs = files::find(paths, options.host.as_deref(), &mut profile)?;
    profile.progress.start(inputs.iter().map(|input| input.bytes).sum(), options.progress);

    let mut recordings = rmk::Reader::default();
    for group in inputs.chunk_by(Input::goes_with) {
        let Input { path, kind, pass, .. } = &group[0];
        let read_before = profile.progress.done();
        match kind {
            Kind::Totals => totals::read(path, &mut profile),
            Kind::Recording => recordings.read(path, &mut profile),
            Kind::Database => sqlite::read(path, *pass, &mut profile),
            Kind::Csv => Ok(rocprofv3::read(group, &mut profile)?),
        }
        .with_context(|| format!("cannot read {}", path.display()))?;
        profile.progress.reach(read_before + group.iter().map(|input| input.bytes).sum::<u64>());
    }
    recordings.finish(&mut profile)?;
    profile.progress.start(0, None);
    profile.roll_up_gpu();
    profile.adopt_definitions();
    profile.count(Anomaly::PassMismatch, profile.mismatches().len() as u64);
    profile.finish_timeline()?;
    if let Some(by) = profile.by.as_ref().filter(|_| profile.by_values.is_empty()) {
        ensure!(
            profile.processes.iter().all(|process| process.timeline_end_ns.is_none()),
            "no range in the timeline has the field {by:?}, and calls past RANGEMARK_TRACE_LIMIT keep no fields; record with a higher limit"
        );
        let others = profile.field_keys.iter().filter(|key| *key != by);
        let others: Vec<_> = others.map(|key| format!("{key:?}")).collect();
        ensure!(
            others.is_empty(),
            "no range has the field {by:?}; the recording has {}",
            others.join(", ")
        );
        bail!("no range has the field {by:?}, or any other");
    }
    Ok(profile)
}
