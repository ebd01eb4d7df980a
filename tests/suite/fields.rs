//! Numeric fields, which the recording keeps as differences from the last of their kind.

use crate::GPU_DOMAIN;
use crate::harness::{Report, Shell, steps, subject};
use rangemark::range;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Ranges of more sites than there are slots, with values of every size and type. Gives each `n`'s calls and bytes.
fn program() -> BTreeMap<String, [u64; 2]> {
    let (mut random, mut sums) = (fastrand::Rng::with_seed(5), BTreeMap::<_, [u64; 2]>::new());
    for _ in 0..40_000 {
        let (bytes, shift) = (random.u64(..) >> random.u32(20..64), random.u32(..64));
        let n = match random.u8(..6) {
            0 => (range!(GPU_DOMAIN, "a"; n = 1_u64 << shift, bytes), json!(1_u64 << shift)).1,
            1 => {
                (range!(GPU_DOMAIN, "a"; bytes, n = i64::MIN >> shift), json!(i64::MIN >> shift)).1
            }
            2 => {
                (
                    range!(GPU_DOMAIN, "b"; n = f64::from(shift) + 0.1, bytes),
                    json!(f64::from(shift) + 0.1),
                )
                    .1
            }
            3 => {
                (
                    range!(GPU_DOMAIN, "c"; u = 1, v = 2.5, w = true, x = "text", n = shift, bytes),
                    json!(shift),
                )
                    .1
            }
            4 => {
                (range!(GPU_DOMAIN, "name {}", bytes % 256; n = shift > 9, bytes), json!(shift > 9))
                    .1
            }
            _ => (range!(GPU_DOMAIN, "a"; bytes), Value::Null).1,
        };
        let [calls, total] = sums.entry(n.to_string()).or_default();
        (*calls, *total) = (*calls + 1, *total + bytes);
    }
    sums
}

#[test]
fn every_value_comes_back_as_it_was_given() {
    let outcome = subject(|| drop(program())).recorded().run();
    let mut sums = BTreeMap::<_, [u64; 2]>::new();
    for row in Report::read(&outcome.recordings(), Some("n")).rows() {
        let [calls, total] = sums.entry(row.0["by"]["n"].to_string()).or_default();
        (*calls, *total) =
            (*calls + row.number("calls"), *total + row.0["bytes"]["total"].as_u64().unwrap());
    }
    assert_eq!(sums, program());
}

#[test]
fn flops_and_bytes_take_under_five_bytes_together() {
    let subject = subject(|| match std::env::var_os("PLAIN") {
        Some(_) => steps(200_000),
        None => (0..200_000).for_each(|index| {
            drop(range!(GPU_DOMAIN, "step"; flops = 2 * (1000 + index % 64), bytes = 8 * 1000))
        }),
    })
    .recorded();
    let [plain, with_fields] = [subject.env("PLAIN", "1"), subject]
        .map(|subject| subject.run().recording().metadata().unwrap().len());
    assert!(with_fields < plain + 5 * 200_000, "{plain} {with_fields}");
}

#[test]
fn the_report_names_ranges_that_are_too_short_to_mark() {
    let shell = Shell::new();
    let call = |name: &str, index: u32, us: f64| json!({"ph": "X", "cat": "user_annotation", "name": name, "pid": 1, "tid": 1, "ts": index * 10, "dur": us});
    let calls = (0..4000).map(|index| {
        if index % 2 == 0 { call("tiny", index, 0.05) } else { call("fine", index, 2.0) }
    });
    shell.write("trace.json", json!({"schemaVersion": 1, "traceEvents": Vec::from_iter(calls.chain([call("rare", 5000, 0.05)]))}).to_string());
    let table = shell.output("rangemark report trace.json");
    let note = table
        .lines()
        .find(|line| line.contains("the marker is a large part"))
        .unwrap_or_else(|| panic!("{table}"));
    assert!(note.contains("tiny") && !note.contains("fine") && !note.contains("rare"), "{note}");
}
