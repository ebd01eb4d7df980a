//! Running other people's code where its crash, its exit and its printing cannot harm us.

use anyhow::{Result, anyhow, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// Runs `work` in a child process, whose stdout is our stderr. If the child dies, the error is `crash`.
/// The command must not have started a thread.
pub(crate) fn isolated<T: Serialize + DeserializeOwned>(
    crash: &str,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let (mut reader, mut writer) = io::pipe()?;
    // SAFETY: with one thread the child may do anything, and it never returns from here. Every
    // pointer is to a live local.
    let (answer, status) = unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            let answer = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                serde_json::to_vec(&work().map_err(|error| format!("{error:#}")))
            }));
            let _ = answer.map(|answer| writer.write_all(&answer.unwrap_or_default()));
            libc::_exit(0);
        }
        if child < 0 {
            return Err(io::Error::last_os_error().into());
        }
        drop(writer);
        let (mut answer, mut status) = (Vec::new(), 0);
        reader.read_to_end(&mut answer)?;
        libc::waitpid(child, &mut status, 0);
        (answer, ExitStatus::from_raw(status))
    };
    match serde_json::from_slice::<Result<T, String>>(&answer) {
        Ok(result) => result.map_err(|message| anyhow!(message)),
        Err(_) => bail!("{crash} ({status})"),
    }
}

/// Runs code in a child process that is to print nothing.
pub(crate) fn silently<T: Serialize + DeserializeOwned>(
    crash: &str,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    isolated(crash, || {
        // SAFETY: the descriptors are this child's own.
        unsafe {
            let null = libc::open(c"/dev/null".as_ptr(), libc::O_WRONLY);
            libc::dup2(null, libc::STDOUT_FILENO);
            libc::dup2(null, libc::STDERR_FILENO);
        }
        work()
    })
}
