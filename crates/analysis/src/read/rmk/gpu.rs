//! A recording's GPU work and its counters. Each record carries its path, so none waits for another.

use super::alignment::Alignment;
use super::blocks::Index;
use super::chunks::each_record;
use super::clock::{Clock, Stretch};
use super::decoder::Decoder;
use super::kinds::{WorkKind, runtime_of_version_1};
use crate::Profile;
use crate::model::{Agent, Anomaly, Class, GpuWork, Launch, NameId, NodeId};
use foldhash::{HashMap, HashSet};
use rangemark_format::record;
use std::fs::File;
use std::io;

/// The runtime that a record gives this number.
pub(super) fn runtime(number: u64, index: &Index, profile: &mut Profile) -> Option<NameId> {
    match index.header.version {
        1 => Some(profile.gpu.name(&runtime_of_version_1(number))),
        _ => index.names.runtime(number as usize),
    }
}

/// The kind of work that a record gives these numbers.
pub(super) fn kind(numbers: [u64; 2], index: &Index, profile: &mut Profile) -> Option<WorkKind> {
    let kind = match index.header.version {
        1 => WorkKind::of_version_1(runtime(numbers[0], index, profile)?, numbers[1]),
        _ => index.names.work_kind(numbers[1] as usize)?,
    };
    if kind.class.is_none() {
        profile.gpu.gaps.insert("a later release of rangemark recorded some of the work".into());
    }
    Some(kind)
}

/// A device block.
pub(super) fn agent(mut block: Decoder<'_>, index: &Index, profile: &mut Profile) -> Option<Agent> {
    let ([vendor, number], mut properties) = (block.wides()?, indexmap::IndexMap::new());
    while !block.0.is_empty() {
        let key = block.text()?;
        properties.extend(block.value()?.map(|value| (key.into(), value)));
    }
    let vendor = runtime(vendor, index, profile)?;
    let vendor = profile.gpu.names[vendor as usize].to_string();
    Some(Agent { host: index.origin.host.clone(), vendor, number, properties })
}

/// A launch's path plus 1, or 0. The inner None is a launch that was not seen.
pub(super) fn launching_path(path: usize, index: &Index) -> Option<Option<NodeId>> {
    path.checked_sub(1).map_or(Some(None), |path| index.names.path(path).map(Some))
}

fn launch(payload: &mut Decoder<'_>, index: &Index, clock: &Clock) -> Option<Launch> {
    let [path, thread, ticks] = payload.wides()?;
    let node = launching_path(path as usize, index)?;
    let ns = node.map(|_| clock.ns(ticks, &mut Stretch::default()));
    Some(Launch { node, thread: thread as u32, ns })
}

/// With its start on the runtime's clock. The inner None is a class that a later release has added.
pub(super) fn work(
    mut payload: Decoder<'_>,
    index: &Index,
    clock: &Clock,
    profile: &mut Profile,
) -> Option<Option<GpuWork>> {
    let launch = launch(&mut payload, index, clock)?;
    let WorkKind { class, runtime, name: kind, places } = kind(payload.wides()?, index, profile)?;
    let [name, start_ns, duration, device, queue, correlation, bytes] = payload.wides()?;
    let (name, mut details) = (index.names.text(name as usize)?, [0; 13]);
    for (place, detail) in places.into_iter().zip(std::iter::from_fn(|| payload.wide())) {
        place.inspect(|&place| details[usize::from(place)] = detail);
    }
    Some(class.map(|class| GpuWork {
        runtime,
        class,
        kind,
        name,
        launch,
        start_ns,
        ns: duration.checked_sub(1),
        device,
        queue,
        stream: 0,
        correlation,
        bytes: Some(bytes),
        details,
    }))
}

/// The paths whose kernels a runtime has reported. A library that also timed its kernels there has
/// timed the same ones, and they must not count twice.
#[derive(Default)]
pub(super) struct Reported(HashSet<Option<NodeId>>);

