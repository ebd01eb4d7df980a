//! What `nsys export -t sqlite` writes. It leaves out the tables that would be empty.

mod devices;
mod mpi;
mod report;

use super::sqlite::{self, Database, numbers, text};
use super::trace::{NEVER, Shape, Span, Trace};
use super::{Input, Reader, Rest};
use crate::coverage::Anomaly;
use crate::event::{Class, Launch, MIGRATION, Number, Value, Work};
use crate::feed::Feed;
use anyhow::{Result, ensure};
use foldhash::HashMap;
use rangemark_vocabulary::{is_autograd_thread, launcher};
use rusqlite::Row;
use rusqlite::types::ValueRef;
use std::path::Path;

pub(super) const RUNTIME: &str = "nvidia";
/// The domain of ranges that name none.
const DEFAULT_DOMAIN: &str = "nvtx";
/// The field that a numeric payload becomes, as under `run --foreign`.
const PAYLOAD: &str = "payload";
/// The class of a row that repeats a call of the runtime, to give its backtrace.
const BACKTRACE: u64 = 67;
const MARK: u64 = 34;
const PUSH_POP: u64 = 59;
const START_END: u64 = 60;
const DOMAIN: u64 = 75;

/// A global id holds 24 bits of the pid and 24 of the thread's id.
fn pid_and_thread(global: u64) -> (u32, u32) {
    ((global >> 24) as u32 & 0xFF_FFFF, global as u32 & 0xFF_FFFF)
}

fn string(column: &str) -> String {
    format!("(SELECT value FROM StringIds WHERE id = {column})")
}

/// A payload, from two columns: one for an unsigned payload, which SQLite holds as signed, and one for any other.
fn payload_of(row: &Row<'_>, first: usize) -> Result<Option<Number>> {
    Ok(match (row.get_ref(first)?, row.get_ref(first + 1)?) {
        (ValueRef::Integer(bits), _) => Some(Number::Integer(bits.cast_unsigned().into())),
        (_, ValueRef::Integer(number)) => Some(Number::Integer(number.into())),
        (_, ValueRef::Real(number)) => Some(Number::Float(number)),
        _ => None,
    })
}

pub(super) struct Nsys;

impl Reader for Nsys {
    fn name(&self) -> &'static str {
        "a report of nsys or its export"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["db", "sqlite", "sqlite3", "nsys-rep"]
    }

    fn sniff(&self, path: &Path, start: &[u8]) -> Result<bool> {
        Ok(report::is_report(start)
            || (sqlite::is_database(start) && Database::open(path)?.has("StringIds")?))
    }

    fn near_miss(&self, path: &Path, start: &[u8]) -> Option<&'static str> {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("nsys-rep" | "qdrep") => {
                Some("it does not start as a report of nsys does; try `nsys export -t sqlite`")
            }
            _ => sqlite::is_database(start)
                .then_some("the database is neither rocprofv3's rocpd nor an export of nsys"),
        }
    }

    fn repeats(&self, name: &str, sibling: &str) -> bool {
        name.strip_suffix(".nsys-rep")
            .is_some_and(|stem| sibling.strip_suffix(".sqlite") == Some(stem))
    }

    fn read(&self, files: &[Input], feed: &mut Feed) -> Result<Rest> {
        let (path, mut trace) = (&files[0].path, Trace::new(RUNTIME, &files[0], feed));
        let exported = report::is_report(&super::files::start_of(path, 32)?)
            .then(|| report::export(path))
            .transpose()?;
        trace.has_streams = true;
        read(
            &Database::open(exported.as_ref().map_or(path, |(_, database)| database))?,
            &mut trace,
            feed,
        )?;
        Ok(trace.finish(feed))
    }
}

