//! A recording's GPU work and its counters. Each record carries its path, so none waits for another.

use super::alignment::Alignment;
use super::blocks::Index;
use super::chunks::each_record;
use super::clock::{Clock, Stretch};
use super::decoder::Decoder;
use super::kinds::{WorkKind, runtime_of_version_1};
use crate::analyses::Needs;
use crate::coverage::Anomaly;
use crate::event::{Agent, Class, Event, Launch, Work};
use crate::feed::Feed;
use crate::names::{NameId, NodeId};
use foldhash::{HashMap, HashSet};
use rangemark_format::record;
use std::fs::File;
use std::io;

/// The runtime that a record gives this number.
pub(super) fn runtime(number: u64, index: &Index, feed: &mut Feed) -> Option<NameId> {
    match index.header.version {
        1 => Some(feed.names.name(&runtime_of_version_1(number))),
        _ => index.names.runtime(number as usize),
    }
}

/// The kind of work that a record gives these numbers.
#[inline(always)]
pub(super) fn kind(numbers: [u64; 2], index: &Index, feed: &mut Feed) -> Option<WorkKind> {
    let kind = match index.header.version {
        1 => WorkKind::of_version_1(runtime(numbers[0], index, feed)?, numbers[1]),
        _ => index.names.work_kind(numbers[1] as usize)?,
    };
    if kind.class.is_none() {
        feed.coverage.gaps.insert("a later release of rangemark recorded some of the work".into());
    }
    Some(kind)
}

/// Reads a device block.
pub(super) fn agent(mut block: Decoder<'_>, index: &Index, feed: &mut Feed) -> Option<Agent> {
    let ([vendor, number], mut properties) = (block.wides()?, indexmap::IndexMap::new());
    while !block.0.is_empty() {
        let key = block.text()?;
        properties.extend(block.value()?.map(|value| (key.into(), value)));
    }
    let vendor = runtime(vendor, index, feed)?;
    let vendor = feed.names.work[vendor as usize].to_string();
    Some(Agent { host: index.origin.host.clone(), vendor, number, properties })
}

/// Decodes a launch's path, which is stored plus 1, or as 0. The inner None is a launch that was not seen.
pub(super) fn launching_path(path: usize, index: &Index) -> Option<Option<NodeId>> {
    path.checked_sub(1).map_or(Some(None), |path| index.names.path(path).map(Some))
}

#[inline(always)]
pub(super) fn launch(payload: &mut Decoder<'_>, index: &Index, clock: &Clock) -> Option<Launch> {
    let [path, thread, ticks] = payload.wides()?;
    let node = launching_path(path as usize, index)?;
    let ns = node.map(|_| clock.ns(ticks, &mut Stretch::default()));
    Some(Launch { node, thread: thread as u32, ns })
}

/// Decodes work, with its start on the runtime's clock. The inner None is a class that a later release has added.
#[inline(always)]
pub(super) fn work(
    mut payload: Decoder<'_>,
    index: &Index,
    clock: &Clock,
    feed: &mut Feed,
) -> Option<Option<Work>> {
    let launch = launch(&mut payload, index, clock)?;
    let WorkKind { class, runtime, name: kind, places } = kind(payload.wides()?, index, feed)?;
    let [name, start_ns, duration, device, queue, correlation, bytes] = payload.wides()?;
    let (name, mut details) = (index.names.text(name as usize)?, [0; 13]);
    for (place, detail) in places.into_iter().zip(std::iter::from_fn(|| payload.wide())) {
        place.inspect(|&place| details[usize::from(place)] = detail);
    }
    Some(class.map(|class| Work {
        runtime,
        class,
        kind,
        name,
        launch,
        start_ns,
        device_start_ns: start_ns,
        queued_ns: None,
        ns: duration.checked_sub(1),
        device,
        queue,
        stream: 0,
        correlation,
        bytes: Some(bytes),
        details,
        collective: None,
    }))
}

/// A thread's record of a call of MPI that has ended at `ticks`, within the path `node`.
#[inline]
pub(super) fn exchange(
    mut payload: Decoder<'_>,
    (node, thread, ticks): (NodeId, u32, u64),
    (index, clock): (&Index, &Clock),
    stretch: &mut Stretch,
) -> Option<Work> {
    let (name, length) = (index.names.text(payload.index()?)?, payload.varint()?);
    let [start, end] = [ticks.checked_sub(length)?, ticks].map(|ticks| clock.ns(ticks, stretch));
    let launch = Launch { node: Some(node), thread, ns: Some(start) };
    let size = [(); 2].map(|()| payload.varint().unwrap_or(0));
    Some(Work::exchange(name, launch, end.saturating_sub(start), size))
}

/// The paths whose kernels a runtime has reported. A library that also timed its kernels there has
/// timed the same kernels, and they must not count twice.
#[derive(Default)]
pub(super) struct Reported(HashSet<Option<NodeId>>);

