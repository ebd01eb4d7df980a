//! The table's functions for a range's begin, fields and end. Each tries a fast path first.

use super::coroutines::{self, Expected};
use super::fast_path::{Numbers, Rest, Route, by_route, likely};
use super::ranges::dropped;
use super::sites;
use super::stack::{MUTED, OpenFrame};
use super::thread::{self, Thread};
use crate::names::Entry;
use crate::shapes::{self, Shape};
use core::ffi::c_char;
use core::sync::atomic::Ordering::Release;
use rangemark_abi::field::{Field, Text};
use rangemark_abi::site::{Kinds, MAX_VALUES, Site};
use rangemark_abi::table::{Action, Event, INNERMOST};

/// Gives the token from `fast`, after doing the work that `fast` has left; or else the token from `in_full`.
#[inline(always)]
pub(super) fn try_fast(
    fast: impl FnOnce(&mut Thread) -> Option<(u64, Rest)>,
    in_full: impl FnOnce() -> u64,
) -> u64 {
    #[cold]
    #[inline(never)]
    extern "C" fn finish(token: u64, rest: Rest) -> u64 {
        thread::with(|thread| thread.finish(rest));
        token
    }
    match thread::with_ready(fast) {
        Some((token, Rest::Nothing)) => token,
        Some((token, rest)) => finish(token, rest),
        None => in_full(),
    }
}

#[inline(never)]
pub(super) extern "C" fn deliver(action: Action, event: &Event<'_>) -> u64 {
    thread::with(
        #[inline(always)]
        |thread| {
            let Some(marker) = thread.marker(event) else { return dropped() };
            match (action, thread.take_expected()) {
                (Action::Begin, Some(place)) => thread.begin_in_coroutine(place, &marker),
                (Action::Begin | Action::Push, _) => {
                    let token = thread.begin(&marker);
                    (action == Action::Push).then(|| thread.stack.keep(token));
                    token
                }
                (Action::Start, _) => thread.start(&marker),
                (Action::Launch, _) => thread.launch_own(&marker),
                (Action::Mark, _) => (thread.mark(&marker), 0).1,
            }
        },
    )
}

#[inline(never)]
extern "C" fn begin_on<const ROUTE: u8>(site: &Site<'_>, is_kept: bool) -> u64 {
    #[inline(never)]
    extern "C" fn in_full(site: &Site<'_>, is_kept: bool) -> u64 {
        let action = if is_kept { Action::Push } else { Action::Begin };
        deliver(action, &Event::new(site, Text::NONE, &[]))
    }
    try_fast(
        #[inline(always)]
        |thread| thread.fast_begin::<0>(ROUTE, sites::known(site)?, None, is_kept),
        || in_full(site, is_kept),
    )
}

pub(super) extern "C" fn begin(site: &Site<'_>) -> u64 {
    begin_kept_if(site, false)
}

/// A token that is kept is for [`pop`].
#[inline(always)]
pub(super) fn begin_kept_if(site: &Site<'_>, is_kept: bool) -> u64 {
    by_route!(begin_on)(site, is_kept)
}

pub(super) unsafe extern "C" fn begin_with(
    site: &Site<'_>,
    kinds: Kinds,
    values: *const u64,
) -> u64 {
    #[inline(never)]
    unsafe extern "C" fn in_full(site: &Site<'_>, kinds: Kinds, values: *const u64) -> u64 {
        if kinds == 0 {
            return begin(site);
        }
        // SAFETY: the table's contract.
        let (fields, count) = unsafe { site.fields(kinds, values) };
        if sites::shape(site).is_none_or(|shape| shape.kinds != kinds) {
            let shape = thread::with(|thread| {
                let entry = thread.entry(site)?;
                thread.unmetered(|_| shapes::of(entry, kinds, &fields[..count]))
            });
            shape.inspect(|&it| {
                site.shape.store(core::ptr::from_ref(it).cast_mut().cast(), Release)
            });
        }
        deliver(Action::Begin, &Event::new(site, Text::NONE, &fields[..count]))
    }
    /// With a count that it knows, the compiler leaves no loop.
    #[inline(never)]
    unsafe extern "C" fn on<const ROUTE: u8, const COUNT: usize>(
        site: &Site<'_>,
        shape: &'static Shape,
        values: *const u64,
    ) -> u64 {
        // SAFETY: the table's contract, and the shape has the kinds that the values have.
        unsafe {
            let numbers = Numbers { shape, values: &*values.cast::<[u64; COUNT]>() };
            try_fast(
                #[inline(always)]
                |thread| thread.fast_begin(ROUTE, shape.site, Some(numbers), false),
                || in_full(site, shape.kinds, values),
            )
        }
    }
    /// roctx takes no fields.
    unsafe extern "C" fn on_roctx(
        site: &Site<'_>,
        shape: &'static Shape,
        values: *const u64,
    ) -> u64 {
        try_fast(
            |thread| thread.fast_begin::<0>(Route::Roctx as u8, shape.site, None, false),
            // SAFETY: the table's contract.
            || unsafe { in_full(site, shape.kinds, values) },
        )
    }
    type On = unsafe extern "C" fn(&Site<'_>, &'static Shape, *const u64) -> u64;
    /// Indexed by the count of values modulo `MAX_VALUES`.
    const fn counts<const ROUTE: u8>() -> [On; MAX_VALUES] {
        [on::<ROUTE, 4>, on::<ROUTE, 1>, on::<ROUTE, 2>, on::<ROUTE, 3>]
    }
    static ROUTES: [[On; MAX_VALUES]; 4] =
        [counts::<0>(), counts::<1>(), counts::<2>(), [on_roctx; MAX_VALUES]];
    // SAFETY: the table's contract.
    unsafe {
        match sites::shape(site).filter(|shape| shape.kinds == kinds) {
            Some(shape) => {
                ROUTES[likely()][usize::from(shape.count) % MAX_VALUES](site, shape, values)
            }
            None => in_full(site, kinds, values),
        }
    }
}

