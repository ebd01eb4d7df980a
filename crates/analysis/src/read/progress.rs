//! How far the reading has got.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Is told the bytes that have been read, and how many there are in all.
pub(super) type Tell = dyn Fn(u64, u64) + Send + Sync;

/// The progress over all the files.
pub(super) struct Overall {
    done: AtomicU64,
    total: u64,
    tell: Arc<Tell>,
}

impl Overall {
    pub(super) fn new(total: u64, tell: Option<Arc<Tell>>) -> Option<Arc<Self>> {
        Some(Self { done: 0.into(), total, tell: tell? }.into())
    }
}

/// The progress over the files that are read together.
#[derive(Default)]
pub(crate) struct Progress {
    done: u64,
    total: u64,
    overall: Option<Arc<Overall>>,
}

impl Progress {
    pub(super) fn new(total: u64, overall: Option<Arc<Overall>>) -> Self {
        Self { done: 0, total, overall }
    }

    pub(crate) fn done(&self) -> u64 {
        self.done
    }

    pub(crate) fn advance(&mut self, bytes: u64) {
        self.reach(self.done.saturating_add(bytes));
    }

    pub(crate) fn reach(&mut self, bytes: u64) {
        let more = bytes.min(self.total).saturating_sub(self.done);
        self.done += more;
        if let Some(Overall { done, total, tell }) = self.overall.as_deref() {
            tell(done.fetch_add(more, Relaxed).saturating_add(more).min(*total), *total);
        }
    }
}
