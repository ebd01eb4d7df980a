//! rocprofv3's CSV files, from ROCm 6.2 to 7.0. A file is known by its header, and read by column name.

mod counters;
mod table;

pub(super) use counters::counter_column;

use super::files::Input;
use super::trace::{Shape, Span, Trace};
use crate::Profile;
use crate::model::{Agent, Class, GpuWork, Launch, Number, Tally, Value, call};
use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use std::collections::BTreeSet;
use std::path::Path;
use table::{Content, Table};

pub(crate) const RUNTIME: &str = "amd";
/// The domain of roctx's ranges.
pub(super) const MARKERS: &str = "roctx";

pub(super) fn is_known(path: &Path) -> Result<bool> {
    Ok(Table::open(path)?.is_some())
}

pub(super) fn has_times(path: &Path) -> bool {
    Table::open(path).is_ok_and(|table| table.is_some_and(|table| table.content != Content::Agents))
}

/// The counters that a file's first kernels have. None unless it is a file of counters.
pub(super) fn counters_in(path: &Path) -> Option<BTreeSet<String>> {
    const ROWS: usize = 2000;
    let mut table = Table::open(path).ok()??;
    let [name] = table.required(["Counter_Name"]).ok()?;
    let names = std::iter::from_fn(|| (table.next().ok()? > 0).then(|| table.text(name).into()));
    Some(names.take(ROWS).collect())
}

/// What the files of one process have before their kinds, such as `4242_`.
pub(super) fn run_of(path: &Path) -> String {
    let kinds = [
        "agent_",
        "kernel_",
        "hip_",
        "hsa_",
        "marker_",
        "memory_copy_",
        "counter_",
        "scratch_",
        "rccl_",
        "domain_",
        "regions_",
    ];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let start = kinds.iter().filter_map(|kind| name.rfind(kind)).max();
    name[..start.unwrap_or(0)].into()
}

/// `host to device` for `MEMORY_COPY_HOST_TO_DEVICE`.
pub(super) fn copy_name(direction: &str) -> String {
    direction.trim_start_matches("MEMORY_COPY_").to_lowercase().replace('_', " ")
}

pub(super) fn call_details(domain: &[u8]) -> [u64; 13] {
    let known = call::DOMAINS.iter().find(|(_, name)| domain.starts_with(name.as_bytes()));
    std::array::from_fn(|index| known.filter(|_| index == 0).map_or(0, |&(number, _)| number))
}

/// What `make` gives for each distinct text of a column.
fn cached<T: Copy>(
    cache: &mut HashMap<Box<[u8]>, T>,
    table: &Table,
    column: usize,
    make: impl FnOnce(&str) -> T,
) -> T {
    let key = table.bytes(column);
    cache
        .get(key)
        .copied()
        .unwrap_or_else(|| *cache.entry(key.into()).or_insert(make(&table.text(column))))
}

fn each_row(
    table: &mut Table,
    profile: &mut Profile,
    mut take: impl FnMut(&Table, &mut Profile) -> Result<()>,
) -> Result<()> {
    let mut unreported = 0;
    while let bytes @ 1.. = table.next()? {
        take(table, profile)?;
        unreported += bytes as u64;
        if unreported >= 1 << 20 {
            profile.progress.advance(std::mem::take(&mut unreported));
        }
    }
    Ok(())
}

fn times(table: &Table, [start, end]: [usize; 2]) -> Result<(u64, u64)> {
    let (start, end) = (table.number(start)?, table.number(end)?);
    ensure!(start <= end, "it ends before it starts");
    Ok((start, end))
}

fn calls(table: &mut Table, trace: &mut Trace, profile: &mut Profile) -> Result<()> {
    let [domain, name, pid, thread, id, start, end] = table.required([
        "Domain",
        "Function",
        "Process_Id",
        "Thread_Id",
        "Correlation_Id",
        "Start_Timestamp",
        "End_Timestamp",
    ])?;
    let (mut labels, mut names) = Default::default();
    each_row(table, profile, |row, profile| {
        let (pid, thread, correlation) =
            (row.number(pid)? as u32, row.number(thread)? as u32, row.number(id)?);
        let (start, end) = times(row, [start, end])?;
        if row.bytes(domain).starts_with(b"MARKER_CORE") {
            let label = cached(&mut labels, row, name, |name| profile.tree.label(MARKERS, name));
            let shape = match () {
                () if start == end => Shape::Mark,
                () if thread == 0 => Shape::Started,
                () => Shape::Nested,
            };
            trace.add_span(pid, thread, Span { start, end, correlation, label, fields: 0, shape });
        } else {
            let (name, launch) = (
                cached(&mut names, row, name, |name| profile.gpu.name(name)),
                Launch { thread, ..Launch::default() },
            );
            let (class, ns, details) =
                (Class::Call, Some(end - start), call_details(row.bytes(domain)));
            trace.add_work(
                Some(pid),
                GpuWork {
                    class,
                    name,
                    launch,
                    start_ns: start,
                    ns,
                    correlation,
                    details,
                    ..GpuWork::default()
                },
                profile,
            );
        }
        Ok(())
    })
}

