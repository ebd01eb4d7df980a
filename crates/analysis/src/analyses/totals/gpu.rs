//! Sums of the GPU work that a path launched, and of its waiting: for a device, and for other ranks.

use crate::event::{Class, Work};
use crate::names::{NameId, Names, Places};
use crate::{add, slot};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::cmp::Reverse;

/// A number of calls or pieces of work, and their total time.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) count: u64,
    pub(crate) ns: u64,
}

impl Tally {
    pub(crate) fn add(&mut self, more: Self) {
        *self = Self {
            count: self.count.saturating_add(more.count),
            ns: self.ns.saturating_add(more.ns),
        };
    }
}

/// The tallies by name, the longest first.
pub(crate) fn ranked(names: &Names, tallies: &HashMap<NameId, Tally>) -> Vec<(NameId, Tally)> {
    let mut ranked: Vec<_> = tallies.iter().map(|(&name, &tally)| (name, tally)).collect();
    ranked.sort_by_key(|&(name, tally)| (Reverse(tally.ns), names.text(name)));
    ranked
}

/// What is added to the path that was open at a launch.
pub(super) enum Charge<'a> {
    /// `ns` and `bytes` are sums over all `count` pieces of work.
    Work {
        class: Class,
        name: NameId,
        ns: u64,
        bytes: Option<u64>,
        count: u64,
        untimed: u64,
    },
    /// A number of kernels, and the sums of their counters by column.
    Values(u64, Cow<'a, [(usize, f64)]>),
    Idle(u64),
    Backward(u64),
}

