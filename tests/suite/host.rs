//! Living in someone else's process.

use crate::GPU_DOMAIN;
use crate::harness::{Report, can_unshare, steps, subject, touch_pages};
use rangemark::{range, start};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

fn entries(directory: impl AsRef<Path>) -> usize {
    directory.as_ref().read_dir().unwrap().count()
}

/// With a roctx on the machine there is always a listener.
pub fn has_rocm() -> bool {
    // SAFETY: if the library is there, it is AMD's.
    Path::new("/opt/rocm").exists()
        || unsafe { libloading::Library::new("libroctx64.so.4") }.is_ok()
}

#[test]
fn with_no_listener_there_is_one_hint_and_no_file_or_thread() {
    let subject = subject(|| {
        let before = ["/proc/self/task", "/proc/self/fd"].map(entries);
        steps(3);
        drop(start!(crate::OTHER_DOMAIN, "upload"));
        assert_eq!(["/proc/self/task", "/proc/self/fd"].map(entries), before);
    });
    assert_eq!(subject.run().stderr, "");
    let outcome = subject.on().run();
    assert_eq!(entries(outcome.directory()), 0);
    if !has_rocm() {
        assert!(
            outcome
                .message()
                .starts_with("rangemark: ranges of \"mylib\" are on, but nothing listens")
        );
    }
}

#[test]
fn after_sigkill_every_range_that_had_ended_is_in_the_report() {
    let subject = subject(|| {
        let _solve = range!(GPU_DOMAIN, "solve");
        let _upload = start!(GPU_DOMAIN, "upload");
        let (done, wait) = std::sync::mpsc::channel();
        let count = std::env::var("STEPS").unwrap().parse().unwrap();
        std::thread::spawn(move || {
            steps(count);
            done.send(()).unwrap();
            std::thread::park();
        });
        steps(count);
        wait.recv().unwrap();
        // SAFETY: the call has no precondition.
        unsafe { libc::raise(libc::SIGKILL) };
    });
    for count in [1, 100_000] {
        let outcome = subject.env("STEPS", count.to_string()).recorded().run_to_any_end();
        assert_eq!(outcome.status.signal(), Some(libc::SIGKILL));
        let report = outcome.report();
        assert_eq!(
            report.calls(),
            [
                "solve 0+1".into(),
                format!("solve/step {count}"),
                "solve/upload 0+1".into(),
                format!("step {count}")
            ]
        );
        assert_eq!(report.completeness(), [false]);
    }
}

#[test]
fn a_file_system_that_is_not_mapped_gets_everything_at_flush_and_exit() {
    extern "C" fn late() {
        drop(range!(GPU_DOMAIN, "late"));
    }
    let subject = subject(|| {
        // SAFETY: the handler is a plain function.
        unsafe { libc::atexit(late) };
        steps(30_000);
        rangemark::flush();
        assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains(".rmk"));
        assert_eq!(Report::read("ram".as_ref(), None).calls(), ["step 30000"]);
        steps(1);
        std::thread::spawn(|| steps(1)).join().unwrap();
    });
    // ramfs stands for a network file system: the recorder does not map either.
    let launcher = [
        "unshare",
        "-rm",
        "sh",
        "-ec",
        "mkdir ram; mount -t ramfs none ram; \"$@\"; cp -r ram out",
        "sh",
    ];
    if !can_unshare("-rm") {
        return;
    }
    let report = subject.env("RANGEMARK_OUTPUT", "ram").under(&launcher).report();
    assert_eq!(report.calls(), ["late 1", "step 30002"]);
}

#[test]
fn a_forked_child_has_its_own_file_and_counts_nothing_twice() {
    let outcome = subject(|| {
        let solve = (range!(GPU_DOMAIN, "solve"), start!(GPU_DOMAIN, "upload"));
        steps(5);
        // SAFETY: the child runs only markers and this test's code, and the pointer is to a local.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let _child = range!(GPU_DOMAIN, "child");
                touch_pages(1000);
            }
            steps(1);
            drop(solve);
            let mut status = 0;
            assert!(child == 0 || (libc::waitpid(child, &mut status, 0) == child && status == 0));
        }
    })
    .counting("cpu:page_faults")
    .run();
    let report = outcome.report();
    assert_eq!(report.calls(), ["solve 1", "solve/child 1", "solve/step 7", "solve/upload 1"]);
    assert_eq!(
        (report.completeness(), &report.0["anomalies"]),
        (vec![true, true], &serde_json::json!({}))
    );
    assert!((1000..1020).contains(&report.row("solve/child").exact("cpu:page_faults").0));
}

