//! GPM metrics, which Hopper and later devices give as means between two samples.

use super::{Handle, Metric, Source, reason};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::gpm::{GpmSample, gpm_metrics_get};
use rangemark_collector::counters::Give;
use std::time::{Duration, Instant};

/// NVML wants more than 100 ms between samples.
const INTERVAL: Duration = Duration::from_millis(105);

pub(super) struct Gpm {
    /// Each counter's place, metric and factor, until they fail.
    wanted: Vec<(usize, Metric, f64)>,
    last: Option<Result<(GpmSample<'static>, Instant), NvmlError>>,
    has_given: bool,
}

fn sample(device: &Handle) -> Result<(GpmSample<'static>, Instant), NvmlError> {
    if !device.gpm_support()? {
        return Err(NvmlError::NotSupported);
    }
    Ok((device.gpm_sample()?, Instant::now()))
}

impl Gpm {
    pub(super) fn open(device: &Handle, sources: &[Source]) -> Self {
        let wanted = sources.iter().enumerate().filter_map(|(place, source)| match *source {
            Source::Gpm(metric, factor) => Some((place, metric, factor)),
            _ => None,
        });
        let wanted: Vec<_> = wanted.collect();
        Self { last: (!wanted.is_empty()).then(|| sample(device)), wanted, has_given: false }
    }

    /// The first read waits for a value, so that the first range has one.
    pub(super) fn read(&mut self, device: &Handle, give: Give<'_>) {
        if let Some(Ok((_, at))) = &self.last {
            let left = INTERVAL.saturating_sub(at.elapsed());
            if self.has_given && !left.is_zero() {
                return;
            }
            std::thread::sleep(left);
        }
        let Some(last) = self.last.take() else { return };
        let metrics: Vec<_> = self.wanted.iter().map(|&(_, metric, _)| metric).collect();
        let values = last.and_then(|(before, _)| {
            let (now, at) = sample(device)?;
            let values = gpm_metrics_get(device.nvml(), &before, &now, &metrics)?;
            (self.last, self.has_given) = (Some(Ok((now, at))), true);
            Ok(values)
        });
        for (index, &(place, _, factor)) in self.wanted.iter().enumerate() {
            match values.as_ref().and_then(|values| values[index].as_ref()) {
                Ok(result) => give(place, Ok((result.value * factor).to_bits())),
                Err(error) => give(place, Err(&reason(error))),
            }
        }
    }
}
