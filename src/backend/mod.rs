//! Sources of counters: which ones were asked for, and reading them at range edges.

mod cpu;
mod meter;

pub(crate) use meter::Meter;

use crate::format::MAX_COUNTERS;
use crate::os::env;
use crate::os::message::warn_once;
use crate::os::text::Shown;
use std::string::{String, ToString};
use std::vec::Vec;

/// One item of `RANGEMARK_COUNTERS`.
pub(crate) struct Counter {
    pub(crate) name: String,
    source: Option<&'static cpu::Counter>,
}

impl Counter {
    /// The counters asked for, each once. An unknown one stays, so that the report can say so.
    pub(crate) fn requested() -> Vec<Self> {
        let mut counters: Vec<Self> = Vec::new();
        for item in env::list(c"RANGEMARK_COUNTERS") {
            let counter = Self::named(Shown(&item[..item.len().min(256)]).to_string());
            if counters.iter().all(|other| other.name != counter.name) {
                counters.push(counter);
            }
        }
        if counters.len() > MAX_COUNTERS {
            warn_once!(
                "RANGEMARK_COUNTERS names more than {MAX_COUNTERS} counters; the rest are left out"
            );
            counters.truncate(MAX_COUNTERS);
        }
        counters
    }

    fn named(written: String) -> Self {
        let source = cpu::find(&written);
        if source.is_none() {
            warn_once!("RANGEMARK_COUNTERS has \"{written}\": {}", cpu::Failure::Unknown);
        }
        Self { name: source.map_or(written, |known| known.name.into()), source }
    }

    pub(crate) fn unit(&self) -> &'static str {
        self.source.map_or("", |known| known.unit)
    }
}
