//! Libraries that were built with a release, beside today's.

use crate::c::one_collector::{SHARED, workshop};
use crate::harness::{clean, repository, skip};
use std::path::{Path, PathBuf};

/// A release's source, if the checkout has the history back to it.
pub fn source(release: &str) -> Option<PathBuf> {
    static UNPACKING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(release);
    let script = r#"git cat-file -e $1 && mkdir -p "$2" && git archive $1 | tar -x --skip-old-files -C "$2""#;
    let (_alone, mut shell) = (UNPACKING.lock(), clean("sh"));
    shell.args(["-c", script, "sh", release]).arg(&directory).current_dir(repository());
    if !shell.status().unwrap().success() {
        skip("the checkout lacks the history back to the release");
        return None;
    }
    Some(directory)
}

#[test]
fn an_old_library_runs_unharmed_reaches_roctx_and_gets_one_message() {
    let workshop = workshop();
    for release in ["6dc7909", "bd1f9bd"] {
        let Some(source) = source(release) else { return };
        let source = source.display();
        workshop.sh(&format!("CPATH={source}/ffi/include cc -DNAME=a {SHARED} -o liba.so"));
        // Only the latest release has the feature `client`.
        let mut old = vec!["a"];
        if release == "bd1f9bd" {
            workshop.sh(&format!(
                "rm libslim.so
                 $CARGO rustc -q --locked --manifest-path {source}/Cargo.toml -p plugin --lib --no-default-features \
                     --crate-type cdylib --target-dir {source}/target
                 cp {source}/target/debug/libplugin.so libslim.so"
            ));
            old.push("slim");
        }
        for (old, is_first) in old.into_iter().flat_map(|old| [(old, true), (old, false)]) {
            let names = if is_first { [old, "b", "rusty"] } else { ["b", "rusty", old] };
            let opens = names.map(|name| format!("open:{name}")).join(" ");
            let subject = workshop.with_library(&format!("./host {opens} run:{}", names.join(",")));
            let Some(subject) = workshop.traced(subject.recorded()) else { return };
            let outcome = subject.run();
            let pushes = names.map(|name| format!("push {name}"));
            assert_eq!(outcome.printed("roctx")[..3], pushes, "{release}");
            assert_eq!(outcome.printed("roctx")[3..], ["pop"; 3], "{release}");
            assert!(outcome.message().contains("RANGEMARK_LIBRARY"), "{release}");
            assert_eq!(outcome.report().calls(), ["b 1", "b/rusty 1"], "{release}");
        }
    }
}
