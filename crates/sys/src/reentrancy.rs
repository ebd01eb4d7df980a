//! A thread-local pointer that leads to a thread's state, and says when the state is in use.
//!
//! It has no destructor, so markers work in other destructors.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{AtomicUsize, Ordering::*, compiler_fence};

/// Null says that the thread has no state yet. A state's address is even.
pub struct StatePointer<T>(pub Cell<*mut T>);

impl<T> StatePointer<T> {
    /// While a marker runs, its stack pointer plus 1 stands in the pointer's place. This value
    /// stands there for work that is never taken to be abandoned.
    pub const BUSY: *mut T = ptr::without_provenance_mut(usize::MAX);

    #[inline(always)]
    pub fn is_busy(state: *mut T) -> bool {
        state.addr() & 1 != 0
    }

    /// Gives up the state if a signal handler has jumped out of the marker that was using it, which
    /// may have left it half changed. `here` is the stack pointer of a marker that found it busy.
    ///
    /// A marker within another is further down the same stack, or on an alternate one.
    #[cold]
    pub fn drop_if_abandoned(&self, here: usize) {
        /// In bytes: markers at one depth of the host's stack differ by less, and a signal's frame takes more.
        const SLACK: usize = 1024;
        /// How many more states may be given up. Each stays in memory.
        static LEFT: AtomicUsize = AtomicUsize::new(256);
        let there = self.0.get().addr();
        let is_abandoned = there != Self::BUSY.addr() && here.saturating_add(SLACK) >= there;
        if is_abandoned
            && !crate::signals::is_on_alternate_stack()
            && LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
        {
            self.0.set(ptr::null_mut());
        }
    }

    pub const fn null() -> Self {
        Self(Cell::new(ptr::null_mut()))
    }
}

/// Defines `fn $name() -> &'static StatePointer<$state>`, which gives the calling thread's own. The
/// pointer is not `Sync`, so the reference stays on that thread.
///
/// In a shared object, `thread_local!` calls `__tls_get_addr`, which costs a marker a tenth of its
/// time. A TLS descriptor takes two instructions where the loader has room in its static block.
#[cfg(target_arch = "x86_64")]
#[macro_export]
macro_rules! state_pointer {
    (fn $name:ident() -> $state:ty) => {
        /// Exists only to make the variable's symbol unique.
        static ANCHOR: u8 = 0;
        core::arch::global_asm!(
            ".pushsection .tbss.{0}_state, \"awT\", @nobits",
            ".globl {0}_state", ".hidden {0}_state", ".type {0}_state, @tls_object", ".size {0}_state, 8",
            ".balign 8", "{0}_state:", ".zero 8",
            ".popsection",
            sym ANCHOR,
        );

        #[inline(always)]
        fn $name() -> &'static $crate::reentrancy::StatePointer<$state> {
            let address: *const $crate::reentrancy::StatePointer<$state>;
            // SAFETY: this is the ABI's sequence, and the variable is a null pointer at first. The
            // call keeps the other general registers, but before glibc 2.40 not the vector ones.
            unsafe {
                core::arch::asm!(
                    "lea {0}_state@tlsdesc(%rip), %rax", "call *{0}_state@tlscall(%rax)", "add %fs:0, %rax",
                    sym ANCHOR, out("rax") address,
                    out("zmm0") _, out("zmm1") _, out("zmm2") _, out("zmm3") _, out("zmm4") _, out("zmm5") _, out("zmm6") _, out("zmm7") _,
                    out("zmm8") _, out("zmm9") _, out("zmm10") _, out("zmm11") _, out("zmm12") _, out("zmm13") _, out("zmm14") _, out("zmm15") _,
                    out("zmm16") _, out("zmm17") _, out("zmm18") _, out("zmm19") _, out("zmm20") _, out("zmm21") _, out("zmm22") _, out("zmm23") _,
                    out("zmm24") _, out("zmm25") _, out("zmm26") _, out("zmm27") _, out("zmm28") _, out("zmm29") _, out("zmm30") _, out("zmm31") _,
                    out("k1") _, out("k2") _, out("k3") _, out("k4") _, out("k5") _, out("k6") _, out("k7") _,
                    options(att_syntax, pure, nomem),
                );
                &*address
            }
        }
    };
}

#[cfg(not(target_arch = "x86_64"))]
#[macro_export]
macro_rules! state_pointer {
    (fn $name:ident() -> $state:ty) => {
        #[inline(always)]
        fn $name() -> &'static $crate::reentrancy::StatePointer<$state> {
            use $crate::reentrancy::StatePointer;
            std::thread_local!(static CURRENT: StatePointer<$state> = const { StatePointer::null() });
            // SAFETY: the pointer has no destructor, so it lives as long as this thread.
            unsafe { &*CURRENT.with(core::ptr::from_ref) }
        }
    };
}

/// Gives `work` sole use of this thread's state, which may be null, and stores the state that it
/// gives back. None if the call has interrupted another on this thread.
#[inline(always)]
pub fn exclusively<T, R>(
    pointer: &StatePointer<T>,
    work: impl FnOnce(*mut T) -> (*mut T, R),
) -> Option<R> {
    let current = &pointer.0;
    let state = current.get();
    if StatePointer::is_busy(state) {
        return None;
    }
    current.set(ptr::without_provenance_mut(crate::stack::pointer() | 1));
    // The fences order this against a signal handler on the same thread.
    compiler_fence(SeqCst);
    let (state, result) = work(state);
    compiler_fence(SeqCst);
    current.set(state);
    Some(result)
}
