//! GPU work for the mutation tests: CUPTI's records, and the recordings that `tests/fuzz` starts from.

use super::{Device, Machine, messages};
use crate::GPU_DOMAIN;
use crate::harness::{Outcome, plugin, repository, subject};
use fuzz::Mutator;
use rangemark::{range, start};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// NVIDIA's library walks a buffer, and we read each record that it points to.
#[test]
fn mutations_of_cuptis_records_are_each_recorded_and_reported() {
    static SEED: AtomicU64 = AtomicU64::new(0);
    unsafe extern "C" fn tamper(start: *mut u8, size: usize) {
        // SAFETY: the double lends one record.
        let record = unsafe { std::slice::from_raw_parts_mut(start, size) };
        let (mut mutator, mut bytes) =
            (Mutator::new(SEED.fetch_add(1, Relaxed), &[]), record.to_vec());
        (0..=mutator.below(8)).for_each(|_| mutator.bytes(&mut bytes));
        bytes.resize(size, 0);
        record.copy_from_slice(&bytes);
    }
    let subject = subject(|| {
        let (device, _solve) = (Device::start(), range!(GPU_DOMAIN, "solve"));
        let seeds = std::env::var("SEEDS").unwrap();
        let (first, end) = seeds.split_once("..").unwrap();
        SEED.store(first.parse().unwrap(), Relaxed);
        // SAFETY: the variable is the double's, and only this thread runs.
        unsafe { *device.get::<*mut unsafe extern "C" fn(*mut u8, usize)>("sim_tamper") = tamper };
        while SEED.load(Relaxed) < end.parse().unwrap() {
            device.kernel(c"dot", 5);
            device.copy(64);
            device.call("sim_others");
        }
    });
    let Some(machine) = Machine::nvidia(13) else { return };
    let all = fuzz::seeds(5000);
    for first in all.clone().step_by(50_000) {
        let seeds = format!("{first}..{}", all.end.min(first + 50_000));
        println!("RANGEMARK_MUTATION_SEED={first}, for the seeds {seeds}");
        let outcome = machine.run(&subject, "--gpu").env("SEEDS", seeds).run();
        // A panic in a callback is caught, and counted as a record that was dropped.
        assert!(
            messages(&outcome).is_empty() && !outcome.stderr.contains("panicked"),
            "{}",
            outcome.stderr
        );
        let report = outcome.report();
        assert_eq!((report.completeness(), &report.0["dropped"]), (vec![true], &0.into()));
        assert!(report.row("solve").0["gpu"]["launches"].as_u64() > Some(0));
    }
}

#[test]
#[ignore = "rewrites tests/fixtures/seeds/*.rmk"]
fn write_the_seed_recordings() {
    let subject = subject(|| {
        let device = std::env::var_os(super::DRIVER).map(|_| Device::start());
        let _solve = range!(GPU_DOMAIN, "solve"; kind = "cg");
        let upload = start!(GPU_DOMAIN, "upload"; bytes = 4096);
        for nnz in [100, 2000] {
            let _spmv = range!(GPU_DOMAIN, "spmv"; nnz, flops = 2 * nnz);
            match &device {
                Some(device) => device.kernel(c"_Z4spmvIfEvPT_i", nnz),
                None => crate::harness::sleep_ms(6),
            }
        }
        device.inspect(|device| device.copy(4096));
        let work = move || (range!(GPU_DOMAIN, "worker"), upload, rangemark::flush()).2;
        std::thread::spawn(work).join().unwrap();
    });
    let keep = |name: &str, outcome: Outcome| {
        let recording = fuzz::rmk::compact(&std::fs::read(outcome.recording()).unwrap());
        std::fs::write(repository().join("tests/fixtures/seeds").join(name), recording).unwrap();
    };
    let amd = "--gpu --counters rocprofiler:L2CacheHit,rocprofiler:Occupancy";
    keep("amd.rmk", Machine::amd(7).run(&subject, amd).run());
    let rank = subject.env("RANK", "1").env("WORLD_SIZE", "4");
    keep("nvidia.rmk", Machine::nvidia(13).unwrap().run(&rank, "--gpu").run());
    let sampled = rank.counting("sim:wrapping,sim:level,sim:b").env("RANGEMARK_PASS", "1");
    let sampled = sampled.env("RANGEMARK_BACKENDS", plugin("tests/doubles/device.c", ""));
    keep("sampled.rmk", sampled.env("RANGEMARK_SAMPLE_PERIOD", "1ms").run());
}
