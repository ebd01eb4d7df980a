//! `RANGEMARK_SAMPLE_PERIOD`.

use crate::os::env;
use crate::os::message::warn_once;
use crate::os::text::Shown;
use core::time::Duration;

const DEFAULT: Duration = Duration::from_millis(10);

/// A number and a unit, from 100 µs to an hour.
fn parse(text: &[u8]) -> Option<Duration> {
    let text = str::from_utf8(text).ok()?.trim().to_ascii_lowercase();
    let units = [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("μs", 1e3), ("ms", 1e6), ("s", 1e9)];
    let (number, scale) =
        units.iter().find_map(|(unit, scale)| Some((text.strip_suffix(unit)?, scale)))?;
    let (whole, fraction) = number.trim().split_once('.').unwrap_or((number, "0"));
    let fraction =
        f64::from(env::parse_number(fraction.as_bytes())?) / 10f64.powi(fraction.len() as i32);
    let ns = (f64::from(env::parse_number(whole.as_bytes())?) + fraction) * scale;
    (1e5..=3.6e12).contains(&ns).then(|| Duration::from_nanos(ns.round() as u64))
}

pub(super) fn from_environment() -> Duration {
    let given = env::value(c"RANGEMARK_SAMPLE_PERIOD").filter(|text| !text.trim_ascii().is_empty());
    given.map_or(DEFAULT, |text| {
        parse(text).unwrap_or_else(|| {
            warn_once!(
                "RANGEMARK_SAMPLE_PERIOD=\"{}\" is not a time from 100us to 3600s; using 10ms",
                Shown(text)
            );
            DEFAULT
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_needs_its_unit() {
        let micros = |text: &str| parse(text.as_bytes()).map(|period| period.as_micros());
        for (text, expected) in [("10ms", 10_000), (" 0.05 S\r", 50_000), ("250µs", 250)] {
            assert_eq!(micros(text), Some(expected), "{text}");
        }
        for text in ["10", "ms", "0ms", "-1s", "1us", "1,5ms", "nans", "9999999999999s"] {
            assert_eq!(micros(text), None, "{text}");
        }
    }
}
