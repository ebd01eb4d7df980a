//! What a device can do at best. `--peak` beats what the device or the file says, which beats a data sheet.

use super::Profile;
use crate::event::{Agent, Precision, Value};
use anyhow::{Context, Error, Result, bail};
use std::str::FromStr;

/// What `--peak` says.
#[derive(Clone, Copy, Debug, Default)]
pub struct GivenPeaks {
    flops: Option<f64>,
    bytes: Option<f64>,
    /// Which of a device's peaks counts, whatever the input says.
    pub(super) precision: Option<Precision>,
}

/// Such as `3.35T`, `900 GB/s` or `6e13`.
fn rate(written: &str) -> Option<f64> {
    let lower = written.trim().to_lowercase();
    let units = ["/s", "flops", "flop", "b"];
    let text = units.iter().fold(&*lower, |text, unit| text.strip_suffix(unit).unwrap_or(text));
    let prefix = ["k", "m", "g", "t", "p"].iter().position(|prefix| text.ends_with(prefix));
    let digits = text[..text.len() - usize::from(prefix.is_some())].trim();
    let exponent = prefix.map_or(String::new(), |place| format!("e{}", 3 * place + 3));
    format!("{digits}{exponent}").parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0)
}

impl FromStr for GivenPeaks {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        const FORM: &str = "write peaks per second, such as flops=60T,bytes=3.35T";
        let mut peaks = Self::default();
        for item in written.split(',') {
            let (key, value) = item.split_once('=').context(FORM)?;
            match key.trim() {
                "flops" => peaks.flops = Some(rate(value).context(FORM)?),
                "bytes" => peaks.bytes = Some(rate(value).context(FORM)?),
                "type" => peaks.precision = Some(value.trim().parse()?),
                other => bail!("there is no peak {other:?}; there are flops, bytes and type"),
            }
        }
        Ok(peaks)
    }
}

/// A peak rate, per second.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Peak {
    pub(super) rate: f64,
    pub(super) origin: &'static str,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct DevicePeaks {
    /// In the order of `Precision::ALL`.
    flops: [Option<Peak>; Precision::ALL.len()],
    bytes: Option<Peak>,
}

/// A part of the device's name; its multiprocessors or compute units; its TFLOP/s without sparsity, in
/// the order of `Precision::ALL`, or 0; and its memory's TB/s. An MI250X is two devices.
#[rustfmt::skip]
const DATA_SHEETS: [(&str, f64, [f64; Precision::ALL.len()], f64); 16] = [
    ("V100-SXM2",      80.0,  [7.8,  7.8,   15.7,  0.0,   125.0,  0.0],    0.9),
    ("V100-PCIE",      80.0,  [7.0,  7.0,   14.0,  0.0,   112.0,  0.0],    0.9),
    ("A100-SXM4-40GB", 108.0, [9.7,  19.5,  19.5,  156.0, 312.0,  0.0],    1.555),
    ("A100-PG509-200", 108.0, [9.7,  19.5,  19.5,  156.0, 312.0,  0.0],    1.555),
    ("A100-PCIE-40GB", 108.0, [9.7,  19.5,  19.5,  156.0, 312.0,  0.0],    1.555),
    ("A100-SXM4-80GB", 108.0, [9.7,  19.5,  19.5,  156.0, 312.0,  0.0],    2.039),
    ("A100 80GB PCIe", 108.0, [9.7,  19.5,  19.5,  156.0, 312.0,  0.0],    1.935),
    ("L40S",           142.0, [1.4,  1.4,   91.6,  183.0, 362.0,  733.0],  0.864),
    ("H100 PCIe",      114.0, [25.6, 51.2,  51.2,  378.0, 756.0,  1513.0], 2.0),
    ("H100 80GB HBM3", 132.0, [34.0, 67.0,  67.0,  494.5, 989.0,  1979.0], 3.35),
    ("NVIDIA H200",    132.0, [34.0, 67.0,  67.0,  494.5, 989.0,  1979.0], 4.8),
    ("NVIDIA B200",    148.0, [37.0, 37.0,  75.0,  1100.0, 2250.0, 4500.0], 7.7),
    ("MI210",          104.0, [22.6, 45.3,  45.3,  0.0,   181.0,  0.0],    1.6384),
    ("MI250X",         110.0, [23.9, 47.9,  47.9,  0.0,   191.5,  0.0],    1.6384),
    ("MI300A",         228.0, [61.3, 122.6, 122.6, 490.3, 980.6,  1961.2], 5.3),
    ("MI300X",         304.0, [81.7, 163.4, 163.4, 653.7, 1307.4, 2614.9], 5.3),
];

/// The fused multiply-adds of fp64 and of fp32 that a multiprocessor does in a cycle, by compute capability.
fn lanes(major: f64, minor: f64) -> Option<[f64; 2]> {
    Some(match (major as u32, minor as u32) {
        (6..=8, 0) => [32.0, 64.0],
        (7, 5) => [2.0, 64.0],
        (8, 6 | 9) | (12, 0) => [2.0, 128.0],
        (9 | 10, 0) => [64.0, 128.0],
        _ => return None,
    })
}

