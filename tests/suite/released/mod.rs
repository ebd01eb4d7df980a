//! What a release has promised, against the frozen files of `tests/fixtures/released`.

mod c;
mod command;
pub mod libraries;
mod recordings;
#[path = "../../fixtures/released/client.rs"]
mod rust;

use crate::harness::repository;
use std::collections::BTreeSet;
use std::path::PathBuf;

pub fn frozen(name: &str) -> PathBuf {
    repository().join("tests/fixtures/released").join(name)
}

/// Every line of the frozen list is still there, and whatever is new has been added on purpose.
#[track_caller]
fn assert_is_listed(list: &str, present: impl IntoIterator<Item = String>) {
    let text = std::fs::read_to_string(frozen(list)).unwrap();
    let listed = BTreeSet::from_iter(text.lines().map(String::from));
    let present = BTreeSet::from_iter(present);
    let (gone, new) = (Vec::from_iter(&listed - &present), Vec::from_iter(&present - &listed));
    assert!(gone.is_empty(), "a release had these, so they must stay:\n{}", gone.join("\n"));
    assert!(
        new.is_empty(),
        "if these are meant to be public, add them to {list}:\n{}",
        new.join("\n")
    );
}

#[test]
fn a_rust_client_of_the_release_gets_its_ranges() {
    let report = crate::harness::subject(|| assert_eq!(rust::run(), 3)).report();
    assert_eq!(report.calls(), rust::CALLS);
    assert_eq!(report.marks(), ["solve/converged 1", "solve/event 1"]);
}

#[test]
fn a_rust_client_of_the_second_release_records_its_window() {
    let report = crate::harness::subject(|| rust::record_window("out").unwrap()).run().report();
    assert_eq!(report.calls(), rust::WINDOW_CALLS);
    assert_eq!(report.0["whole"]["gpu_ns"], 7);
}
