//! Each path's calls, time, counters and GPU work, summed over threads and processes.

mod gpu;
mod parts;
mod recursion;
mod spread;
mod sums;

pub(crate) use gpu::{GpuSum, GpuTotals, Tally, ranked};
pub(crate) use spread::Spread;
pub(crate) use sums::{Missing, Totals};

use super::{Analysis, Context, Needs};
use crate::event::{Call, Class, Event, Launch, Origin, Work};
use crate::names::{Names, NodeId, Places, Tree};
use crate::{Options, Selection, add, slot};
use gpu::Charge;
use parts::{Parts, part_of};
use recursion::Recursion;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct PathTotals {
    /// By node. The root has what is outside any range.
    pub(crate) by_node: Vec<Totals>,
    /// Only under `--by`.
    #[serde(skip)]
    pub(crate) parts: Option<Box<Parts>>,
    /// Only where a window can cut a recursion.
    #[serde(skip)]
    pub(crate) recursion: Option<Box<Recursion>>,
    /// Whether a call may be there without some of its children, or children without their parent.
    #[serde(skip)]
    is_selected: bool,
}

impl PathTotals {
    #[inline(always)]
    pub(crate) fn get_mut(&mut self, node: NodeId) -> &mut Totals {
        slot(&mut self.by_node, node.index())
    }

    /// Changes a path's totals, and their part for the thread and the value of the field.
    #[inline(always)]
    fn update(
        &mut self,
        Context { origin, names, .. }: &mut Context<'_>,
        (node, thread, field): (NodeId, Option<u32>, Option<usize>),
        change: impl Fn(&mut Totals),
    ) {
        change(self.get_mut(node));
        if let Some(parts) = &mut self.parts {
            change(parts.get_mut(node, part_of(names, (origin.rank, thread), field)));
        }
    }

    /// Keeps the details of a call that only some options need.
    #[inline(never)]
    fn add_details(&mut self, context: &mut Context<'_>, node: NodeId, call: &Call<'_>) {
        let Context { origin, names, .. } = context;
        let by = part_of(names, (origin.rank, Some(call.start.0)), call.fields.by);
        if let Some(parts) = &mut self.parts {
            parts.get_mut(node, by).add(origin, call);
            parts.note_spans(origin, node, call);
        }
        if let Some(recursion) = &mut self.recursion {
            recursion.note((&names.tree, origin), node, call, Some(by));
        }
    }

    fn add_open(
        &mut self,
        context: &mut Context<'_>,
        whose: (NodeId, Option<u32>, Option<usize>),
        count: u64,
    ) {
        if context.origin.pass == 0 && count > 0 {
            self.update(context, whose, |totals| add(&mut totals.open, count));
        }
    }

    fn add_marks(&mut self, context: &Context<'_>, node: NodeId, count: u64) {
        add(&mut self.get_mut(node).marks, if context.origin.pass == 0 { count } else { 0 });
    }

    fn own_gpu(&mut self, launch: Launch) -> &mut GpuSum {
        &mut self.get_mut(launch.node.unwrap_or(Tree::ROOT)).gpu.get_or_insert_default().own
    }

    #[inline]
    fn charge(&mut self, context: &Context<'_>, launch: Launch, charge: Charge<'_>) {
        self.own_gpu(launch).charge(&charge, context.origin.pass);
        if let Some(parts) = &mut self.parts {
            parts.charge_later(context.origin, launch, charge);
        }
    }

    fn add_work(&mut self, context: &Context<'_>, work: &Work, count: u64, untimed: u64) {
        let is_waiting = work.class == Class::Wait || context.names.is_mpi(work);
        if work.is_launched() || (is_waiting && context.origin.pass == 0) {
            self.charge(context, work.launch, Charge::of(work, count, untimed));
        }
    }
}

impl Analysis for PathTotals {
    fn new(options: &Options) -> Self {
        Self {
            by_node: Vec::new(),
            parts: options.by.is_some().then(Box::default),
            recursion: (options.selection.from_ns > 0).then(Box::default),
            is_selected: options.selection != Selection::default(),
        }
    }

