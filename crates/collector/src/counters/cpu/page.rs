//! The page that the kernel shares for a perf event, through which it is read without a system call.
//!
//! The kernel counts the page as locked memory, so a process takes few, and none that would come out of
//! its own allowance. A forked child does not get its parent's pages.

use super::sys::{self, UserPage};
use core::ffi::c_int;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*, compiler_fence};
use rangemark_sys::{descriptor, memory};

/// Every page that is mapped.
static PAGES: [AtomicPtr<UserPage>; 256] = [const { AtomicPtr::new(ptr::null_mut()) }; 256];

pub(in crate::counters) struct Page {
    start: NonNull<UserPage>,
    place: &'static AtomicPtr<UserPage>,
    pid: u32,
}

// SAFETY: the page is read through atomics, and unmapped only when this drops.
unsafe impl Send for Page {}

/// The places that this process may use. io_uring and BPF share a user's count of locked pages.
fn places() -> &'static [AtomicPtr<UserPage>] {
    const SHARE: u64 = 64;
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limit) };
    &PAGES[..PAGES.len().min((limit.rlim_cur / SHARE) as usize / memory::page_size())]
}

fn has_room() -> bool {
    places().iter().any(|place| place.load(Relaxed).is_null())
}

/// A number in the calling thread's status.
fn status(key: &[u8]) -> Option<u32> {
    let mut buffer = [0; 4096];
    let mut lines = descriptor::read_start(c"/proc/thread-self/status", &mut buffer)
        .split(|&byte| byte == b'\n');
    let value = lines.find_map(|line| line.strip_prefix(key))?;
    rangemark_sys::env::parse_number(value.strip_suffix(b"kB").unwrap_or(value))
}

impl Page {
    /// Maps an event's page, which outlives the descriptor.
    pub(super) fn of(event: c_int) -> Option<Self> {
        let pinned = has_room().then(|| status(b"VmPin:"))??;
        // SAFETY: without `MAP_FIXED` the kernel picks addresses that nothing uses.
        let start = unsafe {
            libc::mmap(
                ptr::null_mut(),
                memory::page_size(),
                libc::PROT_READ,
                libc::MAP_SHARED,
                event,
                0,
            )
        };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)?;
        let take = |place: &&AtomicPtr<UserPage>| {
            place.compare_exchange(ptr::null_mut(), start.as_ptr(), AcqRel, Relaxed).is_ok()
        };
        // Past the user's allowance for perf, the kernel charges the process's own limit.
        let place =
            (status(b"VmPin:") == Some(pinned)).then(|| places().iter().find(take)).flatten();
        if place.is_none() {
            // SAFETY: the page was mapped just now.
            unsafe { memory::unmap(start.cast(), 1) };
        }
        Some(Self { start, place: place?, pid: std::process::id() })
    }

    /// A page whose [`changes`](Self::changes) move whenever the calling thread gets back on a processor.
    pub(in crate::counters) fn of_switches() -> Option<Self> {
        static HAS_MOVED: AtomicBool = AtomicBool::new(false);
        // A seccomp filter may end the process for a call that its user did not ask for.
        (has_room() && status(b"Seccomp:") == Some(0)).then_some(())?;
        let event = sys::Attributes {
            kind: sys::TYPE_SOFTWARE,
            config: sys::SW_DUMMY,
            ..Default::default()
        };
        let event = event.open(None).ok()?;
        let page = Self::of(event);
        // SAFETY: the descriptor was opened just now.
        unsafe { descriptor::close(event) };
        let (before, page) = (page.as_ref()?.changes(), page?);
        if !HAS_MOVED.load(Relaxed) {
            std::thread::sleep(core::time::Duration::from_micros(20));
            HAS_MOVED.store(page.changes() != before, Relaxed);
        }
        HAS_MOVED.load(Relaxed).then_some(page)
    }

    #[inline(always)]
    fn content(&self) -> &UserPage {
        // SAFETY: the page is mapped until this drops. A thread in a forked child drops it before its next read.
        unsafe { self.start.as_ref() }
    }

    #[inline(always)]
    pub(in crate::counters) fn changes(&self) -> u32 {
        compiler_fence(SeqCst);
        self.content().lock.load(Relaxed)
    }

    /// The event's count, if the kernel lets its thread read the processor's counter now.
    #[inline]
    pub(super) fn count(&self) -> Option<u64> {
        #[cfg(target_arch = "x86_64")]
        return count(self.content(), |index| {
            let (low, high): (u32, u32);
            // SAFETY: the page has just said that this thread may read this counter.
            unsafe {
                core::arch::asm!("rdpmc", in("ecx") index, out("eax") low, out("edx") high, options(nostack))
            };
            u64::from(high) << 32 | u64::from(low)
        });
        #[cfg(not(target_arch = "x86_64"))]
        None
    }
}

/// The protocol of `linux/perf_event.h`.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only x86-64 has `rdpmc`"))]
#[inline(always)]
pub(super) fn count(page: &UserPage, read: impl Fn(u32) -> u64) -> Option<u64> {
    let lock = page.lock.load(Relaxed);
    compiler_fence(SeqCst);
    let index = page.index.load(Relaxed).checked_sub(1)?;
    let may_read = page.capabilities.load(Relaxed) & sys::CAP_USER_RDPMC != 0
        && page.time_running.load(Relaxed) == page.time_enabled.load(Relaxed);
    let unused = 64u32.checked_sub(page.counter_width.load(Relaxed).into()).filter(|_| may_read)?;
    let counter = read(index).checked_shl(unused)?.cast_signed() >> unused;
    let count = page.offset.load(Relaxed).wrapping_add_signed(counter);
    compiler_fence(SeqCst);
    (page.lock.load(Relaxed) == lock).then_some(count)
}

impl Drop for Page {
    fn drop(&mut self) {
        if self.pid == std::process::id() {
            self.place.store(ptr::null_mut(), Release);
            // SAFETY: this process mapped the page, and this was the only reference.
            unsafe { memory::unmap(self.start.cast(), 1) };
        }
    }
}

/// In a forked child. A marker that the fork interrupted finds zeros where its pages were.
pub(crate) fn leave_parents_pages(is_in_marker: bool) {
    for start in PAGES
        .iter()
        .filter(|place| !place.load(Relaxed).is_null())
        .map(|place| place.swap(ptr::null_mut(), Relaxed))
    {
        if is_in_marker {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
            // SAFETY: the flag keeps the mapping from replacing anything.
            unsafe { libc::mmap(start.cast(), 1, libc::PROT_READ, flags, -1, 0) };
        }
    }
}
