//! The part of perf's ABI that counting needs, as in `linux/perf_event.h`.

use core::ffi::c_int;
use core::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};
use rangemark_sys::{descriptor, errno::Errno};

pub(super) const TYPE_HARDWARE: u32 = 0;
pub(super) const TYPE_SOFTWARE: u32 = 1;

pub(super) const SW_DUMMY: u64 = 9;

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

/// A bit of [`UserPage::capabilities`].
pub(super) const CAP_USER_RDPMC: u64 = 1 << 2;

/// The start of `perf_event_mmap_page`. The kernel changes it at any time, and `lock` before and after.
#[repr(C)]
#[derive(Default)]
pub(super) struct UserPage {
    pub(super) versions: [u32; 2],
    pub(super) lock: AtomicU32,
    /// The processor's counter plus 1, or 0 while the event has none.
    pub(super) index: AtomicU32,
    pub(super) offset: AtomicU64,
    pub(super) time_enabled: AtomicU64,
    pub(super) time_running: AtomicU64,
    pub(super) capabilities: AtomicU64,
    pub(super) counter_width: AtomicU16,
}

impl Attributes {
    /// For the calling thread, in user space only.
    pub(super) fn open(self, leader: Option<c_int>) -> Result<c_int, Errno> {
        let flags = self.flags | EXCLUDE_KERNEL | EXCLUDE_HV;
        let attributes = Self { size: size_of::<Self>() as u32, flags, ..self };
        let (this_thread, any_cpu, leader) = (0, -1, leader.unwrap_or(-1));
        // SAFETY: the attributes are a live local of the size that they state.
        let opened = unsafe {
            libc::syscall(
                libc::SYS_perf_event_open,
                &attributes,
                this_thread,
                any_cpu,
                leader,
                FLAG_FD_CLOEXEC,
            )
        };
        Errno::check(opened as c_int).and_then(descriptor::above_stdio)
    }
}

#[cfg(test)]
#[path = "../../../../../tests/unit/perf_abi.rs"]
mod tests;
