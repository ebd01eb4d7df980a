//! Chrome's trace format, as an object or a bare array. A trace of PyTorch's profiler is a Chrome trace with rules of its own.
//!
//! Of the members around the events, only the rank, the clock, the host and the devices' names are read.

mod event;
mod plain;
mod pytorch;

use super::json::{self, CUT_SHORT, Stream, Unread};
use super::trace::Trace;
use super::{Input, Rest};
use crate::coverage::Anomaly;
use crate::event::Origin;
use crate::feed::Feed;
use anyhow::{Context, Result, bail, ensure};
use event::{Details, Event, OFFSET, Pid};
use plain::Plain;
use pytorch::PyTorch;
use rangemark_vocabulary::is_autograd_thread;
use regex_lite::{Captures, Regex};
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

/// With more unreadable events than this, and more unreadable than readable events, the file is refused.
const MANY_UNREADABLE: u64 = 1000;
/// A start and a duration may each be rounded to a microsecond.
const ROUNDING_NS: u64 = 1000;
const UNREADABLE_WORK: &str = "some events of the trace could not be read";

pub(super) struct Chrome;

impl super::Reader for Chrome {
    fn name(&self) -> &'static str {
        "a trace of PyTorch or in Chrome's format"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &json::EXTENSIONS
    }

    fn sniff(&self, path: &Path, _: &[u8]) -> Result<bool> {
        let start = json::start_of(path)?;
        let has = |key| json::has_key(&start, key);
        Ok((start.starts_with('{') && (has("traceEvents") || has("deviceProperties")))
            || (start.starts_with('[') && has("ph")))
    }

    fn near_miss(&self, path: &Path, _: &[u8]) -> Option<&'static str> {
        let is_json = json::start_of(path).ok()?.starts_with(['{', '[']);
        is_json.then_some("it is JSON, but no trace: it has no traceEvents, and is not rocprofv3's")
    }

    /// SGLang writes `merged-ID.trace.json.gz` beside `ID-TP-0.trace.json.gz`, and JAX a copy for Perfetto.
    fn repeats(&self, name: &str, sibling: &str) -> bool {
        let merged = sibling.strip_prefix("merged-").and_then(|rest| rest.split_once(".trace."));
        merged
            .is_some_and(|(id, _)| name.strip_prefix(id).is_some_and(|rest| rest.starts_with('-')))
            || (name == "perfetto_trace.json.gz" && sibling.ends_with(".trace.json.gz"))
    }

    fn read(&self, files: &[Input], feed: &mut Feed) -> Result<Rest> {
        let mut stream = Stream::open(&files[0].path)?;
        let mut reader = Reader::new(&files[0], feed);
        reader.all(&mut stream).with_context(|| stream.place())?;
        reader.finish()
    }
}

/// What an event came to.
type Taken = Result<(), &'static str>;

struct Reader<'a> {
    input: &'a Input,
    feed: &'a mut Feed,
    /// What all the trace's processes have in common.
    origin: Origin,
    /// Events go here until an event shows that the trace is PyTorch's.
    plain: Plain,
    pytorch: PyTorch,
    programs: Vec<(Pid, String)>,
    autograd_threads: Vec<(Pid, u32)>,
    events: u64,
    /// How many events could not be read, other than Python's frames, and why the first could not.
    unreadable: (u64, Option<String>),
}

impl<'a> Reader<'a> {
    fn new(input: &'a Input, feed: &'a mut Feed) -> Self {
        let trace = Trace::new("", input, feed);
        let offset = (-OFFSET).cast_unsigned();
        Self {
            origin: Origin { to_real_time: offset, to_boot_time: offset, ..trace.origin.clone() },
            plain: Plain::new(trace),
            pytorch: PyTorch::default(),
            programs: Vec::new(),
            autograd_threads: Vec::new(),
            events: 0,
            unreadable: (0, None),
            input,
            feed,
        }
    }

    #[inline]
    fn take(&mut self, event: &Event<'_>, text: &[u8]) -> Taken {
        if event.phase == b'M' {
            let name = Details::of(text).get::<String>("name").unwrap_or_default();
            match &*event.name.0 {
                b"process_name" => self.programs.push((event.pid.clone(), name)),
                // The profiler writes `thread 4242 (NAME)`.
                b"thread_name" if name.split('(').any(is_autograd_thread) => {
                    self.autograd_threads.push((event.pid.clone(), event.thread))
                }
                _ => {}
            }
            return Ok(());
        }
        match self.pytorch.take(event, text, self.input, self.feed) {
            None => self.plain.take(event, text, self.feed),
            Some(taken) => taken,
        }
    }

