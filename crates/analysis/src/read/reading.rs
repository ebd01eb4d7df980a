//! Reading all the files, side by side, into one profile.
//!
//! Results are merged in a fixed order, so they do not depend on the number of cores.

use super::files::{self, Input};
use super::progress::{Overall, Progress, Tell};
use super::{READERS, Reader};
use crate::analyses::elapsed::Elapsed;
use crate::coverage::{Anomaly, Coverage};
use crate::export::{Timeline, lanes::Lanes};
use crate::feed::Feed;
use crate::profile::Results;
use crate::select::{Gate, Survey};
use crate::{Filter, Naming, Profile, Selection};
use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How to read.
#[derive(Clone, Default)]
pub struct Options {
    /// A field whose values split the totals, or `thread` or `rank`.
    pub by: Option<String>,
    /// Leaves out the recordings of machines other than this host.
    pub host: Option<String>,
    /// Is told the bytes that have been read, and how many there are in all.
    pub progress: Option<Arc<Tell>>,
    /// What is done to names.
    pub naming: Naming,
    /// Which calls count.
    pub selection: Selection,
    /// Which rows are shown.
    pub filter: Filter,
    /// How many of the longest single calls to keep.
    pub slowest: Option<usize>,
    /// Whether the longest calls are launches of kernels.
    pub of_kernels: bool,
    /// Also keeps what only a page shows: each path's longest calls, and the timeline.
    pub is_for_page: bool,
    /// Charges each of a device's gaps by itself, as a timeline draws them.
    pub has_each_gap: bool,
    /// Lists what each thread is inside, in place of the totals.
    pub open: bool,
}

/// Reads recordings, vendors' files, totals, and directories of them.
pub fn read(paths: &[PathBuf], options: Options) -> Result<Profile> {
    let mut profile = read_into(paths, options.clone(), None)?;
    if options.is_for_page {
        profile.lanes = Lanes::read(paths, options, &profile).map_err(|error| format!("{error:#}"));
    }
    Ok(profile)
}

/// One profile for each run of the command. Totals beside recordings are of the same runs, in their order.
pub fn read_runs(paths: &[PathBuf], options: Options) -> Result<Vec<Profile>> {
    let (inputs, mut found) = files::find(paths, options.host.as_deref())?;
    let numbers = [false, true].map(|is_totals| {
        let all = inputs.iter().filter(|input| input.is_totals() == is_totals);
        Vec::from_iter(std::collections::BTreeSet::from_iter(all.map(|input| input.run)))
    });
    let mut runs = std::collections::BTreeMap::<_, Vec<_>>::new();
    for input in inputs {
        let place = numbers[usize::from(input.is_totals())].binary_search(&input.run).unwrap_or(0);
        runs.entry(place).or_default().push(input);
    }
    let read = |inputs| profile(inputs, std::mem::take(&mut found), options.clone(), None);
    runs.into_values().map(read).collect()
}

pub(crate) fn read_into(
    paths: &[PathBuf],
    options: Options,
    timeline: Option<Box<dyn Timeline>>,
) -> Result<Profile> {
    let (inputs, found) = files::find(paths, options.host.as_deref())?;
    profile(inputs, found, options, timeline)
}

/// Files that one reader takes together.
struct Group {
    reader: &'static dyn Reader,
    files: Vec<Input>,
}

/// The earliest pass first, as it gives the times.
fn grouped(mut inputs: Vec<Input>) -> Vec<Group> {
    let mut groups = Vec::new();
    for (place, &reader) in READERS.iter().enumerate() {
        let its = Vec::from_iter(inputs.extract_if(.., |input| input.reader == place));
        let each = reader.group(its).into_iter().filter(|files| !files.is_empty());
        groups.extend(each.map(|files| Group { reader, files }));
    }
    groups.sort_by_key(|group| group.files[0].pass.unwrap_or(1));
    groups
}

/// Groups whose work is swept together, since their processes share a device.
type Batch<'a> = Vec<&'a Group>;

fn bytes(batch: &[&Group]) -> u64 {
    batch.iter().flat_map(|group| &group.files).map(|file| file.bytes).sum()
}

fn give_events(batch: &[&Group], feed: &mut Feed) -> Result<()> {
    let read = |Group { reader, files }: &&Group| match &files[..] {
        [only] => reader.read(files, feed).map_err(|error| only.cannot_read(error)),
        _ => reader.read(files, feed),
    };
    let rests = batch.iter().map(read).collect::<Result<_>>()?;
    feed.end_work();
    super::one_after_another(rests)(feed)
}

#[derive(Clone)]
struct Reading<'a> {
    options: &'a Options,
    passes: IndexSet<u32>,
    /// When each run started, if the selection has a window.
    elapsed: Elapsed,
    /// Whether this reading is only for finding when each run started.
    is_for_times: bool,
}

/// The results of some batches, and how many processes each has.
type Read = (Results, Vec<u32>);