impl DevicePeaks {
    fn of(name: &str, agent: Option<&Agent>) -> Self {
        let number = |key: &str| match agent?.properties.get(key)? {
            Value::Number(number) => Some(number.to_f64()).filter(|number| *number >= 0.0),
            _ => None,
        };
        let units = number("multiprocessors").or(number("cu_count"));
        // A partition of a device has the device's name, and the NVL boards have other clocks.
        let is_variant = name.contains("MIG") || name.contains("NVL");
        let sheet = DATA_SHEETS.iter().find(|(part, count, ..)| {
            name.contains(part) && !is_variant && units.is_none_or(|units| units == *count)
        });
        let peak = |rate: f64, origin| (rate > 0.0).then_some(Peak { rate, origin });
        let from_sheet = |tera: f64| peak((tera * 1e6).round() * 1e6, "data sheet");
        let mut peaks = sheet.map_or_else(Self::default, |(_, _, flops, bytes)| Self {
            flops: flops.map(from_sheet),
            bytes: from_sheet(*bytes),
        });
        let stated = number("memory_bytes_per_second").and_then(|rate| peak(rate, "device"));
        peaks.bytes = stated.or(peaks.bytes);
        let stated = || {
            let cycles = units? * number("clock_hz")?;
            let lanes = lanes(number("compute_major")?, number("compute_minor")?)?;
            Some(lanes.map(|lanes| peak(2.0 * lanes * cycles, "device")))
        };
        for (precision, stated) in
            [Precision::Fp64, Precision::Fp32].iter().zip(stated().unwrap_or_default())
        {
            peaks.flops[*precision as usize] = stated.or(peaks.flops[*precision as usize]);
        }
        peaks
    }
}

impl Profile {
    /// The devices' peaks. None unless all devices that had work are alike, as a row does not say which ran its work.
    pub(super) fn device_peaks(&self) -> DevicePeaks {
        let usages = self.usages();
        let used = usages.iter().map(|usage| (usage.name.clone(), usage.agent));
        // Sums of work do not name their devices.
        let known = self.names.agents.iter().filter(|_| usages.is_empty());
        let each = used.chain(known.map(|agent| (agent.name(), Some(agent))));
        let mut each = each.map(|(name, agent)| DevicePeaks::of(&name.unwrap_or_default(), agent));
        each.next().filter(|first| each.all(|other| other == *first)).unwrap_or_default()
    }

    /// The peaks of `flops` and `bytes`, for work on a device or on the host.
    pub(super) fn peaks(
        &self,
        precision: Option<Precision>,
        is_on_device: bool,
    ) -> [Option<Peak>; 2] {
        let given = [self.view.peaks.flops, self.view.peaks.bytes];
        let given = given.map(|rate| rate.map(|rate| Peak { rate, origin: "--peak" }));
        match is_on_device {
            true => [
                given[0].or_else(|| self.peaks.flops[precision? as usize]),
                given[1].or(self.peaks.bytes),
            ],
            // Where there is a device, the given peaks are the device's.
            false => given.map(|peak| peak.filter(|_| !self.coverage.is_traced)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Number;

    #[test]
    fn a_peak_is_read_as_people_write_it() {
        let written =
            ["3.35T", "900 GB/s", "60TFLOP/s", "6e13", "2 tflops", "0", "-1G", "fast", ""];
        let rates = [3.35e12, 9e11, 6e13, 6e13, 2e12].map(Some);
        assert_eq!(written.map(rate), *[&rates[..], &[None; 4]].concat());
    }

    #[test]
    fn what_the_device_says_beats_the_data_sheet_and_a_partition_has_none() {
        let peaks = |name: &str, numbers: &[(&str, i128)]| {
            let each =
                numbers.iter().map(|&(key, n)| (key.into(), Value::Number(Number::Integer(n))));
            let (host, vendor) = Default::default();
            let agent = Agent { host, vendor, number: 0, properties: each.collect() };
            let DevicePeaks { flops, bytes } = DevicePeaks::of(name, Some(&agent));
            [flops[Precision::Fp32 as usize], bytes]
                .map(|peak| peak.map(|its| (its.rate, its.origin)))
        };
        let name = "NVIDIA A100-SXM4-80GB";
        assert_eq!(
            peaks(name, &[]),
            [Some((19.5e12, "data sheet")), Some((2.039e12, "data sheet"))]
        );
        let stated = [
            ("multiprocessors", 108),
            ("clock_hz", 1_410_000_000),
            ("compute_major", 8),
            ("compute_minor", 0),
            ("memory_bytes_per_second", 2_039_040_000_000),
        ];
        assert_eq!(
            peaks(name, &stated),
            [Some((19.49184e12, "device")), Some((2.03904e12, "device"))]
        );
        assert_eq!(peaks("AMD Instinct MI300X", &[("cu_count", 38)]), [None, None]);
    }
}
