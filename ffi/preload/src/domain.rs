//! The domains of foreign markers, and their delivery to the collector.

use once_cell::race::OnceBox;
use rangemark::__ffi::{table, table_if_any};
use rangemark_abi::field::{Field, Text};
use rangemark_abi::table::{Event, FOREIGN, Name as TableName};
use rangemark_sys::boundary::guarded;
use rangemark_sys::env::names_domain;
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering::*};

/// Further NVTX domains count as the default one.
const MAX_DOMAINS: usize = 257;
const FIRST_NAMES: [&[u8]; 3] = [b"roctx", b"nvtx", b"kokkos"];

static DOMAINS: [OnceBox<Domain>; MAX_DOMAINS] = [const { OnceBox::new() }; MAX_DOMAINS];

thread_local! {
    /// For each domain: its innermost pushes that were dropped, whose pops must end nothing.
    static DROPPED: [Cell<u32>; MAX_DOMAINS] = const { [const { Cell::new(0) }; MAX_DOMAINS] };
}

pub(crate) struct Domain {
    name: Box<[u8]>,
    index: usize,
    /// It never changes, so pushes and pops stay paired.
    is_on: bool,
    site: AtomicPtr<c_void>,
}

/// Whether a call is the program's, and not the collector's.
pub(crate) fn is_foreign() -> bool {
    guarded(|| !(table_if_any().is_in_marker)())
}

impl Domain {
    fn at(index: usize, name: &[u8]) -> &'static Self {
        DOMAINS[index].get_or_init(|| {
            let name = FIRST_NAMES.get(index).copied().unwrap_or(name);
            let is_on = names_domain(name) != Some(false);
            Box::new(Self { name: name.into(), index, is_on, site: AtomicPtr::default() })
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
        all.find(|domain| *domain.name == *name).unwrap_or_else(Self::nvtx)
    }

    /// The collector's site for a name, which lasts. Null while the domain is off.
    pub(crate) fn register(&self, name: Text<'_>) -> TableName {
        // SAFETY: both texts are live.
        let site = || unsafe { (table().site)(Text::new(&self.name), name, FOREIGN) };
        if self.is_on { site() } else { std::ptr::null() }
    }

    fn site(&self) -> Option<TableName> {
        if self.site.load(Acquire).is_null() {
            self.site.store(self.register(Text::NONE).cast_mut(), Release);
        }
        Some(self.site.load(Acquire).cast_const()).filter(|site| !site.is_null())
    }

    fn deliver<R>(
        &self,
        name: &[u8],
        fields: &[Field<'_>],
        call: unsafe extern "C" fn(*const Event<'_>) -> R,
    ) -> Option<R> {
        // SAFETY: the site came from the table that has `call`, and the rest is borrowed.
        self.site().map(|site| unsafe { call(&Event::new(site, Text::new(name), fields)) })
    }

    pub(crate) fn push(&self, name: &[u8], fields: &[Field<'_>]) {
        if !self.is_on {
            return;
        }
        DROPPED.with(|dropped| {
            let dropped = &dropped[self.index];
            let token = if dropped.get() == 0 {
                self.deliver(name, fields, table().begin_with)
            } else {
                (table().count_dropped)();
                None
            };
            match token {
                Some(token @ 1..) => (table().keep)(token),
                _ => dropped.set(dropped.get().saturating_add(1)),
            }
        });
    }

    pub(crate) fn pop(&self) {
        DROPPED.with(|dropped| match dropped[self.index].get() {
            // SAFETY: the site came from this table.
            0 => self.site().into_iter().for_each(|site| unsafe { (table().pop)(site) }),
            count => dropped[self.index].set(count - 1),
        });
    }

    /// Gives the collector's token, or 0.
    pub(crate) fn begin(&self, name: &[u8], fields: &[Field<'_>]) -> u64 {
        self.deliver(name, fields, table().begin_with).unwrap_or(0)
    }

    /// Gives the collector's handle, or 0.
    pub(crate) fn start(&self, name: &[u8], fields: &[Field<'_>]) -> u64 {
        self.is_on.then(|| self.deliver(name, fields, table().start)).flatten().unwrap_or(0)
    }

    pub(crate) fn mark(&self, name: &[u8], fields: &[Field<'_>]) {
        self.is_on.then(|| self.deliver(name, fields, table().mark));
    }

    pub(crate) fn is_on(&self) -> bool {
        self.is_on
    }
}
