//! Hosts and machines that go wrong. The host's output and exit code stay its own, it gets at most
//! one message, and what was recorded still reads.

mod allocator;
mod descriptors;
mod directory;
mod flipping;
mod kills;
mod limits;
mod processes;
mod signals;
mod volume;

pub use kills::{kill_after, progress};

use crate::harness::{Outcome, Report, Subject, steps};

/// A code that neither a panic nor a test runner gives.
const OWN_CODE: i32 = 7;

/// Ends a subject, or a child of one, that is deadlocked.
fn limit_time() {
    // SAFETY: the call has no precondition.
    unsafe { libc::alarm(300) };
}

/// A subject's last act, which [`survivor`] looks for.
fn finish() {
    println!("host: done");
    std::process::exit(OWN_CODE);
}

/// Runs a subject that ends with [`finish`].
#[track_caller]
fn survivor(subject: &Subject) -> Outcome {
    let outcome = subject.run_to_any_end();
    assert_eq!(outcome.status.code(), Some(OWN_CODE), "{}\n{}", outcome.status, outcome.stderr);
    assert_eq!(outcome.printed("host"), ["done"]);
    assert!(!outcome.stdout.contains("rangemark: "), "{}", outcome.stdout);
    assert!(outcome.stderr.lines().count() <= 1, "{}", outcome.stderr);
    outcome
}

/// The sum of one number over the rows with this name, whatever their parents.
fn sum(report: &Report, name: &str, key: &str) -> u64 {
    let rows = report.rows().filter(|row| row.path().rsplit('/').next() == Some(name));
    rows.map(|row| row.number(key)).sum()
}

fn dropped(report: &Report) -> u64 {
    report.0["dropped"].as_u64().unwrap()
}

/// The calls of a report that has nothing to excuse.
#[track_caller]
fn whole_calls(report: &Report) -> Vec<String> {
    assert!(!report.completeness().contains(&false), "{}", report.0["processes"]);
    assert_eq!((dropped(report), &report.0["anomalies"]), (0, &serde_json::json!({})));
    report.calls()
}

pub fn number_from(variable: &str) -> u64 {
    std::env::var(variable).unwrap().parse().unwrap()
}
