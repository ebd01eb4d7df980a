//! A kernel from `launch!`, which only a collector has a use for.

use super::captured;
use super::join::{collector, table};
use super::markers::{Invocation, formatted};
use crate::marker::site::Site;
use core::fmt::Arguments;
use rangemark_abi::table::Table;

/// The collector's ticket, or 0.
#[derive(Debug)]
pub(crate) struct Ticket(u64);

impl Ticket {
    pub(crate) const NONE: Self = Self(0);

    #[inline(always)]
    pub(crate) fn finish(&mut self, time: Option<[u64; 2]>) {
        #[cold]
        fn deliver(ticket: u64, time: Option<[u64; 2]>) {
            (table().finish)(ticket, time.as_ref());
        }
        if self.0 != 0 {
            deliver(core::mem::take(&mut self.0), time);
        }
    }
}

#[cold]
fn launch_call(call: &Invocation<'_>) -> Ticket {
    let is_captured = call.offer(|_| captured::Path::current()).is_some();
    let Some(table) = (!is_captured).then(|| collector(call.site.domain)).flatten() else {
        return Ticket::NONE;
    };
    if table.size <= core::mem::offset_of!(Table, finish) {
        (table.count_dropped)();
    }
    // SAFETY: the event's site came from this table, and the rest is borrowed from `call`.
    Ticket(unsafe { (table.launch)(&call.event()) })
}

#[inline(always)]
pub(crate) fn launch(site: &'static Site, name: Option<Arguments<'_>>) -> Ticket {
    match name {
        None => launch_call(&Invocation::unformatted(site, &[])),
        Some(name) => formatted(site, name, &[], launch_call),
    }
}
