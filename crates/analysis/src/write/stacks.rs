//! What each thread is inside, in each format.

use super::layout::Sheet;
use super::notes::listed;
use super::units::{duration, printable};
use crate::Profile;
use crate::model::{Stack, Tree};
use serde::Serialize;
use std::io::{self, Write};

#[derive(Serialize)]
pub(super) struct Entry<'a> {
    path: Vec<&'a str>,
    age_ns: Option<u64>,
    running: bool,
    count: u64,
    ranks: Vec<u64>,
}

/// None unless they were asked for.
pub(super) fn entries(profile: &Profile) -> Option<Vec<Entry<'_>>> {
    let entry = |stack: &Stack| Entry {
        path: profile.tree.path(stack.node).into_iter().map(|label| &*label.name).collect(),
        age_ns: (stack.node != Tree::ROOT).then_some(stack.age_ns),
        running: stack.is_running,
        count: stack.count,
        ranks: stack.ranks.iter().copied().collect(),
    };
    Some(profile.stacks.as_ref()?.listed().into_iter().map(entry).collect())
}

/// Gives the notes that go with it.
pub(super) fn write_table(profile: &Profile, output: &mut dyn Write) -> io::Result<Vec<String>> {
    let entries = entries(profile).unwrap_or_default();
    let name = |entry: &Entry<'_>| match &entry.path[..] {
        [] => String::from("(processes with no open range)").into(),
        path => printable(&path.join(" / ")).into(),
    };
    let column = |heading: &str, cell: fn(&Entry<'_>) -> String| {
        Vec::from_iter([heading.into()].into_iter().chain(entries.iter().map(cell)))
    };
    let mut columns = vec![
        column("threads", |entry| entry.count.to_string()),
        column("for", |entry| {
            let age = entry
                .age_ns
                .map(|ns| format!("{}{}", if entry.running { "" } else { "≥" }, duration(ns)));
            age.unwrap_or_default()
        }),
        column("ranks", |entry| listed(&entry.ranks, 0)),
    ];
    columns.retain(|cells| cells[1..].iter().any(|cell| !cell.is_empty()));
    let (names, least_width) = (entries.iter().map(name).collect(), super::table::LEAST_TREE_WIDTH);
    Sheet { heading: "inside", names, least_width, columns }.write(output)?;
    let is_bound = entries.iter().any(|entry| entry.age_ns.is_some() && !entry.running);
    let bound = is_bound.then(|| {
        "≥: up to the last record of a process that has ended, or runs on another machine".into()
    });
    Ok(bound.into_iter().chain(staleness(profile)).collect())
}

pub(super) fn staleness(profile: &Profile) -> Option<String> {
    let count = profile.stacks.as_ref().map(|stacks| stacks.stale).filter(|&count| count > 0)?;
    Some(format!(
        "recordings that may lack their latest ranges, so that a thread may have moved on: {count}; \
         record into a local directory with room, such as /tmp"
    ))
}

/// The header first.
pub(super) fn records(entries: &[Entry<'_>]) -> Vec<Vec<String>> {
    use super::csv::{number, text};
    let records = entries.iter().map(|Entry { path, age_ns, running, count, ranks }| {
        let ranks = Vec::from_iter(ranks.iter().map(u64::to_string)).join(" ");
        vec![
            text(&path.join(" / ")),
            number(*age_ns),
            running.to_string(),
            count.to_string(),
            ranks,
        ]
    });
    [["path", "age_ns", "running", "count", "ranks"].map(String::from).into()]
        .into_iter()
        .chain(records)
        .collect()
}
