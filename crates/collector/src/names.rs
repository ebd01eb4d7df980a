//! Every domain, site, field key and path, each kept once and never freed.
//!
//! Looking an entry up takes no lock. A new entry is in the recording before any other thread can find it.

use crate::tallies;
use core::ffi::CStr;
use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, Ordering::*};
use once_cell::race::OnceRef;
use rangemark_abi::table::MAX_NAME;
use rangemark_format::{self as format, name, tally};
use rangemark_sink::{Label, c_parts};
use rangemark_sys::lock::{Lock, RawLock};
use rangemark_sys::memory::Arena;
use rangemark_sys::text::StackText;

/// The memory that names made at run time and paths may take: about 600,000 short ones.
const RUN_TIME_BUDGET: usize = 80 << 20;
/// Literal names may still be added past `RUN_TIME_BUDGET`.
const BUDGET: usize = RUN_TIME_BUDGET + (16 << 20);
/// Sources are kept only for the first sites, and leave the room to names.
const SOURCE_BUDGET: usize = 4 << 20;
/// Distinct keys of fields, besides `flops` and `bytes`.
const MAX_KEYS: usize = 4096;
/// Stands for the names past the budget.
const OTHER_NAMES: &[u8] = b"(other names)";

pub(crate) struct Entry {
    /// `id` as the recorder writes it.
    pub(crate) id_varint: (u64, usize),
    pub(crate) id: u64,
    pub(crate) kind: u64,
    /// A site's domain, a path's parent, or the runtime of a kind of work.
    pub(crate) parent: Option<&'static Entry>,
    /// A path's innermost site. [`ROOT`] here tells a foreign domain from our own domain of the same name.
    site: Option<&'static Entry>,
    /// How many sites a path has.
    depth: usize,
    /// Of a domain or a site: its markers come from a vendor's API.
    pub(crate) is_foreign: bool,
    pub(crate) text: &'static [u8],
    /// The text as the sinks take it.
    pub(crate) label: Label,
    /// Of a site: the line of the source that was given last, plus 1.
    located_line: AtomicU32,
    /// Of a site: the first of its shapes.
    pub(crate) shapes: AtomicPtr<()>,
    same_bucket: Option<&'static Entry>,
    next_defined: Link,
}

struct Link(AtomicPtr<Entry>);

impl Link {
    const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline]
    fn get(&self) -> Option<&'static Entry> {
        // SAFETY: `set` stores only entries that are never freed.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    fn set(&self, entry: &'static Entry) {
        self.0.store(ptr::from_ref(entry).cast_mut(), Release);
    }
}

/// The empty path, and the head of the list of all entries.
pub(crate) static ROOT: Entry = Entry::blank();

impl Entry {
    const fn blank() -> Self {
        Self {
            id_varint: format::encode_varint(0),
            id: 0,
            kind: name::PATH,
            parent: None,
            site: None,
            depth: 0,
            is_foreign: false,
            text: &[],
            label: Label::new(c"", None),
            located_line: AtomicU32::new(0),
            shapes: AtomicPtr::new(ptr::null_mut()),
            same_bucket: None,
            next_defined: Link::new(),
        }
    }

    /// A site's domain, or the domain itself.
    #[inline]
    pub(crate) fn domain(&self) -> &Self {
        self.parent.unwrap_or(self)
    }

    #[inline]
    pub(crate) fn parent_id(&self) -> u64 {
        self.parent.map_or(0, |parent| parent.id)
    }

    #[inline]
    pub(crate) fn site_id(&self) -> u64 {
        self.site.map_or(0, |site| site.id)
    }

    /// None for a foreign marker, which has reached its vendor already.
    #[inline(always)]
    pub(crate) fn label_for_sinks(&self) -> Option<&Label> {
        (!self.is_foreign).then_some(&self.label)
    }

    /// Records where a marker of this name stands. A name may have several markers.
    #[inline(always)]
    pub(crate) fn locate(&'static self, (file, line): (&[u8], u32), is_new_site: bool) {
        #[cold]
        fn define(site: &'static Entry, file: &[u8], line: u32) {
            site.located_line.store(line.wrapping_add(1), Relaxed);
            let mut text = StackText::<512>::format(format_args!("{line} "));
            // Of a long path, the end says the most.
            text.push(&file[file.len().saturating_sub(500)..]);
            named(name::SOURCE, Some(site), text.as_bytes(), SOURCE_BUDGET);
        }
        if is_new_site || self.located_line.load(Relaxed) != line.wrapping_add(1) {
            define(self, file, line);
        }
    }

