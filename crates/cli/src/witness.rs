//! Telling a signal that was sent to our process group from one that was sent to us alone.
//!
//! The kernel does not say which way a signal was sent. So a process that does nothing else stays in the group with its
//! signals blocked, and says whether it got the signal too.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::{mem, ptr};

/// The kernel signals a group's members one after another, so the witness's signal may come a little later.
const PATIENCE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 20_000_000 };

pub(crate) struct Witness {
    pid: libc::pid_t,
    line: UnixStream,
}

impl Witness {
    /// Starts the witness, which blocks the signals that the calling thread blocks.
    pub(crate) fn start() -> io::Result<Self> {
        let (line, theirs) = UnixStream::pair()?;
        // SAFETY: the child makes only async-signal-safe calls on its own locals, and never returns.
        unsafe {
            let pid = libc::fork();
            if pid == 0 {
                libc::close(line.as_raw_fd());
                // `pkill rangemark` is meant for us alone.
                libc::prctl(libc::PR_SET_NAME, c"(witness)".as_ptr());
                let mut signal = [0];
                while (&theirs).read_exact(&mut signal).is_ok() {
                    let mut set = mem::zeroed();
                    libc::sigaddset(&mut set, signal[0].into());
                    let has_it = libc::sigtimedwait(&set, ptr::null_mut(), &PATIENCE) > 0;
                    let _ = (&theirs).write_all(&[has_it.into()]);
                }
                libc::_exit(0);
            }
            if pid < 0 { Err(io::Error::last_os_error()) } else { Ok(Self { pid, line }) }
        }
    }

    /// Whether the witness has got this signal since it was last asked.
    pub(crate) fn has_got(&mut self, signal: c_int) -> bool {
        let mut answer = [0];
        let asked = self.line.write_all(&[signal as u8]);
        asked.and_then(|()| self.line.read_exact(&mut answer)).is_ok() && answer == [1]
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: the process is our child and has not been reaped, so the pid is still its own.
        unsafe {
            libc::kill(self.pid, libc::SIGKILL);
            libc::waitpid(self.pid, ptr::null_mut(), 0);
        }
    }
}
