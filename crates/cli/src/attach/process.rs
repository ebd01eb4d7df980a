//! Another process's memory, by the kernel's rule for debuggers. The process is never stopped.

use anyhow::{Context, Result, anyhow, ensure};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

pub(super) struct Process {
    pub(super) pid: u32,
    /// As it knows itself, which differs in a container.
    pub(super) own_pid: u32,
    pub(super) uid: u32,
    /// It stays with the program, so reads fail after an exit or an `exec`.
    memory: File,
}

/// Before Linux 5.9, only whether the thread has any. Strict mode allows less than any filter.
fn seccomp_filters(thread: &Path) -> u32 {
    let status = fs::read(thread.join("status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let number = |key| status.lines().find_map(|line| line.strip_prefix(key)?.trim().parse().ok());
    match number("Seccomp:") {
        Some(libc::SECCOMP_MODE_STRICT) => u32::MAX,
        mode => number("Seccomp_filters:").or(mode).unwrap_or(0),
    }
}

impl Process {
    pub(super) fn open(pid: u32) -> Result<Self> {
        let gone = || anyhow!("there is no process {pid}");
        let status = fs::read(format!("/proc/{pid}/status")).map_err(|_| gone())?;
        let status = String::from_utf8_lossy(&status);
        let words = |key| {
            status
                .lines()
                .find_map(|line| line.strip_prefix(key))
                .unwrap_or_default()
                .split_whitespace()
        };
        let last = |key| words(key).last().and_then(|word| word.parse::<u32>().ok());
        let leader = last("Tgid:").ok_or_else(gone)?;
        ensure!(leader == pid, "{pid} is a thread; attach to its process, {leader}");
        ensure!(words("State:").next() != Some("Z"), "process {pid} has ended");
        let memory = File::open(format!("/proc/{pid}/mem")).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => anyhow!(
                "the kernel does not let this user debug process {pid}; run as root, or as its user with \
                 kernel.yama.ptrace_scope at 0; in a container, add CAP_SYS_PTRACE"
            ),
            _ => gone(),
        })?;
        // SAFETY: the descriptor is open, and the call takes no pointer.
        let is_ours =
            unsafe { libc::flock(memory.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } == 0;
        ensure!(is_ours, "another rangemark attach has process {pid}; wait for that to end");
        let vector = fs::read(format!("/proc/{pid}/auxv")).with_context(gone)?;
        let is_secure = |[kind, value]: &[[u8; 8]; 2]| {
            u64::from_ne_bytes(*kind) == libc::AT_SECURE && *value != [0; 8]
        };
        ensure!(
            !vector.as_chunks().0.as_chunks().0.iter().any(is_secure),
            "process {pid} is set-user-id or has file capabilities, and takes no request; have it call rangemark_record_start"
        );
        // Any thread may take the request, and a filter may kill it for opening a file.
        let threads = fs::read_dir(format!("/proc/{pid}/task")).with_context(gone)?;
        let most = threads.flatten().map(|thread| seccomp_filters(&thread.path())).max();
        ensure!(
            most <= Some(seccomp_filters("/proc/thread-self".as_ref())),
            "process {pid} has a seccomp filter that this command has not, and recording could kill it; \
             run this command in its container, or start it with rangemark run"
        );
        Ok(Self {
            pid,
            own_pid: last("NSpid:").unwrap_or(pid),
            uid: last("Uid:").unwrap_or(0),
            memory,
        })
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        Path::new("/proc").join(self.pid.to_string()).join(name)
    }

    /// Whether an absolute path leads it to the same file as us.
    pub(super) fn reaches(&self, path: &Path) -> bool {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let theirs = self.file("root").join(path.strip_prefix("/").unwrap_or(path));
        identity(path).is_some() && identity(path) == identity(&theirs)
    }

    pub(super) fn bytes(&self, address: u64, count: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    pub(super) fn words<const N: usize>(&self, address: u64) -> Option<[u64; N]> {
        let bytes = self.bytes(address, 8 * N)?;
        Some(std::array::from_fn(|index| u64::from_ne_bytes(bytes.as_chunks().0[index])))
    }

    /// Whether it has exited, or become another program. The kernel then reads nothing, without an error.
    pub(super) fn is_gone(&self) -> bool {
        self.memory.read_at(&mut [0], 0).is_ok()
    }

    /// Writes each part in turn, if the words at `guard` are still as they were. Gives false if not.
    ///
    /// The library that holds them could be unloaded between the look and the write. A fresh time
    /// slice keeps that gap to microseconds, and unlike `/proc/PID/mem` this call writes no code.
    pub(super) fn write_if<const N: usize>(
        &self,
        guard: (u64, [u64; N]),
        parts: &[(u64, &[u8])],
    ) -> io::Result<bool> {
        let ours = Vec::from_iter(
            parts.iter().map(|(_, bytes)| rangemark_sys::descriptor::io_vector(bytes)),
        );
        let vector = |&(address, bytes): &(u64, &[u8])| libc::iovec {
            iov_base: address as *mut _,
            iov_len: bytes.len(),
        };
        let (theirs, count) = (Vec::from_iter(parts.iter().map(vector)), parts.len() as _);
        std::thread::yield_now();
        if self.words(guard.0) != Some(guard.1) {
            return Ok(false);
        }
        // SAFETY: our vectors describe live slices, and the kernel checks theirs.
        let written = unsafe {
            libc::process_vm_writev(self.pid as _, ours.as_ptr(), count, theirs.as_ptr(), count, 0)
        };
        match io::Error::last_os_error() {
            _ if written >= 0 => Ok(true),
            error if matches!(error.raw_os_error(), Some(libc::EFAULT | libc::ESRCH)) => Ok(false),
            error => Err(error),
        }
    }
}