impl Reported {
    pub(super) fn find(file: &File, index: &Index, feed: &mut Feed) -> io::Result<Self> {
        let mut paths = HashSet::default();
        if index.names.has_class(Class::OwnKernel) && index.names.has_class(Class::Kernel) {
            let mut note = |path: u64, numbers| {
                let is_kernel = kind(numbers, index, feed)?.class == Some(Class::Kernel);
                paths.extend(launching_path(path as usize, index).filter(|_| is_kernel));
                Some(())
            };
            each_record(file, &index.gpu_chunks, |kind, _, mut payload| match kind {
                record::WORK => {
                    let [path, _, _, runtime, kind] = payload.wides()?;
                    note(path, [runtime, kind])
                }
                _ => Some(()),
            })?;
            super::totals::each_work_row(file, index, |path, kind| note(path, [0, kind]))?;
        }
        Ok(Self(paths))
    }

    /// Says whether `count` pieces of this work are to be left out, and counts them if so.
    pub(super) fn repeats(&self, work: &Work, count: u64, feed: &mut Feed) -> bool {
        let repeats = work.class == Class::OwnKernel && self.0.contains(&work.launch.node);
        feed.coverage.count(Anomaly::RepeatedLaunch, if repeats { count } else { 0 });
        repeats
    }
}

type NameAndLength = (NameId, Option<u64>);

/// For counters, which give only ids: each kernel's name and time by its correlation and dispatch id, and by
/// the correlation id alone. None where kernels of several names have the same ids.
fn kernel_names(
    file: &File,
    index: &Index,
    clock: &Clock,
    feed: &mut Feed,
) -> io::Result<HashMap<[u64; 2], Option<NameAndLength>>> {
    let mut names = HashMap::default();
    if feed.names.columns.values().any(|column| column.per_launch.is_some()) {
        each_record(file, &index.gpu_chunks, |kind, _, payload| {
            if kind == record::WORK
                && let Some(one) = work(payload, index, clock, feed)?.filter(Work::is_kernel)
            {
                for ids in [[one.correlation, one.details[8]], [one.correlation, 0]] {
                    let known = names.entry(ids).or_insert(Some((one.name, one.ns)));
                    *known = known
                        .filter(|its| its.0 == one.name)
                        .map(|(name, ns)| (name, ns.filter(|_| ns == one.ns)));
                }
            }
            Some(())
        })?;
    }
    Ok(names)
}

/// Reads the GPU records, and says whether every record could be read.
pub(super) fn read(
    file: &File,
    index: &Index,
    reported: &Reported,
    feed: &mut Feed,
) -> io::Result<bool> {
    let Some(clock) = Clock::new(&index.pairs).filter(|_| !index.gpu_chunks.is_empty()) else {
        return Ok(index.gpu_chunks.is_empty());
    };
    let (mut columns, mut values) = (HashMap::<NameId, usize>::default(), Vec::new());
    let needs_times = feed.needs.contains(Needs::TIMES);
    let mut alignment = Alignment::measure(file, index, &clock, needs_times, feed)?;
    let kernels = kernel_names(file, index, &clock, feed)?;
    each_record(file, &index.gpu_chunks, |kind, _, mut payload| {
        match kind {
            record::WORK => {
                if let Some(mut work) = work(payload, index, &clock, feed)?
                    && !reported.repeats(&work, 1, feed)
                {
                    work.launch = index.autograd.adopt(work.launch, &mut feed.names.tree);
                    work.queued_ns = alignment.queued_ns(&work);
                    if needs_times {
                        work.start_ns = alignment.start_of(&work);
                    }
                    feed.emit(&index.origin, Event::Work(&work));
                }
            }
            record::VALUES => {
                let (launch, [_, correlation, dispatch]) =
                    (launch(&mut payload, index, &clock)?, payload.wides()?);
                let launch = index.autograd.adopt(launch, &mut feed.names.tree);
                values.clear();
                while !payload.0.is_empty() {
                    let [name, bits] = payload.wides()?;
                    let name = index.names.text(name as usize)?;
                    let column = *columns.entry(name).or_insert_with(|| {
                        feed.names.launch_column(
                            &feed.names.work[name as usize].clone(),
                            index.origin.pass,
                        )
                    });
                    values.extend(
                        Some((column, f64::from_bits(bits))).filter(|(_, value)| value.is_finite()),
                    );
                }
                let ids = [correlation, dispatch];
                let kernel = kernels.get(&ids).or_else(|| kernels.get(&[correlation, 0]));
                let (kernel, values) = (kernel.copied().flatten(), &values);
                feed.emit(&index.origin, Event::Values { launch, kernel, ids, values });
            }
            _ => {}
        }
        Some(())
    })
}

/// Notes whether the process's work was traced, and what is missing of the work.
pub(super) fn conclude(index: &Index, is_complete: bool, dropped: u64, feed: &mut Feed) {
    let is_traced = index.sources.values().any(String::is_empty);
    let gpu = &mut feed.coverage;
    gpu.is_traced |= is_traced;
    gpu.lacks_waits |= is_traced && !index.names.has_class(Class::Wait);
    gpu.gaps.extend(index.sources.values().filter(|reason| !reason.is_empty()).cloned());
    gpu.gaps.extend((dropped > 0).then(|| "records were dropped".into()));
    gpu.gaps.extend((is_traced && !is_complete).then(|| "a recording is incomplete".into()));
}
