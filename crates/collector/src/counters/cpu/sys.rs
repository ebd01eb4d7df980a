//! The part of perf's ABI that counting needs, as in `linux/perf_event.h`.

pub(super) const TYPE_HARDWARE: u32 = 0;

pub(super) const HW_CPU_CYCLES: u64 = 0;
pub(super) const HW_INSTRUCTIONS: u64 = 1;
pub(super) const HW_CACHE_MISSES: u64 = 3;
pub(super) const HW_BRANCH_MISSES: u64 = 5;

pub(super) const FORMAT_TOTAL_TIME_ENABLED: u64 = 1 << 0;
pub(super) const FORMAT_TOTAL_TIME_RUNNING: u64 = 1 << 1;
pub(super) const FORMAT_GROUP: u64 = 1 << 3;

pub(super) const DISABLED: u64 = 1 << 0;
pub(super) const PINNED: u64 = 1 << 2;
pub(super) const EXCLUDE_KERNEL: u64 = 1 << 5;
pub(super) const EXCLUDE_HV: u64 = 1 << 6;

pub(super) const FLAG_FD_CLOEXEC: u64 = 1 << 3;
pub(super) const IOC_ENABLE: libc::Ioctl = libc::_IO(b'$' as u32, 0);
pub(super) const IOC_ID: libc::Ioctl = libc::_IOR::<*mut u64>(b'$' as u32, 7);

/// `perf_event_attr` as first published, which every later kernel accepts.
#[repr(C)]
#[derive(Default)]
pub(super) struct Attributes {
    pub(super) kind: u32,
    pub(super) size: u32,
    pub(super) config: u64,
    pub(super) sample_period: u64,
    pub(super) sample_type: u64,
    pub(super) read_format: u64,
    pub(super) flags: u64,
    pub(super) wakeup_events: u32,
    pub(super) breakpoint_type: u32,
    pub(super) config1: u64,
}

#[cfg(test)]
#[path = "../../../../../tests/unit/perf_abi.rs"]
mod tests;
