//! A domain's switch: one word that holds the highest level that is on.

use super::Token;
use crate::Domain;
use crate::marker::site::MAX_LEVEL;
use crate::os::env;
use crate::os::message::{say_once, warn_once};
use crate::os::text::{Shown, StackText};
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Above every level, so that the first marker leaves the quick path and reads the variables.
const UNREAD: u64 = MAX_LEVEL as u64 + 1;

pub(crate) struct Switch {
    level: AtomicU64,
    has_warned: AtomicBool,
    name: &'static str,
}

impl Switch {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { level: AtomicU64::new(UNREAD), has_warned: AtomicBool::new(false), name }
    }

    /// A token that is live if a marker of this level has to look further.
    ///
    /// At level 1 it is the loaded word itself, which saves a guard that stays off from clearing a register.
    #[inline(always)]
    pub(crate) fn peek(&self, level: u8) -> Token {
        let highest = self.level.load(Relaxed);
        Token(if level == 1 { highest } else { u64::from(highest >= level.into()) })
    }

    pub(crate) fn set(&self, on: bool) {
        self.level.store(if on { level_from_environment() } else { 0 }, Relaxed);
    }

    /// The highest level that is on.
    #[inline]
    pub(crate) fn level(&self, variable: &str) -> u8 {
        match self.level.load(Relaxed) {
            UNREAD => self.read_variables(variable) as u8,
            level => level as u8,
        }
    }

    #[cold]
    fn read_variables(&self, variable: &str) -> u64 {
        let mut name = StackText::<{ Domain::MAX_VARIABLE + 1 }>::new();
        name.push(variable.as_bytes());
        let is_on = match env::value(name.as_c_str()) {
            Some(text) => parse(text).unwrap_or_else(|| {
                say_once(
                    &self.has_warned,
                    format_args!(
                        "{variable}=\"{}\" is not a switch value; use 1 or 0",
                        Shown(text)
                    ),
                );
                false
            }),
            None => env::list(c"RANGEMARK_DOMAINS")
                .any(|item| item == self.name.as_bytes() || item.eq_ignore_ascii_case(b"all")),
        };
        let level = if is_on { level_from_environment() } else { 0 };
        // A call to enable or disable that came meanwhile stands.
        self.level.compare_exchange(UNREAD, level, Relaxed, Relaxed).err().unwrap_or(level)
    }
}

fn parse(text: &[u8]) -> Option<bool> {
    let text = text.trim_ascii();
    let is_any =
        |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    match text {
        _ if is_any(["true", "on", "yes"]) => Some(true),
        _ if is_any(["false", "off", "no"]) || text.is_empty() => Some(false),
        [b'+' | b'-', digits @ ..] | digits => env::parse_number(digits)
            .filter(|_| digits.iter().all(u8::is_ascii_digit))
            .map(|number| number != 0),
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
