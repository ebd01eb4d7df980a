//! Keeping the host's floating-point flags and traps out of our arithmetic, and ours out of its flags.

/// While it exists, this thread's arithmetic traps on nothing. Dropping it puts the host's flags and traps back.
pub struct Untrapped([u64; 2]);

#[cfg(target_arch = "x86_64")]
mod registers {
    use core::arch::asm;

    /// MXCSR has a mask for each exception, beside the flags.
    pub(super) fn untrapped([state, _]: [u64; 2]) -> [u64; 2] {
        [state | 0x1F80, 0]
    }

    #[inline(always)]
    pub(super) fn get() -> [u64; 2] {
        let mut state = 0u32;
        // SAFETY: it writes the four bytes of `state`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut state, options(nostack, preserves_flags)) };
        [state.into(), 0]
    }

    #[inline(always)]
    pub(super) fn set([state, _]: [u64; 2]) {
        // SAFETY: the value is one that the register had, with at most more exceptions masked.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &(state as u32), options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod registers {
    use core::arch::asm;

    /// FPCR enables the traps, and FPSR has the flags.
    pub(super) fn untrapped([control, status]: [u64; 2]) -> [u64; 2] {
        [control & !0x9F00, status]
    }

    #[inline(always)]
    pub(super) fn get() -> [u64; 2] {
        let (control, status);
        // SAFETY: every process may read both registers.
        unsafe {
            asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack))
        };
        [control, status]
    }

    #[inline(always)]
    pub(super) fn set([control, status]: [u64; 2]) {
        // SAFETY: the values are ones that the registers had, with at most fewer traps enabled.
        unsafe {
            asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) control, in(reg) status, options(nostack))
        };
    }
}

/// On other processors the registers are left alone.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod registers {
    pub(super) use core::convert::identity as untrapped;

    pub(super) fn get() -> [u64; 2] {
        [0; 2]
    }

    pub(super) fn set(_: [u64; 2]) {}
}

impl Untrapped {
    #[inline(always)]
    #[allow(clippy::new_without_default, reason = "making one changes the thread's state")]
    pub fn new() -> Self {
        let host = registers::get();
        if registers::untrapped(host) != host {
            registers::set(registers::untrapped(host));
        }
        Self(host)
    }
}

impl Drop for Untrapped {
    #[inline(always)]
    fn drop(&mut self) {
        if registers::get() != self.0 {
            registers::set(self.0);
        }
    }
}