#[test]
fn ranges_in_exit_handlers_and_thread_local_destructors_are_recorded() {
    struct Farewell;
    impl Drop for Farewell {
        fn drop(&mut self) {
            drop(range!(GPU_DOMAIN, "thread local"));
        }
    }
    thread_local!(static FAREWELL: Farewell = const { Farewell });
    extern "C" fn handler() {
        drop(range!(GPU_DOMAIN, "atexit"));
    }
    let outcome = subject(|| {
        // SAFETY: the handler is a plain function.
        unsafe { libc::atexit(handler) };
        std::thread::spawn(|| FAREWELL.with(|_| steps(1))).join().unwrap();
        std::process::exit(7);
    })
    .recorded()
    .run_to_any_end();
    assert_eq!(outcome.status.code(), Some(7));
    assert_eq!(
        (outcome.report().calls(), outcome.report().completeness()),
        (vec!["atexit 1".into(), "step 1".into(), "thread local 1".into()], vec![true])
    );
}

#[test]
fn a_panic_ends_the_ranges_that_it_unwinds() {
    #[rangemark::instrument_gpu(name = "fails")]
    fn fails() {
        let _inner = range!(GPU_DOMAIN, "inner");
        std::panic::resume_unwind(Box::new(()));
    }
    let report = subject(|| {
        assert!(std::panic::catch_unwind(fails).is_err());
        steps(1);
    })
    .report();
    assert_eq!(report.calls(), ["fails 1", "fails/inner 1", "step 1"]);
}

#[test]
fn errno_is_left_as_it_was() {
    let subject = subject(|| {
        // SAFETY: the location is this thread's own.
        unsafe { *libc::__errno_location() = libc::EDOM };
        steps(30_000);
        assert_eq!(std::io::Error::last_os_error().raw_os_error(), Some(libc::EDOM));
    });
    subject.counting("cpu:cycles").run();
    subject.on().env("RANGEMARK_OUTPUT", "/dev/null/out").run();
}

#[test]
fn a_directory_that_cannot_be_made_gets_one_message() {
    let outcome = subject(|| steps(3)).on().env("RANGEMARK_OUTPUT", "/dev/null/out").run();
    assert_eq!(
        outcome.message(),
        "rangemark: cannot record into /dev/null/out: Not a directory; check RANGEMARK_OUTPUT"
    );
}

#[test]
fn at_the_file_size_limit_recording_stops_and_the_rest_is_counted() {
    let outcome = subject(|| {
        // SAFETY: the pointer is to a live value.
        unsafe {
            libc::setrlimit(
                libc::RLIMIT_FSIZE,
                &libc::rlimit { rlim_cur: 200_000, rlim_max: 200_000 },
            )
        };
        steps(100_000);
    })
    .recorded()
    .run();
    assert!(outcome.message().contains("File too large"));
    let report = outcome.report();
    let (step, dropped) = (report.row("step"), report.0["dropped"].as_u64().unwrap());
    assert!(step.number("calls") > 10_000 && report.completeness() == [false]);
    assert_eq!(step.number("calls") + step.number("open") + dropped, 100_000);
}

#[test]
fn a_host_that_reuses_our_descriptor_keeps_its_file_and_we_keep_ours() {
    let outcome = subject(|| {
        steps(1);
        // SAFETY: nothing else in the subject uses these descriptors.
        (3..64).for_each(|descriptor| _ = unsafe { libc::close(descriptor) });
        let _files = [(); 8].map(|()| std::fs::File::create("host").unwrap());
        std::env::set_current_dir("/").unwrap();
        steps(50_000);
    })
    .recorded()
    .run();
    assert_eq!(std::fs::read(outcome.directory().join("host")).unwrap(), b"");
    assert_eq!(outcome.report().calls(), ["step 50001"]);
}

#[test]
fn a_marker_in_a_signal_handler_is_recorded_or_counted_as_dropped() {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    static HANDLED: AtomicU64 = AtomicU64::new(0);
    extern "C" fn handler(_: i32) {
        drop(range!(GPU_DOMAIN, "handler"));
        HANDLED.fetch_add(1, Relaxed);
    }
    let report = subject(|| {
        let _outer = range!(GPU_DOMAIN, "outer");
        // SAFETY: the handler runs only a marker, and the thread outlives the signals.
        let this = unsafe {
            libc::signal(libc::SIGUSR1, handler as *const () as usize);
            libc::pthread_self()
        };
        let sender = std::thread::spawn(move || {
            for sent in 0..300 {
                // SAFETY: as above.
                unsafe { libc::pthread_kill(this, libc::SIGUSR1) };
                while HANDLED.load(Relaxed) == sent {
                    std::thread::yield_now();
                }
            }
        });
        while !sender.is_finished() {
            steps(10);
        }
    })
    .report();
    let recorded: u64 = report
        .rows()
        .filter(|row| row.path().ends_with("handler"))
        .map(|row| row.number("calls"))
        .sum();
    assert_eq!(recorded + report.0["dropped"].as_u64().unwrap(), 300);
    assert_eq!(report.row("outer").number("calls"), 1);
}
