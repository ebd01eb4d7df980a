use core::mem::offset_of;
use rangemark_abi::field::Text;
use rangemark_abi::header::{Domain, SITE_WORDS, form};
use rangemark_abi::hub::{Hub, Slot, stage};
use rangemark_abi::switch::{self, Switch};
use rangemark_abi::table::Table;
use rangemark_abi::window::{CODE_BYTES, Request};
use rangemark_format::{MAX_DEPTH, value};
use rangemark_sink::nvtx::EventAttributes;
use std::path::Path;
use std::vec::Vec;
use support::assert_agrees;

/// For each member: its name in C, and where it differs its place in Rust.
macro_rules! offsets {
    ($c:ident = $rust:ty: $($member:ident $(= $($place:ident).+)?),*) => {
        [$((
            concat!("offsetof(struct ", stringify!($c), ", ", stringify!($member), ")"),
            offsets!(@ $rust, $member $(, $($place).+)?),
        )),*].as_slice()
    };
    (@ $rust:ty, $member:ident) => { offset_of!($rust, $member) };
    (@ $rust:ty, $member:ident, $($place:ident).+) => { offset_of!($rust, $($place).+) };
}

#[test]
fn rangemark_h_declares_what_this_crate_does() {
    let sizes = [
        ("sizeof(struct rangemark_impl_text)", size_of::<Text<'_>>()),
        ("sizeof(struct rangemark_impl_slot)", size_of::<Slot>()),
        ("sizeof(struct rangemark_impl_switch)", size_of::<Switch>()),
        ("sizeof(struct rangemark_impl_request)", offset_of!(Request, code) + CODE_BYTES),
        ("sizeof(struct rangemark_impl_action)", size_of::<libc::sigaction>()),
        ("offsetof(struct rangemark_impl_action, flags)", offset_of!(libc::sigaction, sa_flags)),
        ("sizeof(struct rangemark_impl_nvtx_event)", size_of::<EventAttributes>()),
        ("sizeof(struct rangemark_impl_segment)", size_of::<libc::Elf64_Phdr>()),
        ("sizeof(struct rangemark_impl_symbol_info)", size_of::<libc::Dl_info>()),
        ("offsetof(struct rangemark_impl_symbol_info, name)", offset_of!(libc::Dl_info, dli_sname)),
        ("sizeof(struct rangemark_impl_signals)", size_of::<libc::sigset_t>()),
        ("RANGEMARK_IMPL_BLOCK", libc::SIG_BLOCK as usize),
        ("RANGEMARK_IMPL_SETMASK", libc::SIG_SETMASK as usize),
        ("RANGEMARK_IMPL_SIGXFSZ", libc::SIGXFSZ as usize),
        ("RANGEMARK_IMPL_ASK", switch::ASK.into()),
        ("RANGEMARK_IMPL_UNREAD", switch::UNREAD as usize),
        ("RANGEMARK_IMPL_DISABLED", switch::DISABLED as usize),
        ("RANGEMARK_IMPL_ENROLLED", stage::ENROLLED),
        ("RANGEMARK_IMPL_LOADED", stage::LOADED),
        ("RANGEMARK_IMPL_CLOSED", stage::CLOSED),
        ("RANGEMARK_IMPL_DO_BEGIN", form::BEGIN as usize),
        ("RANGEMARK_IMPL_DO_END", form::END as usize),
        ("RANGEMARK_IMPL_DO_FIELD", form::FIELD as usize),
        ("RANGEMARK_IMPL_DO_PUSH", form::PUSH as usize),
        ("RANGEMARK_IMPL_DO_POP", form::POP as usize),
        ("RANGEMARK_IMPL_DO_MARK", form::MARK as usize),
        ("RANGEMARK_IMPL_DO_START", form::START as usize),
        ("RANGEMARK_IMPL_DO_STOP", form::STOP as usize),
        ("RANGEMARK_IMPL_DO_LAUNCH", form::LAUNCH as usize),
        ("RANGEMARK_IMPL_DO_FINISH", form::FINISH as usize),
        ("RANGEMARK_IMPL_DO_PATH", form::PATH as usize),
        ("RANGEMARK_IMPL_DO_ENTER", form::ENTER as usize),
        ("RANGEMARK_IMPL_DO_MUTE", form::MUTE as usize),
        ("RANGEMARK_IMPL_DO_EXPECT", form::EXPECT as usize),
        ("RANGEMARK_IMPL_DO_DROP", form::DROP as usize),
        ("RANGEMARK_IMPL_ACTION", form::ACTION as usize),
        ("RANGEMARK_IMPL_LITERAL", form::LITERAL as usize),
        ("RANGEMARK_IMPL_SIGNATURE", form::SIGNATURE as usize),
        ("RANGEMARK_IMPL_HAS_STYLE", form::STYLED as usize),
        ("RANGEMARK_IMPL_SITE_WORDS", SITE_WORDS),
        ("RANGEMARK_IMPL_MAX_DEPTH", MAX_DEPTH),
        ("RANGEMARK_IMPL_UNSIGNED", value::UNSIGNED as usize),
        ("RANGEMARK_IMPL_SIGNED", value::SIGNED as usize),
        ("RANGEMARK_IMPL_FLOAT", value::FLOAT as usize),
        ("RANGEMARK_IMPL_TEXT", value::TEXT as usize),
    ];
    let facts = [
        &sizes,
        offsets!(rangemark_impl_table = Table: prepare, lend, calls = header.begin, any = header.any),
        offsets!(rangemark_impl_domain = Domain: calls, state, style, sites, end_direct, method),
        offsets!(rangemark_impl_request = Request: asked, taken, answer, until, doubts, signal_frame, allocator, loader, code),
        offsets!(rangemark_impl_hub = Hub: lock, switches, table, members, is_heard, hold, signature, request),
        offsets!(rangemark_impl_slot = Slot: hub, stage, attend),
        offsets!(rangemark_impl_switch = Switch: word, name, next, owner),
        offsets!(rangemark_impl_segment = libc::Elf64_Phdr: address = p_vaddr, size = p_memsz, alignment = p_align),
        offsets!(rangemark_impl_object = libc::dl_phdr_info: path = dlpi_name, segments = dlpi_phdr, segment_count = dlpi_phnum),
    ]
    .concat();
    let facts: Vec<_> = facts.into_iter().map(|(name, value)| (name, value as u64)).collect();
    assert_agrees(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("ffi/include"),
        "rangemark.h",
        &facts,
    );
}