/// Kernels, their counters, copies and scratch memory have most of their columns in common.
fn work(table: &mut Table, trace: &mut Trace, profile: &mut Profile) -> Result<()> {
    let optional = |names: &str| table.column(&Vec::from_iter(names.split('|')));
    let (class, name, details) = match table.content {
        Content::Copies => (Class::Copy, "Direction", "Source_Agent_Id Destination_Agent_Id"),
        Content::Scratch => (Class::Scratch, "Operation", "Alloc_Flags"),
        _ => (
            Class::Kernel,
            "Kernel_Name",
            "Grid_Size_X|Grid_Size Grid_Size_Y Grid_Size_Z Workgroup_Size_X|Workgroup_Size Workgroup_Size_Y Workgroup_Size_Z \
             LDS_Block_Size|Group_Segment_Size Scratch_Size|Private_Segment_Size Dispatch_Id Kernel_Id VGPR_Count Accum_VGPR_Count SGPR_Count",
        ),
    };
    let ([name], details) =
        (table.required([name])?, Vec::from_iter(details.split(' ').map(optional)));
    let [pid, thread, id, device, queue, stream] = [
        "Process_Id",
        "Thread_Id",
        "Correlation_Id",
        "Agent_Id",
        "Queue_Id|Stream_Id",
        "Stream_Id",
    ]
    .map(optional);
    let counter = table.required(["Counter_Name", "Counter_Value"]).ok();
    // Counters had no times before 6.4.
    let when = table
        .required(["Start_Timestamp", "End_Timestamp"])
        .map(Some)
        .or_else(|error| counter.map(|_| None).ok_or(error))?;
    let (mut names, mut columns, pass) =
        (HashMap::default(), HashMap::default(), trace.origin.pass);
    each_row(table, profile, |row, profile| {
        let when = when.map(|columns| times(row, columns)).transpose()?;
        let mut work = GpuWork {
            class,
            name: cached(&mut names, row, name, |name| {
                profile.gpu.name(&if class == Class::Copy { copy_name(name) } else { name.into() })
            }),
            launch: Launch { thread: row.optional(thread)? as u32, ..Launch::default() },
            start_ns: when.map_or(0, |(start, _)| start),
            ns: when.map(|(start, end)| end - start),
            device: row.optional(device)?,
            queue: row.optional(queue)?,
            stream: row.optional(stream)?,
            correlation: row.optional(id)?,
            ..GpuWork::default()
        };
        for (detail, &column) in work.details.iter_mut().zip(&details) {
            *detail = row.optional(column)?;
        }
        if class == Class::Copy {
            work.device = work.details[usize::from(row.bytes(name).ends_with(b"HOST_TO_DEVICE"))];
        }
        match counter {
            Some([name, value]) => {
                let column =
                    cached(&mut columns, row, name, |name| counter_column(name, pass, profile));
                trace.add_value(row.optional(pid)? as u32, work, column, row.real(value)?);
            }
            None => trace.add_work(None, work, profile),
        }
        Ok(())
    })
}

/// Several columns hold text here, and none of it has quotes.
fn agents(table: &mut Table, host: &str, profile: &mut Profile) -> Result<()> {
    let [number] = table.required(["Logical_Node_Id"])?;
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(table.delimiter)
        .flexible(true)
        .from_reader(&mut table.input);
    for record in reader.byte_records() {
        let record = record?;
        let cells: Vec<_> =
            record.iter().map(|cell| String::from_utf8_lossy(cell.trim_ascii())).collect();
        table.row_line += 1;
        if cells.iter().all(|cell| cell.is_empty()) {
            continue;
        }
        let value = |cell: &str| {
            cell.parse().map_or_else(
                |_| Value::Text(cell.into()),
                |number| Value::Number(Number::Integer(number)),
            )
        };
        let properties = table
            .header
            .iter()
            .zip(&cells)
            .map(|(name, cell)| (name.to_lowercase(), value(cell)))
            .collect();
        let number = cells
            .get(number)
            .and_then(|cell| cell.parse().ok())
            .context("Logical_Node_Id is not a whole number")?;
        profile.gpu.add_agent(Agent {
            host: host.into(),
            vendor: RUNTIME.into(),
            number,
            properties,
        });
    }
    Ok(())
}

/// They say nothing of ranges, and not of which kind they are.
fn statistics(table: &mut Table, profile: &mut Profile) -> Result<()> {
    let [name, calls, ns] = table.required(["Name", "Calls", "TotalDurationNs"])?;
    each_row(table, profile, |row, profile| {
        let (name, tally) = (
            profile.gpu.name(&row.text(name)),
            Tally { count: row.number(calls)?, ns: row.number(ns)? },
        );
        profile.gpu.calls.entry(name).or_default().add(tally);
        Ok(())
    })
}

/// Reads the files of one run. Statistics count only where there is no trace that they would repeat.
pub(super) fn read(files: &[Input], profile: &mut Profile) -> Result<()> {
    let mut trace = Trace::new(RUNTIME, files[0].pass, profile);
    let content = |file: &Input| Some(Table::open(&file.path).ok()??.content);
    let has_trace = files
        .iter()
        .filter_map(content)
        .any(|content| !matches!(content, Content::Agents | Content::Statistics));
    for Input { path, .. } in files {
        let cannot_read = || format!("cannot read {}", path.display());
        let mut table = Table::open(path).with_context(cannot_read)?.with_context(cannot_read)?;
        match table.content {
            Content::Calls => calls(&mut table, &mut trace, profile),
            Content::Agents => agents(&mut table, &trace.origin.host, profile),
            Content::Statistics if has_trace => Ok(()),
            Content::Statistics => statistics(&mut table, profile),
            _ => work(&mut table, &mut trace, profile),
        }
        .with_context(|| format!("{}, line {}", cannot_read(), table.row_line))?;
    }
    trace.finish(&files[0].path, profile);
    Ok(())
}
