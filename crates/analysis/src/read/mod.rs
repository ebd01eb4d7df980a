//! From paths on the command line to one profile.

mod files;
mod nsys;
mod pytorch;
mod rmk;
mod rocpd;
mod rocprofv3;
mod runs;
mod sqlite;
mod totals;
mod trace;

pub use files::is_input;
pub(crate) use rocprofv3::RUNTIME as ROCM;

use crate::model::{Anomaly, Sieve, Slowest, Survey, Tell, Timeline, Tree};
use crate::{Filter, Naming, Profile, Selection};
use anyhow::{Context, Result, bail, ensure};
use files::{Input, Kind};
use std::path::{Path, PathBuf};

/// How to read.
#[derive(Default)]
pub struct Options {
    /// A field whose values split the totals, or `thread` or `rank`.
    pub by: Option<String>,
    /// Leaves out the recordings of other machines than this one.
    pub host: Option<String>,
    /// Is told the bytes that have been read, and how many there are in all.
    pub progress: Option<Box<dyn Fn(u64, u64)>>,
    /// What is done to names.
    pub naming: Naming,
    /// Which calls count.
    pub selection: Selection,
    /// Which rows are shown.
    pub filter: Filter,
    /// How many of the longest single calls to keep.
    pub slowest: Option<usize>,
    /// Also keeps each path's longest calls, which a page shows.
    pub is_for_page: bool,
    /// Lists what each thread is inside, in place of the totals.
    pub open: bool,
}

/// Reads recordings, vendors' files, totals, and directories of them.
pub fn read(paths: &[PathBuf], options: Options) -> Result<Profile> {
    read_into(paths, options, None)
}

/// One profile for each run of the command that `path` holds.
pub fn read_runs(path: &Path, options: Options) -> Result<Vec<Profile>> {
    let (reading, mut inputs, mut first) = Reading::start(&[path.into()], options)?;
    inputs.sort_by_key(|input| input.run);
    let runs = inputs.chunk_by(|a, b| a.run == b.run);
    runs.map(|inputs| reading.profile(inputs, std::mem::take(&mut first))).collect()
}

pub(crate) fn read_into(
    paths: &[PathBuf],
    options: Options,
    timeline: Option<Box<dyn Timeline>>,
) -> Result<Profile> {
    let (reading, inputs, mut profile) = Reading::start(paths, options)?;
    profile.tap = timeline.map(Ok);
    reading.profile(&inputs, profile)
}

struct Reading {
    options: Options,
    progress: Option<Tell>,
}

impl Reading {
    /// Also gives the files, and a profile that has only what finding them has shown.
    fn start(paths: &[PathBuf], mut options: Options) -> Result<(Self, Vec<Input>, Profile)> {
        let mut profile = Profile::default();
        let inputs = files::find(paths, options.host.as_deref(), &mut profile)?;
        Ok((Self { progress: options.progress.take().map(Into::into), options }, inputs, profile))
    }

    /// Goes through the files once.
    fn pass_over(&self, inputs: &[Input], profile: &mut Profile) -> Result<()> {
        (profile.filter, profile.tree.naming) =
            (self.options.filter.clone(), self.options.naming.clone());
        profile.progress.start(inputs.iter().map(|input| input.bytes).sum(), self.progress.clone());
        let mut recordings = rmk::Reader::default();
        for group in inputs.chunk_by(Input::goes_with) {
            let Input { path, kind, pass, run, .. } = &group[0];
            let read_before = profile.progress.done();
            profile.run = *run;
            match kind {
                Kind::Totals => totals::read(path, profile),
                Kind::Recording => recordings.read(path, profile),
                Kind::Database => sqlite::read(path, *pass, profile),
                Kind::Csv => Ok(rocprofv3::read(group, profile)?),
                Kind::Json => pytorch::read(path, profile),
            }
            .with_context(|| format!("cannot read {}", path.display()))?;
            profile
                .progress
                .reach(read_before + group.iter().map(|input| input.bytes).sum::<u64>());
        }
        recordings.finish(profile)?;
        profile.progress.start(0, None);
        Ok(())
    }

    /// A pass that only shows the calls to a sieve.
    fn sift(&self, inputs: &[Input], tree: &Tree, sieve: Sieve) -> Result<Profile> {
        let mut profile = Profile::default();
        (profile.tree, profile.sieve) = (tree.without_calls(), Some(sieve.into()));
        self.pass_over(inputs, &mut profile).map(|()| profile)
    }

    fn profile(&self, inputs: &[Input], mut profile: Profile) -> Result<Profile> {
        let Options { by, selection, slowest, .. } = &self.options;
        if *selection != Selection::default() {
            let survey = self.sift(inputs, &profile.tree, Sieve::Survey(Survey::of(*selection)))?;
            profile.choose_by(survey);
        }
        (profile.by, profile.tree.is_split) = (by.clone(), by.is_some());
        if self.options.open {
            let other = inputs.iter().find(|input| input.kind != Kind::Recording);
            other.map_or(Ok(()), |other| {
                bail!("--open takes recordings, and {} is none", other.path.display())
            })?;
            profile.stacks = Some(Default::default());
        }
        let has_calls = inputs.iter().all(|input| input.kind != Kind::Totals);
        profile.slowest =
            Slowest::new(*slowest, self.options.is_for_page && has_calls).map(Box::new);
        profile.field_lists =
            (profile.tap.is_some() || profile.slowest.is_some()).then(Default::default);
        self.pass_over(inputs, &mut profile)?;
        if let Some(slowest) = &mut profile.slowest
            && let Some(recount) = slowest.conclude()
            && let Some(sieve) = self.sift(inputs, &profile.tree, Sieve::Recount(recount))?.sieve
            && let Sieve::Recount(recount) = *sieve
        {
            slowest.renumber(recount);
        }
        profile.rename_kernels();
        profile.roll_up_gpu();
        profile.adopt_definitions();
        profile.count(Anomaly::PassMismatch, profile.mismatches().len() as u64);
        profile.finish_timeline()?;
        check_selection(&profile, selection).and_then(|()| check_split(&profile)).map(|()| profile)
    }
}

fn check_selection(profile: &Profile, selection: &Selection) -> Result<()> {
    if profile.sieve.is_none() || profile.has_ended_calls() || profile.lists_kernels() {
        return Ok(());
    }
    let cause = match selection {
        Selection { skip: 0, .. } => {
            "no call began in the window of --from and --to, which counts from the run's start"
                .into()
        }
        Selection { from_ns: 0, to_ns: None, skip } => format!(
            "--skip {skip} leaves no call, as a range that is skipped takes its children with it; name the range that repeats with --within"
        ),
        _ => "no call is left by --skip in the window of --from and --to".into(),
    };
    ensure!(!profile.is_timeline_only(), "{cause}; calls past RANGEMARK_TRACE_LIMIT have no times");
    bail!(cause)
}

fn check_split(profile: &Profile) -> Result<()> {
    let Some(by) = profile.by.as_ref().filter(|_| profile.by_values.is_empty()) else {
        return Ok(());
    };
    ensure!(by != "rank", "no process has a rank, and no range has a field of that name");
    ensure!(
        profile.processes.iter().all(|process| !process.has_sums()),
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
