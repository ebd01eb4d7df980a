//! The feature `client`: no collector of its own, and the same calls of roctx and NVTX as with one.

use crate::c::one_collector::{nested, workshop};
use crate::harness::{Subject, Workshop, cargo, installed};
use crate::nsys;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// A program of `tests/plugin` with `client`, and with `std`.
pub fn programs(name: &str) -> [PathBuf; 2] {
    static BUILT: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugin");
        ["", "std"].map(|feature| {
            let mut command = Command::new(env!("CARGO"));
            command.args("build --locked --message-format=json-render-diagnostics -p plugin --no-default-features".split(' '));
            let built = cargo(command.args(["--features", feature, "--target-dir"]).arg(&directory));
            let copies = directory.join(format!("programs-{feature}"));
            std::fs::create_dir_all(&copies).unwrap();
            for program in built.iter().filter(|file| file.extension().is_none() && !file.to_string_lossy().contains("/build/")) {
                std::fs::copy(program, copies.join(program.file_name().unwrap())).unwrap();
            }
            copies
        })
    });
    BUILT.each_ref().map(|directory| directory.join(name))
}

fn both(workshop: &Workshop) -> [Subject; 2] {
    programs("every-marker").map(|program| workshop.subject(program.to_str().unwrap()).on())
}

#[test]
fn roctx_gets_the_same_calls_as_through_a_collector_also_past_the_deepest_range() {
    let workshop = Workshop::new();
    let [Some(client), Some(std)] = both(&workshop).map(|subject| workshop.traced(subject)) else {
        return;
    };
    let [client, std] = [client, std].map(|subject| subject.env("RANGEMARK_LEVEL", "2").run());
    assert!(client.stdout.lines().count() > 8000);
    assert_eq!((client.stdout, client.stderr), (std.stdout, std.stderr));
}

#[test]
fn nsys_gets_the_same_ranges() {
    let Some(launcher) = nsys::launcher(&[]) else { return };
    let [client, std] = both(&Workshop::new()).map(|subject| {
        let outcome = subject.in_its_own_directory().under(&launcher).run();
        let events = nsys::events(outcome.directory()).into_iter();
        Vec::from_iter(events.map(|event| (event.domain, event.name, event.end.is_some())))
    });
    assert!(client.len() > 12, "{client:?}");
    assert_eq!(client, std);
}

#[test]
fn it_records_through_the_shared_library_and_without_that_says_once_what_to_install() {
    let workshop = Workshop::new();
    let [client, std] = both(&workshop);
    let through_library =
        workshop.with_library(programs("every-marker")[0].to_str().unwrap()).report();
    assert_eq!(through_library.calls(), std.report().calls());
    assert_eq!(through_library.row("solve").number("gpu_ns"), 9);
    let outcome = client.recorded().run();
    assert!(
        outcome.message().contains("needs librangemark.so; install it")
            && !outcome.recordings().exists()
    );
    assert!(client.run().message().contains("nothing listens"));
    assert!(
        client
            .recorded()
            .env("RANGEMARK_LIBRARY", "/nowhere")
            .run()
            .message()
            .contains("cannot use RANGEMARK_LIBRARY")
    );
    let symbols = workshop.sh(&format!("nm -C {}", programs("every-marker")[0].display()));
    assert!(symbols.contains("rangemark_sink") && !symbols.contains("rangemark_collector::"));
}

#[test]
fn it_borrows_a_collector_that_is_loaded_and_joins_one_that_comes_later() {
    let workshop = workshop();
    let borrowed =
        workshop.subject("./host open:slim open:rusty open:a run:slim,a close:rusty run:slim");
    assert_eq!(borrowed.report().calls(), ["slim 2", "slim/a 1"]);
    let later =
        workshop.subject("./host open:slim run:slim open:rusty run:rusty,slim").recorded().run();
    assert!(later.message().contains("needs librangemark.so"));
    assert_eq!(later.report().calls(), nested(&["rusty", "slim"]));
}

#[test]
fn a_marked_leaf_is_clean_under_valgrind() {
    if !installed("valgrind") {
        return;
    }
    let mut command = Command::new(env!("CARGO"));
    command.args("build --locked --release --message-format=json-render-diagnostics -p plugin --bin red-zone --no-default-features --target-dir".split(' '));
    let built = cargo(command.arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugin")));
    let program = built.iter().find(|file| file.ends_with("red-zone")).unwrap();
    let (workshop, line) = (Workshop::new(), format!("valgrind -q {}", program.display()));
    for subject in [workshop.subject(&line), workshop.with_library(&line).recorded()] {
        let outcome = subject.run();
        assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("42\n", ""));
    }
}
