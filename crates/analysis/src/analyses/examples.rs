//! A few single calls of each path, so that a page can show a typical call and the slowest in full.

use super::{Analysis, Context};
use crate::event::{Event, Origin};
use crate::names::{NodeId, Places};
use crate::{Options, slot};
use serde::{Deserialize, Serialize};

/// The most calls kept for each path. At this limit, two in three are dropped: an even stride would miss every other call.
const SAMPLE: usize = 48;

#[derive(Clone, Copy)]
pub(crate) struct Example {
    pub(crate) run: usize,
    pub(crate) pid: Option<u32>,
    /// On `CLOCK_REALTIME`.
    pub(crate) start: u64,
    pub(crate) ns: u64,
}

#[derive(Default)]
struct Calls {
    slowest: Option<Example>,
    sample: Vec<Example>,
    /// How many calls are passed over between two sampled calls, and how many remain before the next sampled call.
    gap: u64,
    due: u64,
}

impl Calls {
    fn thin(&mut self) {
        while self.sample.len() >= SAMPLE {
            self.sample = self.sample.iter().copied().step_by(3).collect();
            self.gap = self.gap.saturating_mul(3).saturating_add(2);
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Examples {
    /// By node. None unless a page is written.
    #[serde(skip)]
    paths: Option<Vec<Calls>>,
}

#[inline(never)]
fn add(calls: &mut Calls, origin: &Origin, start: u64, ns: u64) {
    let start = start.wrapping_add(origin.to_real_time);
    let call = Example { run: origin.run, pid: origin.pid, start, ns };
    if calls.slowest.is_none_or(|slowest| ns > slowest.ns) {
        calls.slowest = Some(call);
    }
    calls.due = calls.due.checked_sub(1).unwrap_or_else(|| {
        calls.sample.push(call);
        calls.thin();
        calls.gap
    });
}

impl Examples {
    /// A call whose duration is near `typical_ns`, and the slowest call. Both are of one run.
    pub(crate) fn of(&self, node: NodeId, typical_ns: u64) -> Option<[Example; 2]> {
        let calls = self.paths.as_ref()?.get(node.index())?;
        let slowest = calls.slowest?;
        let of_run = calls.sample.iter().filter(|call| call.run == slowest.run);
        Some([*of_run.min_by_key(|call| call.ns.abs_diff(typical_ns))?, slowest])
    }
}

impl Analysis for Examples {
    fn new(options: &Options) -> Self {
        Self { paths: options.is_for_page.then(Vec::new) }
    }

    #[inline(always)]
    fn on_duration(&mut self, origin: &Origin, node: NodeId, start: (u32, u64), ns: u64) {
        if let Some(paths) = self.paths.as_mut().filter(|_| origin.pass == 0) {
            add(slot(paths, node.index()), origin, start.1, ns);
        }
    }

    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, Context { origin, .. }: &mut Context<'_>) {
        if let Event::Call(node, call) | Event::SummedCall(node, call) = *event {
            self.on_duration(origin, node, call.start, call.total_ns);
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        let (Some(ours), Some(theirs)) = (&mut self.paths, other.paths) else { return Some(()) };
        for (more, node) in theirs.into_iter().zip(places.nodes()) {
            let calls = slot(ours, node.index());
            calls.slowest =
                calls.slowest.into_iter().chain(more.slowest).max_by_key(|call| call.ns);
            calls.sample.extend(more.sample);
            calls.thin();
        }
        Some(())
    }
}
