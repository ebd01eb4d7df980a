//! A domain's switch: one [word](rangemark_abi::switch) that holds the highest level that is on.
//!
//! Switches of one name are kept equal across the process, whichever library or language has them.

use super::fallback::LabelCache;
use super::protocol::{Shared, Words};
use super::slot::Loaded;
use super::{Token, captured, join, request};
use crate::Domain;
use crate::marker::site::MAX_LEVEL;
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::*};
use rangemark_abi::field::Text;
use rangemark_abi::switch::{self, ASK, DISABLED, UNREAD};
use rangemark_sys::env;
use rangemark_sys::message::{say_once, warn_once};
use rangemark_sys::text::{Shown, StackText};

#[repr(C)]
pub(crate) struct Switch {
    words: Words,
    has_warned: AtomicBool,
    pub(super) label: LabelCache,
}

impl Switch {
    pub(crate) const fn new(name: &'static str) -> Self {
        const fn unread(name: &'static str) -> Shared {
            let (level, next) = (AtomicU64::new(UNREAD), AtomicPtr::new(ptr::null_mut()));
            Shared { level, name: Text::new(name.as_bytes()), next }
        }
        let is_listed = AtomicBool::new(false);
        let words = Words { gate: unread(name), aside: unread(name), is_listed };
        Self { words, has_warned: AtomicBool::new(false), label: LabelCache::new() }
    }

    fn name(&self) -> &'static [u8] {
        self.words.gate.name.get().unwrap_or_default()
    }

    /// Whether a marker of this level has to look further: one comparison with memory.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(crate) fn is_open(&self, level: u8) -> bool {
        // SAFETY: it reads the word's low byte, as a relaxed load would.
        unsafe {
            match level {
                1 => core::arch::asm!(
                    "cmp byte ptr [{word}], 0", "jne {open}",
                    word = in(reg) &self.words.gate.level, open = label { return true }, options(nostack, readonly),
                ),
                _ => return self.words.gate.level.load(Relaxed) as u8 >= level,
            }
        }
        false
    }

    /// Whether a marker of this level has to look further.
    #[cfg(not(target_arch = "x86_64"))]
    #[inline(always)]
    pub(crate) fn is_open(&self, level: u8) -> bool {
        self.words.gate.level.load(Relaxed) as u8 >= level
    }

    /// A token that is not live. It is an address that the marker has in a register anyway.
    #[inline(always)]
    pub(crate) fn idle_token(&self) -> Token {
        Token(ptr::from_ref(&self.words.gate.level).addr() as u64)
    }

    /// The highest level that is on, unless that takes the slow path.
    #[inline(always)]
    pub(super) fn settled_level(&self) -> Option<u8> {
        match self.words.gate.level.load(Relaxed) {
            word if word as u8 != ASK => Some(word as u8),
            word => is_in_window(word).then(|| switch::level(word)),
        }
    }

    /// False where [`level`](Self::level) has to tell.
    #[inline(always)]
    pub(super) fn is_plainly_on(&self, level: u8) -> bool {
        (level..ASK).contains(&(self.words.gate.level.load(Relaxed) as u8))
    }

    /// Whether a marker that is on is for the collector, and not for a capture.
    #[inline(always)]
    pub(super) fn is_settled(&self) -> bool {
        self.words.gate.level.load(Relaxed) != UNREAD
    }

    pub(crate) fn set(&'static self, on: bool) {
        if captured::set(self.name(), on).is_none() {
            let level = if on { level_from_environment() } else { 0 };
            self.words.set(&Loaded, if level == 0 { DISABLED } else { level });
        }
    }

    /// The highest level that is on.
    #[inline]
    pub(crate) fn level(&'static self, variable: &str) -> u8 {
        self.settled_level().unwrap_or_else(|| self.unsettled_level(variable))
    }

    /// At a domain's first use, as a window opens or closes, and at every use once there has been a capture.
    #[cold]
    fn unsettled_level(&'static self, variable: &str) -> u8 {
        captured::level(self.name()).unwrap_or_else(|| {
            let is_first_use = self.words.in_use().load(Relaxed) == UNREAD;
            if is_first_use && self.words.settle(&Loaded, UNREAD) == UNREAD {
                self.words.settle(&Loaded, self.read_variables(variable));
            }
            let (place, word) = (self.words.in_use(), self.words.in_use().load(SeqCst));
            if !is_first_use && (word as u8 != ASK || is_in_window(word)) {
                return switch::level(word);
            }
            self.follow_window(place, is_first_use)
        })
    }

    /// Brings the word up to date with the window that is open, or with there being none.
    fn follow_window(&self, place: &AtomicU64, is_first_use: bool) -> u8 {
        let mut level = 0;
        // Whoever opens a window changes the word afterwards, so an answer that is out of date fails.
        let _ = place.fetch_update(SeqCst, SeqCst, |word| {
            // A forked child has its parent's words, and may have the loader's lock held for good.
            let is_alerted = is_first_use || switch::mark(word) == u64::from(std::process::id());
            let table = if is_alerted { request::look_around() } else { join::table_so_far() };
            let asked = Some((table.window_for)(Text::new(self.name())))
                .filter(|&asked| asked != switch::UNKNOWN);
            let new = switch::within(word, asked.unwrap_or(0));
            level = switch::level(new);
            (asked.is_some() && word != UNREAD).then_some(new)
        });
        level
    }

    fn read_variables(&self, variable: &str) -> u64 {
        let mut name = StackText::<{ Domain::MAX_VARIABLE + 1 }>::new();
        name.push(variable.as_bytes());
        let is_on = match env::value(name.as_c_str()) {
            Some(text) => env::parse_switch(text).unwrap_or_else(|| {
                say_once(
                    &self.has_warned,
                    format_args!(
                        "{variable}=\"{}\" is not a switch value; use 1 or 0",
                        Shown(text)
                    ),
                );
                false
            }),
            None => env::names_domain(self.name()) == Some(true),
        };
        if is_on { level_from_environment() } else { 0 }
    }
}

/// Whether the word is that of the window that is open.
#[inline(always)]
fn is_in_window(word: u64) -> bool {
    switch::mark(word) & switch::WINDOW != 0
        && switch::mark(word) == (join::table_so_far().window)()
}

/// `RANGEMARK_LEVEL`, read once.
pub(super) fn level_from_environment() -> u64 {
    static LEVEL: AtomicU64 = AtomicU64::new(UNREAD);
    if LEVEL.load(Relaxed) == UNREAD {
        let text = env::value(c"RANGEMARK_LEVEL").filter(|text| !text.trim_ascii().is_empty());
        let level = text.map_or(1, |text| {
            env::parse_number(text).unwrap_or_else(|| {
                warn_once!(
                    "RANGEMARK_LEVEL=\"{}\" is not a level; use a whole number such as 2",
                    Shown(text)
                );
                1
            })
        });
        LEVEL.store(level.min(MAX_LEVEL.into()).into(), Relaxed);
    }
    LEVEL.load(Relaxed)
}
