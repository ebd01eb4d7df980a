//! With the feature `std`, a process that has no `librangemark.so` gets this copy's own collector.
//!
//! So no marker is ever forwarded, and what `forwarding` does for that is empty here.

use super::markers::Invocation;
use crate::Domain;
use crate::marker::site::Site;
use rangemark_abi::table::Table;

/// The collector that other libraries may borrow.
pub(super) const OFFERED: *const Table = &raw const rangemark_collector::TABLE;

/// Answers `rangemark attach` where `librangemark.so` cannot be loaded.
pub(super) const ATTEND: Option<extern "C" fn()> = Some(super::window::attend);

pub(super) fn collector(_: Option<&Domain>) -> Option<*const Table> {
    rangemark_sys::library::pin(OFFERED.cast());
    Some(OFFERED)
}

#[inline(always)]
pub(super) fn is_in_use() -> bool {
    false
}

pub(super) fn note_complaint() {}

pub(super) struct LabelCache;

impl LabelCache {
    pub(super) const fn new() -> Self {
        Self
    }
}

#[derive(Debug)]
pub(super) enum Started {}

impl Started {
    pub(super) fn new(_: &Invocation<'_>) -> Option<Self> {
        None
    }

    pub(super) fn resume(&self) -> u64 {
        match *self {}
    }

    pub(super) fn stop(self) {}
}

#[inline(always)]
pub(super) fn begin_known(_: &Site) -> Option<u64> {
    None
}

pub(super) fn begin(_: &Invocation<'_>) -> u64 {
    0
}

#[inline(always)]
pub(super) fn end(_: u64) -> bool {
    false
}

pub(super) fn mark(_: &Invocation<'_>) {}
