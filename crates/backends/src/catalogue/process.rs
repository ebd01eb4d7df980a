//! The counters that a process on this machine can be asked for, and the runs that collect them.

use super::{Catalogue, Entry, Plan};
use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use rangemark_collector::counters::{Backend, Counter, Kind, Registry, register};
use rangemark_vocabulary::is_same_name;
use serde::{Deserialize, Serialize};

pub(super) struct Process(Registry);

impl Process {
    pub(super) fn load(warn: &dyn Fn(&str)) -> Self {
        let registry = registry();
        registry.problems.iter().for_each(|problem| warn(problem));
        Self(registry)
    }
}

fn registry() -> Registry {
    register(&crate::IN_COMMAND);
    Registry::load()
}

fn entry(backend: &dyn Backend, counter: Counter) -> Entry {
    let text = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let (sample_type, data_type) = match counter.kind {
        Kind::Thread => ("range edges", "uint64"),
        Kind::Cumulative => ("cumulative samples", "uint64"),
        Kind::Gauge => ("gauge samples", "float64"),
        Kind::Launch => ("each kernel", "float64"),
    };
    Entry {
        name: format!("{}:{}", backend.name(), counter.name),
        backend: backend.name().into(),
        index: counter.index as usize,
        group: text(&counter.group),
        description: counter.description.into(),
        data_type: text(data_type),
        unit: text(&counter.unit),
        sample_type: text(sample_type),
        ..Entry::default()
    }
}

impl Catalogue for Process {
    fn list(&self) -> Result<Vec<Entry>> {
        let entries = self.0.backends.iter().flat_map(|&backend| {
            backend.counters().into_iter().map(move |counter| entry(backend, counter))
        });
        Ok(entries.collect())
    }

    fn show(&self, name: &str) -> Result<Entry> {
        let (backend, counter) = self.0.find(name).map_err(|why| anyhow!("{name:?}: {why}"))?;
        Ok(entry(backend, counter))
    }

    fn plan(&self, names: &[String]) -> Result<Plan> {
        let entries = match names {
            [] => self.list()?,
            _ => names.iter().map(|name| self.show(name)).collect::<Result<_>>()?,
        };
        let names: Vec<_> = entries.into_iter().map(|entry| entry.name).collect();
        let runs = plan_runs(&self.0, &names, &[]);
        Ok(Plan { pass_count: pass_count(&self.0, &runs), passes: Some(runs) })
    }
}

/// The counters of each run that `names` need, with the inputs of each of `ratios` together in
/// some run where they fit. What is unknown goes into every run, for the report to say so.
pub fn runs(names: &[String], ratios: &[Vec<String>]) -> Result<Runs> {
    let (registry, warning) = (registry(), crate::rocprofiler::check(names)?);
    let counters = plan_runs(&registry, names, ratios);
    Ok(Runs { pass_count: pass_count(&registry, &counters), counters, warning })
}

/// How a command is run for a set of counters.
#[derive(Serialize, Deserialize)]
pub struct Runs {
    /// The counters of each run.
    pub counters: Vec<Vec<String>>,
    /// How often a kernel runs in all. One counter may need it several times in one run.
    pub pass_count: usize,
    /// Why these runs may be too few.
    pub warning: Option<String>,
}

fn pass_count(registry: &Registry, runs: &[Vec<String>]) -> usize {
    let in_run = |names: &Vec<String>| {
        let found: Vec<_> = names.iter().filter_map(|name| registry.find(name).ok()).collect();
        let each = found.chunk_by(|(a, _), (b, _)| a.name() == b.name()).map(|group| {
            group[0]
                .0
                .kernel_runs(&Vec::from_iter(group.iter().map(|(_, counter)| counter.clone())))
        });
        each.max().unwrap_or(1)
    };
    runs.iter().map(in_run).sum()
}

fn plan_runs(registry: &Registry, names: &[String], ratios: &[Vec<String>]) -> Vec<Vec<String>> {
    let mut by_backend = IndexMap::<&str, (&dyn Backend, Vec<Counter>)>::new();
    let mut everywhere = Vec::new();
    for name in names {
        let Ok((backend, counter)) = registry.find(name) else {
            everywhere.push(name.clone());
            continue;
        };
        let (_, counters) = by_backend.entry(backend.name()).or_insert((backend, Vec::new()));
        if counters.iter().all(|other| other.name != counter.name) {
            counters.push(counter);
        }
    }
    let plans: Vec<_> =
        by_backend.values().map(|(backend, counters)| passes(*backend, counters, ratios)).collect();
    let count = plans.iter().map(Vec::len).max().unwrap_or(1);
    // A backend with fewer passes repeats them, which gives ratios across backends more to choose from.
    let run = |index: usize| {
        let own = plans.iter().flat_map(|passes| &passes[index % passes.len()]);
        own.chain(&everywhere).cloned().collect()
    };
    (0..count).map(run).collect()
}

/// One backend's passes: at least one.
fn passes(backend: &dyn Backend, counters: &[Counter], ratios: &[Vec<String>]) -> Vec<Vec<String>> {
    let name = |index: &usize| format!("{}:{}", backend.name(), counters[*index].name);
    let plan = |indexes: &[usize]| {
        let chosen: Vec<_> = indexes.iter().map(|&index| counters[index].clone()).collect();
        backend.plan(&chosen).unwrap_or_else(|_| vec![0; chosen.len()])
    };
    let fits = |indexes: &[usize]| plan(indexes).iter().all(|&pass| pass == 0);
    let mut passes = Vec::<Vec<usize>>::new();
    let join = |passes: &mut Vec<Vec<usize>>, group: Vec<usize>| {
        let with = |pass: &[usize]| -> Vec<_> {
            pass.iter().chain(group.iter().filter(|index| !pass.contains(index))).copied().collect()
        };
        match passes.iter_mut().find(|pass| fits(&with(pass))) {
            Some(pass) => *pass = with(pass),
            None => passes.push(group),
        }
    };
    for inputs in ratios {
        let is_input = |index: &usize| {
            let names = [name(index), counters[*index].name.to_string()];
            inputs.iter().any(|input| names.iter().any(|name| is_same_name(name, input)))
        };
        let group: Vec<_> = (0..counters.len()).filter(is_input).collect();
        if group.len() > 1 && fits(&group) {
            join(&mut passes, group);
        }
    }
    let rest: Vec<_> =
        (0..counters.len()).filter(|index| !passes.concat().contains(index)).collect();
    let numbers = if rest.is_empty() { Vec::new() } else { plan(&rest) };
    for pass in 0..numbers.iter().max().map_or(0, |last| last + 1) {
        let members = rest.iter().zip(&numbers).filter(|(_, number)| **number == pass);
        join(&mut passes, members.map(|(index, _)| *index).collect());
    }
    passes.iter().map(|pass| pass.iter().map(name).collect()).collect()
}
