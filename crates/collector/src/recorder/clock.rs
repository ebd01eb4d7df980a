//! The recorder's clock: the processor's own counter where that can be trusted, else `CLOCK_MONOTONIC`.

use rangemark_sys::time;

#[derive(Clone, Copy)]
pub(crate) struct Clock {
    is_counter: bool,
    /// Fewer ticks than any page fault or context switch takes.
    pub(crate) shorter_than_a_fault: u32,
}

/// One instant: ticks, then nanoseconds on `CLOCK_MONOTONIC`, `CLOCK_BOOTTIME` and `CLOCK_REALTIME`.
pub(crate) type Pair = [u64; 4];

fn nanoseconds(clock: libc::clockid_t) -> u64 {
    time::read(clock).unwrap_or(0)
}

impl Clock {
    const MONOTONIC: Self = Self { is_counter: false, shorter_than_a_fault: 250 };

    /// The time-stamp counter, where the kernel trusts it too.
    #[cfg(not(target_arch = "aarch64"))]
    pub(crate) fn choose() -> Self {
        let mut buffer = [0; 16];
        let source = c"/sys/devices/system/clocksource/clocksource0/current_clocksource";
        let is_counter = cfg!(target_arch = "x86_64")
            && rangemark_sys::descriptor::read_start(source, &mut buffer) == b"tsc\n";
        if is_counter { Self { is_counter, shorter_than_a_fault: 700 } } else { Self::MONOTONIC }
    }

    /// The generic timer, which the architecture keeps equal on all cores.
    #[cfg(target_arch = "aarch64")]
    pub(crate) fn choose() -> Self {
        let hertz: u64;
        // SAFETY: Linux lets every process read the register.
        unsafe { core::arch::asm!("mrs {}, cntfrq_el0", out(reg) hertz, options(nomem, nostack)) };
        match hertz as u32 / 4_000_000 {
            0 => Self::MONOTONIC,
            ticks => Self { is_counter: true, shorter_than_a_fault: ticks },
        }
    }

    /// Whether [`counter`](Self::counter) is this clock.
    pub(crate) fn is_counter(self) -> bool {
        self.is_counter
    }

    #[inline(always)]
    pub(crate) fn now(self) -> u64 {
        if self.is_counter { Self::counter() } else { nanoseconds(libc::CLOCK_MONOTONIC) }
    }

    #[inline(always)]
    pub(crate) fn counter() -> u64 {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has the instruction.
        return unsafe { core::arch::x86_64::_rdtsc() };
        #[cfg(target_arch = "aarch64")]
        {
            let ticks;
            // SAFETY: Linux lets every process read the register.
            unsafe {
                core::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack))
            };
            ticks
        }
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        0
    }

    /// The tightest of a few tries, since any one may be preempted.
    pub(crate) fn pair(self) -> Pair {
        let tries = [(); 3].map(|()| {
            let before = self.now();
            let monotonic = nanoseconds(libc::CLOCK_MONOTONIC);
            let middle = self.now();
            let ticks = if self.is_counter { before.midpoint(middle) } else { monotonic };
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
