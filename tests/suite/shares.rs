//! Dividing samples among ranges, on recordings whose every number is known.

use crate::harness::Report;
use crate::harness::bytes::*;
use std::collections::BTreeMap;

const PERIOD: u64 = 10;
const ENERGY: &str = "sim:energy";

/// A begin of this site, or an end of the range that has this many inside it.
#[derive(Clone, Copy)]
enum Edge {
    Begin(u64),
    End(usize),
}

#[derive(Clone, Default)]
struct Process {
    host: &'static str,
    device: &'static str,
    is_gauge: bool,
    wraps_at: u64,
    /// Each a time in nanoseconds, and what happens then.
    samples: Vec<(u64, u64)>,
    threads: Vec<Vec<(u64, Edge)>>,
}

impl Process {
    fn bytes(&self, pid: u32) -> Vec<u8> {
        /// Chunks of three records.
        fn chunks<T>(
            kind: u32,
            thread: usize,
            events: &[(u64, T)],
            record: impl Fn(u64, &T) -> Vec<u8>,
        ) -> Vec<u8> {
            let mut last = 0;
            let chunk = |(events, sequence): (&[(u64, T)], u32)| {
                let base = 2 * last;
                let records = events.iter().map(|(time, event)| {
                    record(2 * (time - std::mem::replace(&mut last, *time)), event)
                });
                chunk_of_kind(kind, thread as u32, sequence, base, &records.collect::<Vec<_>>())
            };
            events.chunks(3).zip(0..).flat_map(chunk).collect()
        }
        let numbers = [self.wraps_at, PERIOD].map(u64::to_le_bytes).concat();
        let mut blocks = vec![
            counter(ENERGY, if self.is_gauge { 2 } else { 1 }),
            block(32, &[sized(ENERGY.as_bytes()), sized(self.device.as_bytes()), numbers].concat()),
            chunks(33, 99, &self.samples, |advance, value| {
                extended(advance, 9, &[words(&[0]), sized(&value.to_le_bytes())].concat())
            }),
        ];
        blocks.extend(self.threads.iter().enumerate().map(|(thread, edges)| {
            chunks(6, thread, edges, |advance, edge| match *edge {
                Edge::Begin(site) => begin(advance, site),
                Edge::End(0) => end(advance),
                Edge::End(above) => extended(advance, 0, &words(&[above as u64])),
            })
        }));
        file(1, pid, &[words(&[0]), sized(self.host.as_bytes()), sized(b"solve")], &blocks)
    }
}

fn report(processes: &[Process]) -> Report {
    let directory = tempfile::tempdir().unwrap();
    for (process, pid) in processes.iter().zip(1..) {
        std::fs::write(directory.path().join(format!("{pid}.rmk")), process.bytes(pid)).unwrap();
    }
    let report = Report::read(directory.path(), None);
    assert_eq!(report.completeness(), vec![true; processes.len()]);
    report
}

/// A sample each period from 0 to `end`.
fn sampled(end: u64, value: impl Fn(u64) -> u64) -> Process {
    let samples = (0..=end).step_by(PERIOD as usize).map(|time| (time, value(time))).collect();
    Process { samples, ..Process::default() }
}

fn call(site: u64, from: u64, until: u64) -> Vec<(u64, Edge)> {
    vec![(from, Edge::Begin(site)), (until, Edge::End(0))]
}

#[test]
fn five_of_its_own_and_seven_in_a_child_are_twelve_and_nine_fall_outside() {
    let steps = [(50, 4), (150, 5), (250, 7), (450, 5)];
    let mut process =
        sampled(500, |time| steps.iter().filter(|(at, _)| time >= *at).map(|(_, step)| step).sum());
    process.threads =
        vec![[&call(SOLVE, 100, 400)[..1], &call(SPMV, 200, 300), &[(400, Edge::End(0))]].concat()];
    let report = report(&[process]);
    assert_eq!(report.row("solve").sampled(ENERGY, "sampled"), [12.0, 5.0, 0.0]);
    assert_eq!(report.row("solve/spmv").sampled(ENERGY, "sampled"), [7.0, 7.0, 0.0]);
    assert_eq!(report.devices(ENERGY), [[21, 12, 0, 9, 0]]);
    assert_eq!(report.0["outside"]["counters"][ENERGY]["total"], 9);
}

