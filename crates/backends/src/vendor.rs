//! What each vendor's folder supplies: its backends, the variables that bring its runtime to us, and
//! its checks for `doctor`. Its entry points, which that runtime calls, are in the folder too.

use anyhow::{Result, ensure};
use rangemark_collector::counters::Backend;
use rangemark_collector::devices::Runtime;
use std::ffi::OsString;

/// Says what it found. It may start a driver, or crash in one, so it is for a process of its own.
pub type Probe = fn() -> Result<String>;

/// One line of `doctor`.
#[derive(Clone, Copy)]
pub struct Check {
    /// The name of the part that is checked.
    pub name: &'static str,
    /// Looks for the part.
    pub probe: Probe,
    /// What the part makes possible.
    pub gives: &'static str,
    /// How to get the part.
    pub next_step: &'static str,
}

/// What `run` has been asked for.
pub struct Request<'a> {
    /// Whether GPU work is to be traced.
    pub wants_work: bool,
    /// The names of the counters.
    pub counters: &'a [String],
    /// Runs a probe in a process of its own.
    pub try_probe: fn(Probe) -> Result<String>,
}

impl Request<'_> {
    /// Whether some counter's name starts with `prefix`.
    pub(crate) fn counts(&self, prefix: &str) -> bool {
        self.counters.iter().any(|name| name.to_lowercase().starts_with(prefix))
    }
}

/// Each variable's name and value.
pub type Variables = Vec<(&'static str, OsString)>;

/// One vendor's library.
pub struct Vendor {
    pub(crate) runtime: Option<&'static dyn Runtime>,
    /// Its sources of counters in a host, and in the command, which may start a driver to ask it things.
    pub(crate) in_host: &'static [&'static dyn Backend],
    pub(crate) in_command: &'static [&'static dyn Backend],
    /// The variables that make its runtime call us as it starts, so that no work comes before we are there. An error
    /// is for the user to read, and the program runs all the same.
    pub variables: fn(&Request<'_>) -> Result<Variables>,
    /// Its lines of `doctor`.
    pub checks: &'static [Check],
}

impl Vendor {
    /// A vendor that supplies nothing.
    pub(crate) const NOTHING: Self = Self {
        runtime: None,
        in_host: &[],
        in_command: &[],
        variables: |_| Ok(Vec::new()),
        checks: &[],
    };
}

/// Such as `2 × NVIDIA H100`.
pub(crate) fn listed(names: impl IntoIterator<Item = String>, device: &str) -> Result<String> {
    let mut counts = indexmap::IndexMap::<_, usize>::new();
    names.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
    ensure!(!counts.is_empty(), "there is no {device}");
    Ok(Vec::from_iter(counts.iter().map(|(name, count)| format!("{count} × {name}"))).join(", "))
}

/// Whether this process has `CAP_PERFMON`, or `CAP_SYS_ADMIN`, which includes it.
pub(crate) fn may_monitor() -> bool {
    const CAP_SYS_ADMIN: u64 = 1 << 21;
    const CAP_PERFMON: u64 = 1 << 38;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let set = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    set.unwrap_or(0) & (CAP_SYS_ADMIN | CAP_PERFMON) != 0
}
