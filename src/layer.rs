//! The public face of the `tracing` layer. `runtime::spans` does the forwarding.

use crate::Domain;
use crate::runtime::spans::Presence;
use core::time::Duration;
use std::vec::Vec;

/// As many samples as the sampler itself keeps.
pub(crate) const MAX_SAMPLES: usize = (1 << 16) - 1;
/// As in a report, a share of fewer sample periods is mostly interpolation.
pub(crate) const LEAST_PERIODS: u64 = 10;
/// The field that holds a name made at run time. A marker's span itself is named by the format string.
pub(crate) const NAME_FIELD: &str = "range.name";

/// Joins rangemark's ranges with a program's `tracing` spans.
///
/// While one exists, each enabled marker is also a span (INFO, target `rangemark`) that every layer
/// sees. Whatever the filters say, the range reaches roctx, NVTX and the recording exactly once.
///
/// Ordinary spans that this layer's filter admits become ranges too. Each is one call, from its first entry to its last exit.
///
/// ```
/// use tracing_subscriber::{filter::LevelFilter, prelude::*};
///
/// tracing_subscriber::registry()
///     .with(rangemark::GpuLayer::new().with_filter(LevelFilter::INFO))
///     .init();
/// tracing::info_span!("load").in_scope(|| { /* one range */ });
/// ```
#[derive(Debug)]
pub struct GpuLayer {
    #[allow(dead_code, reason = "nothing forwards where markers are compiled out")]
    pub(crate) domain: Option<&'static Domain>,
    pub(crate) name_field: &'static str,
    pub(crate) events_as_marks: bool,
    _presence: Presence,
}

impl GpuLayer {
    /// A layer that forwards spans, and leaves events alone.
    ///
    /// A span's target is its domain. All are on, unless `RANGEMARK_DOMAINS` chooses.
    ///
    /// ```
    /// let layer = rangemark::GpuLayer::new();
    /// ```
    pub fn new() -> Self {
        let _presence = Presence::new();
        Self { domain: None, name_field: NAME_FIELD, events_as_marks: false, _presence }
    }

    /// A layer whose spans are ranges of `domain`, and only while that domain is on.
    ///
    /// ```
    /// use tracing_subscriber::prelude::*;
    ///
    /// static GPU_DOMAIN: rangemark::Domain = rangemark::Domain::new("mylib", "MYLIB_ROCTX");
    /// tracing_subscriber::registry().with(rangemark::GpuLayer::for_domain(&GPU_DOMAIN)).init();
    /// ```
    pub fn for_domain(domain: &'static Domain) -> Self {
        Self { domain: Some(domain), ..Self::new() }
    }

    /// The field whose text names a span's range, in place of `range.name`.
    ///
    /// ```
    /// let layer = rangemark::GpuLayer::new().with_name_field("kernel.name");
    /// ```
    #[must_use]
    pub fn with_name_field(mut self, name_field: &'static str) -> Self {
        self.name_field = name_field;
        self
    }

    /// Whether events become marks, named by their message.
    ///
    /// Off by default, because under `rocprofv3 --kernel-rename` a mark renames the kernels after it.
    ///
    /// ```
    /// let layer = rangemark::GpuLayer::new().with_events_as_marks(true);
    /// ```
    #[must_use]
    pub fn with_events_as_marks(mut self, events_as_marks: bool) -> Self {
        self.events_as_marks = events_as_marks;
        self
    }
}

impl Default for GpuLayer {
    fn default() -> Self {
        Self::new()
    }
}

