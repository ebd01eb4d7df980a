//! The domains of foreign markers, and their delivery to the collector.

use once_cell::race::OnceBox;
use rangemark::__ffi::{collector, published};
use rangemark_abi::field::{Field, Text};
use rangemark_abi::site::{FOREIGN, Site, UNNAMED};
use rangemark_abi::table::{Action, Event};
use rangemark_sys::boundary::guarded;
use rangemark_sys::env::names_domain;
use std::cell::Cell;
use std::ffi::c_char;

/// Further NVTX domains count as the default one.
const MAX_DOMAINS: usize = 257;
const FIRST_NAMES: [&[u8]; 3] = [b"roctx", b"nvtx", b"kokkos"];

static DOMAINS: [OnceBox<Domain>; MAX_DOMAINS] = [const { OnceBox::new() }; MAX_DOMAINS];

thread_local! {
    /// For each domain: its innermost pushes that were dropped, whose pops must end nothing.
    static DROPPED: [Cell<u32>; MAX_DOMAINS] = const { [const { Cell::new(0) }; MAX_DOMAINS] };
}

pub(crate) struct Domain {
    index: usize,
    /// Never changes, so pushes and pops stay paired.
    is_on: bool,
    site: Site<'static>,
}

/// Whether a call is the program's, and not the collector's.
pub(crate) fn is_foreign() -> bool {
    guarded(|| published().is_none_or(|table| !(table.is_in_marker)()))
}

pub(crate) fn count_dropped() {
    published().inspect(|table| (table.count_dropped)());
}

pub(crate) fn end(token: u64) {
    guarded(|| published().map(|table| (table.markers.end)(token)));
}

pub(crate) fn stop(handle: u64) {
    // SAFETY: the collector checks any handle.
    guarded(|| published().map(|table| unsafe { (table.markers.stop)(handle) }));
}

impl Domain {
    fn at(index: usize, name: &[u8]) -> &'static Self {
        DOMAINS[index].get_or_init(|| {
            let name = FIRST_NAMES.get(index).copied().unwrap_or(name);
            let is_on = names_domain(name) != Some(false);
            Box::new(Self {
                index,
                is_on,
                site: Site::new(name.to_vec().leak(), b"", FOREIGN | UNNAMED),
            })
        })
    }

    pub(crate) fn roctx() -> &'static Self {
        Self::at(0, &[])
    }

    /// NVTX's default domain.
    pub(crate) fn nvtx() -> &'static Self {
        Self::at(1, &[])
    }

    pub(crate) fn kokkos() -> &'static Self {
        Self::at(2, &[])
    }

    pub(crate) fn of_nvtx(name: &[u8]) -> &'static Self {
        let mut all = (1..MAX_DOMAINS).map(|index| Self::at(index, name));
        all.find(|domain| domain.site.domain.bytes() == name).unwrap_or_else(Self::nvtx)
    }

    /// A copy of a name that lasts, or null.
    pub(crate) fn keep_name(&self, name: &[u8]) -> *const c_char {
        collector().map_or(std::ptr::null(), |table| (table.keep_name)(&self.site, Text::new(name)))
    }

    fn deliver(&self, action: Action, name: &[u8], fields: &[Field<'_>]) -> u64 {
        let event = Event::new(&self.site, Text::new(name), fields);
        self.is_on
            .then(collector)
            .flatten()
            .map_or(0, |table| (table.markers.deliver)(action, &event))
    }

    pub(crate) fn push(&self, name: &[u8], fields: &[Field<'_>]) {
        DROPPED.with(|dropped| {
            let dropped = &dropped[self.index];
            if dropped.get() > 0 && self.is_on {
                count_dropped();
            }
            if dropped.get() > 0 || self.deliver(Action::Push, name, fields) == 0 {
                dropped.set(dropped.get().saturating_add(1));
            }
        });
    }

    pub(crate) fn pop(&self) {
        DROPPED.with(|dropped| match dropped[self.index].get() {
            0 => self
                .is_on
                .then(collector)
                .flatten()
                .into_iter()
                .for_each(|table| (table.pop)(&self.site)),
            count => dropped[self.index].set(count - 1),
        });
    }

    /// Gives the collector's token, or 0.
    pub(crate) fn begin(&self, name: &[u8], fields: &[Field<'_>]) -> u64 {
        self.deliver(Action::Begin, name, fields)
    }

    /// Gives the collector's handle, or 0.
    pub(crate) fn start(&self, name: &[u8], fields: &[Field<'_>]) -> u64 {
        self.deliver(Action::Start, name, fields)
    }

    pub(crate) fn mark(&self, name: &[u8], fields: &[Field<'_>]) {
        self.deliver(Action::Mark, name, fields);
    }

    pub(crate) fn is_on(&self) -> bool {
        self.is_on
    }
}
