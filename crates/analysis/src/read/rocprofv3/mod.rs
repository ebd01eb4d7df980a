//! rocprofv3's CSV files, from ROCm 6.2 to 7.0. A file is known by its header, and read by column name.

mod counters;
mod grouping;
mod table;

pub(super) use counters::counter_column;

use super::files::Input;
use super::trace::{Shape, Span, Trace};
use super::{Reader, Rest};
use crate::event::{Agent, CALL_DOMAINS, Class, Event, Launch, Number, Origin, Value, Work};
use crate::feed::Feed;
use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use itertools::Itertools;
use std::path::Path;
use table::{Content, Table};

pub(crate) const RUNTIME: &str = "amd";
/// The domain of roctx's ranges.
pub(super) const MARKERS: &str = "roctx";

pub(super) struct Rocprofv3;

impl Reader for Rocprofv3 {
    fn name(&self) -> &'static str {
        "a CSV file with rocprofv3's columns"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["csv"]
    }

    fn sniff(&self, path: &Path, _: &[u8]) -> Result<bool> {
        Ok(Table::open(path)?.is_some())
    }

    fn describe(&self, input: &mut Input) -> Result<()> {
        input.describe_by_content()?;
        // The processes of a machine have the same file of agents.
        if Table::open(&input.path)?.is_some_and(|table| table.content == Content::Agents) {
            input.identity.clear();
        }
        Ok(())
    }

    fn group(&self, inputs: Vec<Input>) -> Vec<Vec<Input>> {
        grouping::by_process(inputs)
    }

    fn read(&self, files: &[Input], feed: &mut Feed) -> Result<Rest> {
        read(files, feed)
    }
}

/// `host to device` for `MEMORY_COPY_HOST_TO_DEVICE`.
pub(super) fn copy_name(direction: &str) -> String {
    direction.trim_start_matches("MEMORY_COPY_").to_lowercase().replace('_', " ")
}

pub(super) fn call_details(domain: &[u8]) -> [u64; 13] {
    let known = CALL_DOMAINS.iter().find(|(_, name)| domain.starts_with(name.as_bytes()));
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
    feed: &mut Feed,
    mut take: impl FnMut(&Table, &mut Feed) -> Result<()>,
) -> Result<()> {
    let mut unreported = 0;
    while let bytes @ 1.. = table.next()? {
        take(table, feed)?;
        unreported += bytes as u64;
        if unreported >= 1 << 20 {
            feed.progress.advance(std::mem::take(&mut unreported));
        }
    }
    Ok(())
}

fn times(table: &Table, [start, end]: [usize; 2]) -> Result<(u64, u64)> {
    let (start, end) = (table.number(start)?, table.number(end)?);
    ensure!(start <= end, "it ends before it starts");
    Ok((start, end))
}

fn calls(table: &mut Table, trace: &mut Trace, feed: &mut Feed) -> Result<()> {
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
    each_row(table, feed, |row, feed| {
        let (pid, thread, correlation) =
            (row.number(pid)? as u32, row.number(thread)? as u32, row.number(id)?);
        let (start, end) = times(row, [start, end])?;
        if row.bytes(domain).starts_with(b"MARKER_CORE") {
            let label = cached(&mut labels, row, name, |name| trace.name(MARKERS, name, feed));
            let shape = match () {
                () if start == end => Shape::Mark,
                () if thread == 0 => Shape::Started,
                () => Shape::Nested,
            };
            trace.add_span(
                (pid, thread),
                Span { correlation, ..Span::new([start, end], label, shape) },
            );
        } else {
            let (name, launch) = (
                cached(&mut names, row, name, |name| feed.names.name(name)),
                Launch { thread, ..Launch::default() },
            );
            let (class, ns, details) =
                (Class::Call, Some(end - start), call_details(row.bytes(domain)));
            trace.add_work(
                Some(pid),
                Work {
                    class,
                    name,
                    launch,
                    start_ns: start,
                    ns,
                    correlation,
                    details,
                    ..Work::default()
                },
                feed,
            );
        }
        Ok(())
    })
}

