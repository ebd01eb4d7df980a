//! What the numbers in events stand for: paths, kernels, counters, reasons and devices.
//!
//! Files that are read apart number things apart. Merging their names gives the [`Places`] through
//! which each analysis then merges its results.

mod columns;
mod fields;
mod tree;

pub(crate) use columns::{Column, ColumnKey, GAUGE_SCALE, Kind, PerLaunch};
pub(crate) use fields::{ELEMENT_TYPE, FieldList, Fields};
pub(crate) use tree::{Label, LabelId, NodeId, Source, Tree};

use crate::Rename;
use crate::event::{Agent, Class, MIGRATION, Value, Work};
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use rangemark_vocabulary::exchanges::is_mpi;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// An index into [`Names::work`].
pub(crate) type NameId = u32;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Names {
    pub(crate) tree: Tree,
    /// The names of kernels, copies, runtimes and their calls, as the vendor gives them. A kernel's name is mangled.
    pub(crate) work: IndexSet<Box<str>, RandomState>,
    /// The recorded counters. A column's index is its place here.
    #[serde(with = "indexmap::map::serde_seq")]
    pub(crate) columns: IndexMap<ColumnKey, Column>,
    /// Why counters are unavailable.
    pub(crate) reasons: IndexSet<String>,
    /// The passes' own numbers. Elsewhere a pass is its place here, and 0 gives the calls and times.
    pub(crate) passes: IndexSet<u32>,
    pub(crate) agents: Vec<Agent>,
    /// The highest number that a process has.
    pub(crate) last_process: u32,
    /// The field that splits totals, and the values that it has taken.
    #[serde(skip)]
    pub(crate) by: Option<String>,
    #[serde(skip)]
    pub(crate) by_values: IndexSet<Value, RandomState>,
    #[serde(skip)]
    pub(crate) field_keys: BTreeSet<String>,
    /// None unless every field of a call is needed.
    #[serde(skip)]
    pub(crate) field_lists: Option<fields::FieldLists>,
    /// By name of work, once it has been asked: whether a kernel of that name communicates.
    #[serde(skip)]
    pub(crate) communicates: std::cell::RefCell<Vec<Option<bool>>>,
}

/// Our index for each index of another `Names`. Each method gives None for an index that leads nowhere.
#[derive(Default)]
pub(crate) struct Places {
    nodes: Vec<NodeId>,
    work: Vec<NameId>,
    /// Each kernel's name after `--rename`. Empty where that changes nothing.
    kernels: Vec<NameId>,
    columns: Vec<usize>,
    reasons: Vec<usize>,
    by_values: Vec<usize>,
    /// What to add to the numbers of the other's processes.
    pub(crate) first_process: usize,
}

impl Places {
    pub(crate) fn node(&self, theirs: NodeId) -> Option<NodeId> {
        self.nodes.get(theirs.index()).copied()
    }

    pub(crate) fn nodes(&self) -> &[NodeId] {
        &self.nodes
    }

    pub(crate) fn name(&self, theirs: NameId) -> Option<NameId> {
        self.work.get(theirs as usize).copied()
    }

    pub(crate) fn kernel(&self, theirs: NameId) -> Option<NameId> {
        self.kernels.get(theirs as usize).copied().or_else(|| self.name(theirs))
    }

    pub(crate) fn column(&self, theirs: usize) -> Option<usize> {
        self.columns.get(theirs).copied()
    }

    /// The inner None is no reason.
    pub(crate) fn reason(&self, theirs: Option<usize>) -> Option<Option<usize>> {
        theirs.map_or(Some(None), |index| self.reasons.get(index).copied().map(Some))
    }

    /// The inner None is no value.
    pub(crate) fn by_value(&self, theirs: Option<usize>) -> Option<Option<usize>> {
        theirs.map_or(Some(None), |index| self.by_values.get(index).copied().map(Some))
    }
}

impl Names {
    pub(crate) fn name(&mut self, name: &str) -> NameId {
        self.work.get_index_of(name).unwrap_or_else(|| self.work.insert_full(name.into()).0)
            as NameId
    }

    pub(crate) fn text(&self, name: NameId) -> &str {
        &self.work[name as usize]
    }

    /// A name as its author wrote it.
    pub(crate) fn demangled(&self, name: NameId) -> String {
        rangemark_vocabulary::kernels::demangled(self.text(name))
    }

    #[inline]
    pub(crate) fn is_communication(&self, kernel: NameId) -> bool {
        let find = || rangemark_vocabulary::kernels::is_communication(&self.work[kernel as usize]);
        *crate::slot(&mut self.communicates.borrow_mut(), kernel as usize).get_or_insert_with(find)
    }

    pub(crate) fn is_mpi(&self, work: &Work) -> bool {
        work.class == Class::Exchange && is_mpi(self.text(work.name))
    }

    /// Whether the work migrates unified memory. Such work needs no launch: a page fault causes it.
    pub(crate) fn is_migration(&self, work: &Work) -> bool {
        work.class == Class::Copy && self.text(work.name).starts_with(MIGRATION)
    }

    /// What exports call this kind of work.
    pub(crate) fn kind_of(&self, work: &Work) -> &str {
        match (work.kind, work.class) {
            (Some(name), _) => self.text(name),
            (None, Class::Memory) => "memset",
            (None, Class::Wait) => Class::Call.word(),
            (None, Class::Exchange) if self.is_mpi(work) => "mpi",
            (None, class) => class.word(),
        }
    }

    pub(crate) fn add_agent(&mut self, agent: Agent) {
        if !self.agents.contains(&agent) {
            self.agents.push(agent);
        }
    }

    /// A number for the next process.
    pub(crate) fn next_process(&mut self) -> usize {
        self.last_process += 1;
        self.last_process as usize
    }

    /// The places for adding results to other results of the same profile.
    pub(crate) fn own_places(&self) -> Places {
        Places {
            work: (0..self.work.len() as NameId).collect(),
            columns: (0..self.columns.len()).collect(),
            reasons: (0..self.reasons.len()).collect(),
            ..Places::default()
        }
    }

    /// Takes in names whose passes are ours. None at an index that leads nowhere.
    pub(crate) fn merge(&mut self, other: Self, kernel_renames: &[Rename]) -> Option<Places> {
        let renamed = (0..other.work.len() as NameId).filter(|_| !kernel_renames.is_empty());
        let renamed = renamed.map(|id| Rename::all(kernel_renames, other.demangled(id).into()));
        let mut places = Places {
            work: other.work.iter().map(|name| self.name(name)).collect(),
            kernels: renamed.map(|name| self.name(&name)).collect(),
            reasons: other.reasons.iter().map(|reason| self.reason(reason)).collect(),
            by_values: other.by_values.into_iter().map(|by| self.by_value(by)).collect(),
            nodes: self.tree.merge(other.tree)?,
            columns: Vec::new(),
            first_process: self.last_process as usize,
        };
        for (ColumnKey { name, pass }, theirs) in other.columns {
            (pass < other.passes.len().max(1)).then_some(())?;
            let index = self.column(&name, pass);
            self.merge_column(index, Column { lost: places.reason(theirs.lost)?, ..theirs });
            places.columns.push(index);
        }
        self.last_process = self.last_process.saturating_add(other.last_process);
        self.field_keys.extend(other.field_keys);
        other.agents.into_iter().for_each(|agent| self.add_agent(agent));
        Some(places)
    }

    /// The index of a value of the field that splits totals.
    pub(crate) fn by_value(&mut self, value: Value) -> usize {
        self.by_values.insert_full(value).0
    }
}
