//! rocprofv3's SQLite database. Its tables have a suffix for each run, so this reads its views.
//!
//! The id that ties work to its launch is `stack_id`, and a marker's message is in `extdata`.
//! Newer releases name a region after its message too, and then record nowhere which call made it.

use super::rocprofv3::{MARKERS, RUNTIME, call_details, copy_name, counter_column};
use super::sqlite::{self, Database, numbers, text};
use super::trace::{Shape, Span, Trace};
use super::{Input, Reader, Rest};
use crate::event::{Agent, Class, Launch, Value, Work};
use crate::feed::Feed;
use anyhow::{Context, Result, bail};
use rangemark_vocabulary::is_autograd_thread;
use rusqlite::Row;
use std::path::Path;

const MESSAGE: &str = "CASE WHEN json_valid(extdata) THEN json_extract(extdata, '$.message') END";
/// The columns that `work` takes.
const WORK: &str = "pid, tid, stack_id, start, end";

/// A row that starts with a name and [`WORK`], and its pid.
fn work(row: &Row<'_>, class: Class, name: &str, feed: &mut Feed) -> Result<(u32, Work)> {
    let [pid, thread, correlation, start_ns, end] = numbers(row, 1)?;
    let ns = Some(end.checked_sub(start_ns).context("it ends before it starts")?);
    let (name, launch) =
        (feed.names.name(name), Launch { thread: thread as u32, ..Launch::default() });
    Ok((pid as u32, Work { class, name, launch, start_ns, ns, correlation, ..Work::default() }))
}

pub(super) struct Rocpd;

impl Reader for Rocpd {
    fn name(&self) -> &'static str {
        "a database of rocprofv3"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &sqlite::EXTENSIONS
    }

    fn sniff(&self, path: &Path, start: &[u8]) -> Result<bool> {
        Ok(sqlite::is_database(start) && {
            let database = Database::open(path)?;
            database.has("regions")? || schema(&database)?.is_some()
        })
    }

    fn read(&self, files: &[Input], feed: &mut Feed) -> Result<Rest> {
        let mut trace = Trace::new(RUNTIME, &files[0], feed);
        read(&Database::open(&files[0].path)?, &mut trace, feed)?;
        Ok(trace.finish(feed))
    }
}

/// The schema version that the database states. The table's name may have a run's suffix.
fn schema(database: &Database) -> Result<Option<String>> {
    let (mut table, mut version) = (None, None);
    let metadata = "WHERE name GLOB 'rocpd_metadata*' AND name NOT GLOB '*[^a-zA-Z0-9_]*' LIMIT 1";
    database.each("name", "sqlite_master", metadata, |row| {
        text(row, 0).map(|name| table = Some(name.into_owned()))
    })?;
    database.each(
        "CAST(value AS TEXT)",
        &table.unwrap_or_default(),
        "WHERE tag = 'schema_version'",
        |row| text(row, 0).map(|its| version = Some(its.chars().take(16).collect())),
    )?;
    Ok(version)
}

