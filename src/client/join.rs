//! Finding the process's collector.

use crate::collector::{self, table::Table};

/// The collector's table. Using it starts the collector.
#[inline(always)]
pub fn table() -> &'static Table {
    &collector::TABLE
}
