//! Scopes in C++ coroutines, which cannot be on a thread's stack of ranges: other work runs while they wait.
//!
//! A scope that is not on its thread's stack is a coroutine's, and becomes a started range. Each marker
//! in C++20 also has a variable, its probe, which is in the coroutine's frame if there is one. Both gcc
//! and clang lay probes out in the order of the source, so a field's scope has the nearest probe below its own.

use super::ranges::Marker;
use super::thread::Thread;
use crate::names::{self, Entry};
use rangemark_abi::field::{Field, Text, Value};
use rangemark_format::{tally, value};
use rangemark_sys::list::List;
use rangemark_sys::lock::{Lock, RawLock};

/// Set in the token of a coroutine's scope, which is otherwise its probe plus 1.
pub(super) const TOKEN: u64 = 1 << 63;
const MAX_OPEN: usize = 1 << 20;
const MAX_FIELDS: usize = 8;

pub(super) type KeptField = (&'static Entry, Value<'static>);

/// A marker in a coroutine, from its probe until its own call.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    probe: usize,
    /// The address of its function's name.
    function: usize,
    /// False for a scope that clang has left on the stack, as no suspension is within it.
    is_started: bool,
}

#[derive(Clone, Copy)]
struct Scope {
    place: Expected,
    /// Its handle, or else its token. 0 for a scope whose level is off, which only keeps its fields from others.
    id: u64,
    fields: [Option<KeptField>; MAX_FIELDS],
}

/// The open scopes, sorted by probe.
struct Open(List<Scope>);

// SAFETY: the fields' texts are names, which never change.
unsafe impl Send for Open {}

static OPEN: Lock<Open> = Lock::interruptible(Open(List::new()));

pub(super) fn lock() -> &'static RawLock {
    &OPEN.raw
}

/// The C library keeps a thread's descriptor above its stack, and that of the main thread below.
fn is_on_stack(address: usize) -> bool {
    // SAFETY: the call has no precondition.
    let (here, descriptor) = (rangemark_sys::stack::pointer(), unsafe { libc::pthread_self() });
    address >= here && !(here..=address).contains(&(descriptor as usize))
}

impl Expected {
    /// Keeps this marker's scope open, and gives the token that ends the scope.
    #[cold]
    pub(super) fn open(self, id: u64) -> u64 {
        let Open(open) = &mut *OPEN.lock();
        if open.make_room(MAX_OPEN).is_none() {
            return id;
        }
        let index = open.partition_point(|other| other.place.probe <= self.probe);
        open.push(Scope { place: self, id, fields: [None; MAX_FIELDS] });
        open[index..].rotate_right(1);
        self.probe as u64 | TOKEN | 1
    }

    /// None outside a coroutine.
    pub(super) fn at(probe: usize, function: usize, scope: usize) -> Option<Self> {
        (!is_on_stack(probe)).then(|| Self { probe, function, is_started: !is_on_stack(scope) })
    }
}

impl Thread {
    #[cold]
    pub(super) fn begin_in_coroutine(&mut self, place: Expected, marker: &Marker<'_>) -> u64 {
        let id = if place.is_started { self.start(marker) } else { self.begin(marker) };
        place.open(id)
    }

    #[cold]
    pub(super) fn end_in_coroutine(&mut self, token: u64) {
        let take = |Open(open): &mut Open| {
            let probe = (token & !(TOKEN | 1)) as usize;
            let index = open.partition_point(|other| other.place.probe <= probe).checked_sub(1)?;
            let scope = Some(open[index]).filter(|scope| scope.place.probe == probe)?;
            open.remove(index, 1);
            Some(scope)
        };
        let scope = take(&mut OPEN.lock());
        match scope {
            Some(Scope { id: 0, .. }) => {}
            Some(scope) if scope.place.is_started => self.stop(scope.id, &scope.fields, None),
            Some(scope) => self.end(scope.id),
            None => crate::tallies::count(tally::END_WITHOUT_BEGIN),
        }
    }

    /// Gives the token of the range that is to have the field, unless a started range has kept it.
    #[cold]
    pub(super) fn field_in_coroutine(&mut self, place: Expected, field: &Field<'_>) -> Option<u64> {
        let text = match field.value.kind {
            value::TEXT => Text::new(names::text(field.value.text.bytes())?.text),
            _ => Text::NONE,
        };
        let key = names::key(field.key.bytes());
        let Open(open) = &mut *OPEN.lock();
        let below = open.partition_point(|other| other.place.probe < place.probe);
        let own = open[..below].last_mut().filter(|scope| scope.place.function == place.function);
        let Some(scope) = own else { return Some(rangemark_abi::table::INNERMOST) };
        if !scope.place.is_started || scope.id == 0 {
            return Some(scope.id).filter(|&id| id != 0);
        }
        let fits = |kept: &&mut Option<KeptField>| {
            kept.is_none_or(|(its, _)| key.is_some_and(|key| core::ptr::eq(its, key)))
        };
        match key.zip(scope.fields.iter_mut().find(fits)) {
            Some((key, kept)) => {
                *kept = Some((key, Value { kind: field.value.kind, bits: field.value.bits, text }))
            }
            None => crate::tallies::count(tally::FIELDS_DROPPED),
        }
        None
    }
}
