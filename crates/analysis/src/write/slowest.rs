//! The longest single calls, in each format.

use super::layout::Sheet;
use super::units::{printable, quantity};
use crate::Profile;
use crate::model::{Number, SlowCall, Unit, Value};
use indexmap::IndexMap;
use serde::Serialize;
use std::io::{self, Write};

#[derive(Serialize)]
pub(super) struct Entry<'a> {
    pub(super) path: Vec<&'a str>,
    domain: &'a str,
    duration_ns: u64,
    start_ns: u64,
    call: Option<u64>,
    pid: Option<u32>,
    rank: Option<u64>,
    thread: u32,
    fields: IndexMap<&'a str, &'a Value>,
}

pub(super) fn entry<'a>(profile: &'a Profile, call: &'a SlowCall) -> Entry<'a> {
    Entry {
        path: profile.tree.path(call.node).into_iter().map(|label| &*label.name).collect(),
        domain: &profile.tree.label_of(call.node).domain,
        duration_ns: call.duration_ns,
        start_ns: profile.start_of(call),
        call: call.is_numbered.then_some(call.number),
        pid: call.pid,
        rank: call.rank,
        thread: call.thread,
        fields: call.fields.iter().map(|(key, value)| (&**key, value)).collect(),
    }
}

/// None unless they were asked for.
pub(super) fn entries(profile: &Profile) -> Option<Vec<Entry<'_>>> {
    let slowest = profile.slowest.as_ref()?;
    Some(slowest.calls.iter().take(slowest.wanted).map(|call| entry(profile, call)).collect())
}

/// Of one of [`NUMBERS`].
pub(super) fn unit(name: &str) -> Unit<'static> {
    if name.ends_with("_ns") { Unit::Of("ns") } else { Unit::Count }
}

impl Entry<'_> {
    pub(super) fn listed_fields(&self) -> String {
        Vec::from_iter(self.fields.iter().map(|(key, value)| format!("{key} = {value}"))).join(", ")
    }

    /// In the order of [`NUMBERS`].
    pub(super) fn numbers(&self) -> [Option<u64>; 6] {
        let Self { duration_ns, start_ns, call, pid, rank, thread, .. } = *self;
        [Some(duration_ns), Some(start_ns), call, pid.map(Into::into), rank, Some(thread.into())]
    }
}

pub(super) const NUMBERS: [&str; 6] = ["duration_ns", "start_ns", "call", "pid", "rank", "thread"];

pub(super) fn write_table(profile: &Profile, output: &mut dyn Write) -> io::Result<()> {
    let entries = entries(profile).unwrap_or_default();
    if entries.is_empty() {
        return writeln!(output, "No call that ended is in the timeline and passes the filters.");
    }
    let names = entries.iter().map(|entry| {
        let fields = Some(entry.listed_fields()).filter(|fields| !fields.is_empty());
        let fields = fields.map(|fields| format!(" ({fields})")).unwrap_or_default();
        printable(&(entry.path.join(" / ") + &fields)).into()
    });
    let column = |(index, name): (usize, &str)| {
        let text = |number: u64| quantity(Number::Integer(number.into()), unit(name));
        let cells =
            entries.iter().map(|entry| entry.numbers()[index].map(text).unwrap_or_default());
        Vec::from_iter([name.trim_end_matches("_ns").into()].into_iter().chain(cells))
    };
    let columns = NUMBERS.into_iter().enumerate().map(column);
    let columns = columns.filter(|cells| cells[1..].iter().any(|cell| !cell.is_empty())).collect();
    let least_width = super::table::LEAST_TREE_WIDTH;
    Sheet { heading: "range", names: names.collect(), least_width, columns }.write(output)
}

/// The header first.
pub(super) fn records(entries: &[Entry<'_>]) -> Vec<Vec<String>> {
    use super::csv::{number, text};
    let header = ["path", "domain"].into_iter().chain(NUMBERS).chain(["fields"]).map(String::from);
    let records = entries.iter().map(|entry| {
        let names = [text(&entry.path.join(" / ")), text(entry.domain)];
        let fields = serde_json::to_string(&entry.fields).unwrap_or_default();
        names.into_iter().chain(entry.numbers().map(number)).chain([fields]).collect()
    });
    [header.collect()].into_iter().chain(records).collect()
}
