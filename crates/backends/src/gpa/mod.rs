//! AMD Radeon: GPUPerfAPI's derived counters for Vulkan, as a catalogue.

mod context;
mod sys;

use crate::catalogue::{self, Catalogue, Computed, Entry, Plan};
use crate::vendor::{Check, Vendor};
use anyhow::{Context as _, Result, ensure};
use context::Context;
pub(crate) use context::version;
use indexmap::IndexSet;

pub(crate) const VENDOR: Vendor = Vendor {
    checks: &[Check {
        name: "GPUPerfAPI",
        probe: version,
        gives: "counters --device gpa:0x744C",
        next_step: "get a release of GPUPerfAPI, and set RANGEMARK_GPA_LIBRARY",
    }],
    ..Vendor::NOTHING
};

pub(crate) struct Gpa(Context);

impl Gpa {
    pub(crate) fn open(device: u32, revision: Option<u32>) -> Result<Self> {
        Context::open(device, revision).map(Self)
    }

    fn uuid(&self, index: u32) -> Result<String> {
        let sys::Uuid(bytes) = self.0.get(self.0.table.uuid, index)?;
        let rest = &bytes[if self.0.major_version == 3 { 8 } else { 4 }..];
        let hex = |bytes: &mut dyn Iterator<Item = &u8>| {
            bytes.map(|byte| format!("{byte:02x}")).collect()
        };
        let numbers =
            [&bytes[..4], &rest[..2], &rest[2..4]].map(|part| hex(&mut part.iter().rev()));
        let parts: [&[String]; 2] =
            [&numbers, &[&rest[4..6], &rest[6..12]].map(|part| hex(&mut part.iter()))];
        Ok(parts.concat().join("-"))
    }

    fn entry(&self, index: u32) -> Result<Entry> {
        let (context, table) = (&self.0, &self.0.table);
        let named =
            |names: &[&str], number: u32| names.get(number as usize).map(|&name| name.into());
        // The sample type is an enumeration before 4.0, and a set of bits since.
        let sample_types = match context.major_version {
            3 => &["discrete"][..],
            _ => &["none", "discrete", "streaming", "discrete, streaming"],
        };
        Ok(Entry {
            name: context.text(table.name, index)?,
            backend: "gpa".into(),
            index: index as usize,
            group: Some(context.text(table.group, index)?),
            description: context.text(table.description, index)?,
            data_type: named(&sys::DATA_TYPES, context.get(table.data_type, index)?),
            usage: named(&sys::USAGES, context.get(table.usage, index)?),
            uuid: Some(self.uuid(index)?),
            sample_type: named(sample_types, context.get(table.sample_type, index)?),
            ..Entry::default()
        })
    }
}

impl Catalogue for Gpa {
    fn list(&self) -> Result<Vec<Entry>> {
        let entries = (0..self.0.derived_count).map(|index| self.entry(index));
        let mut entries = entries.collect::<Result<Vec<_>>>()?;
        // On Linux 4.3 misreads its own UUIDs and gives bytes of its stack, which repeat.
        if entries.iter().map(|entry| &entry.uuid).collect::<IndexSet<_>>().len() < entries.len() {
            entries.iter_mut().for_each(|entry| entry.uuid = None);
        }
        Ok(entries)
    }

    fn show(&self, name: &str) -> Result<Entry> {
        let entry = catalogue::find(&self.list()?, name)?.clone();
        Ok(Entry { inputs: Some(self.0.inputs(entry.index as u32)?), ..entry })
    }

    fn plan(&self, names: &[String]) -> Result<Plan> {
        let all = self.list()?;
        let index = |name: &String| catalogue::find(&all, name).map(|entry| entry.index as u32);
        // The library refuses a counter that is given twice.
        let indexes: IndexSet<_> = match names {
            [] => (0..self.0.derived_count).collect(),
            _ => names.iter().map(index).collect::<Result<_>>()?,
        };
        let named = |pass: Vec<u32>| -> Result<Vec<_>> {
            pass.into_iter().map(|index| self.0.text(self.0.table.name, index)).collect()
        };
        let passes = self.0.passes(&Vec::from_iter(indexes))?;
        passes.into_iter().map(named).collect::<Result<Vec<_>>>().map(Plan::from)
    }

    fn compute(&self, name: &str, inputs: &[String]) -> Result<Computed> {
        let Entry { name, index, inputs: needed, data_type, .. } = self.show(name)?;
        let values = inputs.iter().flat_map(|input| input.split(',')).map(|value| {
            value.trim().parse().ok().with_context(|| format!("{value:?} is not a count"))
        });
        let (values, needed) = (values.collect::<Result<Vec<u64>>>()?, needed.unwrap_or_default());
        let count = needed.len();
        ensure!(values.len() == count, "{name} needs {count} values, for: {}", needed.join(", "));
        let result = |values: &[u64]| {
            let bits = self.0.compute(index as u32, values)?;
            anyhow::Ok(if data_type.as_deref() == Some("uint64") {
                bits as f64
            } else {
                f64::from_bits(bits)
            })
        };
        // The library gives 0 for a division by zero. A true 0 grows with the inputs that are 0,
        // and a 0 from such a division does not.
        let nudged = |small: u64| {
            let nudge = |&value: &u64| if value == 0 { small } else { value.saturating_mul(1024) };
            result(&values.iter().map(nudge).collect::<Vec<_>>()).map(f64::abs)
        };
        let value = result(&values)?;
        if !value.is_finite() || (value == 0.0 && nudged(1)? > 0.0 && nudged(2)? <= nudged(1)?) {
            return Ok(Err("division by zero".into()));
        }
        Ok(Ok(value))
    }
}
