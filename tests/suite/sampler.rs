//! The sampler's thread in a real process.

use crate::GPU_DOMAIN;
use crate::harness::{Workshop, block_on, sleep_ms, subject, touch_pages, yield_once};
use crate::plugins::with_sim;
use rangemark::{GpuLayer, SpanCounters, instrument_gpu, range, start};
use std::os::unix::process::ExitStatusExt;
use tracing_subscriber::{Layer, layer::Context, prelude::*, registry::LookupSpan};

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!((value / expected - 1.0).abs() < 0.1, "{value} is not {expected}");
}

#[test]
fn a_count_of_microseconds_gives_each_range_its_own_time_on_each_device() {
    #[instrument_gpu(name = "future")]
    async fn future() {
        for _ in 0..2 {
            sleep_ms(100);
            yield_once().await;
        }
    }
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        let _upload = start!(GPU_DOMAIN, "upload");
        drop(range!(GPU_DOMAIN, "blink"));
        block_on(future());
        let _long = range!(GPU_DOMAIN, "long");
        // Longer than the second count takes to wrap.
        sleep_ms(1100);
    });
    let report =
        with_sim(&subject, "sim:micros,sim:wrapping,sim:level").env("SIM", "two_devices").report();
    for path in ["solve", "solve/long", "solve/future"] {
        let row = report.row(path);
        for counter in ["sim:micros", "sim:wrapping"] {
            assert_near(
                row.sampled(counter, "sampled")[0],
                2.0 * row.number("total_ns") as f64 / 1e3,
            );
        }
        assert_near(row.sampled("sim:level", "sampled")[0], 5.0);
    }
    assert!(report.row("solve/upload").unavailable("sim:micros").contains("start/stop"));
    let devices = report.devices("sim:micros");
    let own = report.rows().filter_map(|row| row.0["counters"]["sim:micros"]["self"].as_u64());
    assert_eq!((devices.len(), devices[0][1] + devices[1][1]), (2, own.sum()));
}

#[test]
fn the_machines_counters_see_a_range_and_rapl_counts_or_says_why_not() {
    let report = subject(|| {
        let _touch = range!(GPU_DOMAIN, "touch");
        rangemark::flush();
        touch_pages(20_000);
        sleep_ms(300);
    })
    .counting(
        "system:page_faults,system:cpu_time,system:context_switches,system:memory_used,system:energy,\
         system:disk_read,system:disk_written,system:network_sent,system:network_received",
    )
    .report();
    let touch = report.row("touch");
    for (counter, least) in
        [("page_faults", 19_000), ("context_switches", 10), ("memory_used", 1 << 20)]
    {
        assert!(
            touch.sampled(&format!("system:{counter}"), "sampled")[0] >= least.into(),
            "{touch:?}"
        );
    }
    for counter in ["cpu_time", "disk_read", "disk_written", "network_sent", "network_received"] {
        assert_eq!(report.devices(&format!("system:{counter}")).len(), 1, "{counter}");
    }
    if report.devices("system:energy").is_empty() {
        let reason = touch.unavailable("system:energy");
        assert!(reason.starts_with("unsupported: ") || reason.starts_with("denied: "), "{reason}");
    }
}

#[test]
fn a_forked_child_samples_too_and_what_both_had_open_is_shared() {
    let subject = subject(|| {
        let parent = range!(GPU_DOMAIN, "parent");
        // SAFETY: the child only marks a range, and exits.
        unsafe {
            if libc::fork() == 0 {
                let child = range!(GPU_DOMAIN, "child");
                sleep_ms(300);
                drop(child);
                libc::exit(0);
            }
            libc::wait(&mut 0);
        }
        drop(parent);
    });
    let report = with_sim(&subject, "sim:micros").run().report();
    let [total, _, shared] = report.row("parent/child").sampled("sim:micros", "shared");
    assert_near(shared, report.row("parent/child").number("total_ns") as f64 / 1e3);
    let [[delta, _, device_shared, ..]] = report.devices("sim:micros")[..] else {
        panic!("{report:?}")
    };
    assert!(total == 0.0 && device_shared as f64 == shared && (delta as f64) < 1.9 * shared);
}