impl Reading<'_> {
    fn feed(&self, options: &Options, gate: Option<Gate>, progress: Progress) -> Feed {
        let mut feed = Feed::new(options, progress, gate, None);
        feed.names.passes = self.passes.clone();
        feed
    }

    /// A reading in which every call is skipped, and paths keep the numbers that `feed` has for them.
    fn skim(&self, batch: &[&Group], feed: &mut Feed, gate: Gate) -> Result<Option<Box<Gate>>> {
        let plain = Options { naming: self.options.naming.clone(), ..Options::default() };
        let mut other = self.feed(&plain, Some(gate), Progress::default());
        let exchange = |feed: &mut Feed, other: &mut Feed| {
            std::mem::swap(&mut feed.names.tree, &mut other.names.tree);
            if matches!(other.gate.as_deref(), Some(Gate::Closed)) {
                std::mem::swap(&mut feed.analyses.slowest, &mut other.analyses.slowest);
            }
        };
        exchange(feed, &mut other);
        other.update_needs();
        give_events(batch, &mut other)?;
        exchange(feed, &mut other);
        Ok(other.gate)
    }

    fn batch(&self, batch: &[&Group], overall: Option<Arc<Overall>>) -> Result<Results> {
        let Options { selection, filter, .. } = self.options;
        let survey = Survey::new(*selection, filter.clone(), self.elapsed.clone());
        let mut feed = self.feed(self.options, None, Progress::new(bytes(batch), overall));
        feed.gate = match *selection {
            _ if self.is_for_times => Some(Gate::Closed.into()),
            Selection { skip: 0, from_ns: 0, to_ns: None } => None,
            Selection { skip: 0, .. } => Some(Gate::Choice(survey).into()),
            _ => self
                .skim(batch, &mut feed, Gate::Survey(survey))?
                .map(|gate| gate.chosen(&feed.names.tree).into()),
        };
        feed.update_needs();
        give_events(batch, &mut feed)?;
        feed.progress.reach(u64::MAX);
        if feed.analyses.slowest.kept.as_mut().is_some_and(|kept| kept.start_recount()) {
            self.skim(batch, &mut feed, Gate::Closed)?;
        }
        feed.finish()
    }

    /// `first` is the place of the first of these batches among all. No batch is read that comes after a batch that
    /// has failed, whose place is in `failed`.
    fn halves(
        &self,
        (batches, first): (&[Batch<'_>], usize),
        (overall, failed): (&Option<Arc<Overall>>, &AtomicUsize),
    ) -> Result<Read> {
        if let [only] = batches {
            ensure!(first < failed.load(Relaxed), "an earlier file could not be read");
            let results = self.batch(only, overall.clone());
            let results = results.inspect_err(|_| _ = failed.fetch_min(first, Relaxed))?;
            let processes = vec![results.names.last_process];
            return Ok((results, processes));
        }
        let (earlier, later) = batches.split_at(batches.len() / 2);
        let both = rayon::join(
            || self.halves((earlier, first), (overall, failed)),
            || self.halves((later, first + earlier.len()), (overall, failed)),
        );
        let ((mut results, mut processes), (more, others)) = (both.0?, both.1?);
        processes.extend(others);
        results.merge(more, &[]).map(|()| (results, processes))
    }

    fn side_by_side(&self, batches: &[Batch<'_>]) -> Result<Read> {
        let total = batches.iter().map(|batch| bytes(batch)).sum();
        let overall = Overall::new(total, self.options.progress.clone());
        self.halves((batches, 0), (&overall, &AtomicUsize::new(usize::MAX)))
    }

    /// Each group is read by itself, and again with its rivals if it turns out to share a device.
    fn all(mut self, groups: &[Group]) -> Result<Results> {
        let batches = Vec::from_iter(groups.iter().map(|group| vec![group]));
        if let Selection { from_ns: 1.., .. } | Selection { to_ns: Some(_), .. } =
            self.options.selection
        {
            let options =
                &Options { progress: self.options.progress.clone(), ..Options::default() };
            let timing = Reading { options, is_for_times: true, ..self.clone() };
            self.elapsed = timing.side_by_side(&batches)?.0.analyses.elapsed;
        }
        let (mut results, processes) = self.side_by_side(&batches)?;
        let rivals = results.analyses.budget.rivals();
        if rivals.is_empty() {
            return Ok(results);
        }
        drop(results);
        let each = processes.iter().enumerate();
        let owners =
            Vec::from_iter(each.flat_map(|(place, &count)| (0..count).map(move |_| place)));
        // Each group has the place of the first group that it is read with.
        let mut leaders = Vec::from_iter(0..groups.len());
        for processes in rivals {
            let joined = Vec::from_iter(processes.iter().map(|number| leaders[owners[number - 1]]));
            let first = joined.iter().copied().min().unwrap_or(0);
            leaders.iter_mut().filter(|its| joined.contains(its)).for_each(|its| *its = first);
        }
        let mut batches = IndexMap::<_, Batch<'_>>::new();
        groups
            .iter()
            .zip(leaders)
            .for_each(|(group, its)| batches.entry(its).or_default().push(group));
        Ok(self.side_by_side(&Vec::from_iter(batches.into_values()))?.0)
    }

    /// An export takes the events in turn.
    fn in_turn(&self, groups: &[Group], timeline: Box<dyn Timeline>) -> Result<Results> {
        let total = bytes(&Vec::from_iter(groups));
        let progress = Progress::new(total, Overall::new(total, self.options.progress.clone()));
        let mut feed = Feed::new(self.options, progress, None, Some(timeline));
        feed.names.passes = self.passes.clone();
        for group in groups {
            let done = feed.progress.done();
            give_events(&[group], &mut feed)?;
            feed.progress.reach(done + bytes(&[group]));
        }
        feed.finish()
    }
}

/// Totals are read before all else, as they may hold recordings that are given too.
fn totals_among(
    inputs: &mut Vec<Input>,
    options: &Options,
    is_export: bool,
) -> Result<Option<Results>> {
    let totals = grouped(inputs.extract_if(.., |input| input.is_totals()).collect());
    let Some(first) = totals.first().map(|group| &group.files[0]) else { return Ok(None) };
    let refusal = match () {
        () if options.by.is_some() => "totals have no fields; give --by the recordings",
        () if is_export => "totals have no timeline; export the recordings",
        () if options.selection != Selection::default() || options.slowest.is_some() => {
            "totals have no single calls; give --skip, --from, --to or --slowest the recordings"
        }
        () => {
            let (passes, elapsed) = Default::default();
            return Reading { options, passes, elapsed, is_for_times: false }
                .all(&totals)
                .map(Some);
        }
    };
    Err(first.cannot_read(anyhow::anyhow!(refusal)))
}

/// `found` is what finding the files has shown.
fn profile(
    mut inputs: Vec<Input>,
    mut found: Coverage,
    mut options: Options,
    timeline: Option<Box<dyn Timeline>>,
) -> Result<Profile> {
    if let Some(other) = inputs.iter().find(|input| options.open && !input.is_recording()) {
        bail!("--open takes recordings, and {} is none", other.path.display());
    }
    options.is_for_page &= !inputs.iter().any(Input::is_totals);
    let (options, totals) = (&options, totals_among(&mut inputs, &options, timeline.is_some())?);

    let processes = totals.iter().flat_map(|results| &results.coverage.processes);
    let mut known = HashSet::<_>::from_iter(processes.map(|process| process.identity.clone()));
    let given = inputs.len();
    inputs.retain(|input| input.identity.is_empty() || known.insert(input.identity.clone()));
    found.count(Anomaly::DuplicateRecording, (given - inputs.len()) as u64);

    let first = inputs.first().map(|input| input.path.clone()).unwrap_or_default();
    let groups = grouped(inputs);
    let mut passes =
        totals.as_ref().map(|results| results.names.passes.clone()).unwrap_or_default();
    passes.extend(groups.iter().map(|group| group.files[0].pass.unwrap_or(1)));
    let reading = Reading { options, passes, elapsed: Elapsed::default(), is_for_times: false };
    let rest = match timeline {
        _ if groups.is_empty() => None,
        Some(timeline) => Some(reading.in_turn(&groups, timeline)?),
        None => Some(reading.all(&groups)?),
    };
    let mut each = totals.into_iter().chain(rest);
    let mut results = each.next().context("there is no file to read")?;
    each.try_for_each(|more| results.merge(more, &[]))?;
    if !options.naming.renames.is_empty() {
        let named = std::mem::replace(&mut results, Results::new(options));
        results.merge(named, &options.naming.renames)?;
    }
    results.coverage.merge(found);
    let Results { names, coverage, .. } = &results;
    ensure!(
        !coverage.processes.is_empty() || !coverage.anomalies.contains_key(&Anomaly::EmptyTrace),
        "{} has no range, operator, annotation or kernel",
        first.display()
    );
    ensure!(
        !options.naming.has_modules || names.field_keys.contains(crate::select::MODULE),
        "--modules takes a trace of PyTorch that has Python's frames; record it with with_stack=True"
    );
    let profile = Profile::new(results, options);
    check_selection(&profile).and_then(|()| check_split(&profile)).map(|()| profile)
}

fn check_selection(profile: &Profile) -> Result<()> {
    let Some(selection) = profile.selection else { return Ok(()) };
    if profile.has_ended_calls() || profile.lists_kernels() {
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
    let names = &profile.names;
    let Some(by) = names.by.as_ref().filter(|_| names.by_values.is_empty()) else { return Ok(()) };
    ensure!(
        by != "rank" || profile.job().is_none(),
        "the job has no ranges to split; --why lists each rank's work and waiting"
    );
    ensure!(by != "rank", "no process has a rank, and no range has a field of that name");
    ensure!(
        !profile.coverage.has_sums(),
        "no range in the timeline has the field {by:?}, and calls past RANGEMARK_TRACE_LIMIT keep no fields; record with a higher limit"
    );
    let others = names.field_keys.iter().filter(|key| *key != by);
    let others: Vec<_> = others.map(|key| format!("{key:?}")).collect();
    ensure!(
        others.is_empty(),
        "no range has the field {by:?}; the recording has {}",
        others.join(", ")
    );
    bail!("no range has the field {by:?}, or any other");
}
