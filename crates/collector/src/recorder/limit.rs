//! `RANGEMARK_TRACE_LIMIT` and `RANGEMARK_TRACE_KEEP`, and whether the recording has reached its limit.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use rangemark_sys::env;
use rangemark_sys::message::warn_once;
use rangemark_sys::quantity::parse_size;
use rangemark_sys::text::Shown;

const DEFAULT: u64 = 256 << 20;

static IS_REACHED: AtomicBool = AtomicBool::new(false);

/// Past the limit, markers and GPU work go to [`Rows`](super::Rows), and samples nowhere.
#[inline(always)]
pub(crate) fn is_past_limit() -> bool {
    IS_REACHED.load(Relaxed)
}

pub(super) fn set_reached(is_reached: bool) {
    IS_REACHED.store(is_reached, Relaxed);
}

pub(super) fn from_environment() -> u64 {
    let given = env::value(c"RANGEMARK_TRACE_LIMIT").filter(|text| !text.trim_ascii().is_empty());
    given.as_deref().map_or(DEFAULT, |text| {
        parse_size(text).unwrap_or_else(|| {
            warn_once!(
                "RANGEMARK_TRACE_LIMIT=\"{}\" is not a size such as 64M, 2G or 0; using 256M",
                Shown(text)
            );
            DEFAULT
        })
    })
}

/// Whether the timeline is to hold the latest calls, and not the first.
pub(super) fn keeps_last() -> bool {
    let given = env::value(c"RANGEMARK_TRACE_KEEP").unwrap_or_default();
    let given = given.trim_ascii();
    let is_last = given.eq_ignore_ascii_case(b"last");
    if !(is_last || given.is_empty() || given.eq_ignore_ascii_case(b"first")) {
        warn_once!("RANGEMARK_TRACE_KEEP=\"{}\" is not first or last; using first", Shown(given));
    }
    is_last
}
