//! This copy's [`Slot`], and its constructor and destructor, which join and leave the process's [`Hub`].
//!
//! Only the constructor and the destructor walk the loader's objects. So no marker and no toggle waits for a lock of the loader's.

use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};
use rangemark_abi::hub::{Hub, Slot, signature, stage};
use rangemark_abi::{VERSION, note};
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::hub::{Listed, each_slot, pause};
use rangemark_sys::{env, host, memory, time};

/// Never inlined, so the `static` stays private and the note's offset is fixed at link time.
#[inline(never)]
pub(super) fn own() -> &'static Slot {
    static SLOT: Slot = Slot {
        hub: AtomicPtr::new(ptr::null_mut()),
        stage: AtomicUsize::new(0),
        attend: AtomicPtr::new(ptr::null_mut()),
    };
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64"))]
    // SAFETY: it emits data and no instruction.
    unsafe {
        core::arch::asm!(
            ".pushsection .note.rangemark, \"a\", %note",
            ".balign 4",
            ".long {name_length}, 4, {version}",
            ".asciz \"rangemark\"",
            ".balign 4",
            ".long {slot} - .",
            ".popsection",
            name_length = const note::NAME.len(),
            version = const VERSION,
            slot = sym SLOT,
            options(nomem, nostack, preserves_flags),
        );
    }
    &SLOT
}

// The priority is the first that a program may use, so `on_load` and `on_unload` run before and after the library's own.
#[used]
// SAFETY: the section holds functions that take no argument that they rely on.
#[unsafe(link_section = ".init_array.00101")]
static ON_LOAD: extern "C" fn() = on_load;
#[used]
// SAFETY: likewise.
#[unsafe(link_section = ".fini_array.00101")]
static ON_UNLOAD: extern "C" fn() = on_unload;

extern "C" fn on_load() {
    let _errno = ErrnoLocation::here().keep();
    hub();
    own().attend.store(super::fallback::ATTEND.cast_mut(), Release);
    own().stage.store(stage::LOADED, Release);
    if env::has_path(c"RANGEMARK_OUTPUT") {
        super::join::while_loading();
    }
}

extern "C" fn on_unload() {
    let (_errno, hub) = (ErrnoLocation::here().keep(), hub());
    let listed = Listed::lock(hub);
    own().stage.store(stage::CLOSED, SeqCst);
    let mut link = &hub.switches;
    for switch in listed.switches() {
        match ptr::eq(switch.owner.load(Relaxed), own()) {
            true => link.store(switch.next.load(Relaxed), SeqCst),
            false => link = &switch.next,
        }
    }
    drop(listed);
    let is_held =
        |hold: u64| hold >> 32 == u64::from(host::pid()) && !time::is_past(hold as u32 as u64);
    while is_held(hub.hold.load(SeqCst)) {
        pause();
    }
    let is_idle = hub.table.load(Acquire).is_null() && hub.request.taken.load(SeqCst) == 0;
    if hub.members.fetch_sub(1, SeqCst) == 1 && is_idle && ptr::eq(hub, own().hub.load(Acquire)) {
        // SAFETY: the page is the hub's alone, and all-zero is a new hub. Its address stays taken.
        unsafe { libc::madvise(own().hub.load(Acquire).cast(), 1, libc::MADV_DONTNEED) };
    }
}

/// The process's hub, or a hub of this copy's own if there was no memory for a shared one.
pub fn hub() -> &'static Hub {
    // SAFETY: all-zero is a new hub.
    static LONE: Hub = unsafe { core::mem::zeroed() };
    let slot = own();
    let is_new = slot.stage.load(Acquire) == 0;
    if is_new && spread(ptr::null_mut()).is_null() {
        spread(memory::zeroed(size_of::<Hub>()).map_or(ptr::null_mut(), NonNull::as_ptr).cast());
    }
    // SAFETY: a hub is never unmapped.
    let hub = unsafe { slot.hub.load(Acquire).as_ref() }.unwrap_or(&LONE);
    if is_new && slot.stage.compare_exchange(0, stage::ENROLLED, AcqRel, Acquire).is_ok() {
        hub.signature.store(signature(ptr::from_ref(hub).addr() as u64), SeqCst);
        hub.members.fetch_add(1, SeqCst);
    }
    hub
}

/// The first hub that any slot has wins, else `candidate`, and every later slot gets the winner. This
/// copy's slot comes last, in case its note was dropped.
#[cold]
fn spread(mut candidate: *mut Hub) -> *mut Hub {
    fn offer(slot: &Slot, candidate: &mut *mut Hub) {
        let before = slot.hub.compare_exchange(ptr::null_mut(), *candidate, SeqCst, SeqCst);
        *candidate = before.err().unwrap_or(*candidate);
    }
    each_slot(&mut |slot| offer(slot, &mut candidate));
    offer(own(), &mut candidate);
    candidate
}

#[cfg(test)]
#[path = "../../tests/unit/header_abi.rs"]
mod tests;
