//! Running the command so that it cannot tell that we are in between.
//!
//! It starts with the signal mask and the ignored signals that we were given. While it runs we
//! outlive the signals that would end us, so that its ranges are still reported, and pass on those
//! that were sent to us alone.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, mem, ptr};

const PASSED_ON: [c_int; 6] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];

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

pub(crate) fn run(command: &mut Command) -> io::Result<ExitStatus> {
    // SAFETY: all-zero is a valid signal set, every pointer is to a live local, and the closure
    // makes only async-signal-safe calls.
    let (awaited, given_mask, given_sigchld) = unsafe {
        let [mut awaited, mut given_mask]: [libc::sigset_t; 2] = mem::zeroed();
        for signal in PASSED_ON.into_iter().chain([libc::SIGCHLD]) {
            libc::sigaddset(&mut awaited, signal);
        }
        libc::sigprocmask(libc::SIG_BLOCK, &awaited, &mut given_mask);
        // While SIGCHLD is ignored, a child leaves no status.
        let given_sigchld = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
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

    let mut child = command.spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        // SAFETY: as above. The child has not been reaped, so its pid is still its own.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            let signal = libc::sigwaitinfo(&awaited, &mut info);
            // What the kernel sends, as for Ctrl-C, has reached the whole process group already.
            if PASSED_ON.contains(&signal)
                && info.si_code != libc::SI_KERNEL
                && info.si_pid() != child.id() as libc::pid_t
            {
                libc::kill(child.id() as libc::pid_t, signal);
            }
        }
    };
    // SAFETY: as above. Signals that came with the command's end are not meant for the report.
    unsafe {
        while libc::sigtimedwait(&awaited, ptr::null_mut(), &mem::zeroed()) > 0 {}
        libc::signal(libc::SIGCHLD, given_sigchld);
        libc::sigprocmask(libc::SIG_SETMASK, &given_mask, ptr::null_mut());
    }
    Ok(status)
}
