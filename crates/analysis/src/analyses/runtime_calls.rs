//! The calls of GPU runtimes and of MPI, and changes of scratch memory, by name.

use super::totals::{Tally, ranked};
use super::{Analysis, Context};
use crate::Profile;
use crate::event::Event;
use crate::names::{NameId, Places};
use crate::table::{Cell, Placement, Table};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RuntimeCalls(pub(crate) HashMap<NameId, Tally>);

impl Analysis for RuntimeCalls {
    #[inline(always)]
    fn on_event(&mut self, event: &Event<'_>, context: &mut Context<'_>) {
        let (work, count) = match *event {
            Event::Work(work) => (work, 1),
            Event::WorkSums { work, count, .. } => (work, count),
            _ => return,
        };
        if !work.is_launched() && context.origin.pass == 0 {
            self.0.entry(work.name).or_default().add(Tally { count, ns: work.ns.unwrap_or(0) });
        }
    }

    fn merge(&mut self, other: Self, places: &Places) -> Option<()> {
        for (name, tally) in other.0 {
            self.0.entry(places.name(name)?).or_default().add(tally);
        }
        Some(())
    }

    fn table(&self, profile: &Profile) -> Option<Table> {
        let row = |(name, Tally { count, ns })| {
            let name = profile.names.text(name);
            (name.into(), vec![Cell::Text(name.into()), Cell::integer(count), Cell::integer(ns)])
        };
        Some(Table {
            key: "runtime_calls",
            title: "Runtime",
            subject: "call",
            placement: if profile.coverage.has_mpi { Placement::Why } else { Placement::Nowhere },
            keys: &["name", "calls", "total_ns"],
            headings: &[("calls", "calls"), ("total_ns", "total")],
            rows: ranked(&profile.names, &self.0).into_iter().map(row).collect(),
            ..Table::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::analyses::testing::{Script, answer, merged};
    use crate::event::{Class, Event, Work};
    use serde_json::json;

    #[test]
    fn calls_and_waits_add_up_by_name_over_files_and_kernels_are_none() {
        let file = |calls: &[(Class, &str, u64)]| {
            let mut script = Script::default();
            for &(class, name, ns) in calls {
                let work = Work { class, ..script.kernel(name, [0, ns]) };
                script.emit(Event::Work(&work));
            }
            script
        };
        let first = file(&[(Class::Call, "build", 5), (Class::Kernel, "gemm", 99)]);
        let second = file(&[(Class::Wait, "finish", 20), (Class::Call, "build", 7)]);
        assert_eq!(
            answer(&merged([first, second]), "runtime_calls"),
            json!([
                {"name": "finish", "calls": 1, "total_ns": 20},
                {"name": "build", "calls": 2, "total_ns": 12},
            ])
        );
    }
}
