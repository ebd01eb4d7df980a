//! rocprofv3's JSON. Its `metadata` holds the owner's command and environment, and is not read.
//!
//! Records name their kernel, agent, function and message by number, and come after those lists.

use super::rocprofv3::{MARKERS, RUNTIME, call_details, copy_name, counter_column};
use crate::event::{Agent, Class, Launch, Number, Value, Work};
use crate::feed::Feed;
use crate::read::json::{self, Lossy, Stream};
use crate::read::trace::{NO_PID, Shape, Span, Trace};
use crate::read::{Input, Reader, Rest, one_after_another};
use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use serde::Deserialize;
use std::io::Read;
use std::path::Path;

const TOOL: &str = "rocprofiler-sdk-tool";
const GPU: u64 = 2;

pub(super) struct Rocprofv3Json;

impl Reader for Rocprofv3Json {
    fn name(&self) -> &'static str {
        "rocprofv3's JSON"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &json::EXTENSIONS
    }

    fn sniff(&self, path: &Path, _: &[u8]) -> Result<bool> {
        Ok(json::has_key(&json::start_of(path)?, TOOL))
    }

    fn read(&self, files: &[Input], feed: &mut Feed) -> Result<Rest> {
        let (mut stream, mut rests) = (Stream::open(&files[0].path)?, Vec::new());
        let read = stream.members(|key, stream| match key {
            TOOL => stream.each(*b"[]", false, |stream| {
                let (trace, lists) = (Trace::new(RUNTIME, &files[0], feed), Lists::default());
                let mut process = Process { trace, feed, lists };
                stream.members(|key, stream| process.member(key, stream))?;
                rests.push(process.trace.finish(feed));
                Ok(())
            }),
            _ => stream.skip(),
        });
        read.and_then(|()| stream.end()).with_context(|| stream.place())?;
        Ok(one_after_another(rests))
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Handle {
    handle: u64,
}

#[derive(Default, Deserialize)]
struct Correlation {
    internal: u64,
}

#[derive(Deserialize)]
struct Sides {
    x: u64,
    y: u64,
    z: u64,
}

#[derive(Deserialize)]
struct Dispatch {
    agent_id: Handle,
    queue_id: Handle,
    kernel_id: u64,
    dispatch_id: u64,
    private_segment_size: u64,
    group_segment_size: u64,
    workgroup_size: Sides,
    grid_size: Sides,
}

/// A call, a marker, a kernel or a copy.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    kind: usize,
    operation: usize,
    thread_id: u32,
    correlation_id: Correlation,
    start_timestamp: u64,
    end_timestamp: u64,
    stream_id: Handle,
    dispatch_info: Option<Dispatch>,
    src_agent_id: Handle,
    dst_agent_id: Handle,
    bytes: Option<u64>,
}

#[derive(Deserialize)]
struct Measured {
    thread_id: u32,
    dispatch_data: Record,
    records: Vec<Counted>,
}

#[derive(Deserialize)]
struct Counted {
    counter_id: Handle,
    value: f64,
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
    operations: Vec<String>,
}

#[derive(Default)]
struct Lists {
    kinds: Vec<Kind>,
    /// By correlation id.
    messages: HashMap<u64, String>,
    /// Each of these maps is by handle or id.
    agents: HashMap<u64, u64>,
    counters: HashMap<u64, String>,
    kernels: HashMap<u64, String>,
}

struct Process<'a> {
    trace: Trace,
    feed: &'a mut Feed,
    lists: Lists,
}

fn listed<'a, T>(list: &'a HashMap<u64, T>, what: &str, id: u64) -> Result<&'a T> {
    list.get(&id)
        .with_context(|| format!("a record names {what} {id}, which is not listed before it"))
}

impl Lists {
    /// The record's interface and its function.
    fn operation(&self, record: &Record) -> Result<(&str, &str)> {
        let kind = self.kinds.get(record.kind);
        let both =
            kind.and_then(|kind| Some((&*kind.kind, &**kind.operations.get(record.operation)?)));
        both.context("a record is of a kind that is not listed before it")
    }
}

fn work_of(record: &Record, class: Class, name: &str, feed: &mut Feed) -> Result<Work> {
    let ns = record
        .end_timestamp
        .checked_sub(record.start_timestamp)
        .context("a record ends before it starts")?;
    Ok(Work {
        class,
        name: feed.names.name(name),
        launch: Launch { thread: record.thread_id, ..Launch::default() },
        start_ns: record.start_timestamp,
        ns: (record.end_timestamp > 0).then_some(ns),
        stream: record.stream_id.handle,
        correlation: record.correlation_id.internal,
        ..Work::default()
    })
}

