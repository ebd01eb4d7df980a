//! Where the payloads of NVTX's extension have their message, by the schemas that a program registers.

use super::Message;
use crate::domain::Domain;
use once_cell::race::OnceBox;
use std::borrow::Cow;
use std::ffi::c_char;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The name of a marker whose payloads have no message, and whose schema has no name.
const UNNAMED: &[u8] = b"(payload)";
/// Markers of further schemas are unnamed.
const MAX_SCHEMAS: usize = 1024;
/// `NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START`: the first id that a tool may give.
const FIRST_ID: u64 = 1 << 32;

// `NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_`.
const HAS_NAME: u64 = 1 << 1;
const HAS_ENTRIES: u64 = 1 << 4;
const HAS_COUNT: u64 = 1 << 5;
const HAS_ALIGNMENT: u64 = 1 << 7;
const HAS_ID: u64 = 1 << 8;
// `NVTX_PAYLOAD_ENTRY_FLAG_`.
const POINTER: u64 = 1 << 1;
const OFFSETS: u64 = 3 << 2;
const ARRAY: u64 = 7 << 4;
const FIXED_ARRAY: u64 = 1 << 4;
const ZERO_TERMINATED: u64 = 2 << 4;
const ROLE: u64 = 3 << 10;
const EVENT_MESSAGE: u64 = 1 << 10;
// `NVTX_PAYLOAD_ENTRY_TYPE_`.
const CSTRING: u64 = 75;
const CSTRING_UTF8: u64 = 76;
const REGISTERED_STRING: u64 = 80;

/// `nvtxPayloadData_t`.
#[repr(C)]
pub(super) struct Payload {
    schema: u64,
    size: usize,
    bytes: *const u8,
}

/// `nvtxPayloadSchemaEntry_t`.
#[repr(C)]
struct Entry {
    flags: u64,
    kind: u64,
    texts: [*const c_char; 2],
    /// The length of an array, or of a text that stands in the payload itself.
    length: u64,
    /// 0 for the next place that its alignment allows.
    offset: u64,
    reserved: [usize; 2],
}

/// The start of `nvtxPayloadSchemaAttr_t`. Only the fields in the mask are set.
#[repr(C)]
pub(super) struct Attributes {
    mask: u64,
    name: *const c_char,
    kind_and_flags: [u64; 2],
    entries: *const Entry,
    entry_count: usize,
    size: usize,
    alignment: usize,
    id: u64,
}

#[derive(Clone, Copy)]
enum Form {
    Pointer,
    /// In the payload, up to a NUL or this many bytes.
    Inline(usize),
}

struct Schema {
    /// The domain's address, and the id.
    key: (usize, u64),
    name: Box<[u8]>,
    /// The message's offset and form.
    message: Option<(usize, Form)>,
}

static SCHEMAS: [OnceBox<Schema>; MAX_SCHEMAS] = [const { OnceBox::new() }; MAX_SCHEMAS];
static COUNT: AtomicUsize = AtomicUsize::new(0);

impl Entry {
    fn text_form(&self) -> Option<Form> {
        match (self.kind, self.flags & ARRAY, self.length as usize) {
            _ if self.flags & (POINTER | OFFSETS) != 0 => None,
            // Our handle of a registered string is a pointer to its text.
            (REGISTERED_STRING, 0, _) | (CSTRING | CSTRING_UTF8, 0, 0) => Some(Form::Pointer),
            (CSTRING | CSTRING_UTF8, 0 | FIXED_ARRAY, length) => Some(Form::Inline(length)),
            (CSTRING | CSTRING_UTF8, ZERO_TERMINATED, 0) => Some(Form::Inline(usize::MAX)),
            _ => None,
        }
    }

    /// The entry's size and alignment. None if the size is not fixed, or is that of another schema.
    fn layout(&self) -> Option<[usize; 2]> {
        let size = match (self.kind, self.text_form()) {
            (_, Some(Form::Inline(length))) => {
                return (length != usize::MAX).then_some([length, 1]);
            }
            (_, Some(_)) => return Some([8, 8]),
            _ if self.flags & POINTER != 0 => return Some([8, 8]),
            _ if self.flags & OFFSETS != 0 => return None,
            // The `NVTX_PAYLOAD_ENTRY_TYPE_` numbers of the plain types, by their size.
            (1 | 2 | 11 | 12 | 25 | 32, _) => 1,
            (3 | 4 | 13 | 14 | 26 | 42 | 50, _) => 2,
            (5 | 6 | 15 | 16 | 19 | 24 | 27 | 43 | 68 | 69 | 71 | 73, _) => 4,
            (7..=10 | 17 | 18 | 20 | 22 | 23 | 44 | 70 | 72 | 74, _) => 8,
            _ => return None,
        };
        match self.flags & ARRAY {
            0 => Some([size, size]),
            FIXED_ARRAY => Some([size.checked_mul(self.length as usize)?, size]),
            _ => None,
        }
    }
}

