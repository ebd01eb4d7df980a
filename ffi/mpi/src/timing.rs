//! Timing one call.

use crate::sizes::Size;
use rangemark::__ffi::collector;
use rangemark_abi::site::Site;
use rangemark_abi::table::Table;
use std::cell::Cell;

thread_local!(static IS_IN_CALL: Cell<bool> = const { Cell::new(false) });

/// A thread's outermost call. It drops also where an error handler throws.
pub(crate) struct Timed {
    is_in_call: *const Cell<bool>,
    table: Option<&'static Table>,
    start: u64,
}

impl Timed {
    /// None within another call.
    #[inline(always)]
    pub(crate) fn begin() -> Option<Self> {
        let is_in_call =
            IS_IN_CALL.with(|flag| (!flag.replace(true)).then_some(&raw const *flag))?;
        let table = collector();
        Some(Self { is_in_call, table, start: table.map_or(0, |table| (table.now)()) })
    }

    #[inline(always)]
    pub(crate) fn end(self, site: &Site<'_>, Size { bytes, ranks }: Size) {
        let bytes = bytes.map_or(0, |bytes| bytes.saturating_add(1));
        self.table.inspect(|table| (table.exchange)(site, self.start, bytes, ranks));
    }
}

impl Drop for Timed {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the flag lives as long as this thread, and the raw pointer keeps a `Timed` on this thread.
        unsafe { (*self.is_in_call).set(false) };
    }
}
