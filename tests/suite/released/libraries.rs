//! Libraries that were built with a release, beside today's.

use super::frozen;
use crate::c::one_collector::{SHARED, both_ways, nested, workshop};
use crate::harness::{repository, skip};
use std::process::Command;

const RELEASE: &str = "6dc7909";

#[test]
fn old_and_new_libraries_in_rust_and_c_nest_in_one_tree_whichever_comes_first() {
    let has_release =
        Command::new("git").args(["cat-file", "-e", RELEASE]).current_dir(repository()).status();
    if !has_release.is_ok_and(|status| status.success()) {
        return skip("the checkout lacks the history back to the release");
    }
    let (workshop, source) = (workshop(), concat!(env!("CARGO_TARGET_TMPDIR"), "/release"));
    workshop.sh(&format!(
        "rm librusty.so; CPATH={} cc -DNAME=a {SHARED} -o liba.so
         mkdir -p {source}; git -C $ROOT archive {RELEASE} | tar -x -C {source}
         $CARGO rustc -q --locked --manifest-path {source}/Cargo.toml -p plugin --crate-type cdylib --target-dir {source}/target
         cp {source}/target/debug/libplugin.so librusty.so",
        frozen("include").display()
    ));
    // `rusty` and `a` are the old ones.
    let mut names = ["rusty", "slim", "a", "crabby", "b"];
    for _ in 0..names.len() {
        names.rotate_left(1);
        let opens = names.map(|name| format!("open:{name}")).join(" ");
        let line = format!("./host {opens} run:{}", names.join(","));
        for subject in both_ways(&workshop, &line) {
            assert_eq!(subject.report().calls(), nested(&names), "{line}");
        }
    }
    let alone = workshop.subject("./host open:slim open:rusty run:slim,rusty").report();
    assert_eq!(alone.calls(), nested(&["slim", "rusty"]));
}
