//! The slots and switches of another process's libraries, found through their ELF notes.

use super::process::Process;
use object::NativeEndian as Native;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use rangemark_abi::window::{REQUEST_OFFSET, Request};
use rangemark_abi::{note, switch};
use std::io;
use std::ops::Range;

/// Of a slot that takes requests.
const BYTES: u64 = (REQUEST_OFFSET + size_of::<Request>()) as u64;
/// More than any real program has of notes in a segment, or of switches in a library.
const MOST: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Slot {
    pub(super) address: u64,
    size: u64,
    /// Whether its library has a collector of its own.
    pub(super) has_collector: bool,
}

struct Mapping<'a> {
    addresses: Range<u64>,
    permissions: &'a str,
    offset: u64,
    path: &'a str,
}

fn mapping(line: &str) -> Option<Mapping<'_>> {
    let number = |text| u64::from_str_radix(text, 16).ok();
    let mut fields = line.splitn(6, ' ');
    let ((start, end), permissions) = (fields.next()?.split_once('-')?, fields.next()?);
    let (addresses, offset) = (number(start)?..number(end)?, number(fields.next()?)?);
    Some(Mapping { addresses, permissions, offset, path: fields.nth(2)?.trim_start() })
}

/// Where the notes of the object that starts at `start` say that its slots are.
fn noted(process: &Process, start: u64) -> Option<Vec<u64>> {
    let page = process.bytes(start, 4096)?;
    let segments =
        FileHeader64::<Native>::parse(&*page).ok()?.program_headers(Native, &*page).ok()?;
    let of_kind = |kind| segments.iter().filter(move |segment| segment.p_type(Native) == kind);
    let first = of_kind(elf::PT_LOAD).next()?;
    let base = start.wrapping_sub(first.p_vaddr(Native).wrapping_sub(first.p_offset(Native)));
    let slots = of_kind(elf::PT_NOTE).flat_map(|segment| {
        let address = base.wrapping_add(segment.p_vaddr(Native));
        let notes =
            process.bytes(address, MOST.min(segment.p_memsz(Native) as usize)).unwrap_or_default();
        Vec::from_iter(
            note::slots(&notes, segment.p_align(Native))
                .map(|offset| address.wrapping_add_signed(offset as i64)),
        )
    });
    Some(slots.collect())
}

/// The program's own first, and then the libraries', those that were loaded early before the later.
pub(super) fn find(process: &Process) -> Vec<Slot> {
    let maps = std::fs::read(process.file("maps")).unwrap_or_default();
    let (maps, program) =
        (String::from_utf8_lossy(&maps), process.file("exe").read_link().unwrap_or_default());
    // Reading a device's memory could change it.
    let is_of_file = |map: &Mapping<'_>| {
        map.path.starts_with('/')
            && (!map.path.starts_with("/dev/") || map.path.starts_with("/dev/shm/"))
            && map.permissions.ends_with('p')
    };
    let mut maps = Vec::from_iter(maps.lines().rev().filter_map(mapping).filter(is_of_file));
    maps.sort_by_key(|map| program.as_os_str() != map.path);
    let mut slots = Vec::new();
    for object in maps.iter().filter(|map| map.offset == 0 && map.permissions.starts_with('r')) {
        for address in noted(process, object.addresses.start).unwrap_or_default() {
            // A library that is mapped as data has its note, and nothing where that leads.
            let holds_it = |map: &Mapping<'_>| {
                map.path == object.path
                    && map.permissions.starts_with("rw")
                    && map.addresses.contains(&address)
            };
            let words = maps.iter().any(holds_it).then(|| process.words(address)).flatten();
            let slot =
                words.map(|[size, _, offered]| Slot { address, size, has_collector: offered != 0 });
            slots.extend(slot.filter(|slot| {
                (REQUEST_OFFSET as u64..MOST as u64).contains(&slot.size) && !slots.contains(slot)
            }));
        }
    }
    slots
}

impl Slot {
    pub(super) fn takes_requests(&self) -> bool {
        self.size >= BYTES
    }

    /// What has to hold for it to be written.
    pub(super) fn guard(&self) -> (u64, [u64; 1]) {
        (self.address, [self.size])
    }

    /// Has each of its switches that is in use look for a request at its next marker.
    pub(super) fn alert(&self, process: &Process) -> io::Result<()> {
        let first = process.words::<4>(self.address).filter(|[size, ..]| *size == self.size);
        let mut address = first.map_or(0, |[_, _, _, switches]| switches);
        for _ in 0..MOST {
            let Some(words @ [word, _, _, next]) = process.words(address) else { break };
            if word != switch::UNREAD && switch::mark(word) != u64::from(process.own_pid) {
                let alerted = switch::alerted(word, process.own_pid, 0);
                process.write_if((address, words), &[(address, &alerted.to_ne_bytes())])?;
            }
            address = next;
        }
        Ok(())
    }
}
