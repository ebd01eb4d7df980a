//! GPM metrics, which Hopper and later devices give as means between two samples.

use super::{Handle, Metric, Source, reason};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::gpm::{GpmSample, gpm_metrics_get};
use rangemark_collector::counters::Give;
use std::time::{Duration, Instant};

/// NVML wants more than 100 ms between samples.
const INTERVAL: Duration = Duration::from_millis(105);

/// Samples that may fail in a row, as they do while another profiler holds the counters.
const TRIES: u32 = 20;

pub(super) struct Gpm {
    /// Each counter's place, metric and factor, until they fail.
    wanted: Vec<(usize, Metric, f64)>,
    last: Option<GpmSample<'static>>,
    tried_at: Option<Instant>,
    has_waited: bool,
    failures: u32,
}

fn sample(device: &Handle) -> Result<GpmSample<'static>, NvmlError> {
    if !device.gpm_support()? {
        return Err(NvmlError::NotSupported);
    }
    device.gpm_sample()
}

impl Gpm {
    pub(super) fn open(device: &Handle, sources: &[Source]) -> Self {
        let wanted = sources.iter().enumerate().filter_map(|(place, source)| match *source {
            Source::Gpm(metric, factor) => Some((place, metric, factor)),
            _ => None,
        });
        let wanted: Vec<_> = wanted.collect();
        let last = (!wanted.is_empty()).then(|| sample(device).ok()).flatten();
        let tried_at = last.as_ref().map(|_| Instant::now());
        Self { wanted, last, tried_at, has_waited: false, failures: 0 }
    }

    /// The first read waits for a value, so that the first range has one.
    pub(super) fn read(&mut self, device: &Handle, give: Give<'_>) {
        let left = self.tried_at.map_or(Duration::ZERO, |at| INTERVAL.saturating_sub(at.elapsed()));
        if self.wanted.is_empty()
            || (std::mem::replace(&mut self.has_waited, true) && !left.is_zero())
        {
            return;
        }
        std::thread::sleep(left);
        let metrics: Vec<_> = self.wanted.iter().map(|&(_, metric, _)| metric).collect();
        // After a failure the next mean reaches back to the last sample that was had.
        let values = sample(device).and_then(|now| {
            let values = self
                .last
                .as_ref()
                .map(|before| gpm_metrics_get(device.nvml(), before, &now, &metrics));
            self.last = Some(now);
            values.transpose()
        });
        self.tried_at = Some(Instant::now());
        self.failures = if values.is_ok() { 0 } else { self.failures + 1 };
        match values {
            Ok(values) => {
                for (&(place, _, factor), value) in self.wanted.iter().zip(values.iter().flatten())
                {
                    match value {
                        Ok(result) => give(place, Ok((result.value * factor).to_bits())),
                        Err(error) => give(place, Err(&reason(error))),
                    }
                }
            }
            Err(error) if self.failures >= TRIES || is_lasting(&error) => {
                self.wanted.drain(..).for_each(|(place, ..)| give(place, Err(&reason(&error))));
            }
            Err(_) => {}
        }
    }
}

fn is_lasting(error: &NvmlError) -> bool {
    use NvmlError::{FailedToLoadSymbol, GpuLost, NoPermission, NotSupported};
    matches!(error, NotSupported | NoPermission | GpuLost | FailedToLoadSymbol(_))
}
