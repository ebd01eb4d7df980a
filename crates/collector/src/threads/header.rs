//! The collector's side of `rangemark.h`: from a marker's arguments to its site, and on to the table's functions.
//!
//! A C marker cannot have a `static` site, which C99 forbids in an inline function. So its site is found by
//! the address of its name, in memory that the library lends and that goes with the library.

use super::{edges, entry_points, ranges};
use core::cell::UnsafeCell;
use core::ffi::c_char;
use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering::*};
use rangemark_abi::field::{Field, Text, Value};
use rangemark_abi::header::{Calls, Domain, SITE_WORDS, form};
use rangemark_abi::site::{Kinds, NameBuffer, Site, UNNAMED};
use rangemark_abi::table::{Action, Event, INNERMOST};
use rangemark_sys::boundary::bytes;

pub(super) const CALLS: Calls = Calls { begin, end, field, any };

const PROBES: usize = 16;
const FIRST_PLACES: usize = SITE_WORDS * size_of::<u64>() / size_of::<Place>() - PROBES;
const _: () = assert!(FIRST_PLACES.is_power_of_two());

/// All-zero is a free place.
#[repr(C)]
struct Place {
    site: UnsafeCell<MaybeUninit<Site<'static>>>,
    /// Whoever sets `domain` writes the site.
    domain: AtomicPtr<Domain>,
    /// The address of the name, or for an unnamed site that of the domain. Set once the site has been written.
    address: AtomicPtr<c_char>,
}

impl Place {
    /// The place's site, if the site has this name, domain and file. `address` is not null.
    #[inline(always)]
    fn site(
        &self,
        domain: &Domain,
        address: *const c_char,
        file: *const c_char,
    ) -> Option<&Site<'_>> {
        (ptr::eq(self.address.load(Acquire), address) && ptr::eq(self.domain.load(Relaxed), domain))
            // SAFETY: the address says that the site has been written, and a site is never written again.
            .then(|| unsafe { (*self.site.get()).assume_init_ref() })
            .filter(|site| site.file.bytes().as_ptr() == file.cast())
    }
}

/// # Safety
/// The domain has found this collector, and so has its sites.
#[inline(always)]
unsafe fn places(domain: &Domain, address: *const c_char, line: u32) -> &[Place; PROBES] {
    let hash = (address.addr() + line as usize).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let first = hash >> (usize::BITS - FIRST_PLACES.ilog2());
    // SAFETY: the caller's promise, and the words have room for `PROBES` places from any `first` on.
    unsafe { &*domain.sites.load(Relaxed).cast::<Place>().add(first).cast() }
}

extern "C" fn method<'a>(site: &'a Site<'_>, buffer: &'a mut NameBuffer) -> Text<'a> {
    // SAFETY: only `with_site` gives a site this function. It starts a place whose domain is set, and
    // has the signature as its name and the function's name as its keys.
    unsafe {
        let place = &*ptr::with_exposed_provenance::<Place>(ptr::from_ref(site).addr());
        let method = (*place.domain.load(Relaxed)).method;
        Text::new(bytes(method(site.name.bytes().as_ptr().cast(), site.keys, buffer)))
    }
}

/// Gives `work` the marker's site, which is on the stack if the places around its own are taken.
///
/// # Safety
/// The arguments are a [`Call`](rangemark_abi::header::Call)'s.
#[inline(always)]
unsafe fn with_site<R>(
    domain: &Domain,
    [name, file]: [*const c_char; 2],
    (form, values, line): (u32, *const u64, u32),
    work: impl FnOnce(&Site<'_>) -> R,
) -> R {
    let is_named = form & form::LITERAL != 0 && !name.is_null();
    let address = if is_named { name } else { ptr::from_ref(domain).cast() };
    // SAFETY: the caller's promise. The texts of a site last as long as the library, as the library's places do.
    unsafe {
        let style = (form & form::STYLED != 0).then(|| *values).filter(|&style| style != 0);
        let style = [0, 32].map(|shift| (style.unwrap_or(domain.style) >> shift) as u32);
        let owner = ptr::from_ref(domain).cast_mut();
        let spare;
        let place = 'found: {
            for place in places(domain, address, line) {
                match place.site(domain, address, file) {
                    Some(site) if site.line == line && site.style == style => return work(site),
                    _ if !place.domain.load(Relaxed).is_null() => {}
                    _ if place
                        .domain
                        .compare_exchange(ptr::null_mut(), owner, Relaxed, Relaxed)
                        .is_ok() =>
                    {
                        break 'found place;
                    }
                    _ => {}
                }
            }
            let site = UnsafeCell::new(MaybeUninit::uninit());
            spare = Place { site, domain: owner.into(), address: AtomicPtr::default() };
            &spare
        };
        let (name, flags) = if is_named { (bytes(name), 0) } else { (&b""[..], UNNAMED) };
        let mut site = Site::new(domain.state.name.bytes(), name, flags);
        (site.file, site.line, site.style) = (Text::new(bytes(file)), line, style);
        site.keys = file.add(site.file.bytes().len() + 1);
        if form & form::SIGNATURE != 0 {
            ptr::from_ref(place).expose_provenance();
            site.keys = ptr::with_exposed_provenance(*values as usize);
            site.name_of = Some(method);
        }
        (*place.site.get()).write(site);
        place.address.store(address.cast_mut(), Release);
        work((*place.site.get()).assume_init_ref())
    }
}