    fn needs(&self) -> Needs {
        if self.parts.is_some() { Needs::EACH_CALL } else { Needs::empty() }
    }

    #[inline(always)]
    fn on_duration(&mut self, _: &Origin, node: NodeId, _: (u32, u64), ns: u64) {
        self.get_mut(node).add_duration(ns);
    }

    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, context: &mut Context<'_>) {
        let origin = context.origin;
        match *event {
            Event::Call(node, call) => {
                self.get_mut(node).add(origin, call);
                if self.parts.is_some() || self.recursion.is_some() {
                    self.add_details(context, node, call);
                }
            }
            Event::SkippedCall(node, call) => {
                if let Some(recursion) = &mut self.recursion {
                    recursion.note((&context.names.tree, origin), node, call, None);
                }
            }
            Event::Sums(node, sums, thread) => {
                self.update(context, (node, thread, None), |totals| {
                    totals.add_calls(origin, sums);
                    thread.inspect(|&thread| totals.add_to_thread(origin, thread, sums.total_ns));
                })
            }
            Event::Open(open) => {
                self.add_open(context, (open.node, Some(open.thread), open.fields.by), 1)
            }
            Event::Mark(mark) => self.add_marks(context, mark.node, 1),
            Event::Counts { node, open, marks } => {
                self.add_open(context, (node, None, None), open);
                self.add_marks(context, node, marks);
            }
            Event::Unpolled { node, thread, by } => {
                self.update(context, (node, thread, by), |totals| totals.has_unpolled = true)
            }
            Event::Entered { node, replaces_ns, ns, .. } if origin.pass == 0 => {
                self.get_mut(node).add_polled([replaces_ns, ns])
            }
            Event::Elsewhere { path, until, amounts, .. } => {
                for node in context.names.tree.lineage(path).take_while(|&node| node != until) {
                    let totals = self.get_mut(node);
                    amounts.iter().for_each(|&(column, sum)| totals.add_elsewhere(column, sum));
                }
            }
            Event::Work(work) => {
                self.add_work(context, work, work.count(), work.ns.is_none().into())
            }
            Event::WorkSums { work, count, untimed } => {
                self.add_work(context, work, count, untimed)
            }
            Event::Values { launch, kernel, values, .. } => {
                let charge = Charge::Values(1, values.into());
                if let Some((name, ns)) = kernel {
                    let its = self.own_gpu(launch).measured.entry(name).or_default();
                    its.charge(&charge, 0);
                    for (&(column, value), ns) in values.iter().zip(ns.into_iter().cycle()) {
                        its.add_weighted(column, (Tally { count: 1, ns }, value * ns as f64));
                    }
                }
                self.charge(context, launch, charge);
            }
            Event::ValueSums { launch, count, values } => {
                self.charge(context, launch, Charge::Values(count, values.into()))
            }
            Event::Idle { place, ns } => self.charge(context, place, Charge::Idle(ns)),
            Event::Backward { forward, ns } => self.charge(context, forward, Charge::Backward(ns)),
            Event::Done => self.parts.iter_mut().for_each(|parts| parts.charge_all(context.names)),
            _ => {}
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        for (index, theirs) in other.by_node.into_iter().enumerate() {
            self.get_mut(*places.nodes().get(index)?).merge(&theirs, places)?;
        }
        if let (Some(ours), Some(theirs)) = (&mut self.parts, other.parts) {
            ours.merge(*theirs, places)?;
        }
        if let (Some(ours), Some(theirs)) = (&mut self.recursion, other.recursion) {
            ours.merge(*theirs, places)?;
        }
        Some(())
    }

