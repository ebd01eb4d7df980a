//! The marked objects of another process, found through their ELF notes.

use super::process::Process;
use object::NativeEndian as Native;
use object::elf::{self, FileHeader64};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{Object, ObjectSymbol, ReadCache};
use rangemark_abi::hub::{self, Hub, stage};
use rangemark_abi::{VERSION, note};
use std::mem::offset_of;
use std::ops::Range;
use std::path::Path;

/// More bytes of notes than any real program has in a segment.
const MOST: usize = 1 << 16;

/// One copy of rangemark, or one domain of `rangemark.h`.
pub(super) struct Slot {
    pub(super) address: u64,
    pub(super) hub: u64,
    /// The function that answers, if its object has a collector of its own. Else 0.
    pub(super) attend: u64,
    /// The object's file, what the loader has added to the addresses in that file, and where the object is mapped.
    pub(super) path: String,
    pub(super) base: u64,
    pub(super) extent: Range<u64>,
    pub(super) is_of_program: bool,
}

#[derive(Default)]
pub(super) struct Marked {
    /// The program's own slots first, and then the libraries' slots, with libraries that were loaded early before later ones.
    pub(super) slots: Vec<Slot>,
    pub(super) has_other_release: bool,
    /// How many copies of the C library the process has loaded: none if it is linked statically.
    pub(super) c_libraries: usize,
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
    Some(Mapping { addresses, permissions, offset, path: fields.nth(2).unwrap_or("").trim_start() })
}

/// The base of the object that starts at `start`, and the version and the slot's address of each of its notes.
fn noted(process: &Process, start: u64) -> Option<(u64, Vec<(u32, u64)>)> {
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
                .map(|(version, offset)| (version, address.wrapping_add_signed(offset as i64))),
        )
    });
    Some((base, slots.collect()))
}

pub(super) fn find(process: &Process) -> Marked {
    let maps = std::fs::read(process.file("maps")).unwrap_or_default();
    let (maps, program) =
        (String::from_utf8_lossy(&maps), process.file("exe").read_link().unwrap_or_default());
    // Reading a device's memory could change it.
    let is_memory = |map: &Mapping<'_>| {
        (!map.path.starts_with("/dev/") || map.path.starts_with("/dev/shm/"))
            && map.permissions.starts_with('r')
            && map.permissions.ends_with('p')
    };
    let mut maps = Vec::from_iter(maps.lines().rev().filter_map(mapping).filter(is_memory));
    maps.sort_by_key(|map| program.as_os_str() != map.path);
    let is_writable = |address| {
        maps.iter().any(|map| map.permissions.starts_with("rw") && map.addresses.contains(&address))
    };
    let mut marked = Marked::default();
    for object in maps.iter().filter(|map| map.offset == 0 && map.path.starts_with('/')) {
        let name = object.path.rsplit('/').next().unwrap_or_default();
        marked.c_libraries +=
            usize::from(["libc.so", "libc-2.", "ld-musl"].iter().any(|it| name.starts_with(it)));
        let (base, notes) = noted(process, object.addresses.start).unwrap_or_default();
        for (version, address) in notes.into_iter().filter(|&(_, address)| is_writable(address)) {
            marked.has_other_release |= version != VERSION;
            // The library may be going, or be mapped as data. A hub tells itself by its signature.
            if let Some([hub, its_stage, attend]) = process.words(address)
                && (version, its_stage as usize) == (VERSION, stage::LOADED)
                && is_writable(hub)
                && process.words(hub + offset_of!(Hub, signature) as u64)
                    == Some([hub::signature(hub)])
            {
                let ends =
                    maps.iter().filter(|map| map.path == object.path).map(|map| map.addresses.end);
                let extent = object.addresses.start..ends.max().unwrap_or(0);
                let (path, is_of_program) =
                    (object.path.into(), program.as_os_str() == object.path);
                marked.slots.push(Slot { address, hub, attend, path, base, extent, is_of_program });
            }
        }
    }
    marked
}

/// Whether this object replaces the C library's allocator with code that may reach markers.
fn may_mark_malloc(path: &Path) -> Option<bool> {
    /// The symbols that identify jemalloc, tcmalloc, mimalloc and the sanitizers, which have no markers.
    const UNMARKED: [&str; 6] = [
        "mallctl",
        "tc_malloc",
        "TCMallocInternalMalloc",
        "mi_malloc",
        "__asan_init",
        "__tsan_init",
    ];
    let cache = ReadCache::new(std::fs::File::open(path).ok()?);
    let file = ElfFile64::<object::Endianness, _>::parse(&cache).ok()?;
    let is_among = |symbol: &dyn ObjectSymbol<'_>, names: &[&str]| {
        !symbol.is_undefined() && symbol.name().is_ok_and(|name| names.contains(&name))
    };
    let mut all = file.dynamic_symbols().chain(file.symbols());
    Some(
        file.dynamic_symbols().any(|symbol| is_among(&symbol, &["malloc", "calloc"]))
            && !all.any(|symbol| is_among(&symbol, &UNMARKED)),
    )
}

impl Marked {
    /// The addresses of the slots whose markers may stand inside `malloc`, where no thread can be started.
    pub(super) fn in_allocator(&self, process: &Process) -> Range<u64> {
        // A program's own allocator may call any of its libraries.
        if may_mark_malloc(&process.file("exe")) == Some(true) {
            return 0..u64::MAX;
        }
        let mut objects = self.slots.chunk_by(|a, b| a.path == b.path);
        let slots = objects
            .find(|slots| may_mark_malloc(&process.sees(Path::new(&slots[0].path))) == Some(true));
        let addresses = || slots.into_iter().flatten().map(|slot| slot.address);
        addresses().min().unwrap_or(0)..addresses().max().map_or(0, |last| last + 1)
    }
}
