//! A timeline for Perfetto, on `CLOCK_REALTIME` so that machines line up.
//!
//! Slices come as they end and have to go out as they begin, so a process's slices are held until its end.

mod output;
mod proto;

use super::{Exported, Timeline};
use crate::event::{Class, Moment, Number, Origin, Value, Work};
use crate::names::{Fields, Kind, NameId, Names, NodeId};
use crate::write::Draft;
use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use output::{NEVER, Output, Slice};
use prost::Message;
use proto::{Annotation, Packet, Track, TrackEvent};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Thread(u32),
    Started,
    /// By device and queue.
    Queue(u64, u64),
    /// By the library that timed them, and its device.
    OwnKernels(NameId, u64),
    Copies(u64),
    Scratch(u64),
}

#[derive(Default)]
struct Held {
    slices: BTreeMap<Place, Vec<Slice>>,
    bytes: Vec<u8>,
}

pub(super) struct Writer {
    draft: Draft,
    output: Output,
    held: HashMap<usize, Held>,
    /// The id of each text, which serves as a name and as a category.
    texts: HashMap<String, u64>,
    kernels: HashMap<u32, u64>,
    counters: HashMap<String, u64>,
    pids: HashSet<u32>,
}

fn annotation(name: &str, value: &Value) -> Annotation {
    let blank = Annotation { name: Some(name.into()), ..Annotation::default() };
    match *value {
        Value::Bool(flag) => Annotation { flag: Some(flag), ..blank },
        Value::Number(Number::Integer(small)) if i64::try_from(small).is_ok() => {
            Annotation { integer: Some(small as i64), ..blank }
        }
        Value::Number(number) => Annotation { real: Some(number.to_f64()), ..blank },
        Value::Text(ref text) => Annotation { text: Some(text.clone()), ..blank },
    }
}

fn integer(name: &str, number: impl Into<i128>) -> Annotation {
    annotation(name, &Value::Number(Number::Integer(number.into())))
}

impl Writer {
    pub(super) fn new(path: &Path) -> Result<Self> {
        let (draft, file) = Draft::create(path)?;
        let (held, texts, kernels, counters, pids) = Default::default();
        Ok(Self {
            output: Output::new(file).with_context(|| draft.cannot_write())?,
            draft,
            held,
            texts,
            kernels,
            counters,
            pids,
        })
    }

    fn text(&mut self, text: &str) -> io::Result<u64> {
        if let Some(&id) = self.texts.get(text) {
            return Ok(id);
        }
        let id = self.texts.len() as u64 + 1;
        self.texts.insert(text.into(), id);
        let [categories, names] =
            [(); 2].map(|()| vec![proto::Name { id, text: Some(text.into()) }]);
        let interned = Some(proto::Interned { categories, names });
        self.output
            .packet(Packet { interned, flags: proto::NEEDS_STATE, ..Packet::default() })
            .map(|()| id)
    }

    /// `ns` is None for an instant.
    fn hold(
        &mut self,
        origin: &Origin,
        place: Place,
        (start, ns): (u64, Option<u64>),
        rest: TrackEvent,
    ) {
        let (held, start) =
            (self.held.entry(origin.number).or_default(), start.wrapping_add(origin.to_real_time));
        let (end, first) =
            (ns.and_then(|ns| start.saturating_add(ns).try_into().ok()), held.bytes.len());
        rest.encode_raw(&mut held.bytes);
        held.slices.entry(place).or_default().push(Slice {
            start,
            end,
            rest: first..held.bytes.len(),
        });
    }

    fn range(&mut self, names: &Names, node: NodeId, fields: &Fields) -> io::Result<TrackEvent> {
        let label = names.tree.label_of(node);
        let annotations =
            names.all_fields(fields).iter().map(|(key, value)| annotation(key, value)).collect();
        Ok(TrackEvent {
            name: self.text(&label.name)?,
            category: Some(self.text(&label.domain)?),
            annotations,
            ..TrackEvent::default()
        })
    }

    fn work(&mut self, names: &Names, origin: &Origin, work: &Work) -> io::Result<()> {
        // gloo's operator is a range too.
        let is_range = work.class == Class::Exchange && !names.is_mpi(work);
        let Some(ns) = work.ns.filter(|_| !is_range) else { return Ok(()) };
        let name = match self.kernels.get(&work.name) {
            Some(&known) => known,
            None => self.text(&names.demangled(work.name))?,
        };
        self.kernels.insert(work.name, name);
        let kind = names.kind_of(work);
        let mut event =
            TrackEvent { name, category: Some(self.text(kind)?), ..TrackEvent::default() };
        let place = match work.class {
            Class::Kernel | Class::Memory => Place::Queue(work.device, work.queue),
            Class::OwnKernel => Place::OwnKernels(work.runtime, work.device),
            Class::Copy => Place::Copies(work.device),
            Class::Scratch => Place::Scratch(work.device),
            Class::Call | Class::Wait | Class::Exchange => Place::Thread(work.launch.thread),
        };
        event
            .annotations
            .extend(work.bytes.filter(|&bytes| bytes > 0).map(|bytes| integer("bytes", bytes)));
        if work.class == Class::Kernel && work.details[0] > 0 {
            let sizes = work
                .details
                .as_chunks::<3>()
                .0
                .iter()
                .map(|[x, y, z]| Value::Text(format!("{x}×{y}×{z}")));
            event.annotations.extend(
                ["threads", "block"]
                    .into_iter()
                    .zip(sizes)
                    .map(|(name, size)| annotation(name, &size)),
            );
        }
        if let Some(launched) = work.launch.ns.filter(|_| work.is_launched()) {
            let (flow, id) = (Some(self.output.id()), self.text("launch")?);
            event.ending_flow = flow;
            let launch = TrackEvent { name: id, category: Some(id), flow, ..TrackEvent::default() };
            self.hold(origin, Place::Thread(work.launch.thread), (launched, None), launch);
        }
        self.hold(origin, place, (work.start_ns, Some(ns)), event);
        Ok(())
    }

