//! The collectives of MPI, NCCL and gloo, by operation and size.

use super::totals::Tally;
use super::{Analysis, Context};
use crate::Profile;
use crate::event::{Collective, Event, Number, Work};
use crate::names::{NameId, Places};
use crate::table::{Cell, Placement, Table, Unit};
use crate::write::quantity;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rangemark_vocabulary::exchanges::{bus_factor, operation};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

/// An operation, its bytes, and its ranks or 0.
type Key = (NameId, Option<u64>, u32);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Collectives(
    #[serde(with = "indexmap::map::serde_seq")] IndexMap<Key, Tally, RandomState>,
);

impl Collectives {
    /// The most bytes that a call of this collective had. None if the name is no collective, or some size is not known.
    pub(crate) fn most_bytes(&self, is_named: impl Fn(NameId) -> bool) -> Option<u64> {
        self.0
            .keys()
            .filter(|key| is_named(key.0))
            .map(|key| key.1)
            .reduce(|a, b| Some(a?.max(b?)))?
    }

    #[inline]
    fn add(&mut self, work: &Work, count: u64, context: &mut Context<'_>) {
        let key = match work.collective {
            Some(Collective { name, ranks }) => (name, work.bytes, ranks),
            None if work.is_kernel() && context.names.is_communication(work.name) => {
                (work.name, None, 0)
            }
            None => return,
        };
        if let Some(ns) = work.ns.filter(|_| context.origin.pass == 0) {
            self.0.entry(key).or_default().add(Tally { count, ns });
        }
    }
}

impl Analysis for Collectives {
    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, context: &mut Context<'_>) {
        match *event {
            Event::Work(work) => self.add(work, 1, context),
            Event::WorkSums { work, count, .. } => self.add(work, count, context),
            _ => {}
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        for ((name, bytes, ranks), tally) in other.0 {
            self.0.entry((places.name(name)?, bytes, ranks)).or_default().add(tally);
        }
        Some(())
    }

    fn table(&self, profile: &Profile) -> Option<Table> {
        let mut all = IndexMap::<_, Tally>::new();
        for (&(name, bytes, ranks), &tally) in &self.0 {
            let text = profile.names.text(name);
            let is_kernel = rangemark_vocabulary::kernels::is_communication(text);
            let name = operation(text).filter(|_| is_kernel).map(String::from);
            let name = name.unwrap_or_else(|| rangemark_vocabulary::kernels::demangled(text));
            all.entry((name, bytes, ranks)).or_default().add(tally);
        }
        all.sort_by(|a, one, b, other| (Reverse(one.ns), a).cmp(&(Reverse(other.ns), b)));
        let row = |((name, bytes, ranks), Tally { count, ns }): ((String, Option<u64>, u32), _)| {
            let moved = bytes.filter(|&bytes| bytes > 0 && ns > 0).zip(bus_factor(&name, ranks));
            let rate =
                moved.map(|(bytes, factor)| bytes as f64 * count as f64 * factor * 1e9 / ns as f64);
            let size = bytes.map(|bytes| quantity(Number::Integer(bytes.into()), Unit::Of("B")));
            let label = size.map_or(name.clone(), |size| format!("{name}, {size}"));
            let ranks = Cell::integer(Some(ranks.into()).filter(|&ranks| ranks > 0));
            let [bytes, calls, ns] = [bytes, Some(count), Some(ns)].map(Cell::integer);
            (label, vec![Cell::Text(name), bytes, ranks, calls, ns, Cell::float(rate)])
        };
        Some(Table {
            key: "collectives",
            title: "Collectives",
            subject: "collective",
            placement: if profile.has_ranges() || profile.view.listing == crate::Listing::Why {
                Placement::Why
            } else {
                Placement::Below
            },
            keys: &["name", "bytes", "ranks", "calls", "time_ns", "bus_bytes_per_second"],
            headings: &[
                ("ranks", "ranks"),
                ("calls", "calls"),
                ("time_ns", "time"),
                ("bus_bytes_per_second", "bus B/s"),
            ],
            rows: all.into_iter().map(row).collect(),
            ..Table::default()
        })
    }
}
