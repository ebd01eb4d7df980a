//! Seeded timelines of several threads, devices and queues, against a model that looks at every microsecond.

use super::budgets;
use crate::harness::bytes::{self, SOLVE, SPMV, begin, block, chunk, end, extended, sized, words};
use crate::harness::{Report, Shell};
use serde_json::json;
use std::collections::BTreeMap;

const WORK: [&str; 3] = ["gemm", "ncclDevKernel_AllReduce_Sum_f32_RING_LL", "Memcpy DtoD"];
const PATHS: [&str; 3] = ["", "solve", "solve/spmv"];
const THREADS: usize = 2;
const DEVICES: u64 = 2;

/// A call of `PATHS[path]`.
struct Call {
    path: usize,
    ends: [u64; 2],
}

struct Work {
    kind: usize,
    thread: usize,
    launch: u64,
    device: u64,
    queue: u64,
    ends: [u64; 2],
}

struct Timeline {
    calls: [Vec<Call>; THREADS],
    work: Vec<Work>,
}

impl Timeline {
    /// Ranges begin and end at multiples of 4, with launches between. No two pieces of work start together.
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let calls = [(); THREADS].map(|()| {
            let (mut calls, mut now) = (Vec::new(), 0);
            let mut later = || (now += 4 * random.u64(1..20), now).1;
            for _ in 0..6 {
                let (start, place) = (later(), calls.len());
                calls.extend((0..3).map(|_| Call { path: 2, ends: [later(), later()] }));
                calls.insert(place, Call { path: 1, ends: [start, later()] });
            }
            calls
        });
        let (mut work, mut free, mut launch) = (Vec::<Work>::new(), BTreeMap::new(), 1);
        let longest = random.u64(5..150);
        for _ in 0..60 {
            launch += 4 * random.u64(1..15);
            let (device, queue) = (random.u64(..DEVICES), random.u64(1..4));
            let free = free.entry((device, queue)).or_insert(0);
            let mut start = (launch + random.u64(1..30)).max(*free);
            while work.iter().any(|other| other.ends[0] == start) {
                start += 1;
            }
            *free = start + random.u64(1..longest);
            let (kind, thread) = (random.usize(..WORK.len()), random.usize(..THREADS));
            work.push(Work { kind, thread, launch, device, queue, ends: [start, *free] });
        }
        random.shuffle(&mut work);
        Self { calls, work }
    }

    fn path_at(&self, thread: usize, us: u64) -> usize {
        let open =
            self.calls[thread].iter().filter(|call| (call.ends[0]..call.ends[1]).contains(&us));
        open.map(|call| call.path).max().unwrap_or(0)
    }

    /// Each device's budget, and the idle time of each path itself.
    fn expected(&self) -> (Vec<[u64; 5]>, [u64; 3]) {
        let mut idle = [0; 3];
        let budgets = (0..DEVICES).map(|device| {
            let work = Vec::from_iter(self.work.iter().filter(|work| work.device == device));
            let [first, last] = [0, 1].map(|end| work.iter().map(move |work| work.ends[end]));
            let mut parts = [0; 5];
            for us in first.min().unwrap()..last.max().unwrap() {
                let running = work.iter().filter(|work| (work.ends[0]..work.ends[1]).contains(&us));
                let part = running.map(|work| work.kind).min().unwrap_or(3);
                parts[part] += 1000;
                let next =
                    work.iter().filter(|work| work.ends[0] > us).min_by_key(|work| work.ends);
                if let Some(next) = next.filter(|next| part == 3 && next.launch > us) {
                    parts[4] += 1000;
                    idle[self.path_at(next.thread, us)] += 1000;
                }
            }
            parts
        });
        (budgets.collect(), idle)
    }

    fn trace(&self) -> String {
        let event = |category, name: &str, tid: usize, [start, end]: [u64; 2], args| {
            json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": tid + 1,
                "ts": start, "dur": end - start, "args": args})
        };
        let mut events = Vec::new();
        for (thread, calls) in self.calls.iter().enumerate() {
            let name = |call: &Call| PATHS[call.path].rsplit('/').next().unwrap();
            events.extend(
                calls.iter().map(|call| event("cpu_op", name(call), thread, call.ends, json!({}))),
            );
        }
        for (id, work) in (1..).zip(&self.work) {
            let args = json!({"correlation": id, "device": work.device, "stream": work.queue});
            let call = [work.launch, work.launch + 1];
            events.push(event("cuda_runtime", "cudaLaunchKernel", work.thread, call, args.clone()));
            let category = ["kernel", "kernel", "gpu_memcpy"][work.kind];
            events.push(event(category, WORK[work.kind], 6, work.ends, args));
        }
        json!({"traceEvents": events}).to_string()
    }

    /// The device's clock is a day ahead of the host's.
    fn recording(&self) -> Vec<u8> {
        const DAY_NS: u64 = 86_400_000_000_000;
        let name = |numbers: [u64; 3], text: &str| {
            block(5, &[words(&numbers), sized(text.as_bytes())].concat())
        };
        let wides =
            |numbers: &[u64]| Vec::from_iter(numbers.iter().flat_map(|n| sized(&n.to_le_bytes())));
        // Names 4 and 5 are the paths, and 6 to 8 the work's.
        let mut blocks = vec![name([3, 0, SOLVE], ""), name([3, 4, SPMV], "")];
        blocks.extend(WORK.map(|text| name([4, 0, 0], text)));
        blocks.push(block(17, &[sized(b"cupti"), sized(b"")].concat()));
        for (thread, calls) in (0..).zip(&self.calls) {
            let edges =
                calls.iter().flat_map(|call| [(call.ends[0], call.path), (call.ends[1], 0)]);
            let mut last = 0;
            let records = BTreeMap::from_iter(edges).into_iter().map(|(us, path)| {
                let ticks = 2000 * (us - std::mem::replace(&mut last, us));
                if path == 0 { end(ticks) } else { begin(ticks, [SOLVE, SPMV][path - 1]) }
            });
            let mut chunk = chunk(thread + 1, 0, 0, &Vec::from_iter(records));
            chunk[12..16].copy_from_slice(&(thread + 1).to_le_bytes());
            blocks.push(chunk);
        }
        let mut records = vec![extended(0, 13, &wides(&[0, 0, DAY_NS]))];
        for (id, work) in (1..).zip(&self.work) {
            let path = [0, 4, 5][self.path_at(work.thread, work.launch)];
            let launch = [path + 1, work.thread as u64 + 1, 2000 * work.launch];
            let what = [0, u64::from(work.kind == 2), 6 + work.kind as u64];
            let time = [DAY_NS + 1000 * work.ends[0], 1000 * (work.ends[1] - work.ends[0]) + 1];
            let numbers = [&launch[..], &what, &time, &[work.device, work.queue, id, 0]].concat();
            records.push(extended(0, 11, &wides(&numbers)));
        }
        blocks.push(bytes::chunk_of_kind(16, 9, 0, 0, &records));
        bytes::file(1, 1, &[words(&[0]), sized(b"host"), sized(b"app")], &blocks)
    }
}

fn idle(report: &Report) -> [u64; 3] {
    let rows = [&report.0["outside"], report.row(PATHS[1]).0, report.row(PATHS[2]).0];
    let own = rows.map(|row| row["gpu"]["idle_self_ns"].as_u64().unwrap());
    assert_eq!(rows[1]["gpu"]["idle_ns"], own[1] + own[2]);
    own
}

#[test]
fn traces_recordings_and_their_exports_have_the_models_budget_and_blame() {
    let shell = Shell::new();
    for seed in 0..40 {
        let timeline = Timeline::new(seed);
        shell.write("trace.json", timeline.trace());
        shell.write("run.rmk", timeline.recording());
        let mut inputs = vec!["trace.json", "run.rmk"];
        if seed < 5 {
            shell.output(
                "rm -rf csv; rangemark export trace.json --format rocprofv3 -o csv &&
                 rangemark export run.rmk --format totals -o run.rmt",
            );
            inputs.extend(["csv", "run.rmt"]);
        }
        for input in inputs {
            let report = Report::read(&shell.path(input), None);
            assert_eq!((budgets(&report), idle(&report)), timeline.expected(), "{input} of {seed}");
        }
    }
}
