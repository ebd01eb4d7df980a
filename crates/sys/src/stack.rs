//! The stack: where it stands, and a larger one for setting up.

/// The stack pointer, or `usize::MAX` where it cannot be read.
#[inline(always)]
pub fn pointer() -> usize {
    #[cfg(target_arch = "x86_64")]
    {
        let pointer;
        // SAFETY: it only reads a register.
        unsafe {
            core::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags))
        };
        pointer
    }
    #[cfg(target_arch = "aarch64")]
    {
        let pointer;
        // SAFETY: it only reads a register.
        unsafe {
            core::arch::asm!("mov {}, sp", out(reg) pointer, options(nomem, nostack, preserves_flags))
        };
        pointer
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    usize::MAX
}

/// Runs `work` on a stack of its own, with signals deferred. The dynamic loader alone needs more
/// than a small thread or a signal handler has.
pub fn roomy<R>(work: impl FnOnce() -> R) -> R {
    let (mut work, mut result) = (Some(work), None);
    on_roomy(&mut || {
        result =
            work.take().map(|work| std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)))
    });
    match result {
        Some(Ok(result)) => result,
        Some(Err(panic)) => std::panic::resume_unwind(panic),
        None => unreachable!("the work has run"),
    }
}

/// [`roomy`], for work that cannot panic.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub fn on_roomy(work: &mut dyn FnMut()) {
    let _deferred = crate::signals::Deferred::new();
    work();
}

/// [`roomy`], for work that cannot panic.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub fn on_roomy(mut work: &mut dyn FnMut()) {
    /// Valgrind takes a move of under 2 MB for a frame, so that much stays unused above the stack.
    const BYTES: usize = 11 << 20;
    const TOP: usize = 8 << 20;

    extern "C" fn call(work: &mut &mut dyn FnMut()) {
        work();
    }

    /// The frame pointer lets an unwinder walk back to the first stack.
    #[cfg(target_arch = "x86_64")]
    #[unsafe(naked)]
    unsafe extern "C" fn call_on(work: &mut &mut dyn FnMut(), top: *mut u8) {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "mov rsp, rsi",
            "call {call}",
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            call = sym call,
        )
    }

    #[cfg(target_arch = "aarch64")]
    #[unsafe(naked)]
    unsafe extern "C" fn call_on(work: &mut &mut dyn FnMut(), top: *mut u8) {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "stp x29, x30, [sp, #-16]!",
            "mov x29, sp",
            ".cfi_def_cfa x29, 16",
            ".cfi_offset x29, -16",
            ".cfi_offset x30, -8",
            "mov sp, x1",
            "bl {call}",
            "mov sp, x29",
            "ldp x29, x30, [sp], #16",
            ".cfi_def_cfa sp, 0",
            "ret",
            ".cfi_endproc",
            call = sym call,
        )
    }

    // Off its alternate stack, a handler would have its frames overwritten by the next signal's.
    let _deferred = crate::signals::Deferred::new();
    let Ok(stack) = crate::memory::stack(BYTES) else { return work() };
    // SAFETY: the top is aligned, the pages below it are ours alone, and `work` does not unwind.
    unsafe {
        call_on(&mut work, stack.as_ptr().add(TOP));
        crate::memory::unmap(stack, BYTES);
    }
}
