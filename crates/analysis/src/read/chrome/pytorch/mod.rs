//! PyTorch's rules. Operators and annotations are ranges, and work names the runtime's call that launched it.

mod category;
mod collectives;
mod shapes;

use super::Taken;
use super::event::{Details, Event, OFFSET};
use crate::coverage::Anomaly;
use crate::event::{Agent, Class, Launch, Number, Origin, Value, Work};
use crate::feed::Feed;
use crate::names::{ELEMENT_TYPE, NameId};
use crate::read::rocprofv3::counter_column;
use crate::read::trace::{Allocated, NEVER, Name, Shape, Span, Trace, cached};
use crate::read::{Input, ROCM, nsys};
use crate::select::MODULE;
use category::Category;
use foldhash::HashMap;
use shapes::Operator;
use std::collections::BTreeSet;

const DOMAIN: &str = "pytorch";
/// The arguments that become a range's fields.
const FIELDS: [&str; 2] = ["Input Dims", "Input type"];

/// A whole trace, or one of several that were merged. Each has its own correlation ids.
struct Part {
    label: Option<Box<str>>,
    trace: Trace,
    names: HashMap<Box<[u8]>, (Name, Option<Operator>)>,
    devices: BTreeSet<u64>,
    /// Each kernel that has counters, with its counters' values by column.
    measured: Vec<(Work, Vec<(usize, f64)>)>,
    /// The correlation id of each call that launched a kernel, by its start.
    launches: Vec<(u64, u64)>,
}

#[derive(Default)]
pub(super) struct PyTorch {
    /// Whether the trace has shown that it is PyTorch's.
    pub(super) is_it: bool,
    pub(super) is_amd: bool,
    pub(super) devices: Vec<serde_json::Value>,
    /// What the runtime's category starts with, unless that is `cuda`.
    runtime: Option<String>,
    parts: Vec<Part>,
    /// Each name's id, and whether the name is of a call that launches one kernel.
    work_names: HashMap<Box<[u8]>, (NameId, bool)>,
    has_kernels: bool,
    events: u64,
}

impl Part {
    fn add_range(&mut self, event: &Event<'_>, text: &[u8], number: u64, feed: &mut Feed) -> Taken {
        let (start, trace) = (event.start_ns()?, &mut self.trace);
        let end = event.ns()?.map_or(NEVER, |ns| start.saturating_add(ns));
        let (name, operator) = cached(&mut self.names, &event.name.0, |name| {
            (trace.name(DOMAIN, name, feed), Operator::named(name))
        });
        let mut span = Span::new([start, end], name, Shape::Nested).numbered(number);
        span.is_forward = event.arguments.is_forward;
        let is_wanted = |key: &&str| feed.names.wants_field(key);
        if event.arguments.has_amounts && (operator.is_some() || FIELDS.iter().any(is_wanted)) {
            let details = Details::of(text);
            let given = FIELDS
                .into_iter()
                .filter(is_wanted)
                .filter_map(|key| Some((key, details.field(key)?)));
            let amounts = operator
                .and_then(|operator| operator.amounts(&details))
                .into_iter()
                .flat_map(|its| {
                    let [flops, bytes] =
                        [its.flops, its.bytes].map(|amount| Value::Number(Number::Integer(amount)));
                    [
                        ("flops", flops),
                        ("bytes", bytes),
                        (ELEMENT_TYPE, Value::Text(its.element_type.into())),
                    ]
                });
            span = span.with_fields(trace.fields(given.chain(amounts)));
        }
        trace.add_span((event.pid.number, event.thread), span);
        if event.name.0.starts_with(b"gloo:") && end != NEVER {
            trace.add_work(
                Some(event.pid.number),
                collectives::of_gloo(event, [start, end], feed),
                feed,
            );
        }
        Ok(())
    }