/// The counters in `RANGEMARK_COUNTERS` inside a span: how far those read at range edges advanced,
/// summed over its entries, and the samples of the others.
///
/// It is among the span's extensions from its first exit on. Read it in `on_close`, where the order
/// of the layers does not matter.
///
/// ```
/// use tracing::{Subscriber, span::Id};
/// use tracing_subscriber::{Layer, layer::Context, registry::LookupSpan};
///
/// struct LogFaults;
///
/// impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for LogFaults {
///     fn on_close(&self, id: Id, context: Context<'_, S>) {
///         let span = context.span(&id).unwrap();
///         if let Some(counters) = span.extensions().get::<rangemark::SpanCounters>() {
///             println!("{}: {:?}", span.name(), counters.get("cpu:page_faults"));
///         }
///     }
/// }
/// ```
#[derive(Clone, Debug, Default)]
pub struct SpanCounters {
    pub(crate) advances: Vec<(&'static str, Option<u64>)>,
    pub(crate) samples: Vec<Sample>,
    pub(crate) missed_samples: u64,
    pub(crate) tallies: Vec<Tally>,
    pub(crate) is_shared: bool,
}

/// What one device has counted during a span's entries.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    /// The counter and the device.
    pub(crate) series: [&'static str; 2],
    pub(crate) period_ns: u64,
    pub(crate) is_gauge: bool,
    /// The count, or for a gauge the level times nanoseconds.
    pub(crate) sum: f64,
    pub(crate) entered_ns: u64,
    /// The part of `entered_ns` that has samples.
    pub(crate) covered_ns: u64,
}

/// What a sampled counter of one device came to while a span was entered.
///
/// ```
/// # let counters = rangemark::SpanCounters::default();
/// for share in counters.shares() {
///     println!("{} on {}: {} ({:?})", share.counter, share.device, share.value, share.basis);
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Share {
    /// Such as `system:energy`.
    pub counter: &'static str,
    /// The device's name.
    pub device: &'static str,
    /// A count, or a gauge's mean.
    pub value: f64,
    /// How far the value is the span's own.
    pub basis: Basis,
}

/// How far a [`Share`] is its span's own. Other programs' use of the device is always included.
///
/// ```
/// # let counters = rangemark::SpanCounters::default();
/// let own = counters.shares().filter(|share| share.basis == rangemark::Basis::Sampled);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Basis {
    /// No other thread was in a span meanwhile.
    Sampled,
    /// Another thread was in a span meanwhile, and the value includes that thread's part.
    Shared,
}

/// One reading of a device-wide counter. It includes the work of other threads and processes.
///
/// ```
/// # let counters = rangemark::SpanCounters::default();
/// for sample in counters.samples() {
///     println!("{:?} {} on {}: {}", sample.time, sample.counter, sample.device, sample.value);
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// Such as `system:energy`.
    pub counter: &'static str,
    /// The device's name, which is the same in every process on the machine.
    pub device: &'static str,
    /// On `CLOCK_MONOTONIC`.
    pub time: Duration,
    /// A level, or a count as the device gave it, which may have wrapped around.
    pub value: f64,
}

impl SpanCounters {
    /// One counter, such as `cpu:page_faults`. None if it was not asked for or is unavailable.
    ///
    /// ```
    /// assert_eq!(rangemark::SpanCounters::default().get("cpu:time"), None);
    /// ```
    pub fn get(&self, name: &str) -> Option<u64> {
        self.iter().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    /// The names and values of the counters that are available.
    ///
    /// ```
    /// # let counters = rangemark::SpanCounters::default();
    /// for (name, value) in counters.iter() {
    ///     println!("{name} = {value}");
    /// }
    /// ```
    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.advances.iter().filter_map(|&(name, value)| Some((name, value?)))
    }

    /// The span's share of each sampled counter, for each device. As in a report, there is none for a
    /// span that was entered for under ten sample periods, or while samples were missing.
    ///
    /// ```
    /// assert_eq!(rangemark::SpanCounters::default().shares().count(), 0);
    /// ```
    pub fn shares(&self) -> impl Iterator<Item = Share> {
        let basis = if self.is_shared { Basis::Shared } else { Basis::Sampled };
        let is_sound = |tally: &&Tally| {
            tally.covered_ns >= LEAST_PERIODS * tally.period_ns
                && tally.entered_ns - tally.covered_ns <= tally.period_ns
        };
        self.tallies.iter().filter(is_sound).map(move |tally| {
            let [counter, device] = tally.series;
            let value = tally.sum / if tally.is_gauge { tally.covered_ns as f64 } else { 1.0 };
            Share { counter, device, value, basis }
        })
    }

    /// The samples taken while the span was entered, oldest first. The latest 65,535 are kept.
    ///
    /// ```
    /// assert!(rangemark::SpanCounters::default().samples().is_empty());
    /// ```
    pub fn samples(&self) -> &[Sample] {
        &self.samples[self.samples.len().saturating_sub(MAX_SAMPLES)..]
    }

    /// How many earlier samples were not kept.
    ///
    /// ```
    /// assert_eq!(rangemark::SpanCounters::default().missed_samples(), 0);
    /// ```
    pub fn missed_samples(&self) -> u64 {
        self.missed_samples + (self.samples.len() - self.samples().len()) as u64
    }
}
