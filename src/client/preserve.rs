//! A rare call that costs the code around it nothing.
//!
//! An ordinary call may overwrite the argument registers, so the compiler moves a function's
//! arguments into saved registers, which its prologue has to push: up to ten instructions that run
//! even when the call does not. Here a trampoline saves those registers, only when it is called.

/// A function that never unwinds.
pub(super) type Callee<T> = extern "C" fn(T) -> u64;

/// What fits one register.
pub(super) trait Word {
    #[allow(dead_code, reason = "only the trampoline needs it")]
    fn into_word(self) -> u64;
}

impl Word for u64 {
    #[inline(always)]
    fn into_word(self) -> u64 {
        self
    }
}

impl<T> Word for &T {
    #[inline(always)]
    fn into_word(self) -> u64 {
        core::ptr::from_ref(self).expose_provenance() as u64
    }
}

#[cold]
#[inline(always)]
fn rarely() {}

cfg_if::cfg_if! {
    // APX has sixteen more registers that a callee may overwrite, which `asm!` cannot name.
    if #[cfg(all(target_arch = "x86_64", not(target_feature = "apxf")))] {
        /// Calls `rax` with `r11` and returns its result in `r11`, keeping the argument registers.
        /// It aligns the stack itself, as the caller may be a leaf with no frame.
        #[unsafe(naked)]
        extern "C" fn trampoline() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "push rbp",
                ".cfi_def_cfa_offset 16",
                ".cfi_offset rbp, -16",
                "mov rbp, rsp",
                ".cfi_def_cfa_register rbp",
                "and rsp, -16",
                "push rdi", "push rsi", "push rdx", "push rcx", "push r8", "push r9",
                "mov rdi, r11",
                "call rax",
                "mov r11, rax",
                "pop r9", "pop r8", "pop rcx", "pop rdx", "pop rsi", "pop rdi",
                "leave",
                ".cfi_def_cfa rsp, 8",
                ".cfi_restore rbp",
                "ret",
                ".cfi_endproc",
            )
        }

        /// Returns `callee(argument)`.
        #[inline(always)]
        pub(super) fn call<T: Word>(callee: Callee<T>, argument: T) -> u64 {
            rarely();
            let result;
            // SAFETY: the callee follows the C convention and cannot unwind. Of the registers that
            // it may overwrite, the trampoline saves six and all others are named here. Without
            // `nostack`, the compiler keeps nothing below the stack pointer.
            unsafe {
                core::arch::asm!(
                    "call r10",
                    inout("r10") trampoline as *const () => _,
                    inout("rax") callee => _,
                    inout("r11") argument.into_word() => result,
                    out("zmm0") _, out("zmm1") _, out("zmm2") _, out("zmm3") _,
                    out("zmm4") _, out("zmm5") _, out("zmm6") _, out("zmm7") _,
                    out("zmm8") _, out("zmm9") _, out("zmm10") _, out("zmm11") _,
                    out("zmm12") _, out("zmm13") _, out("zmm14") _, out("zmm15") _,
                    out("zmm16") _, out("zmm17") _, out("zmm18") _, out("zmm19") _,
                    out("zmm20") _, out("zmm21") _, out("zmm22") _, out("zmm23") _,
                    out("zmm24") _, out("zmm25") _, out("zmm26") _, out("zmm27") _,
                    out("zmm28") _, out("zmm29") _, out("zmm30") _, out("zmm31") _,
                    out("k0") _, out("k1") _, out("k2") _, out("k3") _,
                    out("k4") _, out("k5") _, out("k6") _, out("k7") _,
                    out("mm0") _, out("mm1") _, out("mm2") _, out("mm3") _,
                    out("mm4") _, out("mm5") _, out("mm6") _, out("mm7") _,
                    out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                    out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                    out("tmm0") _, out("tmm1") _, out("tmm2") _, out("tmm3") _,
                    out("tmm4") _, out("tmm5") _, out("tmm6") _, out("tmm7") _,
                );
            }
            result
        }
    } else {
        /// Returns `callee(argument)`.
        #[inline(always)]
        pub(super) fn call<T: Word>(callee: Callee<T>, argument: T) -> u64 {
            rarely();
            callee(argument)
        }
    }
}
