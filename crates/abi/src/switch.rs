//! The word of a domain's switch, as every copy of rangemark and `rangemark attach` read and write it.
//!
//! Its low byte is the highest level that is on, and the next says in which way it is off. A low byte
//! of [`ASK`] sends markers down the slow path. The bytes above those two are then all 0, for a switch
//! whose variables are unread, or else they hold:
//!
//! | Bits | |
//! |---|---|
//! | 16 to 23 | The switch's own level |
//! | 24 to 31 | Its level during a window; or, beside a pid, the turn of the alert |
//! | 32 to 63 | That window's mark; or the pid of the process, which is to look for a window or a request |
//!
//! So a window ends with one store, and each switch puts itself back at its next marker.

/// A low byte above every level.
pub const ASK: u8 = 255;
/// A switch that has not been used.
pub const UNREAD: u64 = ASK as u64;
/// Off by a call. `rangemark.h` counts its pushes from then on.
pub const DISABLED: u64 = 256;
/// Set in the mark of every window, and in no pid.
pub const WINDOW: u64 = 1 << 31;
/// From the collector: it cannot say now whether there is a window.
pub const UNKNOWN: u64 = u64::MAX;

/// The word as it would be had no window ever been asked for. It is not for [`UNREAD`].
pub const fn own(word: u64) -> u64 {
    if word as u8 == ASK { word & 0xFF00 | word >> 16 & 0xFF } else { word & 0xFFFF }
}

/// The word that makes the next marker of the process `pid` look around.
///
/// A marker that has heard of no window swaps the word that it saw before asking. So that this cannot
/// undo a later alert, `turn` is 0 for a request, and goes round from 1 to 255 as windows open.
pub const fn alerted(word: u64, pid: u32, turn: u8) -> u64 {
    (pid as u64) << 32
        | (turn as u64) << 24
        | (own(word) & 0xFF) << 16
        | own(word) & 0xFF00
        | UNREAD
}

/// The word during a window. `asked` is its mark in the high half and a level in the low, or 0 for none.
pub fn within(word: u64, asked: u64) -> u64 {
    let level = own(word) & 0xFF;
    match asked {
        0 => own(word),
        _ => {
            let off = if level == 0 { DISABLED } else { 0 };
            asked >> 32 << 32 | level.max(asked & 0xFF) << 24 | level << 16 | off | UNREAD
        }
    }
}

/// A window's mark, a pid or 0.
#[inline(always)]
pub const fn mark(word: u64) -> u64 {
    word >> 32
}

/// The highest level that is on, for a word that is up to date.
#[inline(always)]
pub const fn level(word: u64) -> u8 {
    if word as u8 == ASK { (word >> 24) as u8 } else { word as u8 }
}