    /// `nn.Module: Linear_3` is the range `Linear`.
    fn add_module(
        &mut self,
        event: &Event<'_>,
        instance: &str,
        number: u64,
        feed: &mut Feed,
    ) -> Taken {
        let start = event.start_ns()?;
        let end = event.ns()?.map_or(NEVER, |ns| start.saturating_add(ns));
        let class = instance.rsplit_once('_').filter(|(_, index)| index.parse::<u64>().is_ok());
        let name = self.trace.name(DOMAIN, class.map_or(instance, |(class, _)| class), feed);
        feed.names.note_field(MODULE);
        let field = feed.names.wants_field(MODULE).then(|| (MODULE, Value::Text(instance.into())));
        let span =
            Span::new([start, end], name, Shape::Nested).with_fields(self.trace.fields(field));
        self.trace.add_span((event.pid.number, event.thread), span.numbered(number));
        Ok(())
    }

    fn add_memory(&mut self, event: &Event<'_>, details: &Details<'_>, feed: &Feed) -> Taken {
        // c10's `DeviceType`, as `torch.device` spells it.
        let kinds = [(0, "cpu"), (1, "cuda"), (6, "cuda"), (12, "xpu"), (13, "mps"), (19, "mtia")];
        let (kind, number) = (details.get::<u8>("Device Type"), details.get::<u64>("Device Id"));
        let kind =
            kinds.iter().find(|(known, _)| Some(*known) == kind).map_or("device", |(_, name)| name);
        if let Some(bytes) = details.get("Total Allocated") {
            let (thread, reserved) =
                ((event.pid.number, event.thread), details.get("Total Reserved"));
            let device = (kind, number.filter(|_| kind != "cpu"));
            self.trace.add_allocated(
                Allocated { thread, ns: event.start_ns()?, device, bytes, reserved },
                feed,
            );
        }
        Ok(())
    }

    /// The profiler measures the kernels in the order of their launches, and says no more of them.
    fn add_counters(&mut self) {
        self.launches.sort_unstable();
        self.measured.sort_by_key(|(work, _)| work.start_ns);
        let ids = self
            .launches
            .iter()
            .map(|&(_, id)| id)
            .filter(|_| self.launches.len() == self.measured.len());
        let ids = ids.chain(std::iter::repeat(0));
        for (((mut work, values), id), place) in self.measured.iter().cloned().zip(ids).zip(1..) {
            if work.correlation == 0 {
                (work.correlation, work.details[8]) = (id, place);
            }
            values
                .into_iter()
                .for_each(|(column, value)| self.trace.add_value(None, work, column, value));
        }
    }
}

impl PyTorch {
    #[inline]
    fn part(&mut self, event: &Event<'_>, input: &Input, feed: &mut Feed) -> &mut Part {
        let place =
            self.parts.iter().position(|part| part.label == event.pid.part).unwrap_or_else(|| {
                let (label, trace) =
                    (event.pid.part.clone(), Trace::new(nsys::RUNTIME, input, feed));
                let (names, devices, measured, launches) = Default::default();
                self.parts.push(Part { label, trace, names, devices, measured, launches });
                self.parts.len() - 1
            });
        &mut self.parts[place]
    }

