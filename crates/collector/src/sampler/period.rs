//! `RANGEMARK_SAMPLE_PERIOD`.

use core::time::Duration;
use rangemark_sys::env;
use rangemark_sys::message::warn_once;
use rangemark_sys::quantity::parse_scaled;
use rangemark_sys::text::Shown;

const DEFAULT: Duration = Duration::from_millis(10);

/// A number and a unit, from 100 µs to an hour.
fn parse(text: &[u8]) -> Option<Duration> {
    let text = str::from_utf8(text).ok()?.trim().to_ascii_lowercase();
    let units = [("ns", 0), ("us", 3), ("µs", 3), ("μs", 3), ("ms", 6), ("s", 9)];
    let (number, zeros) =
        units.iter().find_map(|&(unit, zeros)| Some((text.strip_suffix(unit)?, zeros)))?;
    let period = Duration::from_nanos(parse_scaled(number, 10u64.pow(zeros))?);
    (Duration::from_micros(100)..=Duration::from_secs(3600)).contains(&period).then_some(period)
}

pub(super) fn from_environment() -> Duration {
    let given = env::value(c"RANGEMARK_SAMPLE_PERIOD").filter(|text| !text.trim_ascii().is_empty());
    let given = given.as_deref();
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
        let long = [("0.2034771899988s", 203_477), ("5000000000ns", 5_000_000)];
        for (text, expected) in
            [("10ms", 10_000), (" 0.05 S\r", 50_000), ("250µs", 250)].into_iter().chain(long)
        {
            assert_eq!(micros(text), Some(expected), "{text}");
        }
        for text in ["10", "ms", "0ms", "-1s", "1us", "1,5ms", "nans", "9999999999999s"] {
            assert_eq!(micros(text), None, "{text}");
        }
    }
}
