//! An NVIDIA chip's metrics, as a catalogue.

use super::host::Host;
use super::library::Cupti;
use super::{metrics, sys};
use crate::catalogue::{Catalogue, Entry, Plan};
use anyhow::{Result, ensure};

pub(crate) struct Chip(Host<'static>);

impl Chip {
    pub(crate) fn open(name: &str) -> Result<Self> {
        Host::new(Box::leak(Box::new(Cupti::load()?)), name).map(Self)
    }

    fn entry(&self, base: &str, ending: &str) -> Result<Entry> {
        let usual = if ending.is_empty() { self.0.usual_ending(base) } else { ending };
        let properties = self.0.properties(&format!("{base}{usual}"))?;
        Ok(Entry {
            name: format!("{base}{ending}"),
            backend: "cupti".into(),
            index: self.0.bases.get_index_of(base).unwrap_or(0),
            group: Some(properties.hardware_unit),
            description: properties.description,
            data_type: Some("float64".into()),
            usage: Some(sys::METRIC_TYPES[self.0.bases[base]].into()),
            unit: Some(properties.unit).filter(|unit| !unit.is_empty()),
            ..Entry::default()
        })
    }
}

impl Catalogue for Chip {
    fn list(&self) -> Result<Vec<Entry>> {
        self.0.bases.keys().map(|base| self.entry(base, "")).collect()
    }

    fn show(&self, name: &str) -> Result<Entry> {
        let (base, ending) = self.0.split(name)?;
        let collectable = if ending.is_empty() { self.0.usual_ending(&base) } else { &ending };
        Ok(Entry {
            inputs: self.0.inputs(&format!("{base}{collectable}")).ok(),
            submetrics: Some(self.0.submetrics(&base)?),
            ..self.entry(&base, &ending)?
        })
    }

    fn plan(&self, names: &[String]) -> Result<Plan> {
        ensure!(!names.is_empty(), "name the metrics to plan for, such as dram__bytes_read.sum");
        names.iter().try_for_each(|name| self.0.metric(name).map(drop))?;
        let inputs = metrics::inputs(&self.0, &Vec::from_iter(names.iter().map(String::as_str)));
        Ok(Plan { pass_count: self.0.configure(&inputs)?.1, passes: None })
    }
}