impl Charge<'_> {
    #[inline]
    pub(super) fn of(work: &Work, count: u64, untimed: u64) -> Self {
        let Work { class, name, bytes, .. } = *work;
        Self::Work { class, name, ns: work.ns.unwrap_or(0), bytes, count, untimed }
    }

    pub(super) fn into_owned(self) -> Charge<'static> {
        match self {
            Self::Work { class, name, ns, bytes, count, untimed } => {
                Charge::Work { class, name, ns, bytes, count, untimed }
            }
            Self::Values(count, values) => Charge::Values(count, values.into_owned().into()),
            Self::Idle(ns) => Charge::Idle(ns),
            Self::Backward(ns) => Charge::Backward(ns),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct GpuSum {
    /// The time of kernels, copies and other work on memory.
    pub(crate) ns: u64,
    /// The host's time in calls that waited for a device.
    #[serde(default)]
    pub(crate) wait_ns: u64,
    /// The host's time in calls of MPI.
    #[serde(default)]
    pub(crate) mpi_ns: u64,
    /// The devices' time with nothing to do, since the host had not yet launched their next work.
    #[serde(default)]
    pub(crate) idle_ns: u64,
    /// The time of the work that the backward passes of the path's operators launched.
    #[serde(default)]
    pub(crate) backward_ns: u64,
    /// The number of kernels launched in each pass.
    pub(crate) launches: Vec<u64>,
    pub(crate) copies: u64,
    bytes_copied: u64,
    /// Copies whose file does not give their size.
    unsized_copies: u64,
    /// Work that `ns` leaves out.
    pub(crate) untimed: u64,
    pub(crate) kernels: HashMap<NameId, Tally>,
    /// By column, how many kernels were measured and the sum of their values.
    pub(crate) values: Vec<(u64, f64)>,
    /// Only in one kernel's sum. By column, the launches that had a value and a time, and the sum of value times time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    weighted: Vec<(Tally, f64)>,
    /// Each kernel's part of `values`, and of the launches in later passes.
    #[serde(default, skip_serializing_if = "HashMap::is_empty")]
    pub(crate) measured: HashMap<NameId, GpuSum>,
}

impl GpuSum {
    pub(crate) fn launches(&self, pass: usize) -> u64 {
        self.launches.get(pass).copied().unwrap_or(0)
    }

    /// The kernels' part of the time, and that of copies and other work on memory.
    pub(crate) fn kernel_and_copy_ns(&self) -> [u64; 2] {
        let kernel_ns = self.kernels.values().fold(0u64, |sum, tally| sum.saturating_add(tally.ns));
        [kernel_ns, self.ns.saturating_sub(kernel_ns)]
    }

    /// The host's time in waiting of every kind.
    pub(crate) fn waiting_ns(&self) -> u64 {
        self.wait_ns.saturating_add(self.mpi_ns)
    }

    pub(crate) fn bytes_copied(&self) -> Option<u64> {
        (self.unsized_copies == 0).then_some(self.bytes_copied)
    }

    /// The `count` kernels with the most time.
    pub(crate) fn top_kernels(&self, names: &Names, count: usize) -> Vec<(NameId, Tally)> {
        let mut ranked = ranked(names, &self.kernels);
        ranked.truncate(count);
        ranked
    }

    #[inline]
    pub(super) fn charge(&mut self, charge: &Charge<'_>, pass: usize) {
        match *charge {
            Charge::Idle(ns) => add(&mut self.idle_ns, ns),
            Charge::Backward(ns) => add(&mut self.backward_ns, ns),
            Charge::Values(count, ref values) => {
                values.iter().for_each(|&(column, value)| self.add_value(column, (count, value)))
            }
            Charge::Work { class: Class::Kernel | Class::OwnKernel, name, count, .. }
                if pass > 0 =>
            {
                add(slot(&mut self.launches, pass), count);
                add(slot(&mut self.measured.entry(name).or_default().launches, pass), count);
            }
            Charge::Work { .. } if pass > 0 => {}
            Charge::Work { class: Class::Wait, ns, .. } => add(&mut self.wait_ns, ns),
            Charge::Work { class: Class::Exchange, ns, .. } => add(&mut self.mpi_ns, ns),
            Charge::Work { class, name, ns, bytes, count, untimed } => {
                add(&mut self.ns, ns);
                add(&mut self.untimed, untimed);
                if let Class::Kernel | Class::OwnKernel = class {
                    add(slot(&mut self.launches, 0), count);
                    self.kernels.entry(name).or_default().add(Tally { count, ns });
                } else if class == Class::Copy {
                    add(&mut self.copies, count);
                    add(&mut self.bytes_copied, bytes.unwrap_or(0));
                    add(&mut self.unsized_copies, bytes.is_none().into());
                }
            }
        }
    }

    /// Kernels whose value is not a number count as not measured.
    pub(super) fn add_value(&mut self, column: usize, (count, value): (u64, f64)) {
        let sum = slot(&mut self.values, column);
        if (sum.1 + value).is_finite() {
            *sum = (sum.0.saturating_add(count), sum.1 + value);
        }
    }

    pub(super) fn add_weighted(&mut self, column: usize, (launches, product): (Tally, f64)) {
        let sum = slot(&mut self.weighted, column);
        if (sum.1 + product).is_finite() {
            sum.0.add(launches);
            sum.1 += product;
        }
    }

    /// A counter's mean over a kernel's launches, weighted by their times. None unless all were timed.
    pub(crate) fn weighted_mean(&self, column: usize) -> Option<f64> {
        let &(Tally { count, ns }, sum) = self.weighted.get(column)?;
        (count == self.values.get(column)?.0 && ns > 0).then(|| sum / ns as f64)
    }

    /// Adds another sum. None at an index that leads nowhere.
    pub(crate) fn add(&mut self, more: &Self, places: &Places) -> Option<()> {
        for (pass, &count) in more.launches.iter().enumerate() {
            add(slot(&mut self.launches, pass), count);
        }
        for (index, &value) in more.values.iter().enumerate() {
            self.add_value(places.column(index)?, value);
        }
        for (index, &weighted) in more.weighted.iter().enumerate() {
            self.add_weighted(places.column(index)?, weighted);
        }
        for (&id, &tally) in &more.kernels {
            self.kernels.entry(places.kernel(id)?).or_default().add(tally);
        }
        for (&id, part) in &more.measured {
            self.measured.entry(places.kernel(id)?).or_default().add(part, places)?;
        }
        add(&mut self.unsized_copies, more.unsized_copies);
        add(&mut self.ns, more.ns);
        add(&mut self.wait_ns, more.wait_ns);
        add(&mut self.mpi_ns, more.mpi_ns);
        add(&mut self.idle_ns, more.idle_ns);
        add(&mut self.backward_ns, more.backward_ns);
        add(&mut self.copies, more.copies);
        add(&mut self.bytes_copied, more.bytes_copied);
        add(&mut self.untimed, more.untimed);
        Some(())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct GpuTotals {
    /// What the range launched itself.
    pub(crate) own: GpuSum,
    /// What the range and its descendants launched, once the reading has ended.
    #[serde(skip)]
    pub(crate) all: GpuSum,
}

impl GpuTotals {
    pub(crate) fn own_ns(&self, kernel: NameId) -> u64 {
        self.own.kernels.get(&kernel).map_or(0, |tally| tally.ns)
    }
}
