//! Reading a vendor's SQLite database.

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags, Row};
use std::path::Path;

pub(super) const EXTENSIONS: [&str; 3] = ["db", "sqlite", "sqlite3"];

pub(super) fn is_database(start: &[u8]) -> bool {
    start.starts_with(b"SQLite format 3\0")
}

pub(super) struct Database(Connection);

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self> {
        Ok(Self(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?))
    }

    pub(super) fn has(&self, table: &str) -> Result<bool> {
        let query = "SELECT 1 FROM sqlite_master WHERE name = ?1";
        Ok(table == "sqlite_master" || self.0.prepare(query)?.exists([table])?)
    }

    pub(super) fn has_column(&self, table: &str, column: &str) -> Result<bool> {
        let query = "SELECT 1 FROM pragma_table_info(?1) WHERE name = ?2";
        Ok(self.0.prepare(query)?.exists([table, column])?)
    }

    /// Gives `take` each row of `SELECT columns FROM table rest`. A table that is absent has no rows.
    pub(super) fn each(
        &self,
        columns: &str,
        table: &str,
        rest: &str,
        mut take: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut number = 0;
        let mut all = || {
            if self.has(table)? {
                let mut statement =
                    self.0.prepare(&format!("SELECT {columns} FROM {table} {rest}"))?;
                let mut rows = statement.query([])?;
                while let Some(row) = rows.next()? {
                    number += 1;
                    take(row)?;
                }
            }
            anyhow::Ok(())
        };
        all().with_context(|| {
            if number == 0 { table.into() } else { format!("{table}, row {number}") }
        })
    }
}

/// The text of a column, whatever its bytes. NULL is empty.
pub(super) fn text<'a>(row: &'a Row<'_>, column: usize) -> Result<std::borrow::Cow<'a, str>> {
    Ok(String::from_utf8_lossy(row.get_ref(column)?.as_bytes_or_null()?.unwrap_or_default()))
}

/// Columns of numbers from `first` on. NULL is 0.
pub(super) fn numbers<const N: usize>(row: &Row<'_>, first: usize) -> Result<[u64; N]> {
    let mut numbers = [0; N];
    for (number, column) in numbers.iter_mut().zip(first..) {
        *number = row.get::<_, Option<i64>>(column)?.unwrap_or(0) as u64;
    }
    Ok(numbers)
}
