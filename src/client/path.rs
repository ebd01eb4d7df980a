//! What a [`Context`](crate::Context) holds.

use super::join::{table, table_if_any};
use super::{Token, captured};
use rangemark_abi::table;

#[derive(Clone, Debug)]
pub(crate) enum Path {
    /// Null if nothing has a use for paths.
    Collected(table::Name),
    Captured(captured::Path),
}

// SAFETY: the collector's paths never change and are never freed, and a capture's are `Send`.
unsafe impl Send for Path {}
// SAFETY: likewise.
unsafe impl Sync for Path {}

impl Path {
    #[inline]
    pub(crate) fn current() -> Self {
        captured::Path::current()
            .map_or_else(|| Self::Collected((table_if_any().path)()), Self::Captured)
    }

    #[inline]
    pub(crate) fn enter(&self) -> Token {
        match self {
            Self::Collected(path) if path.is_null() => Token::NONE,
            // SAFETY: the path came from this table.
            Self::Collected(path) => Token(unsafe { (table().enter)(*path) }),
            Self::Captured(path) => Token(path.enter()),
        }
    }
}