fn read(database: &Database, trace: &mut Trace, feed: &mut Feed) -> Result<()> {
    // Times count from the session's start, and may come before it.
    let mut epoch = 1u64 << 60;
    database.each("utcEpochNs", "TARGET_INFO_SESSION_START_TIME", "", |row| {
        numbers(row, 0).map(|[ns]| epoch = ns)
    })?;
    describe(database, trace)?;
    let devices = devices::Devices::read(database, &trace.origin.host, feed)?;

    let mut domains = HashMap::default();
    let name = format!("coalesce(text, {})", string("textId"));
    database.each(
        &format!("{name}, globalTid, domainId"),
        "NVTX_EVENTS",
        &format!("WHERE eventType = {DOMAIN}"),
        |row| {
            let [global, id] = numbers(row, 1)?;
            domains.insert((pid_and_thread(global).0, id), text(row, 0)?.into_owned());
            Ok(())
        },
    )?;
    let payload = match database.has_column("NVTX_EVENTS", "uint64Value")? {
        true => {
            "uint64Value, coalesce(int64Value, doubleValue, uint32Value, int32Value, floatValue)"
        }
        false => "NULL, NULL",
    };
    let columns =
        format!("{name}, globalTid, domainId, eventType, start, end, end IS NULL, {payload}");
    database.each(
        &columns,
        "NVTX_EVENTS",
        &format!("WHERE eventType IN ({MARK}, {PUSH_POP}, {START_END})"),
        |row| {
            let [global, domain, kind, start, end, is_open] = numbers(row, 1)?;
            let ((pid, thread), start) = (pid_and_thread(global), start.wrapping_add(epoch));
            let (shape, end) =
                match (kind, if is_open == 1 { NEVER } else { end.wrapping_add(epoch) }) {
                    (MARK, _) => (Shape::Mark, start),
                    (PUSH_POP, end) => (Shape::Nested, end),
                    (_, end) => (Shape::Started, end),
                };
            ensure!(start <= end, "it ends before it starts");
            let label = trace.name(
                domains.get(&(pid, domain)).map_or(DEFAULT_DOMAIN, |name| name),
                &text(row, 0)?,
                feed,
            );
            let payload = payload_of(row, 7)?;
            payload.inspect(|_| feed.names.note_field(PAYLOAD));
            let payload = payload.filter(|_| feed.names.wants_field(PAYLOAD));
            let fields =
                payload.map_or(0, |number| trace.fields([(PAYLOAD, Value::Number(number))]));
            trace
                .add_span((pid, thread), Span::new([start, end], label, shape).with_fields(fields));
            Ok(())
        },
    )?;

    mpi::read(database, epoch, trace, feed)?;
    // Each row starts with a name, a global id, a correlation id, its times, its device and its stream.
    let mut each = |table: &str,
                    name: &str,
                    more: &str,
                    class,
                    change: &dyn Fn(&Row<'_>, &mut Work) -> Result<()>| {
        let place = if class == Class::Call {
            "globalTid, correlationId, start, end, 0, 0"
        } else {
            "globalPid, correlationId, start, end, deviceId, streamId"
        };
        let table = format!("CUPTI_ACTIVITY_KIND_{table}");
        let once = match database.has_column(&table, "eventClass")? {
            true => format!("WHERE eventClass IS NOT {BACKTRACE}"),
            false => String::new(),
        };
        database.each(&format!("{name}, {place}{more}"), &table, &once, |row| {
            let [global, correlation, start, end, device, queue] = numbers(row, 1)?;
            let ((pid, thread), start_ns) = (pid_and_thread(global), start.wrapping_add(epoch));
            // A record that lost its end has 0 as its end.
            let ns = end.wrapping_add(epoch).checked_sub(start_ns);
            feed.coverage.count(Anomaly::ImpossibleTime, ns.is_none().into());
            let (name, launch) =
                (feed.names.name(&text(row, 0)?), Launch { thread, ..Launch::default() });
            let mut work = Work {
                class,
                name,
                launch,
                start_ns,
                ns,
                device: devices.number(pid, device),
                queue,
                correlation,
                ..Work::default()
            };
            change(row, &mut work)?;
            trace.add_work(Some(pid), work, feed);
            Ok(())
        })
    };
    let sized =
        |row: &Row<'_>, work: &mut Work| numbers(row, 7).map(|[bytes]| work.bytes = Some(bytes));
    let direction = &format!(
        "CASE WHEN copyKind IN (11, 12, 13) THEN '{MIGRATION}, ' ELSE '' END || \
         CASE WHEN copyKind IN (1, 3, 11) THEN 'host to device' WHEN copyKind IN (2, 4, 12) THEN 'device to host' \
         WHEN copyKind = 9 THEN 'host to host' ELSE 'device to device' END"
    );
    let details = ", gridX * blockX, gridY * blockY, gridZ * blockZ, blockX, blockY, blockZ, \
                   staticSharedMemory + dynamicSharedMemory, localMemoryPerThread, gridId, 0, registersPerThread, 0, 0";
    each("RUNTIME", &string("nameId"), "", Class::Call, &|_, _| Ok(()))?;
    each("KERNEL", &string("demangledName"), details, Class::Kernel, &|row, work| {
        numbers(row, 7).map(|details| work.details = details)
    })?;
    each("GRAPH_TRACE", "'(graph)'", "", Class::Kernel, &|_, _| Ok(()))?;
    each("MEMCPY", direction, ", bytes", Class::Copy, &sized)?;
    each("MEMSET", "'memset'", ", bytes", Class::Memory, &sized)
}

fn describe(database: &Database, trace: &mut Trace) -> Result<()> {
    database.each("value", "TARGET_INFO_SYSTEM_ENV", "WHERE name = 'Hostname'", |row| {
        text(row, 0).map(|host| trace.origin.host = host.into())
    })?;
    database.each("name, pid", "PROCESSES", "WHERE pid IS NOT NULL", |row| {
        trace.programs.insert(row.get(1)?, text(row, 0)?.into());
        Ok(())
    })?;
    let mut variables = HashMap::default();
    database.each(
        "value",
        "META_DATA_CAPTURE",
        "WHERE name = 'PROCESS_0:ENVIRONMENT_VARIABLE'",
        |row| {
            let setting = text(row, 0)?;
            variables.extend(setting.split_once('=').and_then(|(name, value)| {
                Some((name.to_owned(), value.trim_matches('"').parse().ok()?))
            }));
            Ok(())
        },
    )?;
    if let Some((rank, size)) = launcher::place(|name| variables.get(name.to_str().ok()?).copied())
    {
        (trace.origin.rank, trace.origin.ranks) = (Some(rank.into()), size.map(Into::into));
    }
    database.each(&format!("{}, globalTid", string("nameId")), "ThreadNames", "", |row| {
        let ([global], name) = (numbers(row, 1)?, text(row, 0)?);
        trace.autograd_threads.extend(is_autograd_thread(&name).then(|| pid_and_thread(global)));
        Ok(())
    })
}