    fn work(
        &mut self,
        event: &Event<'_>,
        class: Class,
        feed: &mut Feed,
    ) -> Result<(Work, bool), &'static str> {
        let (arguments, start_ns, ns) = (&event.arguments, event.start_ns()?, event.ns()?);
        let (name, launches) = cached(&mut self.work_names, &event.name.0, |name| {
            if class == Class::Call {
                let runtime = String::from_utf8_lossy(&event.category.0);
                let runtime = runtime
                    .split_once('_')
                    .map(|(maker, _)| maker)
                    .filter(|&maker| maker != "cuda");
                self.runtime =
                    runtime.map(|maker| maker.replace("xpu", "intel")).or(self.runtime.take());
                self.is_amd |= name.starts_with("hip");
            }
            (feed.names.name(name), name.contains("Launch") && name.contains("Kernel"))
        });
        let is_call = class == Class::Call;
        // A record that lost its timestamps has zeros.
        let is_lost = !is_call && (start_ns, ns) == (OFFSET.cast_unsigned(), Some(0));
        feed.coverage.count(Anomaly::ImpossibleTime, is_lost.into());
        let mut work = Work {
            class,
            name,
            launch: Launch { thread: if is_call { event.thread } else { 0 }, ..Launch::default() },
            start_ns,
            ns: ns.filter(|_| !is_lost),
            device: arguments.device.unwrap_or(event.pid.number.into()),
            queue: arguments.stream,
            correlation: arguments.correlation,
            bytes: arguments.bytes.filter(|_| !is_call),
            ..Work::default()
        };
        for (axis, (blocks, threads)) in arguments.grid.into_iter().zip(arguments.block).enumerate()
        {
            if class == Class::Kernel {
                (work.details[axis], work.details[3 + axis]) =
                    (u64::from(blocks) * u64::from(threads), threads.into());
            }
        }
        Ok((work, launches && is_call))
    }

    fn add_work(
        &mut self,
        (event, text): (&Event<'_>, &[u8]),
        class: Class,
        input: &Input,
        feed: &mut Feed,
    ) -> Taken {
        let (mut work, launches) = self.work(event, class, feed)?;
        if class == Class::Kernel && event.arguments.is_collective {
            collectives::describe(&mut work, &Details::of(text), feed);
        }
        self.has_kernels |= class == Class::Kernel;
        // Counters take the place of timed kernels, so only a trace without timed kernels needs its launches.
        let keeps_launch = launches && !self.has_kernels;
        let part = self.part(event, input, feed);
        part.launches.extend(keeps_launch.then_some((work.start_ns, work.correlation)));
        if work.is_launched() && part.devices.last() != Some(&work.device) {
            part.devices.insert(work.device);
        }
        part.trace.add_work((class == Class::Call).then_some(event.pid.number), work, feed);
        Ok(())
    }

    /// A stream that waits for an event does no work, so the wait is listed with the runtime's calls.
    fn add_mtia(&mut self, event: &Event<'_>, input: &Input, feed: &mut Feed) -> Taken {
        self.runtime = Some("mtia".into());
        match &*event.name.0 {
            b"dma_request" => self.add_work((event, &[]), Class::Copy, input, feed),
            name if name.starts_with(b"event_") => {
                self.add_work((event, &[]), Class::Scratch, input, feed)
            }
            _ => self.add_work((event, &[]), Class::Kernel, input, feed),
        }
    }

    fn add_measured(
        &mut self,
        event: &Event<'_>,
        details: &Details<'_>,
        input: &Input,
        feed: &mut Feed,
    ) -> Taken {
        let work = Work { ns: None, ..self.work(event, Class::Kernel, feed)?.0 };
        let part = self.part(event, input, feed);
        let mut names =
            Vec::from_iter(details.args.keys().map(|key| String::from_utf8_lossy(&key.0)));
        names.sort_unstable();
        let values = names.iter().filter(|name| name.contains("__")).filter_map(|name| {
            let value = details.get(name)?;
            Some((counter_column(&format!("cupti:{name}"), part.trace.origin.pass, feed), value))
        });
        let values = values.collect();
        part.measured.push((work, values));
        Ok(())
    }

    /// None if the event is not known to be PyTorch's.
    #[inline]
    pub(super) fn take(
        &mut self,
        event: &Event<'_>,
        text: &[u8],
        input: &Input,
        feed: &mut Feed,
    ) -> Option<Taken> {
        let known = Category::of(&event.category.0);
        let is_correlated = event.arguments.correlation != 0;
        self.is_it |= known.is_some_and(|(category, is_telling)| {
            is_telling
                || event.arguments.is_pytorchs
                || (is_correlated && matches!(category, Category::Work(_)))
        });
        self.is_it.then_some(())?;
        self.events += 1;
        let number = self.events;
        Some(match (known.map(|(category, _)| category), event.phase) {
            (Some(Category::Range), b'X') => {
                self.part(event, input, feed).add_range(event, text, number, feed)
            }
            // An MTIA device repeats the calls that wait for it.
            (Some(Category::Work(Class::Call)), b'X')
                if *event.category.0 == *b"mtia_runtime"
                    && event.arguments.device == Some(event.pid.number.into()) =>
            {
                Ok(())
            }
            (Some(Category::Work(class)), b'X') => self.add_work((event, text), class, input, feed),
            (Some(Category::Mtia), b'X') => self.add_mtia(event, input, feed),
            (Some(Category::Counters), b'X') => {
                self.add_measured(event, &Details::of(text), input, feed)
            }
            (Some(Category::PythonFrame), b'X') if feed.names.tree.naming.has_modules => {
                event.name.0.strip_prefix(b"nn.Module: ").map_or(Ok(()), |instance| {
                    self.part(event, input, feed).add_module(
                        event,
                        &String::from_utf8_lossy(instance),
                        number,
                        feed,
                    )
                })
            }
            (Some(Category::Flow), b's' | b'f') => event.start_ns().map(|ns| {
                let (id, at) = (
                    event.id.and_then(|id| id.get().parse().ok()),
                    ((event.pid.number, event.thread), ns),
                );
                let flows = &mut self.part(event, input, feed).trace.flows;
                id.into_iter().for_each(|id| {
                    flows.entry(id).or_default()[usize::from(event.phase == b'f')] = Some(at)
                });
            }),
            (Some(Category::Instant | Category::Ignored), b'i')
                if *event.name.0 == *b"[memory]" =>
            {
                self.part(event, input, feed).add_memory(event, &Details::of(text), feed)
            }
            (Some(Category::Ignored), b'X') if event.category.0.is_empty() => {
                (feed.coverage.count(Anomaly::UnknownEvent, 1), Ok(())).1
            }
            (Some(Category::Ignored | Category::PythonFrame | Category::Instant), _) => Ok(()),
            _ => (feed.coverage.count(Anomaly::UnknownEvent, 1), Ok(())).1,
        })
    }

    fn vendor(&self) -> &str {
        let name =
            self.devices.first().and_then(|device| device["name"].as_str()).unwrap_or_default();
        match self.runtime.as_deref() {
            Some(maker) => maker,
            None if self.is_amd || name.starts_with("AMD") => ROCM,
            None if name.starts_with("Intel") => "intel",
            None => nsys::RUNTIME,
        }
    }

    /// On AMD, work has the number of its HSA agent, which the trace's list of devices does not go by.
    fn add_agents(&self, part: &Part, feed: &mut Feed) {
        let listed =
            Vec::from_iter(self.devices.iter().filter_map(|its| Some((its["id"].as_u64()?, its))));
        let alike = self
            .devices
            .first()
            .filter(|first| self.devices.iter().all(|its| its["name"] == first["name"]));
        let unlisted =
            part.devices.iter().filter(|number| listed.iter().all(|(its, _)| its != *number));
        for (number, device) in
            listed.iter().copied().chain(unlisted.filter_map(|&number| Some((number, alike?))))
        {
            let name = device["name"].as_str().map(|name| Value::Text(name.into()));
            let units =
                device["numSms"].as_u64().map(|count| Value::Number(Number::Integer(count.into())));
            let properties = [("product_name", name), ("multiprocessors", units)];
            let properties =
                properties.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
            let (host, vendor) = (part.trace.origin.host.clone(), self.vendor().into());
            feed.names.add_agent(Agent { host, vendor, number, properties: properties.collect() });
        }
    }

    /// `earlier` events came before the trace showed that it is PyTorch's.
    pub(super) fn finish(
        mut self,
        origin: &Origin,
        earlier: u64,
        feed: &mut Feed,
    ) -> Vec<(Option<Box<str>>, Trace)> {
        feed.coverage.count(Anomaly::UnknownEvent, earlier);
        FIELDS.into_iter().for_each(|key| feed.names.note_field(key));
        let mut parts = std::mem::take(&mut self.parts);
        for part in &mut parts {
            let trace = &mut part.trace;
            (trace.origin, trace.runtime) = (origin.clone(), feed.names.name(self.vendor()));
            (trace.has_streams, trace.rounding_ns) = (true, super::ROUNDING_NS);
            if let Some(label) = &part.label {
                trace.origin.rank = label.strip_prefix("TP").and_then(|rank| rank.parse().ok());
                trace.origin.host = if trace.origin.rank.is_some() {
                    origin.host.clone()
                } else {
                    label.to_string()
                };
            }
            if !self.has_kernels
                && !trace.is_empty()
                && (!self.devices.is_empty() || !part.launches.is_empty())
                && part.measured.is_empty()
            {
                feed.coverage.untraced.insert("the trace's GPU".into());
            }
            part.add_counters();
            self.add_agents(part, feed);
        }
        parts.into_iter().map(|part| (part.label, part.trace)).collect()
    }
}
