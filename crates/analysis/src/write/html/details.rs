//! What the page says of a selected row, beyond its cells.

use super::{Entry, Pool, longest, ranges};
use crate::Profile;
use crate::analyses::slowest::{self, SlowCall};
use crate::analyses::totals::{GpuSum, Tally};
use crate::event::Number;
use crate::names::{Label, NameId, NodeId};
use crate::profile::{Listing, Row, Shown, Subject};
use crate::table::{Cell, Unit};
use crate::write::{json_row::TOP_KERNELS, kernels};
use foldhash::HashMap;
use serde_json::{Value, json};

const BARS: usize = 32;
/// With more threads or ranks than this, only those with the most time are shown.
const SPREAD: usize = 16;
const NAME_WIDTH: usize = 70;

pub(super) struct Details<'a> {
    pub(super) profile: &'a Profile,
    /// Each kernel's short name, by its whole name.
    pub(super) short: HashMap<String, String>,
    demangled: Vec<String>,
    /// The counters that kernels have.
    counters: Vec<Shown<'a>>,
    /// The slowest calls, the longest first.
    by_path: HashMap<NodeId, Vec<&'a SlowCall>>,
    by_label: HashMap<&'a Label, Vec<&'a SlowCall>>,
}

fn spread(times: &[(u64, u64)], number: fn(u64) -> u64, pool: &mut Pool) -> Option<Value> {
    let places = longest(times, SPREAD, |(_, ns)| *ns).into_iter();
    let each = places.map(|place| json!([number(times[place].0), pool.time(times[place].1)]));
    (times.len() > 1).then(|| json!([times.len(), Value::from_iter(each)]))
}

impl<'a> Details<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let (mut by_path, mut by_label) = <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        for (slowest, call) in profile
            .analyses
            .slowest
            .kept
            .iter()
            .flat_map(|all| all.calls.iter().map(move |one| (all, one)))
        {
            let label = profile.names.tree.label_of(call.node);
            for calls in [by_path.entry(call.node).or_default(), by_label.entry(label).or_default()]
            {
                calls.extend((calls.len() < slowest.of_each_path).then_some(call));
            }
        }
        let demangled =
            (0..profile.names.work.len() as NameId).map(|id| profile.names.demangled(id));
        let short = kernels::short_names(profile, NAME_WIDTH);
        let mut counters = profile.shown();
        counters.retain(Shown::is_of_kernels);
        Self { profile, short, demangled: demangled.collect(), counters, by_path, by_label }
    }

    /// Each kernel's name, launches and time, and also its counters if `sum` is given.
    fn kernels(
        &self,
        row: &Subject<'_>,
        (ranked, sum): (&[(NameId, Tally)], Option<&GpuSum>),
        pool: &mut Pool,
    ) -> Option<Value> {
        let bound = if row.gpu_reason().is_some() { Cell::AtLeast } else { Cell::Exact };
        let each = ranked.iter().map(|&(id, Tally { count, ns })| {
            let [count, ns] = [(count, Unit::Count), (ns, Unit::Of("ns"))]
                .map(|(number, unit)| pool.cell(&bound(Number::Integer(number.into())), unit));
            let name = pool.name(&self.short[&self.demangled[id as usize]]);
            let counters = sum.iter().flat_map(|sum| self.counters.iter().map(move |it| (sum, it)));
            let counters = counters.map(|(sum, counter)| {
                let total = self.profile.kernel_counter(sum, id, counter);
                pool.cell(&total.map_or(Cell::Blank, Cell::Exact), Unit::Of(counter.unit))
            });
            Value::from_iter([name, count, ns].into_iter().chain(counters))
        });
        (!ranked.is_empty()).then(|| each.collect())
    }

    pub(super) fn of_subject(&self, row: &Subject<'_>, entry: &mut Entry, pool: &mut Pool) {
        let (totals, names) = (row.totals, &self.profile.names);
        let mut add =
            |key, value: Option<Value>| entry.details.extend(value.map(|value| (key, value)));
        if totals.has_each_call() {
            let histogram = totals.histogram(BARS).map(|(edges, counts)| {
                json!([Vec::from_iter(edges.into_iter().map(|ns| pool.time(ns))), counts])
            });
            add("histogram", histogram.map(|bars| pool.list(&bars)));
            add("threads", spread(&totals.threads.0, |thread| (thread as u32).into(), pool));
        }
        add("ranks", spread(&totals.ranks.0, |rank| rank, pool));
        if let Some(work) = &totals.gpu {
            add(
                "kernels",
                self.kernels(row, (&work.all.top_kernels(names, TOP_KERNELS), None), pool),
            );
            add(
                "own",
                self.kernels(
                    row,
                    (&work.own.top_kernels(names, usize::MAX), Some(&work.own)),
                    pool,
                ),
            );
        }
        add("bound", row.gpu_reason().map(|reason| json!(pool.name(&reason))));
    }

    pub(super) fn of_range(
        &self,
        row: &Row<'_>,
        listing: Listing,
        entry: &mut Entry,
        pool: &mut Pool,
    ) {
        self.of_subject(&row.subject(), entry, pool);
        let calls = match listing {
            Listing::Flat => self.by_label.get(row.label),
            _ => self.by_path.get(&row.node),
        };
        let calls = calls.map(|calls| {
            let table = slowest::listed(self.profile, calls.iter().copied());
            let each = table
                .rows
                .iter()
                .map(|(_, cells)| ranges::table_cells(&table, cells, pool))
                .collect();
            ("slowest", pool.list(&each))
        });
        entry.details.extend(calls);
    }
}
