//! Cells and rows as rocprofv3 prints them, except that quotes in a name are escaped.

use std::fmt::{self, Display, Write};

/// Every text is in quotes, and no number is.
pub(super) struct Quoted<T>(pub(super) T);

impl<T: Display> Display for Quoted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.to_string().replace('"', "\"\""))
    }
}

pub(super) fn row(output: &mut String, cells: &[&dyn Display]) {
    for (index, cell) in cells.iter().enumerate() {
        // A string takes any write.
        let _ = write!(output, "{}{cell}", if index == 0 { "" } else { "," });
    }
    output.push('\n');
}

/// As C's `%.*e`, whose exponent has a sign and two digits.
fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

pub(super) fn counter(value: f64) -> String {
    if value >= 1.0 { format!("{value:.6}") } else { scientific(value, 8) }
}

pub(super) fn statistic(value: f64) -> String {
    if value > 0.01 { format!("{value:.6}") } else { scientific(value, 8) }
}

pub(super) fn percentage(value: f64) -> String {
    match value {
        1.0.. => format!("{value:.2}"),
        _ if value > 0.01 => format!("{value:.4}"),
        _ => scientific(value, 3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_the_forms_of_printf() {
        assert_eq!(
            [0.0, 0.5, 16384.0].map(counter),
            ["0.00000000e+00", "5.00000000e-01", "16384.000000"]
        );
        assert_eq!([0.01, 0.5].map(statistic), ["1.00000000e-02", "0.500000"]);
        assert_eq!(
            [100.0, 0.42031, 0.000_970_8].map(percentage),
            ["100.00", "0.4203", "9.708e-04"]
        );
    }
}
