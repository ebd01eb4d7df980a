//! One architecture's counters, as a catalogue.

use super::passes::{self, Raw, Set};
use super::yaml;
use crate::catalogue::{self, Catalogue, Computed, Entry, Plan};
use crate::search;
use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use rangemark_expression::{Expression, Instances, expand};
use rangemark_vocabulary::is_same_name;
use serde_norway::Value;
use std::path::{Path, PathBuf};

enum Formula {
    Hardware { block: String, event: u64 },
    Derived(String),
}

pub(crate) struct Definitions {
    architecture: String,
    counters: IndexMap<String, (String, Formula)>,
    /// The counters that only other architectures have.
    elsewhere: Vec<String>,
}

/// Newer releases of ROCm have the second file.
const FILES: [&str; 2] = ["counter_defs.yaml", "config.yaml"];

/// The file of definitions in the installation at `root`.
pub(super) fn under(root: &Path) -> Option<PathBuf> {
    FILES
        .iter()
        .map(|file| root.join("share/rocprofiler-sdk").join(file))
        .find(|path| path.exists())
}

pub(crate) fn installed() -> Result<PathBuf> {
    let wheels = search::in_python_packages("_rocm_sdk_core").into_iter();
    let mut roots = wheels.chain(super::sdk::system_roots()).chain(["/usr".into()]);
    roots.find_map(|root| under(&root)).context(
        "cannot find ROCm's share/rocprofiler-sdk/counter_defs.yaml or config.yaml; set ROCM_PATH, or name a copy with --defs",
    )
}

impl Definitions {
    pub(crate) fn load(path: Option<&Path>, architecture: &str) -> Result<Self> {
        let path = path.map_or_else(installed, |path| Ok(path.into()))?;
        let all = yaml::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let (mut counters, mut others) = (IndexMap::new(), IndexSet::new());
        let mut elsewhere = Vec::from_iter(all.iter().map(|counter| counter.name.clone()));
        for yaml::Counter { name, description, definitions, .. } in all {
            for definition in definitions {
                if !definition.architectures.iter().any(|other| other == architecture) {
                    others.extend(definition.architectures);
                    continue;
                }
                let formula = match (definition.expression, definition.block, definition.event) {
                    (Some(Value::String(text)), ..) => Formula::Derived(text),
                    (Some(Value::Number(number)), ..) => Formula::Derived(number.to_string()),
                    (None, Some(block), Some(event)) => Formula::Hardware { block, event },
                    _ => bail!(
                        "{}: {name} has neither a block and an event nor an expression",
                        path.display()
                    ),
                };
                counters.insert(name.clone(), (description.clone().unwrap_or_default(), formula));
            }
        }
        others.sort();
        let others = Vec::from_iter(others).join(", ");
        ensure!(
            !counters.is_empty(),
            "{} has no counter for {architecture}, only for: {others}",
            path.display()
        );
        elsewhere.retain(|name| !counters.contains_key(name));
        Ok(Self { architecture: architecture.into(), counters, elsewhere })
    }

    /// Refuses a counter that this architecture lacks, unless the SDK has been given other definitions.
    pub(super) fn check(&self, written: &str) -> Result<()> {
        let (architecture, is_it) =
            (&self.architecture, |name: &String| is_same_name(name, written));
        if self.counters.keys().any(is_it)
            || search::variable(c"ROCPROFILER_METRICS_PATH").is_some()
        {
            return Ok(());
        }
        ensure!(
            !self.elsewhere.iter().any(is_it),
            "this machine's {architecture} has no counter {written}; `rangemark counters list --device {architecture}` shows what it has"
        );
        self.show(written).map(drop)
    }

    /// A counter as an expression over hardware counters and the device's constants. Definitions
    /// that have a value in `given` are left as they are.
    fn expression(&self, name: &str, given: &dyn Fn(&str) -> bool) -> Result<Expression> {
        let definition = |name: &str| match self.counters.get(name)? {
            (_, Formula::Derived(text)) if !given(name) => Some(text.clone()),
            _ => None,
        };
        let parsed = expand(name, &definition).and_then(|text| text.parse());
        parsed.with_context(|| format!("the definition of {name} is wrong"))
    }

