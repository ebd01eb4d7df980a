//! The devices that are sampled, and one round of samples.

use super::history::{self, Series};
use crate::counters::{Device, Group, Kind, Reader};
use crate::outputs::Outputs;
use crate::recorder::{self, Stream};
use core::time::Duration;
use rangemark_format as format;
use rangemark_sys::{heap, time};

struct Open {
    reader: Box<dyn Reader>,
    /// By a counter's place: its series and the series' number in the recording, until it fails.
    series: Vec<Option<(&'static Series, u64)>>,
}

pub(super) struct Devices {
    /// The groups whose backend is not ready yet.
    waiting: Vec<&'static Group>,
    open: Vec<Open>,
    series_count: u64,
    period: Duration,
    stream: Stream,
    values: Vec<(&'static Series, u64, u64)>,
}

impl Devices {
    pub(super) fn new(outputs: &'static Outputs, period: Duration) -> Self {
        Self {
            waiting: outputs.counters.sampled.iter().collect(),
            open: Vec::new(),
            series_count: 0,
            period,
            stream: Stream::open(
                rangemark_format::block::SAMPLES,
                &outputs.recorder,
                crate::epoch::era(),
            ),
            values: Vec::new(),
        }
    }

    /// Configures a backend's counters. The recording gets the reason if they cannot be.
    fn configure(&mut self, group: &'static Group) {
        let devices = group.backend.open_devices(&group.counters).and_then(|devices| {
            let reason = || "unsupported: the backend found no device".into();
            Some(devices).filter(|devices| !devices.is_empty()).ok_or_else(reason)
        });
        let devices = devices.unwrap_or_else(|reason| {
            for name in &group.names {
                recorder::write_counter(name, "", format::counter::UNAVAILABLE, &reason);
            }
            Vec::new()
        });
        for Device { name: device, counters, reader } in devices {
            let mut series = vec![None; group.counters.len()];
            for (place, wraps_at) in counters {
                let counter = &*group.names[place];
                recorder::write_series(counter, &device, wraps_at, self.period);
                let is_gauge = group.counters[place].kind == Kind::Gauge;
                let (device, period_ns) = (device.clone(), self.period.as_nanos() as u64);
                let kept = heap::leak(Series { counter, device, is_gauge, wraps_at, period_ns });
                series[place] = Some((&*kept, self.series_count));
                self.series_count += 1;
            }
            self.open.push(Open { reader, series });
        }
    }

    /// False once no counter is left.
    pub(super) fn sample(&mut self) -> bool {
        while let Some(index) = self.waiting.iter().position(|group| group.backend.is_ready()) {
            let group = self.waiting.remove(index);
            self.configure(group);
        }
        self.open.retain(|device| device.series.iter().any(Option::is_some));
        for Open { reader, series } in &mut self.open {
            let before = self.stream.clock.now();
            reader.read(&mut |place, value| match (series.get_mut(place), value) {
                (Some(Some((kept, number))), Ok(value)) => self.values.push((kept, *number, value)),
                (Some(live), Err(reason)) => {
                    if let Some((_, number)) = live.take() {
                        self.stream.series_lost(number, reason.to_string().as_bytes());
                    }
                }
                _ => {}
            });
            let ticks = before.midpoint(self.stream.clock.now());
            let ns = time::read(libc::CLOCK_MONOTONIC).unwrap_or(0);
            for (kept, number, value) in self.values.drain(..) {
                if !recorder::is_past_limit() {
                    self.stream.sample(ticks, number, value);
                }
                history::add(kept, ns, value);
            }
        }
        self.stream.keep_time();
        !(self.open.is_empty() && self.waiting.is_empty())
    }
}
