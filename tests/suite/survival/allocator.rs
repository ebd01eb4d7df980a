//! A marker inside the host's allocator.

use super::{dropped, finish, limit_time, sum, survivor};
use crate::GPU_DOMAIN;
use crate::harness::subject;
use rangemark::range;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// The system's allocator. It is that of every test, and has markers only in the subjects here.
struct Marked;

#[global_allocator]
static ALLOCATOR: Marked = Marked;
static HAS_MARKERS: AtomicBool = AtomicBool::new(false);
static MARKERS: AtomicU64 = AtomicU64::new(0);
/// Calls from within the allocator's own marker, which deadlock one that holds a lock.
static REENTRIES: AtomicU64 = AtomicU64::new(0);

fn marked<R>(work: impl FnOnce() -> R) -> R {
    thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
    if !HAS_MARKERS.load(Relaxed) {
        return work();
    }
    let was_inside = IS_INSIDE.replace(true);
    MARKERS.fetch_add(1, Relaxed);
    REENTRIES.fetch_add(was_inside.into(), Relaxed);
    let range = range!(GPU_DOMAIN, "heap");
    let result = work();
    drop(range);
    IS_INSIDE.set(was_inside);
    result
}

// SAFETY: every call goes to the system's allocator, unchanged.
unsafe impl GlobalAlloc for Marked {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        marked(|| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        marked(|| unsafe { System.dealloc(pointer, layout) });
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        marked(|| unsafe { System.realloc(pointer, layout, size) })
    }
}

/// 20,000 calls of the allocator, which is more than a chunk holds.
fn work() {
    let _work = range!(GPU_DOMAIN, "work");
    (0..10_000).for_each(|number| drop(black_box(Box::new(number))));
}

#[test]
fn a_marker_in_the_allocator_may_be_the_first_of_its_process_and_of_its_thread() {
    let subject = subject(|| {
        limit_time();
        HAS_MARKERS.store(true, Relaxed);
        drop(black_box(Box::new(0)));
        work();
        std::thread::scope(|scope| drop([(); 3].map(|()| scope.spawn(work))));
        finish();
    });
    for counters in ["", "cpu:page_faults,system:cpu_time"] {
        let outcome = survivor(&subject.counting(counters));
        let report = outcome.report();
        assert_eq!((&*outcome.stderr, report.completeness()), ("", vec![true]));
        assert_eq!(report.0["anomalies"], serde_json::json!({}));
        assert_eq!(["work", "work/heap"].map(|path| report.row(path).number("calls")), [4, 80_000]);
    }
}

#[test]
fn once_the_collector_has_started_markers_never_call_the_allocator() {
    let subject = subject(|| {
        limit_time();
        drop(range!(GPU_DOMAIN, "first"));
        HAS_MARKERS.store(true, Relaxed);
        work();
        [(); 3].map(|()| std::thread::spawn(work)).into_iter().for_each(|t| t.join().unwrap());
        HAS_MARKERS.store(false, Relaxed);
        println!("markers: {}\nreentries: {}", MARKERS.load(Relaxed), REENTRIES.load(Relaxed));
        finish();
    });
    let outcome = survivor(&subject.recorded());
    let report = outcome.report();
    assert_eq!((outcome.printed("reentries"), dropped(&report)), (vec!["0"], 0));
    assert_eq!(outcome.printed("markers"), [sum(&report, "heap", "calls").to_string()]);
}
