//! Seeded programs with known times, against a model that keeps every call.

use super::{operator, trace};
use crate::harness::bytes::{self, begin, block, end, sized, words};
use crate::harness::{Report, Row, Shell};
use serde_json::json;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const NAMES: [&str; 3] = ["solve", "spmv", "dot"];
const THREADS: u32 = 3;

struct Call {
    path: String,
    name: &'static str,
    thread: u32,
    start: u64,
    ns: u64,
    self_ns: u64,
    /// The places of the calls around it.
    callers: Vec<usize>,
    /// Among its path's calls, from 1.
    number: usize,
}

struct Program {
    random: fastrand::Rng,
    calls: Vec<Call>,
}

impl Program {
    /// Makes a call at `now`, and gives its end. No two threads do anything at the same instant.
    fn call(&mut self, thread: u32, now: u64, callers: &[usize]) -> u64 {
        let (name, place) = (NAMES[self.random.usize(..NAMES.len())], self.calls.len());
        let path = callers.last().map(|&above| format!("{}/{name}", self.calls[above].path));
        let (path, within) = (path.unwrap_or(name.into()), [callers, &[place]].concat());
        let callers = callers.to_vec();
        self.calls.push(Call {
            path,
            name,
            thread,
            start: now,
            ns: 0,
            self_ns: 0,
            callers,
            number: 0,
        });
        let (mut end, mut self_ns) = (now, 0);
        loop {
            let longest = 2 << self.random.u32(..17);
            let pause = u64::from(THREADS) * self.random.u64(1..longest);
            (end, self_ns) = (end + pause, self_ns + pause);
            if within.len() > 3 || self.random.bool() {
                (self.calls[place].ns, self.calls[place].self_ns) = (end - now, self_ns);
                return end;
            }
            end = self.call(thread, end, &within);
        }
    }

    fn run(seed: u64) -> Vec<Call> {
        let mut program = Self { random: fastrand::Rng::with_seed(seed), calls: Vec::new() };
        for thread in 0..THREADS {
            (0..150).fold(thread.into(), |now, _| program.call(thread, now, &[]) + 3);
        }
        let (mut calls, mut counts) = (program.calls, BTreeMap::new());
        let mut in_order = Vec::from_iter(&mut calls);
        in_order.sort_by_key(|call| call.start);
        for call in in_order {
            call.number = *counts.entry(call.path.clone()).and_modify(|n| *n += 1).or_insert(1);
        }
        calls
    }
}

fn as_recording(calls: &[Call]) -> Vec<u8> {
    let mut blocks = vec![block(5, &[words(&[1, 1, 0]), sized(b"dot")].concat())];
    for thread in 0..THREADS {
        let edges = calls.iter().filter(|call| call.thread == thread).flat_map(|call| {
            let site =
                bytes::SOLVE + NAMES.iter().position(|name| *name == call.name).unwrap() as u64;
            [(call.start, Some(site)), (call.start + call.ns, None)]
        });
        let mut before = 0;
        let records = BTreeMap::from_iter(edges).into_iter().flat_map(|(ns, site)| {
            let ticks = 2 * (ns - std::mem::replace(&mut before, ns));
            site.map_or(end(ticks), |site| begin(ticks, site))
        });
        let records = Vec::from_iter(records);
        let head = [thread, 10 + thread, 0, records.len() as u32].map(u32::to_le_bytes).concat();
        blocks.push(block(6, &[head, vec![0; 8], records].concat()));
    }
    bytes::file(2, 7, &[words(&[0]), sized(b"node"), sized(b"solve")], &blocks)
}

fn as_trace(calls: &[Call], seed: u64) -> String {
    let us = |ns: u64| ns as f64 / 1000.0;
    let event = |call: &Call| operator(call.name, 10 + call.thread, us(call.start), us(call.ns));
    let mut events = Vec::from_iter(calls.iter().map(event));
    fastrand::Rng::with_seed(seed).shuffle(&mut events);
    trace(events)
}

