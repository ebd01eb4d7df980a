//! Sending another process's next markers down their slow path, where they find the request.
//!
//! A switch is in a library's memory, and a library can be unloaded. So for the look and the write the hub's
//! `hold` stops any thread that is unloading a marked library, in its destructor. No other thread is
//! stopped, and no system call is interrupted, as `ptrace` would.

use super::process::Process;
use rangemark_abi::hub::Hub;
use rangemark_abi::switch::{ASK, Switch};
use std::mem::{offset_of, zeroed};
use std::ops::Range;
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::{io, ptr};

/// More switches than any real program has.
const MOST_SWITCHES: usize = 1 << 16;
/// The seconds after which the writer is killed, and the seconds that the hold lasts at least.
const SECONDS: [u32; 2] = [1, 2];

/// Takes the hub's hold and sets each switch to `ASK`, without using the heap.
fn look_and_write(process: &Process, hub: u64, barred: &Range<u64>) -> Option<()> {
    let until = super::now() + u64::from(SECONDS[1]);
    process
        .set(hub + offset_of!(Hub, hold) as u64, u64::from(process.own_pid) << 32 | until)
        .ok()?;
    fence(SeqCst);
    let [mut switch] = process.words(hub + offset_of!(Hub, switches) as u64)?;
    for _ in 0..MOST_SWITCHES {
        let [word, _, _, next, owner] = process.words::<{ size_of::<Switch>() / 8 }>(switch)?;
        if word as u8 != ASK && !barred.contains(&owner) {
            process.write(switch, &[ASK]).ok()?;
        }
        switch = next;
    }
    Some(())
}

/// Alerts the process's switches, except those whose slots are `barred`.
///
/// A child process does the writing, as Ctrl-Z and a kill of this command do not reach it. The kernel kills the child
/// before the hold runs out, so however long the child is kept waiting, it never writes late.
pub(super) fn switches(process: &Process, hub: u64, barred: &Range<u64>) -> io::Result<()> {
    // SAFETY: the child makes only system calls on its own locals, and never returns. All-zero is a valid
    // value of both structures.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            let (mut event, mut time, mut timer): (libc::sigevent, libc::itimerspec, libc::c_int) =
                zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGKILL);
            time.it_value.tv_sec = SECONDS[0].into();
            libc::setpgid(0, 0);
            let is_timed = libc::syscall(
                libc::SYS_timer_create,
                libc::CLOCK_REALTIME,
                &raw const event,
                &raw mut timer,
            ) == 0
                && libc::syscall(libc::SYS_timer_settime, timer, 0, &raw const time, 0usize) == 0;
            if is_timed {
                look_and_write(process, hub, barred);
                let _ = process.set(hub + offset_of!(Hub, hold) as u64, 0);
            }
            libc::_exit(0);
        } else if child < 0 {
            return Err(io::Error::last_os_error());
        }
        libc::waitpid(child, ptr::null_mut(), 0);
    }
    Ok(())
}
