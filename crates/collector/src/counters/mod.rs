//! Sources of counters, behind one trait: the built-in ones, the vendors', and plug-ins.
//!
//! A backend has a catalogue, and offers any of pass planning, reads at range edges, periodic
//! samples, and values for each kernel. An error is a sentence for the report that starts with its kind: `denied`,
//! `unsupported` or `not collected`.

mod cpu;
mod forecast;
mod meter;
mod plugin;
mod registry;
mod selection;
mod system;

pub(crate) use cpu::page::leave_parents_pages;
pub(crate) use meter::Meter;
pub use registry::{Registry, register};
pub(crate) use selection::{Group, Selection};

use core::fmt::Display;
use std::borrow::Cow;

/// How a counter is obtained.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A count of the calling thread, read at range edges.
    Thread,
    /// A count of a whole device, sampled.
    Cumulative,
    /// A level of a whole device, sampled. Its value is the bits of an `f64`.
    Gauge,
    /// Measured for each kernel.
    Launch,
}

/// One entry of a backend's catalogue.
#[derive(Clone, Debug)]
pub struct Counter {
    /// Its place in the catalogue.
    pub index: u32,
    /// Without the backend's name.
    pub name: Cow<'static, str>,
    /// What it has in common with others, such as a block of the hardware.
    pub group: Cow<'static, str>,
    /// One sentence.
    pub description: Cow<'static, str>,
    /// Such as `ns`, `B` or `mJ`; empty for a plain count.
    pub unit: Cow<'static, str>,
    /// How it is obtained.
    pub kind: Kind,
    /// The value that a count reads as 0 again, or 0 if it never does.
    pub wraps_at: u64,
}

impl Counter {
    /// Numbers the rows of a table of names, groups, units and descriptions.
    pub fn numbered(rows: impl IntoIterator<Item = (Kind, [&'static str; 4])>) -> Vec<Self> {
        let counter = |((kind, texts), index): ((Kind, [&'static str; 4]), u32)| {
            let [name, group, unit, description] = texts.map(Cow::Borrowed);
            Self { index, name, group, description, unit, kind, wraps_at: 0 }
        };
        rows.into_iter().zip(0..).map(counter).collect()
    }
}

/// Takes a counter's place in the list that a reader was opened with, and its value or why it has
/// none from now on.
pub type Give<'a> = &'a mut dyn FnMut(usize, Result<u64, &dyn Display>);

/// How a thread's counter moves while the thread stays on its processor.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// Only reading it tells.
    Unknown,
    /// With the clock, in nanoseconds.
    Clock,
    /// Not at all.
    Still,
    /// With each page fault.
    Faults,
}

/// Counters that have been configured.
pub trait Reader: Send {
    /// Reads every counter. A thread's reader does so without the heap. A device's may leave some out.
    fn read(&mut self, give: Give<'_>);

    /// The pace of the counter at this place.
    fn pace(&self, _: usize) -> Pace {
        Pace::Unknown
    }

    /// Reads the counters whose pace is unknown.
    fn read_unpaced(&mut self, give: Give<'_>) {
        self.read(give);
    }
}

/// Something that is sampled.
pub struct Device {
    /// A name that every process on the machine uses, so that what they share is counted once.
    pub name: String,
    /// The places of the counters that it has, each with the value at which it wraps here.
    pub counters: Vec<(usize, u64)>,
    /// Takes one sample.
    pub reader: Box<dyn Reader>,
}

impl Device {
    /// A device that has all of `counters`.
    pub fn with_all(name: String, counters: &[Counter], reader: Box<dyn Reader>) -> Self {
        let counters = counters.iter().map(|counter| counter.wraps_at).enumerate().collect();
        Self { name, counters, reader }
    }
}

/// A source of counters.
pub trait Backend: Send + Sync {
    /// What stands before the colon in its counters' names.
    fn name(&self) -> &str;

    /// Its catalogue.
    fn counters(&self) -> Vec<Counter>;

    /// For a backend whose catalogue depends on the device: one counter, or why there is none.
    fn look_up(&self, _name: &str) -> Option<Result<Counter, String>> {
        None
    }

    /// How often each kernel has to run for the counters of one pass.
    fn kernel_runs(&self, _: &[Counter]) -> usize {
        1
    }

    /// For each counter, the pass that collects it, from 0.
    fn plan(&self, counters: &[Counter]) -> Result<Vec<u32>, String> {
        Ok(vec![0; counters.len()])
    }

    /// Configures counters of [`Kind::Thread`] for the calling thread.
    fn open_thread(&self, _: &[Counter]) -> Result<Box<dyn Reader>, String> {
        Err("unsupported: the backend does not read at range edges".into())
    }

    /// Whether `open_devices` can be called yet.
    fn is_ready(&self) -> bool {
        true
    }

    /// Configures cumulative counters and gauges on each of its devices.
    fn open_devices(&self, _: &[Counter]) -> Result<Vec<Device>, String> {
        Err("unsupported: the backend does not sample".into())
    }
}
