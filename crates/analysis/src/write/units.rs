//! Numbers and names as a person reads them.

use crate::event::Number;
use crate::table::Unit;

/// Three significant digits, in the largest of `units` that fits; each is a thousand times the last.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = [99.95, 9.995].iter().filter(|&&limit| value.abs() < limit).count();
    let digits =
        if value.abs() < 1e7 { format!("{value:.decimals$}") } else { format!("{value:.2e}") };
    format!("{digits} {}", units[unit]).trim_end().into()
}

pub(crate) fn duration(ns: u64) -> String {
    if ns < 1000 { format!("{ns} ns") } else { scaled(ns as f64, &["ns", "µs", "ms", "s"]) }
}

fn rate(per_second: f64) -> String {
    scaled(per_second, &["", "k", "M", "G", "T", "P", "E"])
}

/// A counter's value. A plain count is exact up to seven digits.
pub(super) fn amount(number: Number, unit: &str) -> String {
    let value = number.to_f64();
    let prefixed = |first: usize, symbol: &str| {
        let prefixes = &["µ", "m", "", "k", "M", "G", "T", "P", "E"][first..];
        let units: Vec<_> = prefixes.iter().map(|prefix| format!("{prefix}{symbol}")).collect();
        match number {
            Number::Integer(small @ -999..=999) => format!("{small} {}", units[0]),
            _ => scaled(value, &units.iter().map(String::as_str).collect::<Vec<_>>()),
        }
    };
    let digits = match (unit, number) {
        ("ns", _) if value >= 0.0 => return duration(value.round() as u64),
        ("KiB", _) => return amount(Number::Float(1024.0 * value), "B"),
        ("B", _) => return prefixed(2, "B"),
        ("B/s", _) => return prefixed(2, "B/s"),
        ("uJ", _) => return prefixed(0, "J"),
        ("mJ", _) => return prefixed(1, "J"),
        ("mW", _) => return prefixed(1, "W"),
        (_, Number::Integer(count @ -9_999_999..=9_999_999)) => count.to_string(),
        _ if value == 0.0 => "0".into(),
        _ if value.abs() < 0.1 => format!("{value:.2e}"),
        _ if value.abs() < 0.9995 => format!("{value:.3}"),
        _ => rate(value),
    };
    format!("{digits} {}", printable(unit)).trim_end().into()
}

pub(crate) fn quantity(number: Number, unit: Unit<'_>) -> String {
    match unit {
        Unit::Count => number.to_string(),
        Unit::Percent => format!("{:.1}%", number.to_f64()),
        Unit::Fraction => format!("{:.1}%", 100.0 * number.to_f64()),
        Unit::PerSecond => rate(number.to_f64()),
        Unit::Of(unit) => amount(number, unit),
    }
}

/// Such as `3, 8-11`, for the first of `count` ranks.
pub(crate) fn listed(ranks: &[u64], count: usize) -> String {
    const RUNS: usize = 20;
    let runs = ranks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let runs: Vec<_> = runs.take(RUNS + 1).collect();
    if runs.len() > RUNS || count > ranks.len() {
        format!(
            "{} and more, {} in all",
            runs[..RUNS.min(runs.len())].join(", "),
            count.max(ranks.len())
        )
    } else {
        runs.join(", ")
    }
}

/// Escapes whatever would move the cursor, recolour a terminal or reorder a line.
pub fn printable(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_debug().to_string() } else { c.to_string() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let shown =
            [0, 999, 1000, 9_996, 99_960, 999_600, 4_300_000_000, 7_200_000_000_000].map(duration);
        assert_eq!(
            shown,
            ["0 ns", "999 ns", "1.00 µs", "10.0 µs", "100 µs", "1.00 ms", "4.30 s", "7200 s"]
        );
        let amounts = [(9_999_999, ""), (10_000_000, ""), (999, "B"), (2500, "mJ"), (7, "hits")];
        let shown = amounts.map(|(count, unit)| amount(Number::Integer(count), unit));
        assert_eq!(shown, ["9999999", "10.0 M", "999 B", "2.50 J", "7 hits"]);
        assert_eq!(amount(Number::Float(42_346.7), "KiB"), "43.4 MB");
        let shown = [0.0, 0.00123, 0.456, 45.64].map(|ratio| amount(Number::Float(ratio), ""));
        assert_eq!(shown, ["0", "1.23e-3", "0.456", "45.6"]);
    }
}
