//! `counter_defs.yaml`: a list of counters from ROCm 7.0 on, and a map of them in 6.4.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_norway::Value;
use std::path::Path;

/// Sixty times AMD's file.
const MAX_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
pub(super) struct Counter {
    #[serde(default)]
    pub(super) name: String,
    #[serde(default)]
    pub(super) description: Option<String>,
    #[serde(default)]
    pub(super) definitions: Vec<Definition>,
    /// In 6.4, keyed by names joined with `/`.
    #[serde(default)]
    architectures: IndexMap<String, Definition>,
}

#[derive(Deserialize)]
pub(super) struct Definition {
    #[serde(default)]
    pub(super) architectures: Vec<String>,
    pub(super) block: Option<String>,
    pub(super) event: Option<u64>,
    pub(super) expression: Option<Value>,
}

#[derive(Deserialize)]
struct File {
    #[serde(rename = "rocprofiler-sdk")]
    list: Option<List>,
    #[serde(rename = "schema-version")]
    map_version: Option<u32>,
    #[serde(flatten)]
    map: IndexMap<String, Value>,
}

#[derive(Deserialize)]
struct List {
    #[serde(rename = "counters-schema-version", default)]
    version: u32,
    counters: Vec<Counter>,
}

pub(super) fn read(path: &Path) -> Result<Vec<Counter>> {
    ensure!(path.metadata()?.len() <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
    let text = std::fs::read_to_string(path)?;
    let file: File = serde_norway::from_str(text.trim_start_matches('\u{feff}'))?;
    let version = file.list.as_ref().map(|list| list.version).or(file.map_version);
    let version = version.context("it is not a file of ROCm's counter definitions")?;
    ensure!(version <= 1, "it has schema version {version}, and this release reads version 1");
    if let Some(list) = file.list {
        return Ok(list.counters);
    }
    let counter = |(name, value): (String, Value)| {
        let mut counter: Counter = serde_norway::from_value(value).context(name.clone())?;
        for (names, definition) in counter.architectures.drain(..) {
            let architectures = names.split('/').map(Into::into).collect();
            counter.definitions.push(Definition { architectures, ..definition });
        }
        Ok(Counter { name, ..counter })
    };
    file.map.into_iter().map(counter).collect()
}
