//! Running the command so that it cannot tell that we are in between.
//!
//! It starts with the signal mask and the ignored signals that we were given. While it runs we
//! outlive the signals that would end us, so that its ranges are still reported, and pass on those
//! that were sent to us alone.

use crate::witness::Witness;
use std::ffi::c_int;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, mem, ptr};

/// Every signal that another process or a timer may send, and that would end us.
fn passed_on() -> impl Iterator<Item = c_int> {
    use libc::*;
    let named = [
        SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ,
        SIGVTALRM, SIGPROF, SIGIO, SIGPWR,
    ];
    named.into_iter().chain(SIGRTMIN()..=SIGRTMAX())
}

/// Whether Ctrl-C has ended the command.
static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
static WAS_SIGPIPE_IGNORED: AtomicBool = AtomicBool::new(false);

/// Runs before Rust's runtime, which ignores SIGPIPE and forgets how it was.
#[used]
// SAFETY: the section holds functions that take no argument that they rely on.
#[unsafe(link_section = ".init_array")]
static REMEMBER_SIGPIPE: extern "C" fn() = {
    extern "C" fn remember() {
        // SAFETY: no other thread exists yet, and the runtime is about to ignore the signal anyway.
        WAS_SIGPIPE_IGNORED
            .store(unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) } == libc::SIG_IGN, Relaxed);
    }
    remember
};

static IS_ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);
const STOPPING: [c_int; 2] = [libc::SIGINT, libc::SIGTERM];

/// From now on Ctrl-C and SIGTERM only make [`is_asked_to_stop`] true, also between two commands.
pub(crate) fn outlive_interruptions() {
    extern "C" fn note(_: c_int) {
        IS_ASKED_TO_STOP.store(true, Relaxed);
    }
    for signal in STOPPING {
        // SAFETY: the handler only stores to an atomic. A signal that was ignored stays so, for the commands too.
        unsafe {
            if libc::signal(signal, note as *const () as libc::sighandler_t) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

pub(crate) fn is_asked_to_stop() -> bool {
    IS_ASKED_TO_STOP.load(Relaxed)
}

/// Runs the command, and calls `tend` about once a second.
pub(crate) fn run(command: &mut Command, tend: &mut dyn FnMut()) -> io::Result<ExitStatus> {
    // SAFETY: all-zero is a valid signal set, every pointer is to a live local, and the closure
    // makes only async-signal-safe calls.
    let (awaited, given_mask, given_sigchld) = unsafe {
        let [mut awaited, mut given_mask]: [libc::sigset_t; 2] = mem::zeroed();
        for signal in passed_on().chain([libc::SIGCHLD]) {
            libc::sigaddset(&mut awaited, signal);
        }
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut given_mask);
        // While SIGCHLD is ignored, a child leaves no status.
        let given_sigchld = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
            // SIGKILL cannot be passed on in any other way.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::signal(libc::SIGCHLD, given_sigchld);
            libc::signal(
                libc::SIGPIPE,
                if WAS_SIGPIPE_IGNORED.load(Relaxed) { libc::SIG_IGN } else { libc::SIG_DFL },
            );
            libc::sigprocmask(libc::SIG_SETMASK, &given_mask, ptr::null_mut());
            Ok(())
        });
        (awaited, given_mask, given_sigchld)
    };

    let (mut witness, mut has_sigint) = (Witness::start(), false);
    let mut child = command.spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        // SAFETY: all-zero is a valid `siginfo_t`, and every pointer is to a live local.
        // The child has not been reaped, so its pid is still its own.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            let signal =
                libc::sigtimedwait(&awaited, &mut info, &libc::timespec { tv_sec: 1, tv_nsec: 0 });
            if signal < 0 {
                tend();
            }
            if signal <= 0 || signal == libc::SIGCHLD {
                continue;
            }
            has_sigint |= signal == libc::SIGINT;
            IS_ASKED_TO_STOP.fetch_or(STOPPING.contains(&signal), Relaxed);
            let pid = child.id() as libc::pid_t;
            let is_for_group = witness.as_mut().is_ok_and(|witness| witness.has_got(signal));
            let has_reached_it = is_for_group && libc::getpgid(pid) == libc::getpgrp();
            if !has_reached_it && info.si_pid() != pid {
                libc::kill(pid, signal);
            }
        }
    };
    drop(witness);
    // SAFETY: all-zero is a valid `timespec`, and every pointer is null or to a live local.
    // Signals that came with the command's end are not meant for the report.
    unsafe {
        while let signal @ 1.. = libc::sigtimedwait(&awaited, ptr::null_mut(), &mem::zeroed()) {
            has_sigint |= signal == libc::SIGINT;
            IS_ASKED_TO_STOP.fetch_or(STOPPING.contains(&signal), Relaxed);
        }
        libc::signal(libc::SIGCHLD, given_sigchld);
        libc::sigprocmask(libc::SIG_SETMASK, &given_mask, ptr::null_mut());
    }
    WAS_INTERRUPTED.store(has_sigint && status.signal() == Some(libc::SIGINT), Relaxed);
    Ok(status)
}

/// Ends this process by SIGINT if that is how the command ended. A shell leaves its loop only then.
pub(crate) fn end_as_interrupted() {
    if WAS_INTERRUPTED.load(Relaxed) {
        // SAFETY: the calls take no pointer, and nothing is left to do.
        unsafe {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::raise(libc::SIGINT);
        }
    }
}
