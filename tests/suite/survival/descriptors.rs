//! A host with no descriptor to spare, or with no stderr.

use super::{finish, steps, survivor, whole_calls};
use crate::harness::subject;
use std::fs::File;
use std::os::fd::AsRawFd;

/// Holds every descriptor that is free.
fn exhaust() -> Vec<File> {
    // SAFETY: the pointer is to a live value.
    unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 64, rlim_max: 64 }) };
    let files = Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok()));
    assert_eq!(File::open("/dev/null").unwrap_err().raw_os_error(), Some(libc::EMFILE));
    files
}

#[test]
fn with_no_free_descriptor_at_the_start_there_is_one_message() {
    let subject = subject(|| {
        let _files = exhaust();
        steps(30_000);
        std::thread::spawn(|| steps(3)).join().unwrap();
        rangemark::flush();
        finish();
    });
    for counters in ["", "cpu:time,cpu:page_faults,system:cpu_time"] {
        let outcome = survivor(&subject.counting(counters));
        assert!(outcome.message().contains("Too many open files"), "{}", outcome.stderr);
        assert_eq!(outcome.recordings().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn descriptors_that_run_out_later_cost_no_range_even_of_a_new_thread() {
    let subject = subject(|| {
        steps(1);
        let _files = exhaust();
        steps(30_000);
        std::thread::spawn(|| steps(30_000)).join().unwrap();
        rangemark::flush();
        finish();
    });
    for counters in ["", "cpu:page_faults,system:cpu_time"] {
        let outcome = survivor(&subject.counting(counters));
        assert_eq!(outcome.stderr, "");
        assert_eq!(whole_calls(&outcome.report()), ["step 60001"]);
    }
}

#[test]
fn a_message_for_a_closed_stderr_is_lost_and_the_number_stays_free() {
    let subject = subject(|| {
        // SAFETY: the standard library takes a closed stderr for one that accepts anything.
        unsafe { libc::close(libc::STDERR_FILENO) };
        steps(30_000);
        rangemark::flush();
        assert_eq!(File::open("/dev/null").unwrap().as_raw_fd(), libc::STDERR_FILENO);
        finish();
    });
    // The period's message comes when the recording is open.
    let outcome =
        survivor(&subject.counting("system:cpu_time").env("RANGEMARK_SAMPLE_PERIOD", "?"));
    assert_eq!(outcome.stderr, "");
    assert_eq!(whole_calls(&outcome.report()), ["step 30000"]);
    let bytes = std::fs::read(outcome.recording()).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains("is not a time"));
}

#[test]
fn a_message_for_a_broken_pipe_raises_no_signal_and_takes_none_of_the_hosts() {
    let subject = subject(|| {
        let has_its_own = std::env::var_os("HAS_ITS_OWN").is_some();
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        // SAFETY: all-zero is an empty signal set, and every pointer is to a live local.
        unsafe {
            libc::dup2(writer.as_raw_fd(), libc::STDERR_FILENO);
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            let mut signals = std::mem::zeroed();
            if has_its_own {
                libc::sigaddset(&mut signals, libc::SIGPIPE);
                libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
                libc::raise(libc::SIGPIPE);
            }
            steps(3);
            libc::sigpending(&mut signals);
            assert_eq!(libc::sigismember(&signals, libc::SIGPIPE) == 1, has_its_own);
        }
        finish();
    })
    .counting("cpu:misspelt");
    for subject in [subject.env("HAS_ITS_OWN", "1"), subject] {
        let report = survivor(&subject).report();
        assert_eq!(whole_calls(&report), ["step 3"]);
        assert!(report.row("step").unavailable("cpu:misspelt").contains("unknown counter"));
    }
}
