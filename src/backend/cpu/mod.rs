//! The `cpu` backend: counters of the calling thread, from the kernel and from perf.

mod perf;
mod sys;

use crate::format::MAX_COUNTERS;
use crate::os::errno::Errno;
use core::{fmt, mem};

#[derive(Clone, Copy)]
enum Source {
    Time,
    PageFaults,
    ContextSwitches,
    Hardware(u64),
}

pub(super) struct Counter {
    pub(super) name: &'static str,
    pub(super) unit: &'static str,
    source: Source,
}

static COUNTERS: [Counter; 7] = [
    Counter { name: "cpu:time", unit: "ns", source: Source::Time },
    Counter { name: "cpu:page_faults", unit: "", source: Source::PageFaults },
    Counter { name: "cpu:context_switches", unit: "", source: Source::ContextSwitches },
    Counter { name: "cpu:cycles", unit: "", source: Source::Hardware(sys::HW_CPU_CYCLES) },
    Counter { name: "cpu:instructions", unit: "", source: Source::Hardware(sys::HW_INSTRUCTIONS) },
    Counter { name: "cpu:cache_misses", unit: "", source: Source::Hardware(sys::HW_CACHE_MISSES) },
    Counter {
        name: "cpu:branch_misses",
        unit: "",
        source: Source::Hardware(sys::HW_BRANCH_MISSES),
    },
];

/// Looks a counter up in any case, with underscores or with perf's hyphens.
pub(super) fn find(name: &str) -> Option<&'static Counter> {
    let name = name.replace('-', "_");
    COUNTERS.iter().find(|counter| counter.name.eq_ignore_ascii_case(&name))
}

/// Why a counter does not count. Its text is the report's reason.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Failure {
    Unknown,
    Open(Errno),
    Read(Errno),
    Displaced,
    Closed,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Unknown => {
                f.write_str("unknown counter; use one of")?;
                COUNTERS.iter().try_for_each(|counter| write!(f, " {}", counter.name))
            }
            Self::Open(Errno(libc::EACCES | libc::EPERM)) => f.write_str(
                "denied: perf_event_open is not permitted; set kernel.perf_event_paranoid to 2 or \
                 less, or in a container add CAP_PERFMON",
            ),
            Self::Open(Errno(libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::ENOSYS)) => {
                f.write_str("unsupported: the kernel offers no such hardware counter, as in most virtual machines")
            }
            Self::Open(error) => write!(f, "not collected: perf_event_open failed: {error}"),
            Self::Read(error) => write!(f, "not collected: reading it failed: {error}"),
            Self::Displaced => f.write_str(
                "not collected: the processor has no free counter; ask for fewer, or stop other profilers",
            ),
            Self::Closed => f.write_str("not collected: the program closed its perf descriptor"),
        }
    }
}

/// Reads the calling thread's counters, with one call for each kind of source. Indexes are
/// positions in the list that it was opened with.
pub(super) struct Reader {
    time: Option<usize>,
    page_faults: Option<usize>,
    context_switches: Option<usize>,
    hardware: perf::Group,
    pub(super) failures: [Option<Failure>; MAX_COUNTERS],
}

impl Reader {
    pub(super) fn open(counters: impl Iterator<Item = Option<&'static Counter>>) -> Self {
        let mut reader = Self {
            time: None,
            page_faults: None,
            context_switches: None,
            hardware: perf::Group::new(),
            failures: [None; MAX_COUNTERS],
        };
        for (index, counter) in counters.enumerate().take(MAX_COUNTERS) {
            match counter.map(|counter| counter.source) {
                None => reader.failures[index] = Some(Failure::Unknown),
                Some(Source::Time) => reader.time = Some(index),
                Some(Source::PageFaults) => reader.page_faults = Some(index),
                Some(Source::ContextSwitches) => reader.context_switches = Some(index),
                Some(Source::Hardware(event)) => {
                    reader.failures[index] =
                        reader.hardware.add(index, sys::TYPE_HARDWARE, event).err();
                }
            }
        }
        reader.hardware.start(|index, failure| reader.failures[index] = Some(failure));
        reader
    }

    /// Gives the index and the cumulative value of each counter that can be read.
    #[inline]
    pub(super) fn read(&mut self, mut give: impl FnMut(usize, u64)) {
        self.hardware.read(&mut give, |index, failure| self.failures[index] = Some(failure));
        let mut deliver = |index: Option<usize>, value: Result<u64, Errno>| match (index, value) {
            (Some(index), Ok(value)) => give(index, value),
            (Some(index), Err(error)) => self.failures[index] = Some(Failure::Read(error)),
            (None, _) => {}
        };
        if self.page_faults.or(self.context_switches).is_some() {
            let usage = thread_usage();
            deliver(
                self.page_faults,
                usage.map(|usage| (usage.ru_minflt + usage.ru_majflt) as u64),
            );
            deliver(
                self.context_switches,
                usage.map(|usage| (usage.ru_nvcsw + usage.ru_nivcsw) as u64),
            );
        }
        if self.time.is_some() {
            deliver(self.time, crate::os::time::read(libc::CLOCK_THREAD_CPUTIME_ID));
        }
    }
}

fn thread_usage() -> Result<libc::rusage, Errno> {
    // SAFETY: all-zero is a valid `rusage`, and the pointer is to a live local.
    unsafe {
        let mut usage = mem::zeroed();
        Errno::check(libc::getrusage(libc::RUSAGE_THREAD, &mut usage)).map(|_| usage)
    }
}
