//! What a request says of the target's architecture, which is this command's own.
//!
//! The code is the start of the thread that a marker makes, and gets the request. In order, it
//!
//! 1. takes a table of descriptors of its own, since a host with one thread may close any number and use it again;
//! 2. has `fork` wait, for about a second at most, while it loads: a child would get the loader half changed;
//! 3. opens the library that the request names, if any, and jumps to the entry there. If the code cannot, its answer says so.

use rangemark_abi::window::{CODE_BYTES, NO_LIBRARY, Request};
use std::mem::offset_of;

macro_rules! start_of_thread {
    ($($line:literal,)*) => {
        std::arch::global_asm!(
            ".pushsection .rodata.rangemark_start, \"a\"",
            ".balign 16", ".globl rangemark_start", ".hidden rangemark_start", "rangemark_start:",
            $($line,)*
            "20: .asciz \"rangemark_attend_{version}\"",
            "21: .asciz \"__register_atfork\"",
            ".org rangemark_start + {bytes} - 24",
            // A pause of 100 µs, and the request's address.
            "22: .quad 0, 100000", "23: .quad 0",
            ".popsection",
            open = const offset_of!(Request, loader),
            find = const offset_of!(Request, loader) + 8,
            path = const offset_of!(Request, text),
            flags = const offset_of!(Request, flags),
            entry = const offset_of!(Request, entry),
            taken = const offset_of!(Request, taken),
            answer = const offset_of!(Request, answer),
            apart = const offset_of!(Request, is_apart),
            loading = const offset_of!(Request, loading),
            guard = const offset_of!(Request, fork_guard),
            close_range = const libc::SYS_close_range,
            unshare = const libc::CLOSE_RANGE_UNSHARE,
            getpid = const libc::SYS_getpid,
            nanosleep = const libc::SYS_nanosleep,
            no_library = const NO_LIBRARY,
            version = const rangemark_abi::VERSION,
            bytes = const CODE_BYTES,
        );
    };
}

// A handle of the loader's starts with its object's base, as `struct link_map` does.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
start_of_thread!(
    "endbr64", "push rbx", "mov rbx, rdi",
    "cmp qword ptr [rbx + {apart}], 0", "je 2f",
    "mov eax, {close_range}", "xor edi, edi", "mov esi, -1", "mov edx, {unshare}", "syscall",

    "2: mov rax, [rbx + {taken}]", "xchg [rbx + {loading}], rax", "cmp qword ptr [rbx + {guard}], 0", "jne 3f",
    "xor edi, edi", "lea rsi, [rip + 21f]", "call qword ptr [rbx + {find}]", "test rax, rax", "jz 3f",
    "lea rdi, [rip + 7f]", "mov [rbx + {guard}], rdi", "xor esi, esi", "xor edx, edx", "xor ecx, ecx", "call rax",

    "3: mov rax, [rbx + {entry}]", "cmp byte ptr [rbx + {path}], 0", "je 6f",
    "lea rdi, [rbx + {path}]", "mov esi, [rbx + {flags}]", "call qword ptr [rbx + {open}]", "test rax, rax", "jz 4f",
    "mov rdi, rax", "mov rax, [rbx + {entry}]", "test rax, rax", "jnz 5f",
    "lea rsi, [rip + 20f]", "call qword ptr [rbx + {find}]", "test rax, rax", "jnz 6f",
    "4: mov [rbx + {loading}], rax", "mov qword ptr [rbx + {answer}], {no_library}", "pop rbx", "ret",
    "5: add rax, [rdi]",
    "6: mov rdi, rbx", "pop rbx", "jmp rax",

    "7: endbr64", "mov r8, [rip + 23f]", "mov r9d, 6000",
    "8: mov eax, {getpid}", "syscall", "cmp eax, [r8 + {loading} + 4]", "jne 9f",
    "mov eax, {nanosleep}", "lea rdi, [rip + 22f]", "xor esi, esi", "syscall", "dec r9d", "jnz 8b",
    "9: ret",
);

#[cfg(target_arch = "aarch64")]
#[rustfmt::skip]
start_of_thread!(
    "stp x19, x30, [sp, #-16]!", "mov x19, x0",
    "ldr x0, [x19, #{apart}]", "cbz x0, 2f",
    "mov x8, #{close_range}", "mov x0, #0", "mov w1, #-1", "mov x2, #{unshare}", "svc #0",

    "2: ldr x0, [x19, #{taken}]", "str x0, [x19, #{loading}]", "dmb ish", "ldr x0, [x19, #{guard}]", "cbnz x0, 3f",
    "adr x1, 21f", "ldr x16, [x19, #{find}]", "blr x16", "mov x16, x0", "cbz x0, 3f",
    "adr x0, 7f", "str x0, [x19, #{guard}]", "mov x1, #0", "mov x2, #0", "mov x3, #0", "blr x16",

    "3: ldr x16, [x19, #{entry}]", "ldrb w1, [x19, #{path}]", "cbz w1, 6f",
    "add x0, x19, #{path}", "ldr w1, [x19, #{flags}]", "ldr x16, [x19, #{open}]", "blr x16", "cbz x0, 4f",
    "ldr x16, [x19, #{entry}]", "cbnz x16, 5f",
    "adr x1, 20f", "ldr x16, [x19, #{find}]", "blr x16", "mov x16, x0", "cbnz x0, 6f",
    "4: str xzr, [x19, #{loading}]", "mov x1, #{no_library}", "str x1, [x19, #{answer}]", "ldp x19, x30, [sp], #16", "ret",
    "5: ldr x1, [x0]", "add x16, x16, x1",
    "6: mov x0, x19", "ldp x19, x30, [sp], #16", "br x16",

    "7: ldr x9, 23f", "mov w10, #6000",
    "8: mov x8, #{getpid}", "svc #0", "ldr w1, [x9, #{loading} + 4]", "cmp w0, w1", "b.ne 9f",
    "mov x8, #{nanosleep}", "adr x0, 22f", "mov x1, #0", "svc #0", "subs w10, w10, #1", "b.ne 8b",
    "9: ret",
);

/// The code for the request at this address, and a word that the kernel puts into every signal frame.
/// None on other architectures.
pub(super) fn for_this_machine(request: u64) -> Option<(Vec<u8>, u64)> {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    {
        unsafe extern "C" {
            safe static rangemark_start: [u8; CODE_BYTES];
        }
        // The segment selectors of `struct sigcontext`; or the magic and size of `struct fpsimd_context`.
        let frame =
            if cfg!(target_arch = "x86_64") { 0x002B_0000_0000_0033 } else { 0x210_4650_8001 };
        Some(([&rangemark_start[..CODE_BYTES - 8], &request.to_ne_bytes()].concat(), frame))
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    None
}
