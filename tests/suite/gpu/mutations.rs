//! Seeded mutations of CUPTI's records.

use super::{Device, Machine, messages};
use crate::GPU_DOMAIN;
use crate::harness::subject;
use fuzz::Mutator;
use rangemark::range;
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
