//! The Chrome JSON that PyTorch's profiler writes, on NVIDIA and on AMD.
//!
//! Operators and annotations are ranges. Kernels, copies and fills name the runtime's call that
//! launched them. Of the members around the events, only the rank, the clock, the host and the
//! devices' names are read.

mod event;
mod stream;

use super::trace::{Shape, Span, Trace};
use super::{Input, ROCM, Rest, nsys};
use crate::event::{Agent, Class, Launch, Number, Value, Work};
use crate::feed::Feed;
use crate::names::{LabelId, NameId};
use anyhow::{Context, Result, ensure};
use event::{Event, FIELDS, Object};
use foldhash::HashMap;
use serde::de::IgnoredAny;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use stream::{Stream, Unread, text_of};

const DOMAIN: &str = "pytorch";
/// Added to every time, since a trace's may be negative.
const OFFSET: i64 = 1 << 60;

#[derive(Clone, Copy)]
enum Category {
    Range,
    Work(Class),
}

impl Category {
    /// Releases before 1.13 have the names with capitals.
    #[inline]
    fn of(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"cpu_op" | b"user_annotation" | b"Operator" => Self::Range,
            b"cuda_runtime" | b"cuda_driver" | b"Runtime" => Self::Work(Class::Call),
            b"kernel" | b"Kernel" => Self::Work(Class::Kernel),
            b"gpu_memcpy" | b"Memcpy" => Self::Work(Class::Copy),
            b"gpu_memset" | b"Memset" => Self::Work(Class::Memory),
            _ => return None,
        })
    }
}

/// What there is of a file's first 64 KiB of text.
fn start_of(path: &Path) -> io::Result<String> {
    let mut start = Vec::new();
    // A gzipped file that is cut short is explained when it is read.
    let _ = text_of(File::open(path)?)?.take(1 << 16).read_to_end(&mut start);
    Ok(String::from_utf8_lossy(start.trim_ascii_start()).into())
}

pub(super) struct PyTorch;

impl super::Reader for PyTorch {
    fn name(&self) -> &'static str {
        "a trace of PyTorch"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["json", "gz"]
    }

    fn sniff(&self, path: &Path, _: &[u8]) -> Result<bool> {
        let start = start_of(path)?;
        let has_key = |key| start.split(key).skip(1).any(|rest| rest.trim_start().starts_with(':'));
        Ok(start.starts_with('{')
            && ["\"traceEvents\"", "\"deviceProperties\""].into_iter().any(has_key))
    }

    fn near_miss(&self, path: &Path, _: &[u8]) -> Option<&'static str> {
        let is_json = start_of(path).ok()?.starts_with(['{', '[']);
        is_json
            .then_some("it is JSON, but not a trace of PyTorch's profiler: it has no traceEvents")
    }

    fn read(&self, files: &[Input], feed: &mut Feed) -> Result<Rest> {
        read(&files[0], feed)
    }
}

struct Reader<'a> {
    feed: &'a mut Feed,
    trace: Trace,
    labels: HashMap<Box<[u8]>, LabelId>,
    names: HashMap<Box<[u8]>, NameId>,
    /// Those of a category that is used.
    events: u64,
    is_amd: bool,
    devices: Vec<serde_json::Value>,
}

fn cached<T: Copy>(
    cache: &mut HashMap<Box<[u8]>, T>,
    name: &[u8],
    make: impl FnOnce(&str) -> T,
) -> T {
    let known = cache.get(name).copied();
    known.unwrap_or_else(|| {
        *cache.entry(name.into()).or_insert(make(&String::from_utf8_lossy(name)))
    })
}

