use crate::client::protocol::{Shared, Slot, UNREAD};
use crate::marker::site::MAX_LEVEL;
use core::mem::offset_of;
use rangemark_abi::field::{Field, Text};
use rangemark_abi::table::{Event, LEAST_SIZE, Table};
use rangemark_abi::window::{self, Request};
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
        ("sizeof(struct rangemark_impl_field)", size_of::<Field<'_>>()),
        ("sizeof(struct rangemark_impl_event)", size_of::<Event<'_>>()),
        ("sizeof(struct rangemark_impl_slot)", size_of::<super::Mailbox>()),
        ("sizeof(struct rangemark_impl_nvtx_event)", size_of::<EventAttributes>()),
        ("sizeof(struct rangemark_impl_segment)", size_of::<libc::Elf64_Phdr>()),
        ("sizeof(struct rangemark_impl_symbol_info)", size_of::<libc::Dl_info>()),
        ("offsetof(struct rangemark_impl_symbol_info, name)", offset_of!(libc::Dl_info, dli_sname)),
        ("sizeof(struct rangemark_impl_signals)", size_of::<libc::sigset_t>()),
        ("RANGEMARK_IMPL_BLOCK", libc::SIG_BLOCK as usize),
        ("RANGEMARK_IMPL_SETMASK", libc::SIG_SETMASK as usize),
        ("RANGEMARK_IMPL_SIGXFSZ", libc::SIGXFSZ as usize),
        ("offsetof(struct rangemark_impl_table, field)", LEAST_SIZE),
        ("RANGEMARK_IMPL_MAX_LEVEL", MAX_LEVEL.into()),
        ("RANGEMARK_IMPL_UNREAD", UNREAD as usize),
        ("RANGEMARK_IMPL_DISABLED", rangemark_abi::switch::DISABLED as usize),
        ("RANGEMARK_IMPL_ASKED", window::state::ASKED),
        ("RANGEMARK_IMPL_TAKEN", window::state::TAKEN),
        ("RANGEMARK_IMPL_REFUSED", window::state::REFUSED),
        ("-RANGEMARK_IMPL_NO_LIBRARY", -window::NO_LIBRARY as usize),
        ("RANGEMARK_IMPL_MAX_DEPTH", MAX_DEPTH),
        ("RANGEMARK_IMPL_UNSIGNED", value::UNSIGNED as usize),
        ("RANGEMARK_IMPL_SIGNED", value::SIGNED as usize),
        ("RANGEMARK_IMPL_FLOAT", value::FLOAT as usize),
        ("RANGEMARK_IMPL_TEXT", value::TEXT as usize),
    ];
    let facts = [
        &sizes,
        offsets!(rangemark_impl_table = Table: size, site, begin, begin_with, end, push, keep, pop, start, stop, mark, field, count_dropped, path, enter, is_in_marker, launch, finish, window, window_for),
        offsets!(rangemark_impl_request = Request: state, answer, pid, until, level, text),
        offsets!(rangemark_impl_event = Event<'_>: size, site, name, fields, field_count, color, category, file, line),
        offsets!(rangemark_impl_field = Field<'_>: key, kind = value.kind, bits = value.bits, text = value.text),
        offsets!(rangemark_impl_slot = Slot: size, table, offered, switches, has_hinted),
        offsets!(rangemark_impl_switch = Shared: level, name, next),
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
