//! Passes on a real Vulkan driver, recorded by the command that the main workspace's tests have built.

#[path = "../../examples/wgpu/heat.rs"]
mod heat;

use heat::Rod;
use rangemark::{Domain, range};
use rangemark_wgpu::Timer;
use serde_json::{Value, json};
use std::process::Command;
use wgpu::Features;

static GPU_DOMAIN: Domain = Domain::new("heat", "HEAT_ROCTX");
const COMMAND: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/debug/rangemark");

/// Runs `program` in a process of its own under `rangemark run`. Gives the report and what was said on stderr.
fn recorded(program: impl FnOnce()) -> (Value, String) {
    if std::env::var_os("RANGEMARK_OUTPUT").is_some() {
        program();
        std::process::exit(0);
    }
    let (output, test) = (tempfile::tempdir().unwrap(), std::thread::current());
    let mut run = Command::new("timeout");
    run.args(["120", COMMAND, "run", "-o"]).arg(output.path()).arg("--");
    run.arg(std::env::current_exe().unwrap());
    let run = run.args([test.name().unwrap(), "--exact", "--nocapture"]).output().unwrap();
    assert!(run.status.success(), "{run:?}");
    let mut report = Command::new(COMMAND);
    let report = report.args(["report", "--format", "json"]).arg(output.path()).output().unwrap();
    (serde_json::from_slice(&report.stdout).unwrap(), String::from_utf8(run.stderr).unwrap())
}

fn row<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["ranges"].as_array().unwrap().iter().find(|row| row["path"] == json!([name])).unwrap()
}

fn launches(row: &Value) -> Value {
    json!([row["gpu"]["launches"], row["gpu"]["complete"]])
}

/// The nanoseconds between queries 0 and 1, and between 2 and 3.
fn durations(rod: &Rod, set: &wgpu::QuerySet) -> [f64; 2] {
    use wgpu::BufferUsages as Usage;
    let [resolved, readable] =
        [Usage::QUERY_RESOLVE | Usage::COPY_SRC, Usage::COPY_DST | Usage::MAP_READ].map(|usage| {
            let (label, size, mapped_at_creation) = (None, 32, false);
            rod.device.create_buffer(&wgpu::BufferDescriptor {
                label,
                size,
                usage,
                mapped_at_creation,
            })
        });
    let mut encoder = rod.encoder();
    encoder.resolve_query_set(set, 0..4, &resolved, 0);
    encoder.copy_buffer_to_buffer(&resolved, 0, &readable, 0, 32);
    encoder.map_buffer_on_submit(&readable, wgpu::MapMode::Read, .., Result::unwrap);
    rod.queue.submit([encoder.finish()]);
    rod.wait();
    let bytes = readable.get_mapped_range(..).unwrap();
    let tick = |query: usize| u64::from_le_bytes(bytes.as_chunks().0[query]);
    let period = f64::from(rod.queue.get_timestamp_period());
    [0, 2].map(|first| (tick(first + 1) - tick(first)) as f64 * period)
}

