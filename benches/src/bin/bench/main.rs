//! `make bench`: measures rangemark beside its peers, and prints the tables of `docs/performance.md`.
//!
//! Tools keep their state in globals, so each group of cases runs in a process of its own: this
//! program again, as `bench measure GROUP`. Arguments name the tables to print; none means all.

mod adopter;
mod attach;
mod budget;
mod counters;
mod gate;
mod groups;
mod header;
mod hosts;
mod libraries;
mod mpi;
mod page;
mod python;
mod questions;
mod report;
mod scale;
mod sparse;
mod sustained;
mod tables;
mod timing;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    if let ["measure", group, rest @ ..] = &arguments[..] {
        return groups::measure(group, rest);
    }
    type Table = fn() -> Result<()>;
    let all: [(&str, Table); 20] = [
        ("off", tables::off),
        ("sprs", sparse::table),
        ("recording", sustained::table),
        ("threads", tables::threads),
        ("attach", attach::table),
        ("roctx", tables::roctx),
        ("layer", tables::layer),
        ("c", header::table),
        ("report", report::table),
        ("scale", scale::table),
        ("questions", questions::table),
        ("budget", budget::table),
        ("gate", gate::table),
        ("page", page::table),
        ("counters", counters::table),
        ("hosts", hosts::table),
        ("opencl", hosts::opencl_table),
        ("mpi", mpi::table),
        ("python", python::table),
        ("adopter", adopter::table),
    ];
    if let Some(unknown) = arguments.iter().find(|name| all.iter().all(|(known, _)| known != *name))
    {
        bail!("there is no table {unknown:?}; choose among {:?}", all.map(|(name, _)| name));
    }
    // The other tables do not depend on the features of this program.
    let is_of_markers = |name| ["off", "threads", "roctx"].contains(name);
    all.iter()
        .filter(|(name, _)| cfg!(feature = "std") || is_of_markers(name))
        .filter(|(name, _)| arguments.is_empty() || arguments.contains(name))
        .try_for_each(|(_, table)| table())
}
