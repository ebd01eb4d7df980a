//! A recording's GPU work and its counters. Each record carries its path, so none waits for another.

use super::alignment::Alignment;
use super::blocks::Index;
use super::chunks::each_record;
use super::clock::{Clock, Stretch};
use super::decoder::Decoder;
use crate::Profile;
use crate::model::{Agent, GpuWork, Launch, NameId, NodeId, Vendor, WorkKind};
use foldhash::HashMap;
use rangemark_format::{record, vendor, work};
use std::fs::File;
use std::io;

pub(super) fn vendor_of(number: u64) -> Option<Vendor> {
    match number {
        vendor::CUDA => Some(Vendor::Nvidia),
        vendor::ROCM => Some(Vendor::Amd),
        _ => None,
    }
}

pub(super) fn kind_of(number: u64) -> Option<WorkKind> {
    match number {
        work::KERNEL => Some(WorkKind::Kernel),
        work::COPY => Some(WorkKind::Copy),
        work::MEMSET => Some(WorkKind::Memset),
        work::SCRATCH => Some(WorkKind::Scratch),
        work::CALL => Some(WorkKind::Call),
        _ => None,
    }
}

/// A device block. The inner None is a vendor that a later release has added.
pub(super) fn agent(mut block: Decoder<'_>, host: &str) -> Option<Option<Agent>> {
    let ([vendor, number], mut properties) = (block.wides()?, indexmap::IndexMap::new());
    while !block.0.is_empty() {
        let key = block.text()?;
        properties.extend(block.value()?.map(|value| (key.into(), value)));
    }
    Some(vendor_of(vendor).map(|vendor| Agent { host: host.into(), vendor, number, properties }))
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

/// With its start on the vendor's clock. The inner None is a kind that a later release has added.
pub(super) fn work(
    mut payload: Decoder<'_>,
    index: &Index,
    clock: &Clock,
) -> Option<Option<GpuWork>> {
    let launch = launch(&mut payload, index, clock)?;
    let [vendor, kind, name, start_ns, duration, device, queue, correlation, bytes] =
        payload.wides()?;
    let Some(kind) = kind_of(kind) else { return Some(None) };
    let (name, ns) = (index.names.text(name as usize)?, duration.checked_sub(1));
    let bytes = Some(bytes);
    let details = std::array::from_fn(|_| payload.wide().unwrap_or(0));
    let work = |vendor| GpuWork {
        vendor,
        kind,
        name,
        launch,
        start_ns,
        ns,
        device,
        queue,
        stream: 0,
        correlation,
        bytes,
        details,
    };
    Some(vendor_of(vendor).map(work))
}

/// Says whether every record could be read.
pub(super) fn read(file: &File, index: &Index, profile: &mut Profile) -> io::Result<bool> {
    let Some(clock) = Clock::new(&index.pairs) else { return Ok(index.gpu_chunks.is_empty()) };
    let (mut columns, mut values) = (HashMap::<NameId, usize>::default(), Vec::new());
    // Totals need only durations.
    let alignment =
        profile.tap.as_ref().map(|_| Alignment::measure(file, index, &clock)).transpose()?;
    each_record(file, &index.gpu_chunks, |kind, _, mut payload| {
        match kind {
            record::WORK => {
                if let Some(mut work) = work(payload, index, &clock)? {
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
                profile.add_values(&index.origin, &launch, [correlation, dispatch], &values);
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
    gpu.gaps.extend(index.sources.values().filter(|reason| !reason.is_empty()).cloned());
    gpu.gaps.extend((dropped > 0).then(|| "records were dropped".into()));
    gpu.gaps.extend((is_traced && !is_complete).then(|| "a recording is incomplete".into()));
}
