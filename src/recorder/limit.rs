//! `RANGEMARK_TRACE_LIMIT`, and whether this process's recording has reached it.

use crate::os::env;
use crate::os::message::warn_once;
use crate::os::text::Shown;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

const DEFAULT: u64 = 256 << 20;

static IS_REACHED: AtomicBool = AtomicBool::new(false);

/// From then on, markers and GPU work go to [`Rows`](super::Rows), and samples nowhere.
#[inline(always)]
pub(crate) fn is_past_limit() -> bool {
    IS_REACHED.load(Relaxed)
}

pub(super) fn set_reached(is_reached: bool) {
    IS_REACHED.store(is_reached, Relaxed);
}

/// Bytes, or a number of `K`, `M`, `G` or `T`, which are powers of 1,024.
fn parse(text: &[u8]) -> Option<u64> {
    let text = str::from_utf8(text).ok()?.trim().to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.as_bytes() {
        [] | [b'B'] => 0,
        [scale] | [scale, b'B'] | [scale, b'I', b'B'] => {
            10 * (1 + b"KMGT".iter().position(|known| known == scale)?)
        }
        _ => return None,
    };
    let (whole, fraction) = number.trim_end().split_once('.').unwrap_or((number.trim_end(), ""));
    // `1.000` is a thousand to some, and a byte has no parts.
    let is_plain = shift > 0 || !number.contains('.');
    let digits: u64 = [whole, fraction].concat().parse().ok().filter(|_| is_plain)?;
    let bytes = (u128::from(digits) << shift) / 10u128.checked_pow(fraction.len() as u32)?;
    Some(bytes.try_into().unwrap_or(u64::MAX))
}

pub(super) fn from_environment() -> u64 {
    let given = env::value(c"RANGEMARK_TRACE_LIMIT").filter(|text| !text.trim_ascii().is_empty());
    given.map_or(DEFAULT, |text| {
        parse(text).unwrap_or_else(|| {
            warn_once!(
                "RANGEMARK_TRACE_LIMIT=\"{}\" is not a size such as 64M, 2G or 0; using 256M",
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
    fn a_size_is_in_bytes_or_powers_of_1024() {
        let sizes = [("0", 0), ("5000", 5000), ("64k", 64 << 10), (" 256 MiB\r", 256 << 20)];
        for (text, bytes) in sizes.into_iter().chain([("1.5GB", 3 << 29), ("1T", 1 << 40)]) {
            assert_eq!(parse(text.as_bytes()), Some(bytes), "{text}");
        }
        for text in ["M", "-1", "1,5G", "1.000", "1X", "1MM", "off", "1e9", "1.2.3K"] {
            assert_eq!(parse(text.as_bytes()), None, "{text}");
        }
    }
}
