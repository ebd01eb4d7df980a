//! How far a range's rate is from the most that its intensity allows.

use super::{Profile, Subject, SubjectKind};
use crate::analyses::totals::Totals;
use crate::event::{FieldSum, Precision};
use itertools::Itertools;
use rangemark_vocabulary::kernels::is_tf32;
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Peaks {
    pub(crate) flops: f64,
    pub(crate) bytes: f64,
    /// Where the peaks come from: one origin for both, or the origin of `flops` and that of `bytes`.
    pub(crate) origin: String,
    /// Which of the device's peaks `flops` is. None where the peak was given.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub(crate) precision: Option<Precision>,
}

pub(crate) struct Roofline {
    /// Flops per byte.
    pub(crate) intensity: f64,
    pub(crate) peaks: Option<Peaks>,
    /// Flops per second.
    pub(crate) rate: Option<f64>,
}

impl Roofline {
    /// None unless the same calls gave `flops` and `bytes`.
    pub(crate) fn of(row: &Subject<'_>) -> Option<Self> {
        let (profile, totals) = (row.profile, row.totals);
        let (flops, bytes, inherits) = (totals.flops()?, totals.bytes()?, totals.inherits());
        (row.kind == SubjectKind::Range
            && inherits[0] == inherits[1]
            && flops.ns == bytes.ns
            && !totals.is_partly_counted())
        .then_some(())?;
        let amount = |field: FieldSum| Some(field.total()?.to_f64());
        let intensity =
            Some(amount(flops)? / amount(bytes)?).filter(|one| one.is_finite() && *one >= 0.0)?;
        let rate = profile.true_rate(totals, flops, inherits[0]).exact().map(|rate| rate.to_f64());
        let is_on_host = !totals.has_launched();
        let peaks =
            profile.both_peaks(totals, !is_on_host).filter(|_| !is_on_host || rate.is_some());
        Some(Self { intensity, peaks, rate })
    }

    pub(crate) fn bound(&self) -> Option<&'static str> {
        let Peaks { flops, bytes, .. } = self.peaks.as_ref()?;
        Some(if self.intensity * bytes < *flops { "memory" } else { "compute" })
    }

    /// The rate's share of the roof at its intensity, from 0 to 1. More if a cache or a faster unit beats the peaks.
    pub(crate) fn share(&self) -> Option<f64> {
        let Peaks { flops, bytes, .. } = self.peaks.as_ref()?;
        Some(self.rate? / flops.min(self.intensity * bytes)).filter(|share| share.is_finite())
    }

    /// What bounds the range and how near the roof it is, as the start of a sentence.
    pub(crate) fn verdict(&self) -> Option<String> {
        let (bound, percent) = (self.bound()?, 100.0 * self.share()?);
        Some(match percent > 100.0 {
            true => format!(
                "It is at {percent:.0}% of its {bound} roof, so a cache or a faster unit serves it"
            ),
            false => format!("It is {bound} bound, at {percent:.0}% of its roof"),
        })
    }
}

impl Profile {
    /// None where a row's operators have several precisions. Only the kernels' names tell that fp32 ran as tf32.
    fn precision_of(&self, totals: &Totals) -> Option<Precision> {
        let mut kernels = totals.gpu.iter().flat_map(|gpu| gpu.all.kernels.keys());
        match totals.precisions().at_most_one().ok()? {
            Some(Precision::Fp32) if kernels.any(|&name| is_tf32(self.names.text(name))) => {
                Some(Precision::Tf32)
            }
            known => known.or(Some(Precision::Fp32)),
        }
    }

    fn both_peaks(&self, totals: &Totals, is_on_device: bool) -> Option<Peaks> {
        let precision = self.view.peaks.precision.or_else(|| self.precision_of(totals));
        let [Some(flops), Some(bytes)] = self.peaks(precision, is_on_device) else { return None };
        Some(Peaks {
            flops: flops.rate,
            bytes: bytes.rate,
            origin: match flops.origin == bytes.origin {
                true => flops.origin.into(),
                false => format!("flops: {}; bytes: {}", flops.origin, bytes.origin),
            },
            precision: precision.filter(|_| flops.origin != "--peak"),
        })
    }
}
