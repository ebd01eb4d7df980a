//! Why it is slow: each device's budget, the ranges that kept it idle, the roofline and the findings.

mod model;
mod real;
mod roofline;
mod views;

use crate::harness::Report;
use serde_json::Value;

const PARTS: [&str; 5] =
    ["compute_ns", "exposed_communication_ns", "exposed_copy_ns", "idle_ns", "idle_host_ns"];

/// The [`PARTS`] of each device, which must add up.
#[track_caller]
pub fn budgets(report: &Report) -> Vec<[u64; 5]> {
    let budget = |device: &Value| {
        let number = |key: &str| device[key].as_u64().unwrap_or_else(|| panic!("{key}: {device}"));
        let parts = PARTS.map(number);
        assert_eq!(parts[..4].iter().sum::<u64>(), number("span_ns"));
        assert_eq!(parts[4] + number("idle_queued_ns"), parts[3]);
        parts
    };
    report.0["gpus"].as_array().unwrap().iter().map(budget).collect()
}

pub fn findings(report: &Report) -> &[Value] {
    report.0["findings"].as_array().unwrap()
}
