//! What `RANGEMARK_COUNTERS` asks of each backend.

use super::{Backend, Counter, Kind, Registry};
use crate::recorder::Declaration;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use rangemark_format::{MAX_COUNTERS, counter};
use rangemark_sys::text::Shown;
use rangemark_sys::{env, message};

const TOO_LATE: &str =
    "not collected: only counters of a thread, such as cpu:time, can start in a running process";

/// One item of the list.
pub(crate) struct Chosen {
    /// The counter's name, with the backend's name.
    pub(crate) name: String,
    /// The counter, or why it is not collected, which the report is to say.
    pub(crate) counter: Result<Counter, String>,
}

/// The counters that one backend reads together.
pub(crate) struct Group {
    pub(crate) backend: &'static dyn Backend,
    pub(crate) counters: Vec<Counter>,
    /// The counters' names, with the backend's name.
    pub(crate) names: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Selection {
    /// Each counter once, with the counters of one backend together.
    pub(crate) chosen: Vec<Chosen>,
    pub(crate) at_edges: Vec<Group>,
    pub(crate) sampled: Vec<Group>,
    pub(crate) per_launch: Vec<Group>,
    /// Whether GPU work is asked for: by `RANGEMARK_GPU`, or by a counter that is measured for each kernel.
    pub(crate) wants_gpu: bool,
}

impl Selection {
    /// Parses the list. Also gives what is wrong with the list, or with the plug-ins.
    fn of(list: &[u8], is_late: bool) -> (Self, Vec<String>) {
        let mut selection = Self::default();
        let written: Vec<_> =
            env::items(list).map(|item| Shown(&item[..item.len().min(256)]).to_string()).collect();
        let registry = Registry::shared();
        let mut problem = None;
        let mut by_backend: Vec<(&dyn Backend, Vec<Counter>)> = Vec::new();
        let mut unknown: Vec<Chosen> = Vec::new();
        for name in written {
            // Looking a counter up may load the vendor's library.
            let found = if is_late && registry.is_of_vendor(&name) {
                Err(TOO_LATE.into())
            } else {
                registry.find(&name)
            };
            let in_time = |found: (_, Counter)| {
                if is_late && found.1.kind != Kind::Thread {
                    Err(TOO_LATE.into())
                } else {
                    Ok(found)
                }
            };
            match found.and_then(in_time) {
                Ok((backend, counter)) => {
                    match by_backend.iter_mut().find(|(other, _)| other.name() == backend.name()) {
                        Some((_, others)) if others.iter().any(|c| c.name == counter.name) => {}
                        Some((_, others)) => others.push(counter),
                        None => by_backend.push((backend, vec![counter])),
                    }
                }
                Err(_) if unknown.iter().any(|other| other.name == name) => {}
                Err(reason) => {
                    // The counter likely belongs to a plug-in whose failure has been reported already.
                    let cause = registry.problems.first();
                    let reason = match cause.filter(|_| registry.backend_of(&name).is_none()) {
                        Some(cause) => format!("not collected: {cause}"),
                        None => {
                            problem.get_or_insert(format!(
                                "RANGEMARK_COUNTERS has \"{name}\": {reason}"
                            ));
                            reason
                        }
                    };
                    unknown.push(Chosen { name, counter: Err(reason) });
                }
            }
        }
        for (backend, counters) in by_backend {
            selection.add(backend, counters, &mut problem);
        }
        selection.chosen.extend(unknown);
        (selection, registry.problems.iter().cloned().chain(problem).collect())
    }

    pub(crate) fn from_environment() -> Self {
        let list = env::value(c"RANGEMARK_COUNTERS").unwrap_or_default();
        let (mut selection, mut problems) = Self::of(&list, false);
        let gpu = env::value(c"RANGEMARK_GPU").unwrap_or_default();
        let wants_gpu = env::parse_switch(&gpu).unwrap_or_else(|| {
            let problem =
                format!("RANGEMARK_GPU=\"{}\" is not a switch value; use 1 or 0", Shown(&gpu));
            problems.extend(problems.is_empty().then_some(problem));
            false
        });
        selection.wants_gpu = wants_gpu || !selection.per_launch.is_empty();

        // Threads that race to set the collector up all get here.
        static HAS_SPOKEN: AtomicBool = AtomicBool::new(false);
        if !HAS_SPOKEN.swap(true, Relaxed) {
            problems.iter().for_each(|problem| message::say(format_args!("{problem}")));
        }
        selection
    }

    /// Prints nothing on the host's stderr; the recording has each reason.
    pub(crate) fn for_window(list: &[u8]) -> Self {
        Self::of(list, true).0
    }

    /// Takes those of a backend's counters that fit in one pass.
    fn add(
        &mut self,
        backend: &'static dyn Backend,
        counters: Vec<Counter>,
        problem: &mut Option<String>,
    ) {
        let passes = backend.plan(&counters);
        for (index, counter) in counters.into_iter().enumerate() {
            let name = format!("{}:{}", backend.name(), counter.name);
            let is_at_edges = counter.kind == Kind::Thread;
            let mut refuse = |why: String| {
                problem.get_or_insert(format!("{name} is left out: {why}"));
                Err(format!("not collected: {why}"))
            };
            let counter = match &passes {
                Err(reason) => Err(reason.clone()),
                Ok(passes) if passes[index] > 0 => {
                    refuse("it needs another pass; use `rangemark run --replay`".into())
                }
                Ok(_) if is_at_edges && self.edge_names().count() == MAX_COUNTERS => {
                    refuse(format!("at most {MAX_COUNTERS} counters are read at range edges"))
                }
                Ok(_) => Ok(counter),
            };
            if let Ok(counter) = &counter {
                let groups = match counter.kind {
                    Kind::Thread => &mut self.at_edges,
                    Kind::Cumulative | Kind::Gauge => &mut self.sampled,
                    Kind::Launch => &mut self.per_launch,
                };
                if groups.last().is_none_or(|group| group.backend.name() != backend.name()) {
                    groups.push(Group { backend, counters: Vec::new(), names: Vec::new() });
                }
                if let Some(group) = groups.last_mut() {
                    group.counters.push(counter.clone());
                    group.names.push(name.clone());
                }
            }
            self.chosen.push(Chosen { name, counter });
        }
    }

    /// Every counter that was asked for, as a recording declares it.
    pub(crate) fn declarations(&self) -> Vec<Declaration> {
        let declare = |Chosen { name, counter }: &Chosen| {
            let (unit, kind, reason) = match counter {
                Ok(Counter { unit, kind, .. }) => {
                    let kind = match kind {
                        Kind::Thread => counter::THREAD,
                        Kind::Cumulative => counter::CUMULATIVE,
                        Kind::Gauge => counter::GAUGE,
                        Kind::Launch => counter::LAUNCH_SUM,
                    };
                    (&**unit, kind, "")
                }
                Err(reason) => ("", counter::UNAVAILABLE, &**reason),
            };
            Declaration { name: name.clone(), unit: unit.into(), kind, reason: reason.into() }
        };
        self.chosen.iter().map(declare).collect()
    }

    /// The counters that are read at range edges, in the order of their values.
    pub(crate) fn edge_names(&self) -> impl Iterator<Item = &String> {
        self.at_edges.iter().flat_map(|group| &group.names)
    }
}
