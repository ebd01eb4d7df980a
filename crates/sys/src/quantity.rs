//! Numbers with units, as variables give them.

/// Bytes, or a number of `K`, `M`, `G` or `T`, which are powers of 1,024.
pub fn parse_size(text: &[u8]) -> Option<u64> {
    let text = str::from_utf8(text).ok()?.trim().to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.as_bytes() {
        [] | [b'B'] => 0,
        [scale] | [scale, b'B'] | [scale, b'I', b'B'] => {
            10 * (1 + b"KMGT".iter().position(|known| known == scale)?)
        }
        _ => return None,
    };
    // `1.000` is a thousand to some, and a byte has no parts.
    parse_scaled(number, 1 << shift).filter(|_| shift > 0 || !number.contains('.'))
}

/// A decimal number times `scale`, rounded down. It stops growing at `u64::MAX`.
pub fn parse_scaled(number: &str, scale: u64) -> Option<u64> {
    let (whole, fraction) = number.trim().split_once('.').unwrap_or((number.trim(), ""));
    let digits: u64 =
        [whole, fraction].concat().parse().ok().filter(|_| !fraction.contains('+'))?;
    let scaled =
        u128::from(digits) * u128::from(scale) / 10u128.checked_pow(fraction.len() as u32)?;
    Some(scaled.try_into().unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_in_bytes_or_powers_of_1024() {
        let sizes = [("0", 0), ("5000", 5000), ("64k", 64 << 10), (" 256 MiB\r", 256 << 20)];
        for (text, bytes) in sizes.into_iter().chain([("1.5GB", 3 << 29), ("1T", 1 << 40)]) {
            assert_eq!(parse_size(text.as_bytes()), Some(bytes), "{text}");
        }
        for text in ["M", "-1", "1,5G", "1.000", "1X", "1MM", "off", "1e9", "1.2.3K"] {
            assert_eq!(parse_size(text.as_bytes()), None, "{text}");
        }
    }
}