#[test]
fn a_ranges_gpu_time_is_its_queries_and_lies_between_the_programs_own_within_and_around_the_pass() {
    let (report, said) = recorded(|| {
        let inside = Features::TIMESTAMP_QUERY_INSIDE_PASSES;
        let around = Features::TIMESTAMP_QUERY_INSIDE_ENCODERS;
        let rod = Rod::new(1 << 18, Features::TIMESTAMP_QUERY | inside | around);
        let timer = Timer::new(&rod.device, &rod.queue);
        for sweeps in [3, 1, 9] {
            let (label, ty) = (None, wgpu::QueryType::Timestamp);
            let set =
                rod.device.create_query_set(&wgpu::QuerySetDescriptor { label, ty, count: 4 });
            let (range, mut encoder) = (range!(GPU_DOMAIN, "{sweeps}"), rod.encoder());
            encoder.write_timestamp(&set, 2);
            let mut pass = timer.compute_pass(&GPU_DOMAIN, &mut encoder, "sweeps");
            pass.write_timestamp(&set, 0);
            (0..sweeps).for_each(|number| rod.sweep(&mut pass, number));
            pass.write_timestamp(&set, 1);
            drop((pass, range));
            encoder.write_timestamp(&set, 3);
            rod.queue.submit([encoder.finish()]);
            let before = timer.total();
            timer.flush();
            let queried = (timer.total() - before).as_nanos() as f64;
            eprintln!("own: {}", json!((sweeps, queried, durations(&rod, &set))));
        }
    });
    let own = Vec::from_iter(said.lines().filter_map(|line| line.strip_prefix("own: ")));
    assert_eq!(own.len(), 3, "{said}");
    for line in own {
        let (sweeps, queried, [within, around]): (u32, f64, [f64; 2]) =
            serde_json::from_str(line).unwrap();
        let ns = row(&report, &sweeps.to_string())["gpu_ns"].as_f64().unwrap();
        assert!(ns == queried && 0.0 < within && within <= ns && ns <= around, "{ns} {line}");
    }
}

#[test]
fn every_pass_of_several_threads_is_timed_also_where_encoders_are_submitted_out_of_order() {
    let (report, _) = recorded(|| {
        let rod = Rod::new(64, Features::TIMESTAMP_QUERY);
        let timer = Timer::new(&rod.device, &rod.queue);
        let work = |name| {
            let _range = range!(GPU_DOMAIN, "{name}");
            for _ in 0..15 {
                let mut encoders = [rod.encoder(), rod.encoder()];
                for number in 0..100 {
                    let encoder = &mut encoders[number % 2];
                    rod.sweep(&mut timer.compute_pass(&GPU_DOMAIN, encoder, "sweep"), number);
                }
                rod.queue.submit(encoders.into_iter().rev().map(wgpu::CommandEncoder::finish));
            }
        };
        std::thread::scope(|scope| _ = ["a", "b"].map(|name| scope.spawn(move || work(name))));
    });
    let timed = json!([1500, true]);
    assert_eq!(["a", "b"].map(|name| launches(row(&report, name))), [timed.clone(), timed]);
}

#[test]
fn a_pass_that_never_runs_blocks_nothing_and_one_while_off_is_no_kernel() {
    let (report, _) = recorded(|| {
        let rod = Rod::new(64, Features::TIMESTAMP_QUERY);
        let timer = Timer::new(&rod.device, &rod.queue);
        for name in ["dropped", "off", "submitted"] {
            let (_range, mut encoder) = (range!(GPU_DOMAIN, "{name}"), rod.encoder());
            if name == "off" {
                GPU_DOMAIN.disable();
            }
            rod.sweep(&mut timer.compute_pass(&GPU_DOMAIN, &mut encoder, "sweep"), 0);
            GPU_DOMAIN.enable();
            rod.queue.submit((name != "dropped").then(|| encoder.finish()));
        }
    });
    let found = ["dropped", "off", "submitted"].map(|name| launches(row(&report, name)));
    assert_eq!(found, [json!([1, false]), json!([0, true]), json!([1, true])]);
}

#[test]
fn a_device_without_timestamps_runs_on_with_one_message() {
    let (report, said) = recorded(|| {
        let rod = Rod::new(64, Features::empty());
        let timer = Timer::new(&rod.device, &rod.queue);
        let (_range, mut encoder) = (range!(GPU_DOMAIN, "solve"), rod.encoder());
        for number in 0..2 {
            rod.sweep(&mut timer.compute_pass(&GPU_DOMAIN, &mut encoder, "sweep"), number);
        }
        rod.queue.submit([encoder.finish()]);
    });
    assert_eq!(said.matches("TIMESTAMP_QUERY").count(), 1, "{said}");
    assert_eq!(launches(row(&report, "solve")), json!([2, false]));
}