impl Reported {
    pub(super) fn find(file: &File, index: &Index, profile: &mut Profile) -> io::Result<Self> {
        let mut paths = HashSet::default();
        if index.names.has_class(Class::OwnKernel) && index.names.has_class(Class::Kernel) {
            let mut note = |path: u64, numbers| {
                let is_kernel = kind(numbers, index, profile)?.class == Some(Class::Kernel);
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
    pub(super) fn repeats(&self, work: &GpuWork, count: u64, profile: &mut Profile) -> bool {
        let repeats = work.class == Class::OwnKernel && self.0.contains(&work.launch.node);
        profile.count(Anomaly::RepeatedLaunch, if repeats { count } else { 0 });
        repeats
    }
}

/// For counters, which give only ids: each kernel's name by its correlation and dispatch id, and by
/// the first alone. None where kernels of several names have the same.
fn kernel_names(
    file: &File,
    index: &Index,
    clock: &Clock,
    profile: &mut Profile,
) -> io::Result<HashMap<[u64; 2], Option<NameId>>> {
    let mut names = HashMap::default();
    if profile.columns.values().any(|column| column.per_launch.is_some()) {
        each_record(file, &index.gpu_chunks, |kind, _, payload| {
            if kind == record::WORK
                && let Some(one) = work(payload, index, clock, profile)?.filter(GpuWork::is_kernel)
            {
                for ids in [[one.correlation, one.details[8]], [one.correlation, 0]] {
                    let known = names.entry(ids).or_insert(Some(one.name));
                    *known = known.filter(|&name| name == one.name);
                }
            }
            Some(())
        })?;
    }
    Ok(names)
}

/// Says whether every record could be read.
pub(super) fn read(
    file: &File,
    index: &Index,
    reported: &Reported,
    profile: &mut Profile,
) -> io::Result<bool> {
    let Some(clock) = Clock::new(&index.pairs) else { return Ok(index.gpu_chunks.is_empty()) };
    let (mut columns, mut values) = (HashMap::<NameId, usize>::default(), Vec::new());
    // Totals need only durations.
    let alignment = profile
        .needs_times()
        .then(|| Alignment::measure(file, index, &clock, profile))
        .transpose()?;
    let kernels = kernel_names(file, index, &clock, profile)?;
    each_record(file, &index.gpu_chunks, |kind, _, mut payload| {
        match kind {
            record::WORK => {
                if let Some(mut work) = work(payload, index, &clock, profile)?
                    && !reported.repeats(&work, 1, profile)
                {
                    alignment
                        .iter()
                        .for_each(|alignment| work.start_ns = alignment.start_of(&work));
                    profile.add_work(&index.origin, &work);
                }
            }
            record::VALUES => {
                let (launch, [_, correlation, dispatch]) =
                    (launch(&mut payload, index, &clock)?, payload.wides()?);
                values.clear();
                while !payload.0.is_empty() {
                    let [name, bits] = payload.wides()?;
                    let name = index.names.text(name as usize)?;
                    let column = *columns.entry(name).or_insert_with(|| {
                        profile.launch_column(
                            &profile.gpu.names[name as usize].clone(),
                            index.origin.pass,
                        )
                    });
                    values.extend(
                        Some((column, f64::from_bits(bits))).filter(|(_, value)| value.is_finite()),
                    );
                }
                let ids = [correlation, dispatch];
                let kernel = kernels.get(&ids).or_else(|| kernels.get(&[correlation, 0]));
                profile.add_values(
                    &index.origin,
                    &launch,
                    (kernel.copied().flatten(), ids),
                    &values,
                );
            }
            _ => {}
        }
        Some(())
    })
}

/// Notes whether the process's work was traced, and what is missing of it.
pub(super) fn conclude(index: &Index, is_complete: bool, dropped: u64, profile: &mut Profile) {
    let is_traced = index.sources.values().any(String::is_empty);
    let gpu = &mut profile.gpu;
    gpu.is_traced |= is_traced;
    gpu.lacks_waits |= is_traced && !index.names.has_class(Class::Wait);
    gpu.gaps.extend(index.sources.values().filter(|reason| !reason.is_empty()).cloned());
    gpu.gaps.extend((dropped > 0).then(|| "records were dropped".into()));
    gpu.gaps.extend((is_traced && !is_complete).then(|| "a recording is incomplete".into()));
}
