//! From a site that is on to a call of the [route].
//!
//! The inline functions are compiled into the marked function, and only test and call.

use super::formatted::Formatted;
use super::preserve::preserving;
use super::{Handle, Ticket, Token, function_name, join, route};
use crate::Domain;
use crate::marker::site::{Name, Site, is_plain, rarely};
use core::fmt::Arguments;
use core::mem::MaybeUninit;
use core::panic::Location;
use rangemark_abi::field::{Field, Text, value};
use rangemark_abi::site::{self, Kinds, MAX_VALUES, NameBuffer, UNNAMED};
use rangemark_abi::table::{Action, Event};

/// A site as the tables take it.
#[repr(C)]
pub(crate) struct Description {
    shared: site::Site<'static>,
    type_name: Option<fn() -> &'static str>,
}

impl Description {
    /// `keys` are C strings, one after another.
    pub(crate) const fn new(
        domain: &'static Domain,
        name: Name,
        keys: &'static str,
        location: &'static Location<'static>,
    ) -> Self {
        let mut shared = site::Site::new(domain.name.as_bytes(), b"", 0);
        (shared.file, shared.line) = (Text::new(location.file().as_bytes()), location.line());
        shared.keys = keys.as_ptr().cast();
        match name {
            Name::Written(text) | Name::Format(text) => {
                shared.name = Text::new(text.as_bytes());
                shared.flags =
                    if matches!(name, Name::Format(_)) && !is_plain(text) { UNNAMED } else { 0 };
                Self { shared, type_name: None }
            }
            Name::Function(type_name) => {
                shared.name_of = Some(name_of);
                Self { shared, type_name: Some(type_name) }
            }
        }
    }
}

extern "C" fn name_of<'a>(site: &'a site::Site<'_>, buffer: &'a mut NameBuffer) -> Text<'a> {
    // SAFETY: only a `Description` has this function, starts with its site, and is a `static`.
    let whole = unsafe {
        &*core::ptr::with_exposed_provenance::<Description>(core::ptr::from_ref(site).addr())
    };
    let name = function_name::from_type_name(whole.type_name.map_or("", |type_name| type_name()));
    buffer.iter_mut().zip(name.as_bytes()).for_each(|(place, &byte)| _ = place.write(byte));
    // SAFETY: the buffer is as large as the name's, so the whole name has been written to it.
    Text::new(unsafe { core::slice::from_raw_parts(buffer.as_ptr().cast(), name.as_bytes().len()) })
}

extern "C" fn check(site: &'static Site) -> u64 {
    (site.domain.switch.level(site.domain.variable) >= site.level).into()
}

#[inline(always)]
pub(crate) fn is_on(site: &'static Site) -> bool {
    preserving!(fn call(site: &'static Site as *const Site) -> u64 = check);
    site.domain.switch.is_plainly_on(site.level) || call(site) != 0
}

#[inline(always)]
pub(crate) fn begin(site: &'static Site) -> Token {
    extern "C" fn callee(site: &'static Site) -> u64 {
        #[inline(never)]
        extern "C" fn in_doubt(site: &'static Site) -> u64 {
            if check(site) == 0 { 0 } else { (route::first().begin)(&site.description.shared) }
        }
        match site.domain.switch.is_plainly_on(site.level) {
            true => (route::first().begin)(&site.description.shared),
            false => in_doubt(site),
        }
    }
    preserving!(fn call(site: &'static Site as *const Site) -> u64 = callee);
    Token(call(site))
}

/// A call whose fields are a few numbers. The compiler knows their types, and builds nothing but this.
struct Numbers {
    site: &'static Site,
    kinds: Kinds,
    values: [MaybeUninit<u64>; MAX_VALUES],
}

#[inline(always)]
pub(crate) fn begin_with(
    site: &'static Site,
    name: Option<Arguments<'_>>,
    fields: &[Field<'_>],
) -> Token {
    extern "C" fn callee(Numbers { site, kinds, values }: &Numbers) -> u64 {
        // SAFETY: the site has the fields' keys, and each of `kinds` has its value.
        unsafe {
            (route::first().begin_with)(&site.description.shared, *kinds, values.as_ptr().cast())
        }
    }
    preserving!(fn call(numbers: &Numbers as *const Numbers) -> u64 = callee);
    let mut numbers = Numbers { site, kinds: 0, values: [MaybeUninit::uninit(); MAX_VALUES] };
    let mut are_numbers = name.is_none() && fields.len() <= MAX_VALUES;
    for (index, (place, field)) in numbers.values.iter_mut().zip(fields).enumerate() {
        place.write(field.value.bits);
        numbers.kinds |= (field.value.kind + 1) << (4 * index);
        are_numbers &= field.value.kind <= value::BOOL;
    }
    Token(if are_numbers { call(&numbers) } else { deliver(Action::Begin, site, name, fields) })
}

#[inline(always)]
pub(crate) fn end(token: Token) {
    extern "C" fn callee(token: u64) {
        (route::first().end)(token);
    }
    preserving!(fn call(token: u64 as u64) = callee);
    if token.is_live() {
        rarely();
        call(token.0);
    }
}

#[inline(always)]
fn deliver(
    action: Action,
    site: &'static Site,
    name: Option<Arguments<'_>>,
    fields: &[Field<'_>],
) -> u64 {
    struct Call<'a>(Action, Event<'a>);
    extern "C" fn callee(Call(action, event): &Call<'_>) -> u64 {
        (route::first().deliver)(*action, event)
    }
    #[cold]
    #[inline(never)]
    fn formatted(
        action: Action,
        site: &'static Site,
        name: Arguments<'_>,
        fields: &[Field<'_>],
    ) -> u64 {
        let mut text = Formatted::new();
        // Only a `Display` can fail, and then the text so far is all there is.
        let _ = core::fmt::write(&mut text, name);
        callee(&Call(
            action,
            Event::new(&site.description.shared, Text::new(text.as_bytes()), fields),
        ))
    }
    preserving!(fn call(call: &Call<'_> as *const Call<'_>) -> u64 = callee);
    match name {
        None => call(&Call(action, Event::new(&site.description.shared, Text::NONE, fields))),
        Some(name) => formatted(action, site, name, fields),
    }
}

#[inline(always)]
pub(crate) fn start(
    site: &'static Site,
    name: Option<Arguments<'_>>,
    fields: &[Field<'_>],
) -> Handle {
    Handle(deliver(Action::Start, site, name, fields))
}

#[inline(always)]
pub(crate) fn mark(site: &'static Site, name: Option<Arguments<'_>>, fields: &[Field<'_>]) {
    deliver(Action::Mark, site, name, fields);
}

#[inline(always)]
pub(crate) fn launch(site: &'static Site, name: Option<Arguments<'_>>) -> Ticket {
    Ticket(deliver(Action::Launch, site, name, &[]))
}

/// For a domain that is known only at run time, and is on.
#[cold]
pub(crate) fn launch_in(domain: &str, name: &str) -> Ticket {
    let site = site::Site::new(domain.as_bytes(), b"", UNNAMED);
    let event = Event::new(&site, Text::new(name.as_bytes()), &[]);
    Ticket((route::first().deliver)(Action::Launch, &event))
}

pub(crate) fn flush() {
    join::published().inspect(|table| (table.flush)());
}