impl Reader<'_> {
    fn add<const DETAILED: bool>(&mut self, event: &Event<'_, DETAILED>) -> Result<()> {
        let Event { pid, thread, ref arguments, .. } = *event;
        let name = &*event.name.0;
        if *event.phase.0 == *b"M" && name == b"process_name" {
            self.trace.programs.insert(pid, String::from_utf8_lossy(&arguments.name.0).into());
        }
        let Some(category) = Category::of(&event.category.0).filter(|_| *event.phase.0 == *b"X")
        else {
            return Ok(());
        };
        let start = event.start.and_then(|start| start.checked_add(OFFSET)?.try_into().ok());
        let start: u64 = start.context("an event has no valid ts")?;
        let ns = u64::try_from(event.duration.context("an event has no dur")?).ok();
        self.events += 1;
        let class = match category {
            Category::Work(class) => class,
            Category::Range => {
                let label =
                    cached(&mut self.labels, name, |name| self.feed.names.tree.label(DOMAIN, name));
                let given = FIELDS.into_iter().zip(&arguments.fields).filter_map(|(key, value)| {
                    let value = value.as_ref().filter(|_| self.feed.names.wants_field(key))?;
                    Some((key, Value::Text(value.to_string())))
                });
                let fields = if DETAILED { self.trace.fields(given) } else { 0 };
                // The profiler gives an operator that had not ended a negative duration.
                let end = ns.map_or(super::trace::NEVER, |ns| start + ns);
                // No work has such an id. It puts the earlier of two equal ranges outside the later.
                let correlation = self.events | 1 << 63;
                let span =
                    Span { correlation, fields, ..Span::new([start, end], label, Shape::Nested) };
                self.trace.add_span(pid, thread, span);
                return Ok(());
            }
        };
        let is_call = class == Class::Call;
        self.is_amd |= is_call && name.starts_with(b"hip");
        let mut work = Work {
            class,
            name: cached(&mut self.names, name, |name| self.feed.names.name(name)),
            launch: Launch { thread: if is_call { thread } else { 0 }, ..Launch::default() },
            start_ns: start,
            ns,
            device: arguments.device,
            queue: arguments.stream,
            correlation: arguments.correlation,
            bytes: arguments.bytes.filter(|_| !is_call),
            ..Work::default()
        };
        if class == Class::Kernel {
            for (axis, (blocks, threads)) in
                arguments.grid.into_iter().zip(arguments.block).enumerate()
            {
                (work.details[axis], work.details[3 + axis]) =
                    (blocks.saturating_mul(threads), threads);
            }
        }
        self.trace.add_work(is_call.then_some(pid), work, self.feed);
        Ok(())
    }

    fn event<const DETAILED: bool>(&mut self, unread: Unread<'_>) -> Result<Option<((), usize)>> {
        let Some((Object(event), length)) = unread.parse()? else { return Ok(None) };
        self.add::<DETAILED>(&event).map(|()| Some(((), length)))
    }

    fn events(&mut self, stream: &mut Stream<impl Read>, mut file: &File) -> Result<()> {
        let is_detailed = FIELDS.iter().any(|key| self.feed.names.wants_field(key));
        let (read_before, mut count) = (self.feed.progress.done(), 0u64);
        stream.each(*b"[]", |stream| {
            count += 1;
            if count % 8192 == 0 {
                self.feed.progress.reach(read_before + file.stream_position()?);
            }
            stream.with(|unread| {
                if is_detailed { self.event::<true>(unread) } else { self.event::<false>(unread) }
            })
        })
    }

    fn member(&mut self, stream: &mut Stream<impl Read>, file: &File) -> Result<()> {
        let key: String = stream.value()?;
        stream.expect(b':')?;
        let origin = &mut self.trace.origin;
        match &*key {
            "traceEvents" => self.events(stream, file)?,
            "deviceProperties" => self.devices = stream.value()?,
            "host_name" => origin.host = stream.value()?,
            "baseTimeNanoseconds" => {
                origin.to_real_time = origin.to_real_time.wrapping_add(stream.value()?)
            }
            "distributedInfo" => {
                let job: serde_json::Value = stream.value()?;
                (origin.rank, origin.ranks) = (job["rank"].as_u64(), job["world_size"].as_u64());
            }
            _ => {
                self.is_amd |= key.starts_with("hip_") || key.starts_with("roc");
                stream.value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

fn read(input: &Input, feed: &mut Feed) -> Result<Rest> {
    let (file, mut trace) = (File::open(&input.path)?, Trace::new(nsys::RUNTIME, input, feed));
    let mut stream = Stream::new(text_of(file.try_clone()?)?);
    trace.origin.to_real_time = (-OFFSET).cast_unsigned();
    trace.origin.to_boot_time = trace.origin.to_real_time;
    feed.names.field_keys.extend(FIELDS.map(String::from));
    let (labels, names, devices) = Default::default();
    let mut reader = Reader { feed, trace, labels, names, events: 0, is_amd: false, devices };
    let read = stream.each(*b"{}", |stream| reader.member(stream, &file)).and_then(|()| {
        ensure!(stream.peek()?.is_none(), "more follows the trace");
        Ok(())
    });
    read.with_context(|| format!("at byte {} of the JSON", stream.offset()))?;
    let Reader { feed, mut trace, events, is_amd, devices, .. } = reader;
    ensure!(
        events > 0,
        "it is a Chrome trace with no operator, annotation or kernel of PyTorch's profiler"
    );
    let vendor = if is_amd { ROCM } else { nsys::RUNTIME };
    trace.runtime = feed.names.name(vendor);
    for device in devices {
        if let (Some(number), Some(name)) = (device["id"].as_u64(), device["name"].as_str()) {
            let units =
                device["numSms"].as_u64().map(|count| Value::Number(Number::Integer(count.into())));
            let properties =
                [("product_name", Some(Value::Text(name.into()))), ("multiprocessors", units)];
            let properties = properties
                .into_iter()
                .filter_map(|(key, value)| Some((key.into(), value?)))
                .collect();
            let host = trace.origin.host.clone();
            feed.names.add_agent(Agent { host, vendor: vendor.into(), number, properties });
        }
    }
    Ok(trace.finish(feed))
}
