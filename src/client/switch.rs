//! A domain's switch: one word that holds the highest level that is on.
//!
//! Switches of one name are kept equal across the process, whichever library or language has them.

use super::{Token, slot};
use crate::Domain;
use crate::marker::field::Text;
use crate::marker::site::MAX_LEVEL;
use crate::os::env;
use crate::os::message::{say_once, warn_once};
use crate::os::text::{Shown, StackText};
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::*};

/// Above every level, so that the first marker leaves the quick path and reads the variables.
const UNREAD: u64 = MAX_LEVEL as u64 + 1;

/// Off by a call. The low byte is the level; `rangemark.h` reads the rest to pair its pushes.
const DISABLED: u64 = 256;

/// The part of a switch that other copies of rangemark read and write, `rangemark.h` among them.
#[repr(C)]
pub(super) struct Shared {
    pub(super) level: AtomicU64,
    pub(super) name: Text<'static>,
    pub(super) next: AtomicPtr<Shared>,
}

// SAFETY: the name is a `&'static str`, and the rest is atomic.
unsafe impl Sync for Shared {}
// SAFETY: likewise.
unsafe impl Send for Shared {}

pub(crate) struct Switch {
    shared: Shared,
    is_listed: AtomicBool,
    has_warned: AtomicBool,
}

impl Switch {
    pub(crate) const fn new(name: &'static str) -> Self {
        let shared = Shared {
            level: AtomicU64::new(UNREAD),
            name: Text::new(name.as_bytes()),
            next: AtomicPtr::new(ptr::null_mut()),
        };
        Self { shared, is_listed: AtomicBool::new(false), has_warned: AtomicBool::new(false) }
    }

    /// A token that is live if a marker of this level has to look further.
    ///
    /// At level 1 it is the loaded word itself, which saves a guard that stays off from clearing a register.
    #[inline(always)]
    pub(crate) fn peek(&self, level: u8) -> Token {
        let highest = self.shared.level.load(Relaxed);
        Token(if level == 1 { highest } else { u64::from(highest as u8 >= level) })
    }

    /// Lists this switch where other copies find it, and visits all that have its name, itself too.
    fn for_each_namesake(&'static self, mut visit: impl FnMut(&AtomicU64)) {
        if !self.is_listed.swap(true, SeqCst) {
            let _ = slot::own().switches.fetch_update(SeqCst, SeqCst, |first| {
                self.shared.next.store(first, Relaxed);
                Some(ptr::from_ref(&self.shared).cast_mut())
            });
        }
        slot::for_each(|slot| {
            // SAFETY: a switch lives as long as the object that lists it, which stays during the walk.
            let follow = |link: &AtomicPtr<Shared>| unsafe { link.load(SeqCst).as_ref() };
            let listed =
                core::iter::successors(follow(&slot.switches), |switch| follow(&switch.next));
            listed
                .filter(|other| other.name.get() == self.shared.name.get())
                .for_each(|other| visit(&other.level));
        });
        // Another thread may still be listing it.
        visit(&self.shared.level);
    }

    pub(crate) fn set(&'static self, on: bool) {
        let level = Some(if on { level_from_environment() } else { 0 })
            .filter(|&level| level > 0)
            .unwrap_or(DISABLED);
        self.for_each_namesake(|other| other.store(level, SeqCst));
    }

    /// The highest level that is on.
    #[inline]
    pub(crate) fn level(&'static self, variable: &str) -> u8 {
        match self.shared.level.load(Relaxed) {
            UNREAD => self.first_use(variable) as u8,
            level => level as u8,
        }
    }

    /// Takes the level of a namesake that has been used, or else reads the variables.
    #[cold]
    fn first_use(&'static self, variable: &str) -> u64 {
        let mut level = UNREAD;
        self.for_each_namesake(|other| {
            if level == UNREAD {
                level = other.load(SeqCst)
            }
        });
        if level == UNREAD {
            level = self.read_variables(variable);
        }
        // A call to enable or disable that came meanwhile stands.
        self.shared.level.compare_exchange(UNREAD, level, SeqCst, SeqCst).err().unwrap_or(level)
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
            None => env::list(c"RANGEMARK_DOMAINS").any(|item| {
                Some(item) == self.shared.name.get() || item.eq_ignore_ascii_case(b"all")
            }),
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