    /// An accumulation takes one counter of its block besides the one that it accumulates.
    fn hardware(&self, name: &str) -> Result<Set> {
        let mut set = Set::new();
        for input in self.expression(name, &|_| false)?.inputs() {
            let accumulated =
                input.strip_prefix("accumulate(").and_then(|rest| rest.split(',').next());
            let counter = accumulated.unwrap_or(input);
            match self.counters.get(counter) {
                Some((_, Formula::Hardware { block, .. })) => {
                    set.extend(
                        [counter, input]
                            .map(|name| Raw { name: name.into(), block: block.clone() }),
                    );
                }
                // The members of rocprofiler_agent_t.
                _ if !counter.contains(char::is_uppercase) => {}
                _ => bail!("{name} needs {counter}, which {} does not have", self.architecture),
            }
        }
        Ok(set)
    }

    /// Whether these counters can be collected together.
    pub(super) fn fit(&self, names: &[&str]) -> bool {
        let all = names.iter().filter_map(|name| self.hardware(name).ok()).flatten();
        passes::fits(&self.architecture, &Set::new(), &all.collect())
    }

    fn entry(&self, index: usize) -> Entry {
        let (name, (description, formula)) =
            self.counters.get_index(index).expect("it is in range");
        let (group, expression, data_type) = match formula {
            Formula::Hardware { block, event } => {
                (&**block, format!("event {event} of {block}"), "uint64")
            }
            Formula::Derived(text) => ("derived", text.clone(), "float64"),
        };
        Entry {
            name: name.clone(),
            backend: "rocprofiler".into(),
            index,
            group: Some(group.into()),
            description: description.trim().into(),
            data_type: Some(data_type.into()),
            inputs: self.hardware(name).ok().map(names),
            expression: Some(expression),
            ..Entry::default()
        }
    }
}

fn names(set: Set) -> Vec<String> {
    set.into_iter().map(|raw| raw.name).collect()
}

impl Catalogue for Definitions {
    fn list(&self) -> Result<Vec<Entry>> {
        Ok((0..self.counters.len()).map(|index| self.entry(index)).collect())
    }

    fn show(&self, name: &str) -> Result<Entry> {
        let entry = catalogue::find(&self.list()?, name)?.clone();
        self.hardware(&entry.name).map(|_| entry)
    }

    fn plan(&self, wanted: &[String]) -> Result<Plan> {
        let all = self.list()?;
        let chosen = match wanted {
            [] => all.iter().collect(),
            _ => {
                wanted.iter().map(|name| catalogue::find(&all, name)).collect::<Result<Vec<_>>>()?
            }
        };
        let groups =
            chosen.iter().map(|entry| self.hardware(&entry.name)).collect::<Result<_>>()?;
        let mut passes: Vec<_> =
            passes::plan(&self.architecture, groups).into_iter().map(names).collect();
        // Constants alone still take a run.
        passes.resize_with(passes.len().max(1), Vec::new);
        Ok(passes.into())
    }

    fn compute(&self, name: &str, inputs: &[String]) -> Result<Computed> {
        let name = self.show(name)?.name;
        let mut given = IndexMap::<String, Instances>::new();
        for input in inputs {
            let wrong = || {
                anyhow!("write {input:?} as NAME=VALUE, or NAME=VALUE,VALUE for several instances")
            };
            let (counter, values) = input.rsplit_once('=').ok_or_else(wrong)?;
            let counter = counter.replace(' ', "");
            let (counter, place) = Instances::split_name(&counter);
            for (index, value) in values.split(',').enumerate() {
                let value = value.trim().parse().ok().filter(|value: &f64| value.is_finite());
                let own_place = format!("[DIMENSION_INSTANCE={index}]");
                let place = if place.is_empty() { &own_place } else { place };
                given.entry(counter.into()).or_default().add(place, value.ok_or_else(wrong)?);
            }
        }
        let expression = self.expression(&name, &|other| given.contains_key(other))?;
        let needed = expression.inputs();
        if let Some(other) = given.keys().find(|other| !needed.contains(&other.as_str())) {
            bail!("{name} does not use {other}; it needs {}", needed.join(", "));
        }
        let input = |name: &str| {
            given.get(name).cloned().with_context(|| format!("there is no value for {name}"))
        };
        Ok(expression.evaluate(input).map_err(|error| error.to_string()))
    }
}