    /// Python's `json` writes NaN and the infinities as bare words.
    #[cold]
    fn take_mended(&mut self, text: &[u8]) -> bool {
        static WORD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"("(?:[^"\\]|\\.)*")|NaN|-?Infinity"#).expect("it is a pattern")
        });
        let text = String::from_utf8_lossy(text);
        if !text.contains("NaN") && !text.contains("Infinity") {
            return false;
        }
        let mended = WORD.replace_all(&text, |found: &Captures<'_>| {
            found.get(1).map_or("null", |string| string.as_str()).to_owned()
        });
        serde_json::from_str(&mended)
            .is_ok_and(|event| self.take(&event, mended.as_bytes()).is_ok())
    }

    #[cold]
    fn leave_out(&mut self, text: &[u8], offset: u64, cause: &str) -> Result<()> {
        self.feed.coverage.count(Anomaly::UnreadableEvent, 1);
        let (text, (count, first)) = (String::from_utf8_lossy(text), &mut self.unreadable);
        if text.contains("\"python_function\"") {
            return Ok(());
        } else if self.pytorch.is_it
            && !text.contains("\"cpu_op\"")
            && !text.contains("_annotation\"")
        {
            self.feed.coverage.gaps.insert(UNREADABLE_WORK.into());
        }
        *count += 1;
        let first = first.get_or_insert_with(|| format!("the first is at byte {offset}: {cause}"));
        ensure!(
            *count <= MANY_UNREADABLE.max(self.events / 2),
            "most events cannot be read; {first}"
        );
        Ok(())
    }

    /// Takes an event and gives its length. None if more has to be read first. A bare array may stop anywhere, as its writer did.
    #[inline]
    fn event(&mut self, unread: Unread<'_>, is_bare: bool) -> Result<Option<((), usize)>> {
        let (length, cause) = match unread.parse::<Event<'_>>() {
            Ok(None) => return Ok(None),
            Ok(Some((event, length))) => match self.take(&event, &unread.bytes[..length]) {
                Ok(()) => return Ok(Some(((), length))),
                Err(cause) => (length, cause.into()),
            },
            Err(error) if error.to_string() == CUT_SHORT && is_bare => {
                (unread.bytes.len(), CUT_SHORT.into())
            }
            Err(error) => match end_of_broken(unread.bytes) {
                Some(length) if self.take_mended(&unread.bytes[..length]) => {
                    return Ok(Some(((), length)));
                }
                Some(length) => (length, error.to_string()),
                None if !unread.is_all && unread.bytes.len() < 1 << 20 => return Ok(None),
                None => return Err(error),
            },
        };
        self.leave_out(&unread.bytes[..length], unread.offset, &cause).map(|()| Some(((), length)))
    }

    fn events(&mut self, stream: &mut Stream<impl Read>, is_bare: bool) -> Result<()> {
        let read_before = self.feed.progress.done();
        stream.each(*b"[]", is_bare, |stream| {
            self.events += 1;
            if self.events.is_multiple_of(8192) {
                self.feed.progress.reach(read_before + stream.file_offset()?);
            }
            stream.with(|unread| self.event(unread, is_bare))
        })
    }

    fn member(&mut self, key: &str, stream: &mut Stream<impl Read>) -> Result<()> {
        let origin = &mut self.origin;
        match key {
            "traceEvents" => self.events(stream, false)?,
            "deviceProperties" => {
                (self.pytorch.devices, self.pytorch.is_it) = (stream.value()?, true)
            }
            "host_name" => origin.host = stream.value()?,
            "baseTimeNanoseconds" => {
                origin.to_real_time = origin.to_real_time.wrapping_add(stream.value()?)
            }
            "distributedInfo" => {
                let job: serde_json::Value = stream.value()?;
                (origin.rank, origin.ranks) = (job["rank"].as_u64(), job["world_size"].as_u64());
            }
            _ => {
                self.pytorch.is_amd |= key.starts_with("hip_") || key.starts_with("roc");
                stream.skip()?;
            }
        }
        Ok(())
    }

    fn all(&mut self, stream: &mut Stream<impl Read>) -> Result<()> {
        match stream.peek()? {
            Some(b'[') => self.events(stream, true)?,
            _ => stream.members(|key, stream| self.member(key, stream))?,
        }
        stream.end()
    }

    fn finish(self) -> Result<Rest> {
        let Self { feed, plain, pytorch, programs, autograd_threads, origin, .. } = self;
        let mut traces = match pytorch.is_it {
            true => pytorch.finish(&origin, plain.count(), feed),
            false => vec![(None, plain.finish(&origin, feed))],
        };
        traces.retain(|(_, trace)| !trace.is_empty());
        if let (true, Some(first)) = (traces.is_empty(), self.unreadable.1) {
            bail!("no event can be read; {first}");
        }
        feed.coverage.count(Anomaly::EmptyTrace, traces.is_empty().into());
        let finish = |(part, mut trace): (Option<Box<str>>, Trace)| {
            let programs = programs.iter().filter(|(pid, _)| pid.part == part);
            trace.programs.extend(programs.map(|(pid, name)| (pid.number, name.clone())));
            let threads = autograd_threads.iter().filter(|(pid, _)| pid.part == part);
            trace.autograd_threads.extend(threads.map(|(pid, thread)| (pid.number, *thread)));
            trace.finish(feed)
        };
        Ok(super::one_after_another(traces.into_iter().map(finish).collect()))
    }
}

/// The length of an event that is not valid JSON, as where PyTorch did not escape a name. It ends at
/// the first brace that another event, or the end of the list, follows.
fn end_of_broken(bytes: &[u8]) -> Option<usize> {
    fn after<'a>(bytes: &'a [u8], tokens: &[&str]) -> Option<&'a [u8]> {
        tokens
            .iter()
            .try_fold(bytes, |rest, token| rest.trim_ascii_start().strip_prefix(token.as_bytes()))
    }
    const FIRST_KEYS: [&str; 6] =
        ["\"ph\"", "\"name\"", "\"cat\"", "\"args\"", "\"pid\"", "\"ts\""];
    let is_end = |rest: &[u8]| {
        FIRST_KEYS.iter().any(|key| after(rest, &[",", "{", key, ":"]).is_some())
            || after(rest, &["]", ",", "\""]).is_some()
            || [&["]", "}"][..], &["]"]]
                .iter()
                .any(|end| after(rest, end).is_some_and(|rest| rest.trim_ascii().is_empty()))
    };
    (1..=bytes.len()).find(|&end| bytes[end - 1] == b'}' && is_end(&bytes[end..]))
}