    fn sample(
        &mut self,
        names: &Names,
        (column, device): (usize, String),
        ns: u64,
        value: f64,
    ) -> io::Result<()> {
        let Some((key, column)) = names.columns.get_index(column) else { return Ok(()) };
        let per_second = if column.kind == Kind::Gauge { "" } else { "/s" };
        let (name, unit) = (
            format!("{}{per_second} ({device})", key.name),
            format!("{}{per_second}", column.unit),
        );
        let track = match self.counters.get(&name) {
            Some(&known) => known,
            None => self.output.track(Track {
                name: name.clone(),
                counter: Some(proto::Counter { unit }),
                ..Track::default()
            })?,
        };
        self.counters.insert(name, track);
        self.output.event(
            ns,
            TrackEvent { kind: proto::COUNTER, track, value: Some(value), ..TrackEvent::default() },
            &[],
        )
    }

    fn end(&mut self, names: &Names, origin: &Origin) -> io::Result<()> {
        let Held { slices, bytes } = self.held.remove(&origin.number).unwrap_or_default();
        // Machines have pids in common, and no real pid is this high.
        let own = origin.pid.unwrap_or(0);
        let pid = if self.pids.insert(own) { own } else { (1 << 23) + origin.number as u32 };
        let rank = origin.rank.map(|rank| format!("rank {rank}")).unwrap_or_default();
        let name =
            [&*origin.program, &rank, &origin.host].into_iter().filter(|part| !part.is_empty());
        let name = Vec::from_iter(name).join(", ");
        let parent = self
            .output
            .track(Track { process: Some(proto::Process { pid, name }), ..Track::default() })?;
        for (place, slices) in slices {
            let name = match place {
                Place::Thread(tid) => format!("overlapping on thread {tid}"),
                Place::Started => "start/stop ranges".into(),
                Place::Queue(device, queue) => format!("GPU {device}, queue {queue}"),
                Place::OwnKernels(library, device) => {
                    format!("GPU {device}, timed by {}", names.work[library as usize])
                }
                Place::Copies(device) => format!("GPU {device}, copies"),
                Place::Scratch(device) => format!("GPU {device}, scratch memory"),
            };
            let lane = |number| match (place, number) {
                (Place::Thread(tid @ 1..), 0) => {
                    Track { thread: Some(proto::Thread { pid, tid }), ..Track::default() }
                }
                _ => Track { name: name.clone(), parent, ..Track::default() },
            };
            self.output.slices(slices, &bytes, matches!(place, Place::Thread(_)), lane)?;
        }
        Ok(())
    }

    fn add(&mut self, names: &Names, origin: &Origin, event: Exported<'_>) -> io::Result<()> {
        match event {
            Exported::Call(node, call) => {
                let mut range = self.range(names, node, call.fields)?;
                range
                    .annotations
                    .extend(names.exact_counters(call).map(|(name, total)| integer(name, total)));
                let place =
                    if call.is_started { Place::Started } else { Place::Thread(call.start.0) };
                self.hold(origin, place, (call.start.1, Some(call.total_ns)), range);
            }
            Exported::Open(Moment { node, thread, ns, fields })
            | Exported::Mark(Moment { node, thread, ns, fields }) => {
                let (range, length) = (
                    self.range(names, node, fields)?,
                    matches!(event, Exported::Open(_)).then_some(NEVER),
                );
                self.hold(origin, Place::Thread(thread), (ns, length), range);
            }
            Exported::Work(work) => self.work(names, origin, work)?,
            Exported::Sample { column, device, ns, value } => {
                self.sample(
                    names,
                    (column, format!("{device} on {}", origin.host)),
                    ns.wrapping_add(origin.to_real_time),
                    value,
                )?;
            }
            Exported::Values { .. } | Exported::Idle { .. } => {}
            Exported::End => self.end(names, origin)?,
        }
        Ok(())
    }
}

impl Timeline for Writer {
    fn take(&mut self, names: &Names, origin: &Origin, event: Exported<'_>) -> Result<()> {
        if origin.pass > 0 {
            return Ok(());
        }
        self.add(names, origin, event).with_context(|| self.draft.cannot_write())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.draft.finish(self.output.file.flush())
    }
}