/// The fast path is for a literal whose site has the first place that it could have.
unsafe extern "C" fn begin(
    domain: &Domain,
    name: *const c_char,
    file: *const c_char,
    form: u32,
    values: *const u64,
    line: u32,
) -> u64 {
    // SAFETY: the table's contract.
    unsafe {
        let is_plain = form & form::STYLED == 0 && !name.is_null();
        match is_plain.then(|| places(domain, name, line)[0].site(domain, name, file)).flatten() {
            Some(site) if form >> 16 != 0 => edges::begin_with(site, form >> 16, values),
            Some(site) => edges::begin_kept_if(site, form & form::ACTION == form::PUSH),
            None => any(domain, name, file, form, values, line),
        }
    }
}

unsafe extern "C" fn end(
    domain: &Domain,
    token: *const c_char,
    file: *const c_char,
    form: u32,
    values: *const u64,
    line: u32,
) -> u64 {
    match token.addr() & 1 {
        // SAFETY: the arguments are passed on as they came.
        0 => unsafe { (domain.end_direct)(domain, token, file, form, values, line) },
        _ => edges::end_by_route(token.addr() as u64),
    }
}

unsafe extern "C" fn field(
    _: &Domain,
    key: *const c_char,
    bits: *const c_char,
    form: u32,
    _: *const u64,
    length: u32,
) -> u64 {
    // SAFETY: the key has that length or is a C string, and so is a value that is a text.
    let (key, value) = unsafe {
        let key = match length {
            0 => bytes(key),
            _ => core::slice::from_raw_parts(key.cast(), length as usize),
        };
        (Text::new(key), Value::from_c((form >> 16 & 15) - 1, bits.expose_provenance() as u64))
    };
    edges::field(INNERMOST, &Field { key, value });
    0
}

#[inline(never)]
unsafe extern "C" fn any(
    domain: &Domain,
    name: *const c_char,
    file: *const c_char,
    form: u32,
    values: *const u64,
    line: u32,
) -> u64 {
    // SAFETY: the table's contract, by which each action has the arguments that `form` describes.
    unsafe {
        let marker = |action| {
            with_site(domain, [name, file], (form, values, line), |site| {
                deliver(action, site, name, (form >> 16, values))
            })
        };
        match form & form::ACTION {
            form::BEGIN => return marker(Action::Begin),
            form::PUSH => return marker(Action::Push),
            form::START => return marker(Action::Start),
            form::MARK => return marker(Action::Mark),
            form::LAUNCH => return marker(Action::Launch),
            form::END => return end(domain, name, file, form, values, line),
            form::FIELD => return field(domain, name, file, form, values, line),
            form::PATH => return entry_points::path().expose_provenance() as u64,
            form::ENTER => return entry_points::enter(name.cast()),
            form::MUTE => return edges::mute(),
            form::POP => with_site(domain, [ptr::null(), c"".as_ptr()], (0, values, 0), |site| {
                edges::pop(site)
            }),
            form::STOP => entry_points::stop(name.addr() as u64),
            form::FINISH => {
                let device = if name.is_null() { b"" } else { bytes(name) };
                entry_points::finish(*values, Some(&*values.add(1).cast()), Text::new(device));
            }
            form::EXPECT => edges::expect_scope(*values as usize, name, *values.add(1) as usize),
            _ => return ranges::dropped(),
        }
    }
    0
}

/// # Safety
/// `name` is null or a C string, and the values are as [`Site::fields`] takes them.
#[inline(always)]
unsafe fn deliver(
    action: Action,
    site: &Site<'_>,
    name: *const c_char,
    (kinds, values): (Kinds, *const u64),
) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match (site.flags, kinds) {
            (0, 0) if matches!(action, Action::Begin | Action::Push) => {
                edges::begin_kept_if(site, action == Action::Push)
            }
            (0, 1..) => edges::begin_with(site, kinds, values),
            (flags, _) => {
                let name = if flags == 0 { Text::NONE } else { Text::new(bytes(name)) };
                let fields = (kinds != 0).then(|| site.fields(kinds, values));
                let fields = fields.as_ref().map_or(&[][..], |(fields, count)| &fields[..*count]);
                edges::deliver(action, &Event::new(site, name, fields))
            }
        }
    }
}
