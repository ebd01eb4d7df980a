//! A switch that flips constantly while threads record.

use super::{finish, limit_time, sum, survivor, whole_calls};
use crate::GPU_DOMAIN;
use crate::harness::{roctx, subject};
use rangemark::{mark, range, start};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How many markers named `counted` found the switch on. Only those evaluate their fields.
static COUNTED: AtomicU64 = AtomicU64::new(0);

fn flip(random: &mut fastrand::Rng) {
    if random.bool() { GPU_DOMAIN.enable() } else { GPU_DOMAIN.disable() }
}

/// It flips the switch too, so that flips fall within its ranges however threads are scheduled.
fn work(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    for round in 0..2000 {
        let outer = range!(GPU_DOMAIN, "outer");
        flip(&mut random);
        let upload = start!(GPU_DOMAIN, "upload");
        let counted = range!(GPU_DOMAIN, "counted"; number = COUNTED.fetch_add(1, Relaxed));
        flip(&mut random);
        drop(range!(GPU_DOMAIN, "row {}", round % 2));
        mark!(GPU_DOMAIN, "converged");
        if random.bool() { drop((counted, upload, outer)) } else { drop((outer, upload, counted)) }
    }
    println!("depth: {:?}", roctx::depth());
}

#[test]
fn every_range_that_began_ends_and_roctx_is_left_at_depth_zero() {
    let subject = subject(|| {
        limit_time();
        let threads = [1, 2, 3].map(|seed| std::thread::spawn(move || work(seed)));
        let mut random = fastrand::Rng::with_seed(0);
        while !threads.iter().all(|thread| thread.is_finished()) {
            flip(&mut random);
        }
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        println!("counted: {}", COUNTED.load(Relaxed));
        finish();
    })
    .recorded();
    for (subject, has_roctx) in [(subject.with_roctx(), true), (Some(subject), false)] {
        let Some(subject) = subject else { continue };
        let outcome = survivor(&subject);
        let report = outcome.report();
        assert!(outcome.stderr.is_empty() && !whole_calls(&report).is_empty());
        assert!(report.rows().all(|row| row.number("open") == 0), "{:?}", report.calls());
        let counted = sum(&report, "counted", "calls");
        assert!((1..6000).contains(&counted));
        assert_eq!(outcome.printed("counted"), [counted.to_string()]);
        if has_roctx {
            assert_eq!(outcome.printed("depth"), ["Some(0)"; 3]);
            let sent = outcome.printed("roctx");
            let count = |start| sent.iter().filter(|call| call.starts_with(start)).count() as u64;
            assert_eq!((count("push"), count("start")), (count("pop"), count("stop")));
            assert_eq!(
                (count("push counted"), count("start")),
                (counted, sum(&report, "upload", "calls"))
            );
        }
    }
}