fn read(database: &Database, trace: &mut Trace, feed: &mut Feed) -> Result<()> {
    if let Some(version) =
        schema(database)?.filter(|version| version.split('.').next() != Some("3"))
    {
        bail!(
            "it has rocpd's schema {version}, and this release reads schema 3; convert it with `rocpd convert -f csv`"
        );
    }
    database.each("name, pid, tid", "threads", "", |row| {
        let ([pid, thread], name) = (numbers(row, 1)?, text(row, 0)?);
        trace
            .autograd_threads
            .extend(is_autograd_thread(&name).then_some((pid as u32, thread as u32)));
        Ok(())
    })?;
    database.each("hostname, command, pid", "processes", "", |row| {
        trace.origin.host = text(row, 0)?.into();
        let command = text(row, 1)?;
        let program = command.split(' ').next().and_then(|path| path.rsplit('/').next());
        trace.programs.insert(row.get(2)?, program.unwrap_or_default().into());
        Ok(())
    })?;
    let keys = ["agent_type", "name", "vendor_name", "product_name", "model_name"];
    database.each(
        "type, name, vendor_name, product_name, model_name, logical_index",
        "rocpd_info_agent",
        "",
        |row| {
            let property = |(index, key): (usize, &str)| {
                Ok((key.into(), Value::Text(text(row, index)?.into())))
            };
            let properties = keys.into_iter().enumerate().map(property).collect::<Result<_>>()?;
            feed.names.add_agent(Agent {
                host: trace.origin.host.clone(),
                vendor: RUNTIME.into(),
                number: row.get(5)?,
                properties,
            });
            Ok(())
        },
    )?;

    for (view, times) in [("regions", "start, end"), ("samples", "timestamp, timestamp")] {
        database.each(
            &format!("name, pid, tid, stack_id, {times}, category, {MESSAGE}"),
            view,
            "",
            |row| {
                let (name, category, message) = (text(row, 0)?, text(row, 6)?, text(row, 7)?);
                if !category.starts_with("MARKER_CORE") {
                    if category.contains("_API") {
                        let (pid, call) = work(row, Class::Call, &name, feed)?;
                        trace.add_work(
                            Some(pid),
                            Work { details: call_details(category.as_bytes()), ..call },
                            feed,
                        );
                    }
                    return Ok(());
                }
                let [pid, thread, correlation, start, end] = numbers(row, 1)?;
                anyhow::ensure!(start <= end, "it ends before it starts");
                let shape = match &*name {
                    "roctxGetThreadId" => return Ok(()),
                    _ if view == "samples" => Shape::Mark,
                    _ if thread == 0 => Shape::Started,
                    _ if name == message => Shape::Unstated,
                    "roctxProcessRangeA" => Shape::Started,
                    _ => Shape::Nested,
                };
                let label =
                    trace.name(MARKERS, if message.is_empty() { &name } else { &message }, feed);
                trace.add_span(
                    (pid as u32, thread as u32),
                    Span { correlation, ..Span::new([start, end], label, shape) },
                );
                Ok(())
            },
        )?;
    }

    let sizes =
        "grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z, lds_size, scratch_size";
    database.each(
        &format!("name, {WORK}, agent_log_index, queue_id, {sizes}, dispatch_id, kernel_id"),
        "kernels",
        "",
        |row| {
            let ((pid, mut kernel), [device, queue]) =
                (work(row, Class::Kernel, &text(row, 0)?, feed)?, numbers(row, 6)?);
            kernel.details[..10].copy_from_slice(&numbers::<10>(row, 8)?);
            trace.add_work(Some(pid), Work { device, queue, ..kernel }, feed);
            Ok(())
        },
    )?;
    database.each(
        &format!("name, {WORK}, size, src_agent_log_index, dst_agent_log_index"),
        "memory_copies",
        "",
        |row| {
            let name = copy_name(&text(row, 0)?);
            let ((pid, mut copy), [bytes, from, to]) =
                (work(row, Class::Copy, &name, feed)?, numbers(row, 6)?);
            copy.details[..2].copy_from_slice(&[from, to]);
            let device = if name.starts_with("host") { to } else { from };
            trace.add_work(Some(pid), Work { bytes: Some(bytes), device, ..copy }, feed);
            Ok(())
        },
    )?;
    database.each(
        &format!("operation, {WORK}, agent_log_index, queue_id"),
        "scratch_memory",
        "",
        |row| {
            let name = format!("SCRATCH_MEMORY_{}", text(row, 0)?);
            let ((pid, scratch), [device, queue]) =
                (work(row, Class::Scratch, &name, feed)?, numbers(row, 6)?);
            trace.add_work(Some(pid), Work { device, queue, ..scratch }, feed);
            Ok(())
        },
    )?;
    database.each(
        &format!("kernel_name, {WORK}, dispatch_id, counter_name, value"),
        "counters_collection",
        "",
        |row| {
            let (pid, mut kernel) = work(row, Class::Kernel, &text(row, 0)?, feed)?;
            kernel.details[8] = row.get(6)?;
            trace.add_value(
                Some(pid),
                kernel,
                counter_column(&text(row, 7)?, trace.origin.pass, feed),
                row.get(8)?,
            );
            Ok(())
        },
    )
}
