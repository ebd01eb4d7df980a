//! The table's functions for a range's begin, fields and end. Each tries a fast path first.

use super::entry_points::{entry, marker};
use super::fast_path::{Rest, by_route};
use super::ranges::Marker;
use super::stack::OpenFrame;
use super::thread::{self, Thread};
use crate::names::Entry;
use rangemark_abi::field::Field;
use rangemark_abi::table::{Event, INNERMOST, Name};

/// Gives the token of `fast`, once what that has left is done; or else that of `in_full`.
#[inline(always)]
fn try_fast(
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
extern "C" fn begin_on<const ROUTE: u8>(site: &'static Entry, is_kept: bool) -> u64 {
    #[inline(never)]
    extern "C" fn in_full(site: &'static Entry, is_kept: bool) -> u64 {
        let token = thread::with(
            #[inline(always)]
            |thread| thread.begin(&Marker::plain(site)),
        );
        if is_kept {
            keep(token);
        }
        token
    }
    try_fast(
        #[inline(always)]
        |thread| thread.fast_begin(ROUTE, site, &[], is_kept),
        || in_full(site, is_kept),
    )
}

pub(super) unsafe extern "C" fn begin(site: Name) -> u64 {
    // SAFETY: the table's contract.
    unsafe { entry(site) }.map_or(0, |site| by_route!(begin_on(site, false)))
}

pub(super) unsafe extern "C" fn push(site: Name) -> u64 {
    // SAFETY: the table's contract.
    unsafe { entry(site) }.map_or(0, |site| by_route!(begin_on(site, true)))
}

pub(super) unsafe extern "C" fn begin_with(event: *const Event<'_>) -> u64 {
    #[inline(never)]
    unsafe extern "C" fn in_full(event: *const Event<'_>) -> u64 {
        // SAFETY: the table's contract.
        let Some(marker) = (unsafe { marker(event) }) else { return 0 };
        thread::with(
            #[inline(always)]
            |thread| thread.begin(&marker),
        )
    }
    /// With a count of fields that it knows, the compiler leaves no loop.
    #[inline(never)]
    unsafe extern "C" fn on<const ROUTE: u8, const COUNT: usize>(
        event: *const Event<'_>,
        site: &'static Entry,
    ) -> u64 {
        // SAFETY: the table's contract, and the caller has checked the count.
        unsafe {
            let fields = &*(*event).fields.cast::<[Field<'_>; COUNT]>();
            try_fast(
                #[inline(always)]
                |thread| thread.fast_begin(ROUTE, site, fields, false),
                || in_full(event),
            )
        }
    }
    #[inline(always)]
    unsafe fn by_count<const ROUTE: u8>(event: *const Event<'_>, site: &'static Entry) -> u64 {
        // SAFETY: the table's contract.
        unsafe {
            match (*event).field_count {
                _ if ROUTE == super::fast_path::Route::Roctx as u8 => in_full(event),
                2 => on::<ROUTE, 2>(event, site),
                1 => on::<ROUTE, 1>(event, site),
                3 => on::<ROUTE, 3>(event, site),
                4 => on::<ROUTE, 4>(event, site),
                _ => in_full(event),
            }
        }
    }
    // SAFETY: the table's contract. An older event is shorter, so no reference to it is made.
    unsafe {
        let has_source =
            || (*event).size >= size_of::<Event<'_>>() && (*event).file.get().is_some();
        let is_plain = (*event).name.get().is_none() && !(*event).fields.is_null();
        match entry((*event).site).filter(|site| is_plain && (site.is_located() || !has_source())) {
            Some(site) => by_route!(by_count(event, site)),
            None => in_full(event),
        }
    }
}

pub(super) extern "C" fn end(token: u64) {
    #[inline(never)]
    extern "C" fn on<const ROUTE: u8>(token: u64) -> u64 {
        try_fast(
            #[inline(always)]
            |thread| Some((0, thread.fast_end(ROUTE, |frame| frame.token == token)?)),
            || end_in_full(token),
        )
    }
    by_route!(on(token));
}

#[inline(never)]
extern "C" fn end_in_full(token: u64) -> u64 {
    if token != 0 {
        thread::with(
            #[inline(always)]
            |thread| thread.end(token),
        );
    }
    0
}

pub(super) extern "C" fn keep(token: u64) {
    thread::with_any(|thread| thread.stack.keep(token));
}

pub(super) unsafe extern "C" fn pop(site: Name) {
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
    // SAFETY: the table's contract.
    unsafe { entry(site) }.map(|site| by_route!(on(site)));
}

pub(super) extern "C" fn field(token: u64, field: &Field<'_>) {
    #[inline(never)]
    extern "C" fn in_full(token: u64, field: &Field<'_>) -> u64 {
        thread::with(|thread| thread.late_field(token, field));
        0
    }
    #[inline(never)]
    extern "C" fn on<const ROUTE: u8>(token: u64, field: &Field<'_>) -> u64 {
        let is_it = |frame: &OpenFrame| {
            if token == INNERMOST { frame.site.is_some() } else { frame.token == token }
        };
        try_fast(
            #[inline(always)]
            |thread| Some((0, thread.fast_field(ROUTE, is_it, field)?)),
            || in_full(token, field),
        )
    }
    by_route!(on(token, field));
}
