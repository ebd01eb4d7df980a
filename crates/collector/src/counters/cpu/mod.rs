//! The `cpu` backend: counters of the calling thread, from the kernel and from perf.

pub(super) mod page;
mod perf;
mod sys;

use super::{Backend, Counter, Give, Kind, Pace, Reader};
use core::fmt;
use core::mem::MaybeUninit;
use rangemark_sys::errno::Errno;

#[derive(Clone, Copy)]
enum Source {
    Time,
    PageFaults,
    ContextSwitches,
    Hardware(u64),
}

#[rustfmt::skip]
static COUNTERS: [([&str; 4], Source); 7] = [
    (["time", "kernel", "ns", "Time on a processor, in user and kernel mode"], Source::Time),
    (["page_faults", "kernel", "", "Minor and major page faults"], Source::PageFaults),
    (["context_switches", "kernel", "", "Voluntary and involuntary context switches"], Source::ContextSwitches),
    (["cycles", "perf", "", "Processor cycles in user mode"], Source::Hardware(sys::HW_CPU_CYCLES)),
    (["instructions", "perf", "", "Instructions retired in user mode"], Source::Hardware(sys::HW_INSTRUCTIONS)),
    (["cache_misses", "perf", "", "Cache misses in user mode, mostly of the last level"], Source::Hardware(sys::HW_CACHE_MISSES)),
    (["branch_misses", "perf", "", "Mispredicted branches in user mode"], Source::Hardware(sys::HW_BRANCH_MISSES)),
];

pub(super) struct Cpu;

impl Backend for Cpu {
    fn name(&self) -> &str {
        "cpu"
    }

    fn counters(&self) -> Vec<Counter> {
        Counter::numbered(COUNTERS.iter().map(|&(texts, _)| (Kind::Thread, texts)))
    }

    fn open_thread(&self, counters: &[Counter]) -> Result<Box<dyn Reader>, String> {
        Ok(Box::new(ThreadReader::open(counters)))
    }
}

/// Why a counter does not count. Its text is the report's reason.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Failure {
    Open(Errno),
    Read(Errno),
    Displaced,
    Closed,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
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

/// Reads the calling thread's counters, with one call for each kind of source.
struct ThreadReader {
    time: Option<usize>,
    page_faults: Option<usize>,
    context_switches: Option<usize>,
    hardware: perf::Group,
    /// The counters that could not be opened, which the first read has to report.
    refused: Vec<(usize, Failure)>,
}

impl ThreadReader {
    fn open(counters: &[Counter]) -> Self {
        let mut reader = Self {
            time: None,
            page_faults: None,
            context_switches: None,
            hardware: perf::Group::new(),
            refused: Vec::new(),
        };
        for (index, counter) in counters.iter().enumerate() {
            match COUNTERS[counter.index as usize].1 {
                Source::Time => reader.time = Some(index),
                Source::PageFaults => reader.page_faults = Some(index),
                Source::ContextSwitches => reader.context_switches = Some(index),
                Source::Hardware(event) => {
                    let added = reader.hardware.add(index, sys::TYPE_HARDWARE, event);
                    reader.refused.extend(added.err().map(|failure| (index, failure)));
                }
            }
        }
        reader.hardware.start(|index, failure| reader.refused.push((index, failure)));
        reader
    }
}

fn deliver(give: Give<'_>, index: Option<usize>, value: Result<u64, Failure>) {
    match (index, value) {
        (Some(index), Ok(value)) => give(index, Ok(value)),
        (Some(index), Err(failure)) => give(index, Err(&failure)),
        (None, _) => {}
    }
}

impl Reader for ThreadReader {
    fn pace(&self, index: usize) -> Pace {
        let paces = [
            (self.time, Pace::Clock),
            (self.page_faults, Pace::Faults),
            (self.context_switches, Pace::Still),
        ];
        paces
            .into_iter()
            .find(|(place, _)| *place == Some(index))
            .map_or(Pace::Unknown, |(_, pace)| pace)
    }

    fn read_unpaced(&mut self, give: Give<'_>) {
        while let Some((index, failure)) = self.refused.pop() {
            deliver(give, Some(index), Err(failure));
        }
        self.hardware.read(|index, value| deliver(give, Some(index), value));
    }

    fn read(&mut self, give: Give<'_>) {
        self.read_unpaced(give);
        if self.page_faults.or(self.context_switches).is_some() {
            let usage = thread_usage().map_err(Failure::Read);
            deliver(give, self.page_faults, usage.map(|[faults, _]| faults));
            deliver(give, self.context_switches, usage.map(|[_, switches]| switches));
        }
        if self.time.is_some() {
            let time = rangemark_sys::time::read(libc::CLOCK_THREAD_CPUTIME_ID);
            deliver(give, self.time, time.map_err(Failure::Read));
        }
    }
}

/// Faults and switches.
#[inline(always)]
fn thread_usage() -> Result<[u64; 2], Errno> {
    let mut usage = MaybeUninit::<libc::rusage>::uninit();
    // SAFETY: the pointer is to a live local.
    Errno::check(unsafe { libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr()) })?;
    let usage = usage.as_ptr();
    // SAFETY: the call succeeded, so the kernel wrote these members.
    let sums = unsafe {
        [(*usage).ru_minflt + (*usage).ru_majflt, (*usage).ru_nvcsw + (*usage).ru_nivcsw]
    };
    Ok(sums.map(|sum| sum as u64))
}
