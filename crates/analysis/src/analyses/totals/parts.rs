//! `--by`: each path's totals again, split by the value of a field, by thread or by rank.
//!
//! A part gets the work that was launched while one of its calls was open on the same thread. Work
//! may come before those calls, so the work waits until the files have been read.

use super::Totals;
use super::gpu::Charge;
use crate::event::{Call, Launch, Number, Origin, Value};
use crate::names::{Names, NodeId, Places, Tree};
use foldhash::HashMap;

/// When a call with a value of the field was open, and that value.
type Span = (u64, u64, usize);

struct Waiting {
    process: usize,
    rank: Option<u64>,
    pass: usize,
    launch: Launch,
    charge: Charge<'static>,
}

#[derive(Default)]
pub(crate) struct Parts {
    /// By path, and by index into `Names::by_values`. None is for the calls without the field.
    pub(crate) totals: HashMap<NodeId, HashMap<Option<usize>, Totals>>,
    /// By the process's number, the path and the thread.
    spans: HashMap<(usize, NodeId, u32), Vec<Span>>,
    /// The one thread that ran a path's calls. What other threads launched under the path is placed by time.
    only_threads: HashMap<(usize, NodeId), Option<u32>>,
    waiting: Vec<Waiting>,
}

/// The part that something belongs to, given its value of the field. `thread` and `rank` mean the thread and
/// rank that it ran on, unless the input has a field of that name.
pub(super) fn part_of(
    names: &mut Names,
    (rank, thread): (Option<u64>, Option<u32>),
    field: Option<usize>,
) -> Option<usize> {
    let number = match names.by.as_deref()? {
        key @ ("thread" | "rank") if names.field_keys.contains(key) => return field,
        "thread" => thread?.into(),
        "rank" => rank?,
        _ => return field,
    };
    Some(names.by_value(Value::Number(Number::Integer(number.into()))))
}

impl Parts {
    pub(crate) fn get_mut(&mut self, node: NodeId, by: Option<usize>) -> &mut Totals {
        self.totals.entry(node).or_default().entry(by).or_default()
    }

    pub(super) fn note_spans(&mut self, origin: &Origin, node: NodeId, call: &Call<'_>) {
        if let Some(by) = call.fields.by.filter(|_| origin.has_gpu || origin.has_mpi) {
            for &(thread, from, until) in call.spans {
                let only = self.only_threads.entry((origin.number, node)).or_insert(Some(thread));
                *only = only.filter(|&only| only == thread);
                self.spans
                    .entry((origin.number, node, thread))
                    .or_default()
                    .push((from, until, by));
            }
        }
    }

    pub(super) fn charge_later(&mut self, origin: &Origin, launch: Launch, charge: Charge<'_>) {
        let Origin { number: process, rank, pass, .. } = *origin;
        self.waiting.push(Waiting { process, rank, pass, launch, charge: charge.into_owned() });
    }

    pub(super) fn charge_all(&mut self, names: &mut Names) {
        let mut spans = std::mem::take(&mut self.spans);
        spans.values_mut().for_each(|spans| spans.sort_by_key(|span| span.0));
        for Waiting { process, rank, pass, launch, charge } in std::mem::take(&mut self.waiting) {
            let mut node = launch.node.unwrap_or(Tree::ROOT);
            while node != Tree::ROOT {
                let thread = self.only_threads.get(&(process, node)).copied().flatten();
                let open =
                    spans.get(&(process, node, thread.unwrap_or(launch.thread))).zip(launch.ns);
                let field = open.and_then(|(spans, ns)| {
                    let begun = &spans[..spans.partition_point(|span| span.0 <= ns)];
                    begun.last().filter(|&&(_, until, _)| ns <= until).map(|span| span.2)
                });
                let by = part_of(names, (rank, launch.ns.map(|_| launch.thread)), field);
                let totals = self.get_mut(node, by).gpu.get_or_insert_default();
                totals.all.charge(&charge, pass);
                if Some(node) == launch.node {
                    totals.own.charge(&charge, pass);
                }
                node = names.tree.parent(node);
            }
        }
    }

    pub(super) fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        for (node, parts) in other.totals {
            for (by, theirs) in parts {
                let ours = self.get_mut(places.node(node)?, places.by_value(by)?);
                ours.merge(&theirs, places)?;
                ours.add_descendants(&theirs, places);
            }
        }
        Some(())
    }
}
