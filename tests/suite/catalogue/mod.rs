//! `rangemark counters`.

mod amd;
mod nvidia;
mod radeon;

use crate::harness::{Shell, plugin};
use serde_json::Value;

fn names(listed: &Value) -> Vec<&str> {
    listed["counters"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["name"].as_str().unwrap())
        .collect()
}

#[test]
fn this_machines_counters_are_listed_searched_and_shown_with_those_of_plug_ins() {
    let (shell, example) = (Shell::new(), plugin("examples/backend/io.c", ""));
    let counters = format!("RANGEMARK_BACKENDS=' {0}:{0},' rangemark counters", example.display());
    let all = shell.json(&format!("{counters} list"));
    assert!(
        ["cpu:time", "system:energy", "io:written"].iter().all(|name| names(&all).contains(name))
    );
    assert_eq!(
        names(&shell.json(&format!("{counters} list FAULTS"))),
        ["cpu:page_faults", "system:page_faults"]
    );
    assert_eq!(
        names(&shell.json(&format!("{counters} list io: thread wrote"))),
        ["io:thread_written"]
    );
    let shown = &shell.json(&format!("{counters} show IO:Written"))["counters"][0];
    let facts = ["name", "index", "group", "unit", "data_type", "sample_type", "uuid"]
        .map(|key| shown[key].to_string());
    assert_eq!(
        facts.join(" "),
        r#""io:written" 1 "process" "B" "uint64" "cumulative samples" null"#
    );
    let (code, table, stderr) =
        shell.run("RANGEMARK_BACKENDS=./gone.so rangemark counters list cpu:");
    assert!(
        code == 0 && table.lines().all(|line| line.len() <= 100) && table.contains("cpu:cycles")
    );
    assert!(stderr.lines().count() == 1 && stderr.contains("gone.so"), "{stderr}");
}

#[test]
fn a_wrong_name_or_device_gets_the_next_step() {
    let shell = Shell::new();
    for (arguments, advice) in [
        ("show cpu:page_fualts", "did you mean cpu:page_faults?"),
        ("plan cycles", "did you mean cpu:cycles?"),
        ("show sytsem:page_faults", "page_faults?"),
        ("list instrutcions", "did you mean cpu:instructions?"),
        ("show cpu:zzz", "counters list"),
        ("list --device toaster", "such as GH100"),
        ("list --device gpa:fast", "gpa:0x744C"),
        ("list --defs golden.rmk", "--device gfx90a"),
        ("list --device gfx90a --defs missing.yaml", "cannot read missing.yaml"),
    ] {
        let message = shell.error(&format!("rangemark counters {arguments}"));
        assert!(message.contains(advice), "{message}");
    }
}