#[test]
fn samples_survive_sigkill_and_a_host_that_closes_every_descriptor() {
    let outcome = subject(|| {
        let first = range!(GPU_DOMAIN, "first");
        // SAFETY: the subject uses no descriptor above 2.
        (3..64).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        sleep_ms(300);
        drop(first);
        let _open = range!(GPU_DOMAIN, "open");
        sleep_ms(100);
        // SAFETY: the call has no precondition.
        unsafe { libc::raise(libc::SIGKILL) };
    })
    .counting("system:context_switches")
    .run_to_any_end();
    let report = outcome.report();
    assert_eq!(
        (outcome.status.signal(), report.completeness()),
        (Some(libc::SIGKILL), vec![false])
    );
    assert!(report.row("first").sampled("system:context_switches", "sampled")[0] >= 10.0);
    assert!(
        report.devices("system:context_switches")[0][4] > 0,
        "the open range's part is withheld"
    );
}

#[test]
fn the_thread_exists_only_for_sampled_counters_and_blocks_every_signal() {
    let subject = subject(|| {
        let _range = range!(GPU_DOMAIN, "range");
        rangemark::flush();
        for task in std::fs::read_dir("/proc/self/task").unwrap() {
            let status = std::fs::read_to_string(task.unwrap().path().join("status")).unwrap();
            let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:\t")).unwrap();
            let name = if status.starts_with("Name:\trangemark\n") { "ours" } else { "host" };
            println!("{name}: {}", &mask[8..]);
        }
    });
    assert!(subject.counting("cpu:time").run().printed("ours").is_empty());
    let outcome = subject.counting("system:cpu_time").env("RANGEMARK_SAMPLE_PERIOD", "10").run();
    // All but SIGKILL, SIGSTOP and the one that glibc keeps for itself.
    assert_eq!(outcome.printed("ours"), ["7ffbfeff"]);
    assert!(outcome.printed("host").iter().all(|mask| *mask == "00000000"));
    assert!(outcome.message().contains("RANGEMARK_SAMPLE_PERIOD=\"10\" is not a time"));
}

#[test]
fn a_program_whose_main_leaves_by_pthread_exit_still_ends() {
    let workshop = Workshop::new();
    workshop.sh(r#"cc -pthread -o leave -x c - -ldl <<'END'
#include <pthread.h>
#include <rangemark.h>
RANGEMARK_DEFINE_DOMAIN(mylib, "MYLIB_ROCTX");
int main(void) { { RANGEMARK_SCOPE(mylib, "main"); } pthread_exit(0); }
END"#);
    let report = workshop.with_library("timeout 60 ./leave").counting("system:cpu_time").report();
    assert_eq!(report.calls(), ["main 1"]);
}

#[test]
fn a_layer_reads_the_samples_taken_during_a_span() {
    struct Print;
    impl<S: tracing::Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Print {
        fn on_close(&self, id: tracing::Id, context: Context<'_, S>) {
            let span = context.span(&id).unwrap();
            let counters = span.extensions().get::<SpanCounters>().unwrap().clone();
            assert!(
                counters.missed_samples() == 0
                    && counters.samples().is_sorted_by_key(|sample| sample.time)
            );
            for sample in counters.samples() {
                println!("{}: {} {} {}", span.name(), sample.counter, sample.device, sample.value);
            }
        }
    }
    let subject = subject(|| {
        tracing_subscriber::registry().with(GpuLayer::new()).with(Print).init();
        let _outer = range!(GPU_DOMAIN, "outer");
        rangemark::flush();
        tracing::info_span!("inner").in_scope(|| (0..2).for_each(|_| rangemark::flush()));
    });
    let outcome = with_sim(&subject, "sim:level").env("RANGEMARK_SAMPLE_PERIOD", "3600s").run();
    assert_eq!(outcome.printed("inner"), ["sim:level first 2.5"; 2]);
    assert_eq!(outcome.printed("outer").len(), 3);
}
