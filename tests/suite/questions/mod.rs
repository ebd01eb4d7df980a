//! What people ask of a profile: where the time goes, how calls vary, and who is late.

mod model;
mod names;
mod views;

use crate::harness::{Report, Shell};
use serde_json::{Value, json};

/// A range in a trace of PyTorch's profiler, with its times in microseconds.
pub fn operator(name: &str, thread: u32, start: f64, duration: f64) -> Value {
    json!({"ph": "X", "cat": "cpu_op", "name": name, "pid": 7, "tid": thread, "ts": start, "dur": duration})
}

/// A kernel, and the call on thread 7 that launches it at `start`.
pub fn launched(name: &str, start: u64, duration: f64) -> [Value; 2] {
    let args = json!({"correlation": start + 1, "device": 0, "stream": 7});
    [
        json!({"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 7, "tid": 7, "ts": start, "dur": 0.5, "args": args}),
        json!({"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7, "ts": start + 1, "dur": duration, "args": args}),
    ]
}

pub fn trace(events: impl IntoIterator<Item = Value>) -> String {
    json!({"traceEvents": Vec::from_iter(events)}).to_string()
}

/// A shell with `a.json`: three steps, of which the first is slow, and a recursion on another thread.
fn with_steps() -> Shell {
    let mut events = vec![operator("f", 8, 0.0, 50.0), operator("f", 8, 10.0, 20.0)];
    for (start, duration) in [(0, 900.0), (1000, 100.0), (2000, 200.0)] {
        events.push(operator("step", 7, start as f64, duration));
        events.push(operator("f", 7, start as f64 + 10.0, 60.0));
        events.extend(launched("gemm", start + 20, duration / 10.0));
        events.extend(launched("norm", start + 80, 1.0));
    }
    let shell = Shell::new();
    shell.write("a.json", trace(events));
    shell
}

/// Each entry's path or name, and then these of its members.
pub fn listed(entries: &Value, keys: &str) -> Vec<String> {
    let line = |entry: &Value| {
        let name = entry["name"].as_str().map(String::from);
        let name = name.unwrap_or_else(|| crate::harness::Row(entry).path());
        let cells = keys.split(' ').map(|key| entry.pointer(&format!("/{key}")).unwrap());
        cells.fold(name, |line, cell| format!("{line} {cell}"))
    };
    entries.as_array().unwrap().iter().map(line).collect()
}

fn ranges(report: &Report, keys: &str) -> Vec<String> {
    listed(&report.0["ranges"], keys)
}
