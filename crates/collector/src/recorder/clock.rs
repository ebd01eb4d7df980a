//! The recorder's clock: the time-stamp counter where the kernel trusts it, else `CLOCK_MONOTONIC`.

use rangemark_sys::time;

#[derive(Clone, Copy)]
pub(crate) struct Clock {
    is_tsc: bool,
}

/// One instant: ticks, then nanoseconds on `CLOCK_MONOTONIC`, `CLOCK_BOOTTIME` and `CLOCK_REALTIME`.
pub(super) type Pair = [u64; 4];

fn nanoseconds(clock: libc::clockid_t) -> u64 {
    time::read(clock).unwrap_or(0)
}

impl Clock {
    pub(crate) fn choose() -> Self {
        let mut buffer = [0; 16];
        let source = c"/sys/devices/system/clocksource/clocksource0/current_clocksource";
        let is_tsc = cfg!(target_arch = "x86_64")
            && rangemark_sys::descriptor::read_start(source, &mut buffer) == b"tsc\n";
        Self { is_tsc }
    }

    pub(crate) fn is_tsc(self) -> bool {
        self.is_tsc
    }

    #[inline(always)]
    pub(crate) fn now(self) -> u64 {
        if self.is_tsc { Self::tsc() } else { nanoseconds(libc::CLOCK_MONOTONIC) }
    }

    #[inline(always)]
    pub(super) fn tsc() -> u64 {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has the instruction.
        return unsafe { core::arch::x86_64::_rdtsc() };
        #[cfg(not(target_arch = "x86_64"))]
        0
    }

    /// Fewer ticks than any page fault or context switch takes.
    pub(crate) fn shorter_than_a_fault(self) -> u64 {
        if self.is_tsc { 700 } else { 250 }
    }

    /// The tightest of a few tries, since any one may be preempted.
    pub(super) fn pair(self) -> Pair {
        let tries = [(); 3].map(|()| {
            let before = self.now();
            let monotonic = nanoseconds(libc::CLOCK_MONOTONIC);
            let middle = self.now();
            let ticks = if self.is_tsc { before.midpoint(middle) } else { monotonic };
            let pair = [
                ticks,
                monotonic,
                nanoseconds(libc::CLOCK_BOOTTIME),
                nanoseconds(libc::CLOCK_REALTIME),
            ];
            (self.now().wrapping_sub(before), pair)
        });
        tries.into_iter().min().unwrap_or_default().1
    }
}