pub(super) extern "C" fn end(token: u64) {
    end_by_route(token);
}

/// Gives 0, so that a caller which must give a number can jump here.
#[inline(always)]
pub(super) fn end_by_route(token: u64) -> u64 {
    #[inline(never)]
    extern "C" fn on<const ROUTE: u8>(token: u64) -> u64 {
        try_fast(
            #[inline(always)]
            |thread| Some((0, thread.fast_end(ROUTE, |frame| frame.token == token)?)),
            || end_in_full(token),
        )
    }
    by_route!(on)(token)
}

#[inline(never)]
extern "C" fn end_in_full(token: u64) -> u64 {
    if token & coroutines::TOKEN != 0 {
        thread::with(|thread| thread.end_in_coroutine(token));
    } else if token & MUTED != 0 {
        thread::with_any(|thread| thread.stack.unmute(token));
    } else if token != 0 {
        thread::with(
            #[inline(always)]
            |thread| thread.end(token),
        );
    }
    0
}

pub(super) fn mute() -> u64 {
    thread::with_any(|thread| {
        thread.take_expected().map(|place| place.open(0)).or_else(|| thread.stack.mute())
    })
    .unwrap_or(0)
}

pub(super) fn expect_scope(probe: usize, function: *const c_char, scope: usize) {
    if let Some(place) = Expected::at(probe, function.addr(), scope) {
        thread::with(|thread| thread.expect(place));
    }
}

pub(super) extern "C" fn pop(site: &Site<'_>) {
    #[inline(never)]
    extern "C" fn in_full(site: &Entry) -> u64 {
        // No range has this token, so ending it is counted.
        const STRAY: u64 = 4;
        end_in_full(thread::with_any(|thread| thread.stack.kept_token(site)).unwrap_or(STRAY))
    }
    #[inline(never)]
    extern "C" fn on<const ROUTE: u8>(site: &Entry) -> u64 {
        try_fast(
            #[inline(always)]
            |thread| Some((0, thread.fast_end(ROUTE, |frame| frame.is_kept_in(site))?)),
            || in_full(site),
        )
    }
    let entry = sites::known(site).or_else(|| thread::with(|thread| thread.entry(site)));
    entry.map(|site| by_route!(on)(site));
}

pub(super) extern "C" fn field(token: u64, field: &Field<'_>) {
    #[inline(never)]
    extern "C" fn in_full(token: u64, field: &Field<'_>) -> u64 {
        thread::with(|thread| {
            let token = match thread.take_expected() {
                Some(place) => thread.field_in_coroutine(place, field),
                None => Some(token),
            };
            token.inspect(|&token| thread.late_field(token, field));
        });
        0
    }
    #[inline(never)]
    extern "C" fn on<const ROUTE: u8>(token: u64, field: &Field<'_>) -> u64 {
        let is_it = |frame: &OpenFrame| match token {
            INNERMOST => frame.site.is_some() && frame.muted == 0,
            _ => frame.token == token,
        };
        try_fast(
            #[inline(always)]
            |thread| Some((0, thread.fast_field(ROUTE, is_it, field)?)),
            || in_full(token, field),
        )
    }
    by_route!(on)(token, field);
}