#[test]
fn a_device_that_two_ranks_share_is_counted_once_and_other_devices_are_not_shared() {
    // Each rank's count has an origin of its own.
    let rank = |origin: u64, edges| Process {
        threads: vec![edges],
        ..sampled(1000, |time| origin + time)
    };
    let (first, second) = (rank(0, call(SOLVE, 105, 605)), rank(7000, call(SPMV, 405, 905)));
    let shared = report(&[first.clone(), second.clone()]);
    assert_eq!(shared.row("solve").sampled(ENERGY, "shared"), [300.0, 300.0, 200.0]);
    assert_eq!(shared.devices(ENERGY), [[1000, 600, 200, 200, 0]]);
    for apart in
        [Process { device: "other", ..second.clone() }, Process { host: "other", ..second }]
    {
        let apart = report(&[first.clone(), apart]);
        assert_eq!(apart.row("solve").sampled(ENERGY, "sampled"), [500.0, 500.0, 0.0]);
        assert_eq!(apart.devices(ENERGY), [[1000, 500, 0, 500, 0]; 2]);
    }
}

#[test]
fn what_samples_cannot_vouch_for_is_unavailable() {
    let with = |edges, process| report(&[Process { threads: vec![edges], ..process }]);
    let short = with(call(SOLVE, 100, 199), sampled(500, |time| time));
    assert!(short.row("solve").unavailable(ENERGY).contains("under ten sample periods"));
    assert_eq!(short.devices(ENERGY), [[500, 0, 0, 401, 99]]);
    let late = with(call(SOLVE, 100, 521), sampled(500, |time| time));
    assert!(late.row("solve").unavailable(ENERGY).contains("has no samples"));
    let reset = with(call(SOLVE, 100, 400), sampled(500, |time| time % 100));
    assert!(reset.row("solve").unavailable(ENERGY).contains("has no samples"));
}

#[test]
fn ranks_that_each_end_within_a_period_of_their_last_sample_have_no_gap() {
    let rank = Process { threads: vec![call(SOLVE, 100, 508)], ..sampled(500, |time| time) };
    let ranks = ["a", "b", "c"].map(|host| Process { host, ..rank.clone() });
    assert_eq!(report(&ranks).row("solve").sampled(ENERGY, "sampled"), [1200.0, 1200.0, 0.0]);
}

#[test]
fn a_gauge_is_the_mean_over_time() {
    let level = |time| if time <= 200 { 10.0f64 } else { -20.0 }.to_bits();
    let threads = vec![[call(SOLVE, 100, 200), call(SOLVE, 300, 500)].concat()];
    let report = report(&[Process { is_gauge: true, threads, ..sampled(500, level) }]);
    assert_eq!(report.row("solve").sampled(ENERGY, "sampled")[..2], [-10.0, -10.0]);
    assert_eq!(report.row("solve").0["counters"][ENERGY]["statistic"], "mean");
    assert_eq!(report.0["outside"]["counters"][ENERGY]["total"], (1000.0 - 50.0 - 1800.0) / 200.0);
}