/// Kernels, their counters, copies and scratch memory have most of their columns in common.
fn work(table: &mut Table, trace: &mut Trace, feed: &mut Feed) -> Result<()> {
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
    // With `--agent-index type-relative`, `GPU 0` is the first agent of that type.
    let types = ["GPU", "CPU"].map(|kind| {
        let its =
            feed.names.agents.iter().filter(|agent| {
                agent.properties.get("agent_type") == Some(&Value::Text(kind.into()))
            });
        (kind, Vec::from_iter(its.map(|agent| agent.number)))
    });
    let agent = |row: &Table, column: Option<usize>| {
        let relative = column.and_then(|column| {
            let (kind, place) = str::from_utf8(row.bytes(column)).ok()?.split_once(' ')?;
            let (place, (_, numbers)) =
                (place.parse::<usize>().ok()?, types.iter().find(|its| its.0 == kind)?);
            Some(numbers.get(place).copied().unwrap_or(place as u64))
        });
        relative.map_or_else(|| row.optional(column), Ok)
    };
    each_row(table, feed, |row, feed| {
        let when = when.map(|columns| times(row, columns)).transpose()?;
        let mut work = Work {
            class,
            name: cached(&mut names, row, name, |name| {
                feed.names.name(&if class == Class::Copy { copy_name(name) } else { name.into() })
            }),
            launch: Launch { thread: row.optional(thread)? as u32, ..Launch::default() },
            start_ns: when.map_or(0, |(start, _)| start),
            ns: when.map(|(start, end)| end - start),
            device: agent(row, device)?,
            queue: row.optional(queue)?,
            stream: row.optional(stream)?,
            correlation: row.optional(id)?,
            ..Work::default()
        };
        for (detail, &column) in work.details.iter_mut().zip(&details) {
            *detail = if class == Class::Copy { agent(row, column) } else { row.optional(column) }?;
        }
        if class == Class::Copy {
            work.device = work.details[usize::from(row.bytes(name).ends_with(b"HOST_TO_DEVICE"))];
        }
        match counter {
            Some([name, value]) => {
                let column =
                    cached(&mut columns, row, name, |name| counter_column(name, pass, feed));
                trace.add_value(Some(row.optional(pid)? as u32), work, column, row.real(value)?);
            }
            None => trace.add_work(None, work, feed),
        }
        Ok(())
    })
}

/// Several columns hold text here, and none of the text has quotes.
fn agents(table: &mut Table, host: &str, feed: &mut Feed) -> Result<()> {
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
        feed.names.add_agent(Agent {
            host: host.into(),
            vendor: RUNTIME.into(),
            number,
            properties,
        });
    }
    Ok(())
}

/// Reads a file of statistics. Its rows say nothing of ranges, nor of which kind of work they sum.
fn statistics(table: &mut Table, feed: &mut Feed) -> Result<()> {
    let [name, calls, ns] = table.required(["Name", "Calls", "TotalDurationNs"])?;
    each_row(table, feed, |row, feed| {
        let (name, count, ns) =
            (feed.names.name(&row.text(name)), row.number(calls)?, row.number(ns)?);
        let work = &Work { class: Class::Call, name, ns: Some(ns), ..Work::default() };
        feed.emit(&Origin::default(), Event::WorkSums { work, count, untimed: 0 });
        Ok(())
    })
}

/// Reads the files of one run. Statistics count only where there is no trace that they would repeat.
fn read(files: &[Input], feed: &mut Feed) -> Result<Rest> {
    let mut trace = Trace::new(RUNTIME, &files[0], feed);
    let content = |file: &Input| Some(Table::open(&file.path).ok()??.content);
    let has_trace = files
        .iter()
        .filter_map(content)
        .any(|content| !matches!(content, Content::Agents | Content::Statistics));
    for Input { path, .. } in
        files.iter().sorted_by_key(|file| content(file) != Some(Content::Agents))
    {
        let cannot_read = || format!("cannot read {}", path.display());
        let mut table = Table::open(path).with_context(cannot_read)?.with_context(cannot_read)?;
        match table.content {
            Content::Calls => calls(&mut table, &mut trace, feed),
            Content::Agents => agents(&mut table, &trace.origin.host, feed),
            Content::Statistics if has_trace => Ok(()),
            Content::Statistics => statistics(&mut table, feed),
            _ => work(&mut table, &mut trace, feed),
        }
        .with_context(|| format!("{}, line {}", cannot_read(), table.row_line))?;
    }
    Ok(trace.finish(feed))
}