    /// The entry whose id is one higher.
    pub(crate) fn next_defined(&self) -> Option<&'static Self> {
        self.next_defined.get()
    }
}

struct Key<'a> {
    kind: u64,
    parent: Option<&'static Entry>,
    site: Option<&'static Entry>,
    text: &'a [u8],
}

const BUCKET_BITS: u32 = 16;
static BUCKETS: [Link; 1 << BUCKET_BITS] = [const { Link::new() }; 1 << BUCKET_BITS];

struct Writer {
    arena: Arena,
    keys: usize,
    last: &'static Entry,
}

static WRITER: Lock<Writer> = Lock::new(Writer { arena: Arena::new(), keys: 0, last: &ROOT });

/// What the entries take. It changes only under the lock.
static BYTES: AtomicUsize = AtomicUsize::new(0);

static LISTENER: OnceRef<'static, fn()> = OnceRef::new();

/// Has `listener` called after each new entry, before any other thread can find the entry.
pub(crate) fn listen(listener: &'static fn()) {
    let _ = LISTENER.set(listener);
}

pub(crate) fn lock() -> &'static RawLock {
    &WRITER.raw
}

/// The last eight bytes, or all of a shorter text, read without a loop.
#[inline(always)]
pub(crate) fn last_word(text: &[u8]) -> u64 {
    match (text.last_chunk::<8>(), text.first_chunk::<4>().zip(text.last_chunk::<4>()), text) {
        (Some(word), ..) => u64::from_le_bytes(*word),
        (_, Some((first, last)), _) => {
            u64::from(u32::from_le_bytes(*first)) << 32 | u64::from(u32::from_le_bytes(*last))
        }
        (.., [first, .., last]) => u64::from_le_bytes([*first, text[1], *last, 0, 0, 0, 0, 0]),
        _ => text.first().map_or(0, |&only| only.into()),
    }
}

/// Equality without a call of `memcmp`, which takes longer than the rest of a look-up.
#[inline(always)]
pub(crate) fn is_same_text(a: &[u8], b: &[u8]) -> bool {
    let mut words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    a.len() == b.len() && last_word(a) == last_word(b) && words.all(|(a, b)| a == b)
}

impl Key<'_> {
    #[inline(always)]
    fn bucket(&self) -> &'static Link {
        let mix =
            |hash: u64, word: u64| (hash ^ hash >> 29 ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let id = |entry: Option<&Entry>| entry.map_or(0, |entry| entry.id);
        let seed = mix(0, id(self.parent) << 32 ^ id(self.site) << 2 ^ self.kind);
        let words = self.text.as_chunks::<8>().0.iter().map(|word| u64::from_le_bytes(*word));
        let hash = mix(words.fold(seed, mix), last_word(self.text));
        &BUCKETS[(hash >> (u64::BITS - BUCKET_BITS)) as usize]
    }

    #[inline(always)]
    fn find(&self, bucket: &Link) -> Option<&'static Entry> {
        let same =
            |a: Option<&Entry>, b: Option<&Entry>| a.map(ptr::from_ref) == b.map(ptr::from_ref);
        let mut entry = bucket.get()?;
        while !(entry.kind == self.kind
            && same(entry.parent, self.parent)
            && same(entry.site, self.site)
            && is_same_text(entry.text, self.text))
        {
            entry = entry.same_bucket?;
        }
        Some(entry)
    }

    #[inline(always)]
    fn intern(&self, budget: usize) -> Option<&'static Entry> {
        let bucket = self.bucket();
        self.find(bucket).or_else(|| self.insert(bucket, budget))
    }

    #[cold]
    fn insert(&self, bucket: &Link, budget: usize) -> Option<&'static Entry> {
        // The text is followed by its C form only where that differs.
        let c_length: usize = c_parts(self.text).map(<[u8]>::len).sum();
        let c_start = if c_length == self.text.len() { 0 } else { self.text.len() };
        let size = size_of::<Entry>() + c_start + c_length + 1;
        let is_too_large = || BYTES.load(Relaxed) + size > budget;
        if is_too_large() {
            return self.find(bucket);
        }
        let mut writer = WRITER.lock();
        if let Some(entry) = self.find(bucket) {
            return Some(entry);
        }
        let is_counted = self.kind == name::KEY && !matches!(self.text, b"flops" | b"bytes");
        if is_too_large() || (is_counted && writer.keys == MAX_KEYS) {
            return None;
        }
        BYTES.fetch_add(size, Relaxed);
        writer.keys += usize::from(is_counted);
        let bytes = writer.arena.array(c_start + c_length + 1, 0u8)?;
        let source = self.text[..c_start].iter().chain(c_parts(self.text).flatten());
        bytes.iter_mut().zip(source).for_each(|(place, &byte)| *place = byte);

        let id = writer.last.id + 1;
        let entry = writer.arena.keep(Entry {
            id_varint: format::encode_varint(id),
            id,
            kind: self.kind,
            parent: self.parent,
            site: self.site,
            depth: self.parent.map_or(0, |parent| parent.depth + 1),
            is_foreign: self.parent.map_or(self.site.is_some(), |parent| parent.is_foreign),
            text: &bytes[..self.text.len()],
            label: Label::new(
                CStr::from_bytes_until_nul(&bytes[c_start..]).ok()?,
                self.parent.map(|parent| &parent.label),
            ),
            same_bucket: bucket.get(),
            ..Entry::blank()
        })?;
        writer.last.next_defined.set(entry);
        writer.last = entry;
        LISTENER.get().inspect(|listener| listener());
        bucket.set(entry);
        Some(entry)
    }
}

