//! The host's signal handlers and masks. `sampler.rs` has the mask of our own thread.

use super::{finish, limit_time, steps, survivor, whole_calls};
use crate::harness::subject;
use std::{mem, ptr};

/// For each signal that a program may use: its handler, its flags, and whether it is blocked.
fn dispositions() -> Vec<(usize, i32, i32)> {
    // SAFETY: all-zero is a valid set and action, and every pointer is to a live local.
    let of = |signal| unsafe {
        let (mut action, mut mask): (libc::sigaction, _) = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
        (action.sa_sigaction, action.sa_flags, libc::sigismember(&mask, signal))
    };
    (1..32).chain(libc::SIGRTMIN()..=libc::SIGRTMAX()).map(of).collect()
}

fn set_of(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: all-zero is an empty set.
    unsafe {
        let mut set = mem::zeroed();
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

#[test]
fn handlers_and_masks_are_as_the_host_set_them() {
    extern "C" fn handler(_: i32) {}
    let subject = subject(|| {
        // SAFETY: the handler does nothing, and the pointer is to a live set.
        unsafe {
            libc::signal(libc::SIGTERM, handler as *const () as usize);
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            libc::signal(libc::SIGHUP, libc::SIG_IGN);
            let blocked = set_of(&[libc::SIGUSR2, libc::SIGXFSZ]);
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, ptr::null_mut());
        }
        let before = dispositions();
        let check = || {
            steps(10_000);
            rangemark::flush();
            assert_eq!(dispositions(), before);
        };
        check();
        std::thread::scope(|scope| _ = scope.spawn(check));
        finish();
    });
    // Starting the sampler and printing a message each change the mask for a moment.
    let outcome = survivor(&subject.counting("cpu:time,system:cpu_time,cpu:misspelt"));
    assert!(outcome.message().contains("cpu:misspelt"));
    assert_eq!(whole_calls(&outcome.report()), ["step 20000"]);
}

#[test]
fn signals_that_the_host_blocks_after_the_sampler_has_started_wait_for_the_host() {
    let subject = subject(|| {
        let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGPROF, libc::SIGRTMIN()];
        // SAFETY: the child has one thread, as a host that waits for signals would start with. It
        // runs only markers and these calls, whose pointers are to live locals.
        unsafe {
            if libc::fork() == 0 {
                limit_time();
                steps(1);
                assert_eq!(std::fs::read_dir("/proc/self/task").unwrap().count(), 2);
                libc::pthread_sigmask(libc::SIG_BLOCK, &set_of(&signals), ptr::null_mut());
                for signal in signals {
                    // If the sampler's thread could take it, it would end the process.
                    libc::kill(libc::getpid(), signal);
                    rangemark::flush();
                    assert_eq!(libc::sigwaitinfo(&set_of(&signals), ptr::null_mut()), signal);
                }
                steps(1);
                libc::exit(0);
            }
            let mut status = -1;
            libc::wait(&mut status);
            assert_eq!(status, 0);
        }
        finish();
    });
    let outcome = survivor(&subject.counting("system:cpu_time"));
    assert_eq!((whole_calls(&outcome.report()), &*outcome.stderr), (vec!["step 2".into()], ""));
}
