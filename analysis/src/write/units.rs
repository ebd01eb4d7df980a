//! Numbers and names as a person reads them.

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

pub(super) fn duration(ns: u64) -> String {
    if ns < 1000 { format!("{ns} ns") } else { scaled(ns as f64, &["ns", "µs", "ms", "s"]) }
}

pub(super) fn rate(per_second: f64) -> String {
    scaled(per_second, &["", "k", "M", "G", "T", "P", "E"])
}

/// Exact up to seven digits.
pub(super) fn count(count: u64) -> String {
    if count < 10_000_000 { count.to_string() } else { rate(count as f64) }
}

/// Escapes whatever would move the cursor, recolour a terminal or reorder a line.
pub(super) fn printable(text: &str) -> String {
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
        assert_eq!([9_999_999, 10_000_000].map(count), ["9999999", "10.0 M"]);
    }
}
