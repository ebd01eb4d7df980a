//! One face for every source of counters' descriptions. None of them needs a GPU.

mod device;
mod process;

pub use device::open;
pub use process::{Runs, runs};

use anyhow::{Result, anyhow, bail};
use rangemark_vocabulary::{is_same_name, suggestion};
use serde::{Deserialize, Serialize};

/// One counter. What its source does not say is null.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    /// The counter's name, as its source spells it.
    pub name: String,
    /// Where it comes from.
    pub backend: String,
    /// Its place in the source.
    pub index: usize,
    /// A block or unit of the hardware, or a topic.
    pub group: Option<String>,
    /// The source's own words.
    pub description: String,
    /// `uint64` or `float64`.
    pub data_type: Option<String>,
    /// What kind of number it is, such as `ratio`.
    pub usage: Option<String>,
    /// Such as `ns` or `byte/second`.
    pub unit: Option<String>,
    /// Stays the same from one release of the source to the next.
    pub uuid: Option<String>,
    /// How it is collected.
    pub sample_type: Option<String>,
    /// The hardware counters that it needs. A list leaves them out where they are slow to find.
    pub inputs: Option<Vec<String>>,
    /// How it is computed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
    /// The endings that make a CUPTI metric collectable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submetrics: Option<Vec<String>>,
}

/// How a set of counters is collected.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// How often the work has to run.
    pub pass_count: usize,
    /// The hardware counters of each pass, where the source reveals them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passes: Option<Vec<Vec<String>>>,
}

impl From<Vec<Vec<String>>> for Plan {
    fn from(passes: Vec<Vec<String>>) -> Self {
        Self { pass_count: passes.len(), passes: Some(passes) }
    }
}

/// A derived counter's value, or why it has none.
pub type Computed = Result<f64, String>;

/// The counters of one device, or of this machine.
pub trait Catalogue {
    /// Every counter.
    fn list(&self) -> Result<Vec<Entry>>;

    /// All that is known of one counter.
    fn show(&self, name: &str) -> Result<Entry> {
        find(&self.list()?, name).cloned()
    }

    /// The passes for these counters, or for all counters if `names` is empty.
    fn plan(&self, names: &[String]) -> Result<Plan>;

    /// A derived counter from the values of its inputs, each written as `counters compute` takes it.
    fn compute(&self, name: &str, _inputs: &[String]) -> Result<Computed> {
        let Entry { name, .. } = self.show(name)?;
        bail!("{name} is not computed from inputs that can be given here")
    }

    /// The counters with every term in their name, group or description.
    fn search(&self, terms: &[String]) -> Result<Vec<Entry>> {
        let all = self.list()?;
        let has = |entry: &Entry, term: &String| {
            let group = entry.group.as_deref().unwrap_or_default();
            let text = format!("{}:{} {group} {}", entry.backend, entry.name, entry.description);
            text.to_lowercase().contains(&term.to_lowercase())
                || term.starts_with(&format!("{}.", entry.name))
        };
        let found: Vec<_> =
            all.iter().filter(|entry| terms.iter().all(|term| has(entry, term))).cloned().collect();
        match terms {
            [only] if found.is_empty() => find(&all, only).map(|entry| vec![entry.clone()]),
            [_, ..] if found.is_empty() => bail!("no counter has all of {terms:?}"),
            _ => Ok(found),
        }
    }
}

/// Finds a counter by name, with or without the backend's name. The exact spelling goes first, as AMD has names that
/// differ only in case.
pub(crate) fn find<'a>(entries: &'a [Entry], name: &str) -> Result<&'a Entry> {
    let short = |entry: &Entry| {
        let prefixed =
            name.split_once(':').filter(|(prefix, _)| is_same_name(prefix, &entry.backend));
        prefixed.filter(|_| !entry.name.contains(':')).map_or(name, |(_, short)| short)
    };
    let exact = entries.iter().find(|entry| entry.name == short(entry));
    exact
        .or_else(|| entries.iter().find(|entry| is_same_name(&entry.name, short(entry))))
        .ok_or_else(|| unknown("counter", name, entries.iter().map(|entry| &entry.name)))
}

pub(crate) fn unknown(
    what: &str,
    name: &str,
    known: impl Iterator<Item = impl AsRef<str>>,
) -> anyhow::Error {
    match suggestion(name, known) {
        Some(other) => anyhow!("there is no {what} {name:?}; did you mean {}?", other.as_ref()),
        None => anyhow!("there is no {what} {name:?}"),
    }
}
