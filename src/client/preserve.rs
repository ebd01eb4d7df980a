//! A rare call that costs the code around it nothing.
//!
//! An ordinary call may overwrite the argument registers, so the compiler moves a function's
//! arguments into saved registers, which its prologue has to push: up to ten instructions that run
//! even when the call does not. Here a trampoline saves those registers, only when it is called.

/// Defines `$name`, which calls `$callee` through the trampoline. The callee is `extern "C"`, so it cannot
/// unwind. It takes one pointer or integer, and gives a `u64` or nothing.
// APX has sixteen more registers that a callee may overwrite, which `asm!` cannot name.
#[cfg(all(target_arch = "x86_64", not(target_feature = "apxf")))]
macro_rules! preserving {
    (fn $name:ident($argument:ident: $type:ty as $word:ty) $(-> $result:ty)? = $callee:path) => {
        #[inline(always)]
        fn $name($argument: $type) $(-> $result)? {
            const _: extern "C" fn($type) $(-> $result)? = $callee;

            /// Takes its argument in `rax`, which survives the loader's lazy binding.
            #[unsafe(naked)]
            extern "C" fn trampoline() {
                core::arch::naked_asm!(
                    ".cfi_startproc",
                    "sub rsp, 56",
                    ".cfi_def_cfa_offset 64",
                    "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
                    "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9",
                    "mov rdi, rax",
                    "call {callee}",
                    "mov r11, rax",
                    "mov rdi, [rsp]", "mov rsi, [rsp + 8]", "mov rdx, [rsp + 16]",
                    "mov rcx, [rsp + 24]", "mov r8, [rsp + 32]", "mov r9, [rsp + 40]",
                    "add rsp, 56",
                    ".cfi_def_cfa_offset 8",
                    "ret",
                    ".cfi_endproc",
                    callee = sym $callee,
                )
            }

            let word: $word = $argument;
            let _result: u64;
            // SAFETY: the callee follows the C convention and cannot unwind. Of the registers that
            // it may overwrite, the trampoline saves six and all others are named here.
            unsafe {
                core::arch::asm!(
                    "call {trampoline}",
                    trampoline = sym trampoline,
                    inout("rax") word => _, out("r10") _, out("r11") _result,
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
            $(_result as $result)?
        }
    };
}

#[cfg(not(all(target_arch = "x86_64", not(target_feature = "apxf"))))]
macro_rules! preserving {
    (fn $name:ident($argument:ident: $type:ty as $word:ty) $(-> $result:ty)? = $callee:path) => {
        #[inline(always)]
        fn $name($argument: $type) $(-> $result)? {
            $callee($argument)
        }
    };
}

pub(super) use preserving;
