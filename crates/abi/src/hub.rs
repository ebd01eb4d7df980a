//! The page that the copies of rangemark in a process share, and the slot by which each finds it.
//!
//! Exported symbols do not meet across `RTLD_LOCAL`, version scripts and LTO. So each copy has an ELF
//! note that points at its [`Slot`], and its constructor looks in the other slots for the [`Hub`].

use crate::switch::Switch;
use crate::table::Table;
use crate::window::Request;
use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

/// What an ELF note points at. All-zero is a copy whose constructor has not run.
#[repr(C)]
pub struct Slot {
    /// Null if there was no memory for a hub.
    pub hub: AtomicPtr<Hub>,
    /// One of [`stage`].
    pub stage: AtomicUsize,
    /// For a copy with a collector of its own, the function that answers `rangemark attach`.
    pub attend: AtomicPtr<()>,
}

/// How far a [`Slot`] has come.
pub mod stage {
    /// The slot counts among the hub's members.
    pub const ENROLLED: usize = 1;
    /// The copy's constructor has run.
    pub const LOADED: usize = 2;
    /// The copy's destructor has run, so its switches are no longer listed.
    pub const CLOSED: usize = 3;
}

/// All-zero is a new hub. It is never unmapped, so `rangemark attach` may write it at any time.
#[repr(C)]
pub struct Hub {
    /// The pid of the process whose thread has the list of switches, or 0. That thread takes no
    /// other lock and no signal. A forked child finds its parent's pid here, and takes the lock over.
    pub lock: AtomicU64,
    /// The switches that have been used, in the libraries that are loaded.
    pub switches: AtomicPtr<Switch>,
    /// The process's collector, once there is one. Its library is never unloaded.
    pub table: AtomicPtr<Table>,
    /// How many slots are enrolled.
    pub members: AtomicU64,
    /// Not 0 if no message about nothing listening is due: one has been given, or something listens.
    pub is_heard: AtomicU64,
    /// Written by `rangemark attach` while it reads and writes switches: the process's pid in the high
    /// half, and a second of the Unix epoch. A destructor that has taken its switches off the list
    /// waits until this is 0 or that second is over, so no library goes between a look and a write.
    pub hold: AtomicU64,
    /// The hub's [`signature`], from when a slot is enrolled.
    pub signature: AtomicU64,
    /// What `rangemark attach` asks for.
    pub request: Request,
}

/// What tells the hub at this address from any other memory.
pub const fn signature(address: u64) -> u64 {
    address ^ 0x7261_6E67_656D_6B33
}

const _: () = assert!(size_of::<Hub>() <= 4096);
