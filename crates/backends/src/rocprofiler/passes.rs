//! Packing hardware counters into passes. rocprofiler-sdk refuses a set that does not fit.

use indexmap::IndexSet;
use std::cmp::Reverse;

/// One counter of one block.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Raw {
    pub(super) name: String,
    pub(super) block: String,
}

pub(super) type Set = IndexSet<Raw>;

/// How many counters a block has, as in aqlprofile's tables of blocks. No block has fewer than two.
fn slots(architecture: &str, block: &str) -> usize {
    match block {
        "SQ" if architecture.starts_with("gfx12") => 16,
        "SQ" => 8,
        "SPI" => 6,
        "TCA" | "TCC" | "TCP" | "GL2C" => 4,
        _ => 2,
    }
}

pub(super) fn fits(architecture: &str, pass: &Set, more: &Set) -> bool {
    more.iter().all(|raw| {
        let in_block = pass.union(more).filter(|other| other.block == raw.block);
        in_block.count() <= slots(architecture, &raw.block)
    })
}

/// Each group goes whole into one pass if it can, even where that collects a counter twice.
pub(super) fn plan(architecture: &str, groups: Vec<Set>) -> Vec<Set> {
    let (mut groups, too_large): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|group| fits(architecture, &Set::new(), group));
    for group in too_large {
        // An accumulation stays with the counter that it accumulates, which comes before it.
        let pieces = Vec::from_iter(group);
        let pieces = pieces.chunk_by(|_, next| next.name.starts_with("accumulate("));
        groups.extend(pieces.map(|piece| piece.iter().cloned().collect::<Set>()));
    }
    groups.sort_by_key(|group| Reverse(group.len()));
    let mut passes = Vec::<Set>::new();
    for group in groups.into_iter().filter(|group| !group.is_empty()) {
        let open = passes.iter_mut().filter(|pass| fits(architecture, pass, &group));
        match open.min_by_key(|pass| group.difference(pass).count()) {
            Some(pass) => pass.extend(group),
            None => passes.push(group),
        }
    }
    passes
}
