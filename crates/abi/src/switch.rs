//! A domain's switch, as every copy of rangemark and `rangemark attach` read and write it.
//!
//! | Bits of its word | |
//! |---|---|
//! | 0 to 7 | What markers compare: the highest level that is on, or [`ASK`] |
//! | 8 to 10 | [`DISABLED`], [`UNREAD`], and for `rangemark.h` that no push has been skipped |
//! | 16 to 23 | Its own level, from its variables or a call |
//! | 24 to 31 | The level that a window has lent it, or [`ASK`] until the collector has been asked |
//! | 32 to 63 | How many threads have pushes from a window open, which `rangemark.h` has to pair |
//!
//! Only a switch's own library puts a level into the low byte. Everyone else stores [`ASK`] there, so
//! `rangemark attach` writes a single byte, which cannot undo another write.

use crate::field::Text;
use core::sync::atomic::{AtomicPtr, AtomicU64};

/// A byte above every level. In the low byte it sends markers down the slow path.
pub const ASK: u8 = 255;
/// Off by a call. `rangemark.h` counts its pushes from then on.
pub const DISABLED: u64 = 1 << 8;
/// The switch's variables have not been read.
pub const UNREAD: u64 = 1 << 9;
/// The bits of the lent level.
pub const LENT: u64 = 0xFF << 24;
/// Has the next marker ask the collector whether a window is open.
pub const ALERT: u64 = LENT | ASK as u64;

/// One library's switch.
#[repr(C)]
pub struct Switch {
    /// The bits that the module's table describes.
    pub word: AtomicU64,
    /// The domain's name. Switches of one name are kept equal.
    pub name: Text<'static>,
    /// The next switch in the hub's list.
    pub next: AtomicPtr<Switch>,
    /// The slot of its library, from when it is listed.
    pub owner: AtomicPtr<crate::hub::Slot>,
}

// SAFETY: the name is never written, and the rest is atomic.
unsafe impl Sync for Switch {}
// SAFETY: likewise.
unsafe impl Send for Switch {}

impl Switch {
    /// A switch that has not been used.
    pub const fn new(name: &'static str) -> Self {
        Self {
            word: AtomicU64::new(UNREAD | ASK as u64),
            name: Text::new(name.as_bytes()),
            next: AtomicPtr::new(core::ptr::null_mut()),
            owner: AtomicPtr::new(core::ptr::null_mut()),
        }
    }
}

/// The switch's own level.
#[inline(always)]
pub const fn own(word: u64) -> u8 {
    (word >> 16) as u8
}

/// The level that a window has lent the switch.
#[inline(always)]
pub const fn lent(word: u64) -> u8 {
    (word >> 24) as u8
}

/// The word after a call that sets its level, which also overrides a window that is open.
pub const fn set(word: u64, level: u8) -> u64 {
    word >> 32 << 32 | (level as u64) << 16 | if level == 0 { DISABLED } else { 0 } | ASK as u64
}
