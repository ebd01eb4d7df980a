//! A domain's switch: one word that holds the highest level that is on.
//!
//! Switches of one name are kept equal across the process, whichever library or language has them.

use super::fallback::LabelCache;
use super::protocol::{Shared, UNREAD, Words};
use super::slot::Loaded;
use super::{Token, captured};
use crate::Domain;
use crate::marker::site::MAX_LEVEL;
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::*};
use rangemark_abi::field::Text;
use rangemark_sys::env;
use rangemark_sys::message::{say_once, warn_once};
use rangemark_sys::text::{Shown, StackText};

/// Off by a call. The low byte is the level; `rangemark.h` reads the rest to pair its pushes.
const DISABLED: u64 = 256;

pub(crate) struct Switch {
    words: Words,
    has_warned: AtomicBool,
    #[cfg_attr(feature = "std", expect(dead_code, reason = "only forwarding has labels"))]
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

    /// A token that is live if a marker of this level has to look further.
    ///
    /// At level 1 it is the loaded word itself, which saves a guard that stays off from clearing a register.
    #[inline(always)]
    pub(crate) fn peek(&self, level: u8) -> Token {
        let highest = self.words.gate.level.load(Relaxed);
        Token(if level == 1 { highest } else { u64::from(highest as u8 >= level) })
    }

    /// Whether an open gate means that the marker is on, and for the collector.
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
        match self.words.gate.level.load(Relaxed) {
            UNREAD => self.unsettled_level(variable),
            level => level as u8,
        }
    }

    /// At a domain's first use, and at every use once there has been a capture.
    #[cold]
    fn unsettled_level(&'static self, variable: &str) -> u8 {
        captured::level(self.name()).unwrap_or_else(|| {
            let known = |level: &u64| *level != UNREAD;
            let level = Some(self.words.aside.level.load(Relaxed)).filter(known);
            let level = level.or_else(|| Some(self.words.settle(&Loaded, UNREAD)).filter(known));
            level.unwrap_or_else(|| self.words.settle(&Loaded, self.read_variables(variable))) as u8
        })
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

/// `RANGEMARK_LEVEL`, read once.
fn level_from_environment() -> u64 {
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
