//! Backends in C: the example against the real kernel, and a double that goes wrong on request.

use crate::GPU_DOMAIN;
use crate::harness::{Subject, plugin, sleep_ms, subject};
use rangemark::range;
use std::io::Write;

pub fn with_sim(subject: &Subject, counters: &str) -> Subject {
    let subject = subject.counting(counters).env("RANGEMARK_SAMPLE_PERIOD", "1ms");
    subject.env("RANGEMARK_BACKENDS", plugin("tests/doubles/device.c", ""))
}

/// In a subject, after its first marker: makes the double's thread counters advance.
pub fn work(units: u64) {
    // SAFETY: the library is the double, which is loaded already, and the type is the function's.
    unsafe {
        let library =
            libloading::Library::new(std::env::var_os("RANGEMARK_BACKENDS").unwrap()).unwrap();
        library.get::<extern "C" fn(u64)>("sim_do").unwrap()(units);
    }
}

#[test]
fn the_example_charges_a_range_that_writes_64_mib_with_64_mib() {
    const MIB: usize = 1 << 20;
    let report = subject(|| {
        let (mut file, data) = (tempfile::tempfile().unwrap(), vec![1; MIB]);
        let _save = range!(GPU_DOMAIN, "save");
        for (name, count) in [("header", 1), ("matrix", 64)] {
            let _part = range!(GPU_DOMAIN, "{name}");
            // A flush takes a sample, so no write is near an edge however busy the machine is.
            rangemark::flush();
            (0..count).for_each(|_| file.write_all(&data).unwrap());
            sleep_ms(300);
            rangemark::flush();
        }
    })
    .counting("io:written,io:thread_written,io:thread_read")
    .env("RANGEMARK_BACKENDS", plugin("examples/backend/io.c", ""))
    .report();
    let (matrix, bytes) = (report.row("save/matrix"), 64 * MIB as u64);
    assert_eq!(matrix.exact("io:thread_written"), (bytes, bytes));
    assert_eq!(report.row("save").exact("io:thread_written"), (bytes + MIB as u64, 0));
    assert_eq!(matrix.exact("io:thread_read"), (0, 0));
    // The process's count includes the recorder's few small writes.
    let [sampled, ..] = matrix.sampled("io:written", "sampled");
    assert!((bytes..bytes + 4096).contains(&(sampled as u64)), "{sampled}");
}

#[test]
fn a_plug_in_that_is_missing_too_new_or_failing_gets_one_message_and_the_program_runs_on() {
    let subject = subject(|| {
        let _outer = range!(GPU_DOMAIN, "outer");
        for _ in 0..2 {
            std::thread::spawn(|| (0..40).for_each(|_| drop(range!(GPU_DOMAIN, "inner"))))
                .join()
                .unwrap();
        }
        (0..40).for_each(|_| rangemark::flush());
        sleep_ms(100);
    });
    let subject = with_sim(&subject, "sim:a,sim:micros,cpu:page_faults");
    let no_backend = plugin("tests/doubles/roctx.c", "");
    for (subject, cause) in [
        (subject.env("RANGEMARK_BACKENDS", "/no/such.so"), "No such file"),
        (subject.env("RANGEMARK_BACKENDS", no_backend), "does not export rangemark_backend_table"),
        (subject.env("SIM", "too_new"), "version 2 of the backend table"),
        (subject.env("SIM", "no_table"), "no table"),
        (subject.env("SIM", "taken_name"), "another backend named cpu"),
        (subject.env("SIM", "catalogue_only"), "its table lacks"),
        (subject.env("SIM", "fail_to_open"), "the device is busy"),
        (subject.env("SIM", "fail_to_read"), "fell off the bus"),
    ] {
        let outcome = subject.run();
        let report = outcome.report();
        assert!(outcome.message().contains(cause), "{}", outcome.message());
        assert_eq!(report.calls(), ["inner 80", "outer 1"]);
        assert!(report.row("inner").unavailable("sim:a").contains(cause), "{cause}");
        assert!(report.row("outer").unavailable("sim:micros").contains(cause), "{cause}");
        report.row("inner").exact("cpu:page_faults");
    }
}

#[test]
fn a_count_that_wraps_is_read_at_edges_and_one_that_needs_another_pass_is_left_out() {
    let subject = subject(|| {
        for _ in 0..20 {
            let _step = range!(GPU_DOMAIN, "step");
            work(7);
        }
    });
    let outcome = with_sim(&subject, "sim:b,sim:a").run();
    assert!(outcome.message().contains("sim:a is left out"));
    assert_eq!(outcome.report().row("step").exact("sim:b"), (280, 280));
    assert!(outcome.report().row("step").unavailable("sim:a").contains("--replay"));
}