/// Walks through every nanosecond. Gives the device's five parts, and each path's time and counter.
fn model(processes: &[Process], rates: &[u64]) -> ([u64; 5], BTreeMap<String, [u64; 4]>) {
    let threads: Vec<_> = processes.iter().flat_map(|process| &process.threads).collect();
    let mut stacks = vec![Vec::<(&str, String, [u64; 4])>::new(); threads.len()];
    let (mut rows, [mut alone, mut shared, mut outside]) = (BTreeMap::<_, [u64; 4]>::new(), [0; 3]);
    for time in 0..rates.len() as u64 * PERIOD {
        for (edges, stack) in threads.iter().zip(&mut stacks) {
            for (_, edge) in edges.iter().filter(|(at, _)| *at == time) {
                match *edge {
                    Edge::Begin(site) => {
                        let name = if site == SOLVE { "solve" } else { "spmv" };
                        let path: Vec<_> =
                            stack.iter().map(|frame| frame.0).chain([name]).collect();
                        stack.push((name, path.join("/"), [0; 4]));
                    }
                    Edge::End(above) => {
                        let (_, path, sums) = stack.remove(stack.len() - 1 - above);
                        rows.entry(path)
                            .or_default()
                            .iter_mut()
                            .zip(sums)
                            .for_each(|(sum, more)| *sum += more);
                    }
                }
            }
        }
        let (rate, busy) = (
            rates[(time / PERIOD) as usize],
            stacks.iter().filter(|stack| !stack.is_empty()).count(),
        );
        *[&mut outside, &mut alone, &mut shared][busy.min(2)] += rate;
        for stack in &mut stacks {
            for (above, (_, _, [ns, total, own, part])) in stack.iter_mut().rev().enumerate() {
                *ns += 1;
                *if busy == 1 { total } else { part } += rate;
                *own += if busy == 1 && above == 0 { rate } else { 0 };
            }
        }
    }
    let ranges =
        rows.values().filter(|[ns, ..]| *ns >= 10 * PERIOD).map(|[_, _, own, _]| own).sum();
    ([alone + shared + outside, ranges, shared, outside, alone - ranges], rows)
}

#[test]
fn ranges_shared_outside_and_withheld_add_up_to_the_delta_as_in_a_model() {
    let mut seen = [0; 5];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let rates: Vec<_> = (0..150).map(|_| random.u64(0..20)).collect();
        let end = rates.len() as u64 * PERIOD;
        let process = |random: &mut fastrand::Rng| {
            let (origin, wraps_at) =
                (random.u64(..1 << 62), [1 << 63, 256, 1000][random.usize(..3)]);
            let count = |time| {
                (origin + PERIOD * rates[..(time / PERIOD) as usize].iter().sum::<u64>()) % wraps_at
            };
            let mut process = Process { wraps_at, ..sampled(end, count) };
            for _ in 0..random.usize(1..3) {
                let (mut edges, mut depth, mut time) = (Vec::new(), 0, random.u64(..end));
                while time < end && random.u8(..25) > 0 {
                    let begins = depth == 0 || (depth < 3 && random.bool());
                    let above = if random.u8(..4) == 0 { random.usize(..depth.max(1)) } else { 0 };
                    edges.push((
                        time,
                        if begins {
                            Edge::Begin(random.u64(SOLVE..=SPMV))
                        } else {
                            Edge::End(above)
                        },
                    ));
                    (depth, time) =
                        (if begins { depth + 1 } else { depth - 1 }, time + random.u64(..90));
                }
                process.threads.push(edges);
            }
            process
        };
        let processes: Vec<_> = (0..random.usize(1..4)).map(|_| process(&mut random)).collect();
        let (report, (parts, rows)) = (report(&processes), model(&processes, &rates));
        assert_eq!(report.devices(ENERGY), [parts], "seed {seed}");
        assert_eq!(
            (parts[0], parts[1..].iter().sum::<u64>()),
            (PERIOD * rates.iter().sum::<u64>(), parts[0])
        );
        for (path, [ns, expected @ ..]) in rows {
            let counter = &report.row(&path).0["counters"][ENERGY];
            let expected = expected.map(|value| (ns >= 10 * PERIOD).then_some(value));
            assert_eq!(
                ["total", "self", "shared"].map(|key| counter[key].as_u64()),
                expected,
                "seed {seed} {path}"
            );
        }
        seen.iter_mut().zip(parts).for_each(|(seen, part)| *seen += u64::from(part > 0));
    }
    assert!(seen.iter().all(|&cases| cases > 50), "{seen:?}");
}