    /// Gives each path its descendants' work. The root keeps only what is outside any range.
    fn finish(&mut self, names: &Names) {
        let (tree, same) = (&names.tree, names.own_places());
        self.by_node.resize_with(tree.len(), Totals::default);
        for node in tree.paths().rev().chain([Tree::ROOT]) {
            let (earlier, [totals, ..]) = self.by_node.split_at_mut(node.index()) else { continue };
            if let Some(gpu) = &mut totals.gpu {
                gpu.all.add(&gpu.own, &same);
            }
            totals.note_uncounted();
            if tree.parent(node) != Tree::ROOT {
                let parent = &mut earlier[tree.parent(node).index()];
                parent.inherit(totals, !self.is_selected);
                if let Some(gpu) = &totals.gpu {
                    parent.gpu.get_or_insert_default().all.add(&gpu.all, &same);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Options;
    use crate::analyses::testing::{Script, column, merged, merged_with, report};
    use crate::event::{Call, Event, Number, Value};
    use crate::names::Fields;
    use serde_json::json;

    fn call_with(script: &mut Script, path: &str, times: [u64; 2], fields: &Fields) {
        let (node, spans) = (script.node(path), &[(Script::THREAD, times[0], times[1])]);
        script.emit(Event::Call(node, &Call { fields, spans, ..Script::call_at(times) }));
    }

    #[test]
    fn files_that_number_their_paths_and_kernels_differently_merge_by_name() {
        let (mut first, mut second) = (Script::default(), Script::default());
        first.launch("solve/spmv", "csr", 1, [5, 15]);
        first.call("solve/spmv", [0, 10]);
        second.launch("setup", "fill", 1, [100, 101]);
        second.launch("solve/spmv", "csr", 2, [101, 121]);
        second.call("solve/spmv", [0, 30]);
        let ranges = &report(&merged([first, second]))["ranges"];
        assert_eq!(column(ranges, "path"), json!([["solve"], ["solve", "spmv"], ["setup"]]));
        assert_eq!(column(ranges, "gpu_ns"), json!([30, 30, 1]));
        assert_eq!(ranges[1]["gpu"]["kernels"][0]["launches"], 2);
        assert_eq!([&ranges[1]["min_ns"], &ranges[1]["max_ns"]], [10, 30]);
    }

    #[test]
    fn a_part_gets_the_work_of_its_calls_though_the_work_comes_first() {
        let options = Options { by: Some("n".into()), ..Options::default() };
        let mut script = Script::new(&options);
        script.launch("spmv", "csr", 5, [20, 23]);
        script.launch("spmv", "csr", 15, [23, 30]);
        for (n, times) in [(true, [0, 10]), (false, [11, 20])] {
            let by = Some(script.feed.names.by_value(Value::Bool(n)));
            call_with(&mut script, "spmv", times, &Fields { by, ..Fields::default() });
        }
        let ranges = &report(&merged_with(&options, [script]))["ranges"];
        assert_eq!(column(ranges, "by"), json!([{"n": false}, {"n": true}]));
        assert_eq!(column(ranges, "gpu_ns"), json!([7, 3]));
    }

    #[test]
    fn a_range_takes_its_descendants_flops_only_if_it_has_none() {
        let mut script = Script::default();
        let flops = |sum| Fields { flops: Some(Number::Integer(sum)), ..Fields::default() };
        call_with(&mut script, "solve/step/dot/inner", [0, 5], &flops(999));
        call_with(&mut script, "solve/step/dot", [0, 10], &flops(100));
        call_with(&mut script, "solve/step/spmv", [10, 19], &flops(300));
        script.call("solve/step", [0, 20]);
        script.call("solve", [0, 40]);
        // A child that outlasts its parent did not do its work in the parent's time.
        call_with(&mut script, "spawn/job", [50, 90], &flops(7));
        script.call("spawn", [50, 51]);
        let ranges = &report(&merged([script]))["ranges"];
        let of = |row: usize| json!(["total", "per_second"].map(|key| &ranges[row]["flops"][key]));
        assert_eq!([of(0), of(1)], [json!([400, 1e10]), json!([400, 2e10])]);
        assert_eq!([of(2), of(5)], [json!([100, 1e10]), json!([7, null])]);
        assert_eq!(
            [&ranges[0]["flops"]["inherited"], &ranges[2]["flops"]["inherited"]],
            [true, false]
        );
    }
}
