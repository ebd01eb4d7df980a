//! What a request says of the target's architecture, which is this command's own.
//!
//! The code is the start of the thread that a marker makes, and gets the request. It opens the library
//! that the request names, if any, and jumps to the entry there. If it cannot, it answers so.

use rangemark_abi::window::{CODE_BYTES, NO_LIBRARY, Request};
use std::mem::offset_of;

macro_rules! start_of_thread {
    ($($line:literal,)*) => {
        std::arch::global_asm!(
            ".pushsection .rodata.rangemark_start, \"a\"",
            ".balign 16", ".globl rangemark_start", ".hidden rangemark_start", "rangemark_start:",
            $($line,)*
            "5: .asciz \"rangemark_attend_{version}\"",
            ".org rangemark_start + {bytes}",
            ".popsection",
            open = const offset_of!(Request, loader),
            find = const offset_of!(Request, loader) + 8,
            path = const offset_of!(Request, text),
            flags = const offset_of!(Request, flags),
            entry = const offset_of!(Request, entry),
            answer = const offset_of!(Request, answer),
            no_library = const NO_LIBRARY,
            version = const rangemark_abi::VERSION,
            bytes = const CODE_BYTES,
        );
    };
}

// A handle of the loader's starts with its object's base, as `struct link_map` does.
#[cfg(target_arch = "x86_64")]
start_of_thread!(
    "endbr64",
    "push rbx",
    "mov rbx, rdi",
    "mov rax, [rbx + {entry}]",
    "cmp byte ptr [rbx + {path}], 0",
    "je 4f",
    "lea rdi, [rbx + {path}]",
    "mov esi, [rbx + {flags}]",
    "call qword ptr [rbx + {open}]",
    "test rax, rax",
    "jz 2f",
    "mov rdi, rax",
    "mov rax, [rbx + {entry}]",
    "test rax, rax",
    "jnz 3f",
    "lea rsi, [rip + 5f]",
    "call qword ptr [rbx + {find}]",
    "test rax, rax",
    "jnz 4f",
    "2: mov qword ptr [rbx + {answer}], {no_library}",
    "pop rbx",
    "ret",
    "3: add rax, [rdi]",
    "4: mov rdi, rbx",
    "pop rbx",
    "jmp rax",
);

#[cfg(target_arch = "aarch64")]
start_of_thread!(
    "stp x19, x30, [sp, #-16]!",
    "mov x19, x0",
    "ldr x16, [x19, #{entry}]",
    "ldrb w1, [x19, #{path}]",
    "cbz w1, 4f",
    "add x0, x19, #{path}",
    "ldr w1, [x19, #{flags}]",
    "ldr x16, [x19, #{open}]",
    "blr x16",
    "cbz x0, 2f",
    "ldr x16, [x19, #{entry}]",
    "cbnz x16, 3f",
    "adr x1, 5f",
    "ldr x16, [x19, #{find}]",
    "blr x16",
    "mov x16, x0",
    "cbnz x0, 4f",
    "2: mov x1, #{no_library}",
    "str x1, [x19, #{answer}]",
    "ldp x19, x30, [sp], #16",
    "ret",
    "3: ldr x1, [x0]",
    "add x16, x16, x1",
    "4: mov x0, x19",
    "ldp x19, x30, [sp], #16",
    "br x16",
);

/// The code, and a word that the kernel puts into every signal frame. None on other architectures.
pub(super) fn for_this_machine() -> Option<(&'static [u8; CODE_BYTES], u64)> {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    {
        unsafe extern "C" {
            safe static rangemark_start: [u8; CODE_BYTES];
        }
        // The segment selectors of `struct sigcontext`; or the magic and size of `struct fpsimd_context`.
        let frame =
            if cfg!(target_arch = "x86_64") { 0x002B_0000_0000_0033 } else { 0x210_4650_8001 };
        Some((&rangemark_start, frame))
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    None
}