/// `counts` says whether a call adds to its row's total.
fn check_row(row: Row<'_>, calls: &[&Call], counts: impl Fn(&Call) -> bool) {
    let mut threads = BTreeMap::<u32, u64>::new();
    for call in calls {
        *threads.entry(10 + call.thread).or_default() += if counts(call) { call.ns } else { 0 };
    }
    let mut each = Vec::from_iter(calls.iter().map(|call| call.ns));
    each.sort_unstable();
    let (slowest, most) = threads.iter().rev().max_by_key(|(_, ns)| **ns).unwrap();
    let expected = json!({
        "calls": calls.len(),
        "total_ns": threads.values().sum::<u64>(),
        "self_ns": calls.iter().map(|call| call.self_ns).sum::<u64>(),
        "mean_ns": each.iter().sum::<u64>() / each.len() as u64,
        "min_ns": each.first(),
        "max_ns": each.last(),
        "threads": {"count": threads.len(), "min_ns": threads.values().min(), "max_ns": most, "slowest": slowest},
    });
    assert!(crate::harness::holds(row.0, &expected), "{}\n{expected}", row.0);
    for percent in [50, 90, 99] {
        let exact = each[(each.len() * percent).div_ceil(100) - 1];
        let shown = row.number(&format!("p{percent}_ns"));
        assert!(shown.abs_diff(exact) <= exact / 100, "p{percent} of {}: {exact}", row.0);
    }
}

fn check(report: &Report, kept: &[&Call], key: fn(&Call) -> &str, counts: impl Fn(&Call) -> bool) {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    kept.iter().for_each(|&call| rows.entry(key(call)).or_default().push(call));
    assert_eq!(report.rows().filter(|row| row.number("calls") > 0).count(), rows.len());
    rows.iter().for_each(|(path, calls)| check_row(report.row(path), calls, &counts));
}

#[test]
fn percentiles_slowest_calls_windows_and_flat_totals_are_the_models() {
    let shell = Shell::new();
    for seed in 0..3 {
        let all = Program::run(seed);
        shell.write("a.rmk", as_recording(&all));
        shell.write("a.json", as_trace(&all, seed));
        let callers = |call: &Call| Vec::from_iter(call.callers.iter().map(|&place| &all[place]));
        let (from, to) = (all[40].start, all[200].start);
        let is_late = |call: &Call| call.number > 2;
        type Keeps<'a> = &'a dyn Fn(&Call) -> bool;
        let choices: [(String, Keeps<'_>); 3] = [
            (String::new(), &|_| true),
            (format!("--from {from}ns --to {to}ns"), &|call| (from..to).contains(&call.start)),
            ("--skip 2".into(), &|call| {
                callers(call)
                    .into_iter()
                    .chain([call])
                    .filter(|call| call.path == call.name)
                    .all(is_late)
            }),
        ];
        for (file, (options, is_kept)) in choices.iter().flat_map(|c| [("a.rmk", c), ("a.json", c)])
        {
            println!("seed {seed}: {file} {options}");
            let mut kept = Vec::from_iter(all.iter().filter(|call| is_kept(call)));
            check(&shell.report(&format!("{file} {options}")), &kept, |call| &call.path, |_| true);

            let is_outermost = |call: &Call| {
                callers(call).iter().all(|above| above.name != call.name || !is_kept(above))
            };
            let flat = shell.report(&format!("{file} {options} --flat"));
            check(&flat, &kept, |call| call.name, is_outermost);
            assert!(flat.rows().is_sorted_by_key(|row| Reverse(row.number("self_ns"))));

            kept.sort_by_key(|call| (Reverse(call.ns), call.start));
            let expected =
                kept[..20].iter().map(|Call { path, ns, start, number, thread, .. }| {
                    format!("{path} {ns} {start} {number} {}", 10 + thread)
                });
            let slowest = shell.report(&format!("{file} {options} --slowest 20"));
            let slowest = super::listed(&slowest.0["slowest"], "duration_ns start_ns call thread");
            assert_eq!(slowest, Vec::from_iter(expected));
        }
    }
}