#[inline(always)]
fn named(
    kind: u64,
    parent: Option<&'static Entry>,
    text: &[u8],
    budget: usize,
) -> Option<&'static Entry> {
    Key { kind, parent, site: None, text: tallies::truncated(text, MAX_NAME) }.intern(budget)
}

/// Keeps something that belongs to a name, within the names' budget.
pub(crate) fn keep<T>(value: T) -> Option<&'static T> {
    let mut writer = WRITER.lock();
    (BYTES.fetch_add(size_of::<T>(), Relaxed) < BUDGET)
        .then(|| Some(&*writer.arena.keep(value)?))?
}

pub(crate) fn domain(text: &[u8]) -> Option<&'static Entry> {
    named(name::DOMAIN, None, text, BUDGET)
}

pub(crate) fn foreign_domain(text: &[u8]) -> Option<&'static Entry> {
    let text = tallies::truncated(text, MAX_NAME);
    Key { kind: name::DOMAIN, parent: None, site: Some(&ROOT), text }.intern(BUDGET)
}

#[inline(always)]
pub(crate) fn key(text: &[u8]) -> Option<&'static Entry> {
    named(name::KEY, None, text, BUDGET)
}

pub(crate) fn text(text: &[u8]) -> Option<&'static Entry> {
    named(name::TEXT, None, text, RUN_TIME_BUDGET).or_else(|| {
        tallies::count(tally::MERGED_NAMES);
        named(name::TEXT, None, OTHER_NAMES, BUDGET)
    })
}

pub(crate) fn runtime(text: &[u8]) -> Option<&'static Entry> {
    named(name::RUNTIME, None, text, BUDGET)
}

pub(crate) fn work_kind(runtime: &'static Entry, text: &[u8]) -> Option<&'static Entry> {
    named(name::WORK_KIND, Some(runtime), text, BUDGET)
}

pub(crate) fn literal(domain: &'static Entry, text: &[u8]) -> Option<&'static Entry> {
    named(name::SITE, Some(domain), text, BUDGET)
}

/// The site for a name made at run time. Past the budget, new names share one site per domain.
#[inline]
pub(crate) fn made_at_run_time(domain: &'static Entry, text: &[u8]) -> Option<&'static Entry> {
    named(name::SITE, Some(domain), text, RUN_TIME_BUDGET).or_else(|| {
        tallies::count(tally::MERGED_NAMES);
        literal(domain, OTHER_NAMES)
    })
}

pub(crate) fn path(parent: &'static Entry, site: &'static Entry) -> Option<&'static Entry> {
    if parent.depth >= format::MAX_DEPTH {
        return None;
    }
    let path = |site, budget| {
        Key { kind: name::PATH, parent: Some(parent), site: Some(site), text: &[] }.intern(budget)
    };
    path(site, RUN_TIME_BUDGET).or_else(|| {
        tallies::count(tally::MERGED_NAMES);
        path(literal(site.domain(), OTHER_NAMES)?, BUDGET)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_that_differ_in_any_one_byte_are_told_apart() {
        for length in 0..=25 {
            let text = vec![b'a'; length];
            assert!(
                is_same_text(&text, &text.clone())
                    && !is_same_text(&text, &[&text[..], b"a"].concat())
            );
            for index in 0..length {
                let mut other = text.clone();
                other[index] = b'b';
                assert!(!is_same_text(&text, &other), "{length} {index}");
            }
        }
    }
}
