//! One `static` per marker, and the inline check that stands before it.
//!
//! While the switch is off, a marker runs [`is_open`] and nothing else.

use crate::runtime::{self, Description, Token};
use crate::{Domain, Launch, Range, Started};
use core::fmt::Arguments;
use core::panic::Location;
use rangemark_abi::field::Field;

/// The highest level that a marker can have.
pub(crate) const MAX_LEVEL: u8 = 254;

/// Where a site's name comes from.
#[derive(Clone, Copy)]
pub enum Name {
    /// As written.
    Written(&'static str),
    /// A format string, which may be the name itself.
    Format(&'static str),
    /// From the `type_name` of a type declared inside the function.
    Function(fn() -> &'static str),
}

/// A place in the source that has a marker.
#[allow(dead_code, reason = "which fields are read depends on the platform and the features")]
#[repr(C)]
pub struct Site {
    pub(crate) description: Description,
    pub(crate) domain: &'static Domain,
    pub(crate) level: u8,
}

/// The one comparison that a marker costs while it is off. True if it is on, or if that is in doubt.
#[inline(always)]
pub fn is_open(domain: &'static Domain, level: u8) -> bool {
    domain.switch.is_open(level)
}

/// The guard of a marker that is off.
#[inline(always)]
pub fn skip(domain: &'static Domain) -> Range {
    Range::new(domain.switch.idle_token())
}

impl Site {
    /// Called in a `static`, so a level out of range fails the build. Each of `keys` ends in a NUL.
    #[track_caller]
    pub const fn new(domain: &'static Domain, level: u8, name: Name, keys: &'static str) -> Self {
        assert!(level >= 1 && level <= MAX_LEVEL, "a marker's level is from 1 to 254");
        Self {
            domain,
            level,
            description: Description::new(domain, name, keys, Location::caller()),
        }
    }

    /// Settles what an open gate left in doubt, before any argument is evaluated.
    #[inline(always)]
    pub fn is_on(&'static self) -> bool {
        runtime::is_on(self)
    }

    /// Begins a range with no arguments, if the site is on.
    #[inline(always)]
    pub fn begin(&'static self) -> Range {
        Range::new(runtime::begin(self))
    }

    /// Begins a range at a site that is on.
    #[inline(always)]
    pub fn begin_with(&'static self, name: Option<Arguments<'_>>, fields: &[Field<'_>]) -> Range {
        Range::new(runtime::begin_with(self, name, fields))
    }

    /// Starts a range at a site that is on.
    #[inline(always)]
    pub fn start(&'static self, name: Option<Arguments<'_>>, fields: &[Field<'_>]) -> Started {
        Started(runtime::start(self, name, fields))
    }

    /// Makes a mark at a site that is on.
    #[inline(always)]
    pub fn mark(&'static self, name: Option<Arguments<'_>>, fields: &[Field<'_>]) {
        runtime::mark(self, name, fields);
    }

    /// Notes a kernel at a site that is on.
    #[inline(always)]
    pub fn launch(&'static self, name: Option<Arguments<'_>>, _: &[Field<'_>]) -> Launch {
        Launch(runtime::launch(self, name))
    }

    /// A kernel that was not noted.
    #[inline(always)]
    pub fn not_launched() -> Launch {
        Launch(runtime::Ticket::NONE)
    }

    /// The guard of a range that did not begin.
    #[inline(always)]
    pub fn not_begun() -> Range {
        Range::new(Token::NONE)
    }

    /// The guard of a range that did not start.
    #[inline(always)]
    pub fn not_started() -> Started {
        Started(runtime::Handle::NONE)
    }
}

/// Tells the compiler to lay out the branch that calls it away from the rest.
///
/// It has to be called in that very branch, and `inline(always)` would lose the hint.
#[cold]
#[inline]
pub fn rarely() {}

/// Whether a format string formats to itself.
pub const fn is_plain(format: &str) -> bool {
    let mut rest = format.as_bytes();
    while let [first, tail @ ..] = rest {
        if matches!(first, b'{' | b'}') {
            return false;
        }
        rest = tail;
    }
    true
}

/// A value of any type, for code that is type-checked and never runs.
pub fn unreached<T>() -> T {
    unreachable!()
}
