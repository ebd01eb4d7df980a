//! How the copies of rangemark in a process find each other, in Rust or in `rangemark.h`.
//!
//! Exported symbols do not meet across `RTLD_LOCAL`, version scripts and LTO. So each copy carries
//! an ELF note that points at its [`Slot`], and the loader lists every object's notes.

use super::protocol::{Process, Slot};
use core::ffi::{c_int, c_void};
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use rangemark_abi::note;
use rangemark_abi::window::{self, Request};
use rangemark_sys::fork_gate::without_forks;

/// A slot as this release has it.
#[repr(C)]
pub(super) struct Mailbox {
    slot: Slot,
    request: Request,
}

const _: () = assert!(core::mem::offset_of!(Mailbox, request) == window::REQUEST_OFFSET);

/// Visits the request in each slot that has one, with that slot.
pub(super) fn for_each_request(mut visit: impl FnMut(&Request, &Slot)) {
    Loaded.for_each(&mut |slot| {
        if slot.size >= size_of::<Mailbox>() {
            let mailbox = ptr::with_exposed_provenance::<Mailbox>(ptr::from_ref(slot).addr());
            // SAFETY: its size says that it has one.
            visit(unsafe { &(*mailbox).request }, slot);
        }
    });
}

/// Never inlined, so the `static` stays private and the note's offset is fixed at link time.
#[inline(never)]
pub(super) fn own() -> &'static Slot {
    static SLOT: Mailbox = Mailbox {
        slot: Slot {
            size: size_of::<Mailbox>(),
            table: AtomicPtr::new(ptr::null_mut()),
            offered: AtomicPtr::new(super::fallback::OFFERED.cast_mut()),
            switches: AtomicPtr::new(ptr::null_mut()),
            has_hinted: AtomicU64::new(0),
        },
        request: Request::new(),
    };
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64"))]
    // SAFETY: it emits data and no instruction.
    unsafe {
        core::arch::asm!(
            ".pushsection .note.rangemark, \"a\", %note",
            ".balign 4",
            ".long {name_length}, 4, {kind}",
            ".asciz \"rangemark\"",
            ".balign 4",
            ".long {slot} - .",
            ".popsection",
            name_length = const note::NAME.len(),
            kind = const note::KIND,
            slot = sym SLOT,
            options(nomem, nostack, preserves_flags),
        );
    }
    &SLOT.slot
}

/// The objects that the loader lists. glibc's holds its lock, which is recursive, during a walk: no
/// object goes away, and no two walks interleave. musl's never unloads an object, but holds no lock,
/// so there two toggles that race may leave switches of one name unequal.
pub(super) struct Loaded;

/// Visits objects in load order, until `visit` gives true.
#[inline(never)]
fn find_object(mut visit: &mut dyn FnMut(&libc::dl_phdr_info) -> bool) {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info) -> bool;
    unsafe extern "C" fn on_object(
        object: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a mapped object, and `visit` is the local below.
        unsafe { (*visit.cast::<Visit<'_>>())(&*object).into() }
    }
    without_forks(|| {
        // SAFETY: the callback takes what it is given here.
        _ = unsafe { libc::dl_iterate_phdr(Some(on_object), (&raw mut visit).cast()) }
    });
}

impl Process for Loaded {
    fn own(&self) -> &Slot {
        own()
    }

    fn holds_gates_open(&self) -> &AtomicBool {
        static HOLDS: AtomicBool = AtomicBool::new(false);
        &HOLDS
    }

    /// This copy's slot comes last if it has no note. An object may not be relocated yet: only what
    /// its code has stored can be followed.
    #[inline(never)]
    fn for_each(&self, visit: &mut dyn FnMut(&Slot)) {
        let mut has_seen_own = false;
        find_object(&mut |object| {
            for index in 0..object.dlpi_phnum.into() {
                // SAFETY: the loader describes a mapped object.
                unsafe {
                    let segment = &*object.dlpi_phdr.add(index);
                    if segment.p_type == libc::PT_NOTE {
                        let start = object.dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
                        visit_notes(start, segment, &mut |slot| {
                            has_seen_own |= ptr::eq(slot, own());
                            visit(slot);
                        });
                    }
                }
            }
            false
        });
        if !has_seen_own {
            visit(own());
        }
    }

    fn alone(&self, work: &mut dyn FnMut()) {
        // The program itself is always listed.
        find_object(&mut |_| {
            work();
            true
        });
    }
}

/// # Safety
/// `segment` is a note segment that is mapped at `start`.
unsafe fn visit_notes(start: usize, segment: &libc::Elf64_Phdr, visit: &mut dyn FnMut(&Slot)) {
    // SAFETY: the caller's promise, and a note of ours leads to a slot.
    unsafe {
        let notes = core::slice::from_raw_parts(
            ptr::with_exposed_provenance(start),
            segment.p_memsz as usize,
        );
        for offset in note::slots(notes, segment.p_align) {
            visit(&*ptr::with_exposed_provenance(start.wrapping_add_signed(offset)));
        }
    }
}

#[cfg(test)]
#[path = "../../tests/unit/header_abi.rs"]
mod tests;