impl Process<'_> {
    fn kernel(&mut self, record: &Record) -> Result<Work> {
        let its = record.dispatch_info.as_ref().context("a kernel has no dispatch_info")?;
        let name = listed(&self.lists.kernels, "kernel", its.kernel_id)?;
        let mut work = work_of(record, Class::Kernel, name, self.feed)?;
        (work.device, work.queue) =
            (*listed(&self.lists.agents, "agent", its.agent_id.handle)?, its.queue_id.handle);
        let sizes = [&its.grid_size, &its.workgroup_size]
            .into_iter()
            .flat_map(|sides| [sides.x, sides.y, sides.z]);
        let rest =
            [its.group_segment_size, its.private_segment_size, its.dispatch_id, its.kernel_id];
        work.details
            .iter_mut()
            .zip(sizes.chain(rest))
            .for_each(|(detail, number)| *detail = number);
        Ok(work)
    }

    fn add_measured(
        &mut self,
        Measured { thread_id, dispatch_data, records }: Measured,
    ) -> Result<()> {
        let work = self.kernel(&Record { thread_id, ..dispatch_data })?;
        for Counted { counter_id, value } in records {
            let name = listed(&self.lists.counters, "counter", counter_id.handle)?;
            let column = counter_column(name, self.trace.origin.pass, self.feed);
            self.trace.add_value(Some(NO_PID), work, column, value);
        }
        Ok(())
    }

    fn add_marker(&mut self, record: &Record) -> Result<()> {
        let ((kind, function), correlation) =
            (self.lists.operation(record)?, record.correlation_id.internal);
        let message =
            self.lists.messages.get(&correlation).filter(|_| kind.starts_with("MARKER_CORE"));
        let (Some(message), times) = (message, [record.start_timestamp, record.end_timestamp])
        else {
            return Ok(());
        };
        ensure!(times[0] <= times[1], "a record ends before it starts");
        let shape = match function {
            "roctxMarkA" => Shape::Mark,
            "roctxRangeStartA" | "roctxProcessRangeA" => Shape::Started,
            _ => Shape::Nested,
        };
        let span = Span::new(times, self.trace.name(MARKERS, message, self.feed), shape);
        self.trace.add_span((NO_PID, record.thread_id), Span { correlation, ..span });
        Ok(())
    }

    fn add(&mut self, list: &str, record: &Record) -> Result<()> {
        let work = match list {
            "marker_api" => return self.add_marker(record),
            "kernel_dispatch" => self.kernel(record)?,
            "memory_copy" => {
                let name = copy_name(self.lists.operation(record)?.1);
                let mut copy = work_of(record, Class::Copy, &name, self.feed)?;
                for (detail, agent) in
                    copy.details.iter_mut().zip([record.src_agent_id, record.dst_agent_id])
                {
                    *detail = *listed(&self.lists.agents, "agent", agent.handle)?;
                }
                Work {
                    device: copy.details[usize::from(name.starts_with("host"))],
                    bytes: record.bytes,
                    ..copy
                }
            }
            _ => {
                let (kind, function) = self.lists.operation(record)?;
                let class = if list == "scratch_memory" { Class::Scratch } else { Class::Call };
                Work {
                    details: call_details(kind.as_bytes()),
                    ..work_of(record, class, function, self.feed)?
                }
            }
        };
        self.trace.add_work(Some(NO_PID), work, self.feed);
        Ok(())
    }

    fn add_agent(&mut self, agent: &serde_json::Value) -> Result<()> {
        let (handle, number) = agent["id"]["handle"]
            .as_u64()
            .zip(agent["logical_node_id"].as_u64())
            .context("an agent has no id")?;
        self.lists.agents.insert(handle, number);
        let kind =
            ("agent_type", Value::Text(if agent["type"] == GPU { "GPU" } else { "CPU" }.into()));
        let texts = ["name", "vendor_name", "product_name", "model_name"]
            .map(|key| Some((key, Value::Text(agent[key].as_str()?.into()))));
        let counts = ["logical_node_id", "cu_count"]
            .map(|key| Some((key, Value::Number(Number::Integer(agent[key].as_u64()?.into())))));
        let all = [kind].into_iter().chain(texts.into_iter().chain(counts).flatten());
        let properties = all.map(|(key, value)| (key.into(), value)).collect();
        self.feed.names.add_agent(Agent {
            host: String::new(),
            vendor: RUNTIME.into(),
            number,
            properties,
        });
        Ok(())
    }

    fn member(&mut self, key: &str, stream: &mut Stream<impl Read>) -> Result<()> {
        #[derive(Deserialize)]
        struct Counter {
            id: Handle,
            name: String,
        }
        #[derive(Deserialize)]
        struct Symbol {
            kernel_id: u64,
            kernel_name: Lossy,
        }
        #[derive(Deserialize)]
        struct Message {
            key: u64,
            value: Lossy,
        }
        let lists = &mut self.lists;
        match key {
            "agents" => stream.items(|agent| self.add_agent(&agent)),
            "counters" => {
                stream.items(|Counter { id, name }| Ok(_ = lists.counters.insert(id.handle, name)))
            }
            "kernel_symbols" => stream.items(|Symbol { kernel_id, kernel_name }| {
                Ok(_ =
                    lists.kernels.insert(kernel_id, kernel_name.0.trim_end_matches(".kd").into()))
            }),
            "strings" => stream.members(|key, stream| match key {
                "buffer_records" => stream.items(|kind| {
                    lists.kinds.push(kind);
                    Ok(())
                }),
                "marker_api" => stream
                    .items(|Message { key, value }| Ok(_ = lists.messages.insert(key, value.0))),
                _ => stream.skip(),
            }),
            "callback_records" | "buffer_records" => stream.members(|list, stream| match list {
                "counter_collection" => stream.items(|measured| self.add_measured(measured)),
                "kernel_dispatch" | "memory_copy" | "scratch_memory" => {
                    stream.items(|record| self.add(list, &record))
                }
                _ if list.ends_with("_api") => stream.items(|record| self.add(list, &record)),
                _ => stream.skip(),
            }),
            _ => stream.skip(),
        }
    }
}
