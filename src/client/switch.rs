//! A domain's switch: one [word](rangemark_abi::switch) that holds the highest level that is on.
//!
//! Switches of one name are kept equal across the process, whichever library or language has them.

use super::slot::{self, hub};
use super::{Token, captured, join, request};
use crate::Domain;
use crate::marker::site::MAX_LEVEL;
use core::ptr;
use core::sync::atomic::{AtomicBool, AtomicU8, Ordering::*};
use rangemark_abi::hub::stage;
use rangemark_abi::switch::{self, ASK, LENT, UNREAD};
use rangemark_sys::env;
use rangemark_sys::errno::ErrnoLocation;
use rangemark_sys::hub::Listed;
use rangemark_sys::message::{say_once, warn_once};
use rangemark_sys::text::{Shown, StackText};

#[repr(C)]
pub(crate) struct Switch {
    shared: switch::Switch,
    has_warned: AtomicBool,
}

impl Switch {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { shared: switch::Switch::new(name), has_warned: AtomicBool::new(false) }
    }

    #[inline(always)]
    fn gate(&self) -> u8 {
        self.shared.word.load(Relaxed) as u8
    }

    /// Whether a marker of this level has to look further: one comparison with memory.
    #[inline(always)]
    pub(crate) fn is_open(&self, level: u8) -> bool {
        #[cfg(target_arch = "x86_64")]
        if level == 1 {
            // SAFETY: it reads the word's low byte, as a relaxed load would.
            unsafe {
                core::arch::asm!(
                    "cmp byte ptr [{word}], 0", "jne {open}",
                    word = in(reg) &self.shared.word, open = label { return true }, options(nostack, readonly),
                );
            }
            return false;
        }
        self.gate() >= level
    }

    /// A token that is not live. It is an address that the marker has in a register anyway.
    #[inline(always)]
    pub(crate) fn idle_token(&self) -> Token {
        Token(ptr::from_ref(&self.shared.word).addr() as u64)
    }

    /// False where [`level`](Self::level) has to tell.
    #[inline(always)]
    pub(super) fn is_plainly_on(&self, level: u8) -> bool {
        (level..ASK).contains(&self.gate())
    }

    /// The highest level that is on.
    #[inline]
    pub(crate) fn level(&'static self, variable: &str) -> u8 {
        match self.gate() {
            ASK => self.unsettled_level(variable),
            level => level,
        }
    }

    /// At a domain's first use, after a toggle, during a window, and at every use once there has been a capture.
    #[inline(never)]
    fn unsettled_level(&'static self, variable: &str) -> u8 {
        let (place, capture) = (&self.shared.word, captured::hooks());
        if let Some(level) = capture.and_then(|hooks| (hooks.level)(self.shared.name.bytes())) {
            return level;
        }
        if place.load(Acquire) & UNREAD != 0 && !self.adopt(None) {
            self.adopt(Some(self.read_variables(variable)));
        }
        let is_waiting = request::hand_on(&hub().request);
        if place.load(Relaxed) & LENT != 0
            && let Some(lent @ 1..) = join::published().map(|table| (table.lend)(&self.shared))
        {
            return lent.max(switch::own(place.load(Relaxed)));
        }
        let word = place.load(SeqCst);
        if word & LENT == 0 && !is_waiting && capture.is_none() {
            let settled = word & !0xFF | u64::from(switch::own(word));
            let _ = place.compare_exchange(word, settled, SeqCst, SeqCst);
            // The first capture may have begun meanwhile.
            captured::hooks().inspect(|_| _ = place.fetch_or(ASK.into(), SeqCst));
        }
        switch::own(word)
    }

    /// Lists this switch, and visits the other switches of its name under the list's lock.
    fn among_namesakes(&'static self, visit: &mut dyn FnMut(&switch::Switch)) {
        let (_errno, hub, own) = (ErrnoLocation::here().keep(), hub(), slot::own());
        let (listed, shared) = (Listed::lock(hub), &self.shared);
        if shared.owner.load(Relaxed).is_null() && own.stage.load(Relaxed) != stage::CLOSED {
            shared.owner.store(ptr::from_ref(own).cast_mut(), Relaxed);
            shared.next.store(hub.switches.load(Relaxed), Relaxed);
            hub.switches.store(ptr::from_ref(shared).cast_mut(), SeqCst);
        }
        let others = listed.switches().filter(|other| !ptr::eq(*other, shared));
        others
            .filter(|other| other.name.bytes() == shared.name.bytes())
            .chain([shared])
            .for_each(visit);
    }

    /// Takes the state of a namesake that has been used, or else the level `otherwise`. Says whether the switch has a level now.
    #[cold]
    fn adopt(&'static self, otherwise: Option<u8>) -> bool {
        let (place, mut found) = (&self.shared.word, None);
        self.among_namesakes(&mut |other| {
            let word = other.word.load(SeqCst);
            found = found.or((word & UNREAD == 0).then_some(word as u32 as u64));
            if ptr::eq(other, &self.shared) && word & UNREAD != 0 {
                let lent = if hub().table.load(SeqCst).is_null() { 0 } else { LENT };
                let word = found.or(otherwise.map(|level| u64::from(level) << 16 | lent));
                word.inspect(|word| place.store(word | u64::from(ASK), SeqCst));
            }
        });
        place.load(SeqCst) & UNREAD == 0
    }

    pub(crate) fn set(&'static self, on: bool) {
        if captured::hooks().and_then(|hooks| (hooks.set)(self.shared.name.bytes(), on)).is_none() {
            let level = if on { level_from_environment() } else { 0 };
            self.among_namesakes(&mut |other| {
                _ = other.word.fetch_update(SeqCst, SeqCst, |word| Some(switch::set(word, level)))
            });
        }
    }

    #[cold]
    fn read_variables(&self, variable: &str) -> u8 {
        let mut name = StackText::<{ Domain::MAX_VARIABLE + 1 }>::new();
        name.push(variable.as_bytes());
        let is_on = env::with(name.as_c_str(), |text| {
            env::parse_switch(text).unwrap_or_else(|| {
                let text = Shown(text);

                say_once(
                    &self.has_warned,
                    format_args!("{variable}=\"{text}\" is not a switch value; use 1 or 0"),
                );
                false
            })
        });
        let is_on = is_on.or_else(|| env::names_domain(self.shared.name.bytes()));
        if is_on == Some(true) { level_from_environment() } else { 0 }
    }
}

/// `RANGEMARK_LEVEL`, read once.
pub(super) fn level_from_environment() -> u8 {
    static LEVEL: AtomicU8 = AtomicU8::new(ASK);
    if LEVEL.load(Relaxed) == ASK {
        let level = env::with(c"RANGEMARK_LEVEL", |text| {
            let level = env::parse_number(text);
            if level.is_none() && !text.trim_ascii().is_empty() {
                warn_once!(
                    "RANGEMARK_LEVEL=\"{}\" is not a level; use a whole number such as 2",
                    Shown(text)
                );
            }
            level
        });
        LEVEL.store(level.flatten().unwrap_or(1).min(MAX_LEVEL.into()) as u8, Relaxed);
    }
    LEVEL.load(Relaxed)
}
