//! What costs the most time and where in the code it is, in sentences. To add a rule, write its file
//! and a line in the list below.
//!
//! A rule makes no finding that the input cannot support. No finding is kept for under 5% of the time.

mod evidence;

use crate::Profile;
use crate::names::NodeId;
use crate::table::{Cell, Table};
use evidence::Evidence;
use std::cmp::Reverse;

const LEAST_PERCENT: u64 = 5;

#[derive(Default)]
pub(crate) struct Finding {
    pub(crate) kind: &'static str,
    /// The time at stake.
    ns: u64,
    /// The finding, with its evidence and the usual remedy.
    pub(crate) text: String,
    pub(crate) node: Option<NodeId>,
    pub(crate) kernel: Option<String>,
    rank: Option<u64>,
}

macro_rules! rules {
    ($($kind:ident,)*) => {
        $(mod $kind;)*

        const RULES: &[(&str, fn(&Evidence<'_>) -> Vec<Finding>)] =
            &[$((stringify!($kind), $kind::find),)*];
    };
}

rules! {
    idle_host,
    idle_queued,
    communication,
    copies,
    kernel,
    short_kernels,
    self_time,
    late_rank,
}

impl Profile {
    /// The findings, the largest first.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let evidence = Evidence::new(self);
        let each = RULES.iter().flat_map(|&(kind, find)| {
            find(&evidence).into_iter().map(move |finding| Finding { kind, ..finding })
        });
        let mut findings = Vec::from_iter(each.filter(|finding| evidence.matters(finding.ns)));
        findings.sort_by_cached_key(|finding| (Reverse(finding.ns), finding.text.clone()));
        findings
    }

    pub(crate) fn findings_table(&self) -> Table {
        let tree = &self.names.tree;
        let row = |Finding { kind, ns, text, node, kernel, rank }| {
            let source = node.and_then(|node| tree.source_of(node));
            let cells = vec![
                Cell::Text(kind.into()),
                Cell::integer(ns),
                Cell::Text(text),
                node.map_or(Cell::Blank, |node| Cell::path(tree.path(node))),
                Cell::text(source.map(ToString::to_string)),
                Cell::text(kernel),
                Cell::integer(rank),
            ];
            (String::new(), cells)
        };
        Table {
            key: "findings",
            keys: &["kind", "ns", "text", "path?", "source?", "kernel?", "rank?"],
            rows: self.findings().into_iter().map(row).collect(),
            ..Table::default()
        }
    }
}

#[cfg(test)]
mod tests;