/// None if no entry is the message, or if its place cannot be told for sure.
fn find_message<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    packing: usize,
) -> Option<(usize, Form)> {
    let mut end = Some(0_usize);
    for entry in entries {
        let layout = entry.layout();
        let alignment = layout.map(|[_, alignment]| alignment).or(entry.text_form().map(|_| 1));
        let offset = match entry.offset {
            0 => end
                .zip(alignment)
                .and_then(|(end, alignment)| end.checked_next_multiple_of(alignment.min(packing))),
            stated => Some(stated as usize),
        };
        if entry.flags & ROLE == EVENT_MESSAGE {
            return offset.zip(entry.text_form());
        }
        end = offset.zip(layout).and_then(|(offset, [size, _])| offset.checked_add(size));
    }
    None
}

/// Gives the schema's id.
///
/// # Safety
/// The fields in the mask are as the header asks.
pub(super) unsafe fn register(domain: &Domain, attributes: &Attributes) -> u64 {
    let (has, place) = (|field| attributes.mask & field != 0, COUNT.fetch_add(1, Relaxed));
    let id =
        if has(HAS_ID) && attributes.id != 0 { attributes.id } else { FIRST_ID + place as u64 };
    let count = if has(HAS_ENTRIES) && has(HAS_COUNT) { attributes.entry_count } else { 0 };
    // SAFETY: the schema has `count` entries.
    let entries = (0..count).map_while(|index| unsafe { attributes.entries.add(index).as_ref() });
    let packing = Some(attributes.alignment).filter(|&bytes| has(HAS_ALIGNMENT) && bytes > 0);
    let message = find_message(entries, packing.unwrap_or(8));
    // SAFETY: the caller's promise.
    let name =
        (has(HAS_NAME) && !attributes.name.is_null()).then(|| unsafe { attributes.name.name() });
    let key = (std::ptr::from_ref(domain).addr(), id);
    let schema = Schema { key, name: name.as_deref().unwrap_or(UNNAMED).into(), message };
    SCHEMAS.get(place).map(|place| place.set(Box::new(schema)));
    id
}

impl Payload {
    /// # Safety
    /// The payload has its size, and its pointers are null or live.
    unsafe fn text<'a>(&self, (offset, form): (usize, Form)) -> Option<Cow<'a, [u8]>> {
        let room = self.size.checked_sub(offset).filter(|_| !self.bytes.is_null())?;
        // SAFETY: the caller's promise; nothing is read past the size.
        unsafe {
            let start = self.bytes.add(offset);
            let pointer = || {
                (room >= 8)
                    .then(|| start.cast::<*const c_char>().read_unaligned())
                    .filter(|pointer| !pointer.is_null())
            };
            Some(match form {
                Form::Pointer => pointer()?.name(),
                Form::Inline(length) => {
                    let length =
                        (0..room.min(length)).take_while(|&at| *start.add(at) != 0).count();
                    std::slice::from_raw_parts(start, length).into()
                }
            })
        }
    }
}

/// A marker's name: the last message among its payloads, or else the first schema's name.
///
/// # Safety
/// There are `count` payloads, as their schemas describe them.
pub(super) unsafe fn message<'a>(
    domain: &Domain,
    payloads: *const Payload,
    count: usize,
) -> Cow<'a, [u8]> {
    let described = |index| {
        // SAFETY: the caller's promise.
        let payload = unsafe { payloads.add(index).as_ref() }?;
        let key = (std::ptr::from_ref(domain).addr(), payload.schema);
        let mut schemas = SCHEMAS.iter().take(COUNT.load(Relaxed)).filter_map(OnceBox::get);
        Some((payload, schemas.rfind(|schema| schema.key == key)?))
    };
    let known = || (0..if payloads.is_null() { 0 } else { count }).filter_map(described);
    // SAFETY: the caller's promise.
    let text = known().rev().find_map(|(payload, schema)| unsafe { payload.text(schema.message?) });
    text.unwrap_or_else(|| known().next().map_or(UNNAMED, |(_, schema)| &schema.name).into())
}
