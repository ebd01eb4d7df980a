//! Another process's memory, by the kernel's rule for debuggers.

use anyhow::{Context, Result, anyhow, ensure};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

pub(super) struct Process {
    pub(super) pid: u32,
    /// The pid as the process itself sees it, which differs in a container.
    pub(super) own_pid: u32,
    pub(super) uid: u32,
    /// The process's folder in `/proc`, or a live thread's if the main one has exited.
    folder: PathBuf,
    /// The process's memory file. It stays with the program, so reads and writes fail after an exit or an `exec`.
    memory: File,
}

/// A thread's `status` in `/proc`.
struct Status(String);

impl Status {
    fn of(thread: &Path) -> Self {
        Self(String::from_utf8_lossy(&fs::read(thread.join("status")).unwrap_or_default()).into())
    }

    fn line(&self, key: &str) -> &str {
        self.0.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default().trim()
    }

    fn last(&self, key: &str) -> Option<u32> {
        self.line(key).split_whitespace().last()?.parse().ok()
    }

    /// The number of seccomp filters; before Linux 5.9, only whether there are any. Strict mode allows less than any filter.
    fn seccomp_filters(&self) -> u32 {
        match self.last("Seccomp:") {
            Some(libc::SECCOMP_MODE_STRICT) => u32::MAX,
            mode => self.last("Seccomp_filters:").or(mode).unwrap_or(0),
        }
    }
}

impl Process {
    pub(super) fn open(pid: u32) -> Result<Self> {
        let gone = || anyhow!("there is no process {pid}");
        let status = Status::of(format!("/proc/{pid}").as_ref());
        let leader = status.last("Tgid:").ok_or_else(gone)?;
        ensure!(leader == pid, "{pid} is a thread; attach to its process, {leader}");
        let threads = fs::read_dir(format!("/proc/{pid}/task")).with_context(gone)?;
        let threads = Vec::from_iter(
            threads.flatten().map(|thread| (Status::of(&thread.path()), thread.file_name())),
        );
        let (_, live) = threads
            .iter()
            .find(|(status, _)| !status.line("State:").starts_with('Z'))
            .with_context(|| format!("process {pid} has ended"))?;
        let folder = Path::new("/proc").join(live);
        let memory = File::options().read(true).write(true).open(folder.join("mem")).map_err(|error| match error.kind() {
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
        let vector = fs::read(folder.join("auxv")).with_context(gone)?;
        let is_secure = |[kind, value]: &[[u8; 8]; 2]| {
            u64::from_ne_bytes(*kind) == libc::AT_SECURE && *value != [0; 8]
        };
        ensure!(
            !vector.as_chunks().0.as_chunks().0.iter().any(is_secure),
            "process {pid} is set-user-id or has file capabilities, and takes no request; have it call rangemark_record_start"
        );
        // Any thread may take the request, and a filter may kill it for opening a file.
        let most = threads.iter().map(|(status, _)| status.seccomp_filters()).max();
        ensure!(
            most <= Some(Status::of("/proc/thread-self".as_ref()).seccomp_filters()),
            "process {pid} has a seccomp filter that this command has not, and recording could kill it; \
             run this command in its container, or start it with rangemark run"
        );
        Ok(Self {
            pid,
            own_pid: status.last("NSpid:").unwrap_or(pid),
            uid: status.last("Uid:").unwrap_or(0),
            folder,
            memory,
        })
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Whether the process's variables name a tool that the collector would load, and that may open files for every thread.
    pub(super) fn may_load_tools(&self) -> bool {
        const NAMES: [&str; 3] =
            ["RANGEMARK_BACKENDS=", "NVTX_INJECTION64_PATH=", "ROCP_TOOL_LIBRARIES="];
        let variables = fs::read(self.file("environ")).unwrap_or_default();
        variables
            .split(|&byte| byte == 0)
            .any(|variable| NAMES.iter().any(|name| variable.starts_with(name.as_bytes())))
    }

    /// Our path to the file that the process sees at an absolute path.
    pub(super) fn sees(&self, path: &Path) -> PathBuf {
        self.file("root").join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Whether an absolute path leads the process to the same file as us.
    pub(super) fn reaches(&self, path: &Path) -> bool {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        identity(path).is_some() && identity(path) == identity(&self.sees(path))
    }

    pub(super) fn bytes(&self, address: u64, count: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    pub(super) fn words<const N: usize>(&self, address: u64) -> Option<[u64; N]> {
        let mut words = [[0; 8]; N];
        self.memory.read_exact_at(words.as_flattened_mut(), address).ok()?;
        Some(words.map(u64::from_ne_bytes))
    }

    /// Whether the process has exited, or become another program. The kernel then reads nothing, without an error.
    pub(super) fn is_gone(&self) -> bool {
        self.memory.read_at(&mut [0], 0).is_ok()
    }

    pub(super) fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.memory.write_all_at(bytes, address)
    }

    pub(super) fn set(&self, address: u64, word: u64) -> io::Result<()> {
        self.write(address, &word.to_ne_bytes())
    }
}
