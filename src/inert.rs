//! The runtime where markers are compiled out. Every type is empty and every check is false.

use crate::marker::site::{Name, Site};
use core::fmt::Arguments;
use rangemark_abi::field::Field;

pub(crate) mod exports {}

/// A `static` would stay in the library even if no code used it.
#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($site:expr) => {{
        const _: $crate::__private::Site = $site;
        $crate::__private::unreached::<&'static $crate::__private::Site>()
    }};
}

/// Leaves the body as it is. The marker stays for the type checker alone, and moves what it uses:
/// a borrow, even in dead code, would make the future keep that argument.
#[doc(hidden)]
#[macro_export]
macro_rules! __instrument_async {
    ($marker:expr, $preamble:tt, { $($body:tt)* }) => {{
        if false {
            let _unreached = async move {
                let _range = $marker;
            };
            loop {}
        }
        $($body)*
    }};
}

pub(crate) struct Switch;

impl Switch {
    pub(crate) const fn new(_name: &'static str) -> Self {
        Self
    }

    pub(crate) fn set(&self, _on: bool) {}

    #[inline(always)]
    pub(crate) fn level(&self, _variable: &str) -> u8 {
        0
    }

    #[inline(always)]
    pub(crate) fn is_open(&self, _level: u8) -> bool {
        false
    }

    #[inline(always)]
    pub(crate) fn idle_token(&self) -> Token {
        Token
    }
}

pub(crate) struct Description;

impl Description {
    pub(crate) const fn new(
        _: &crate::Domain,
        _: Name,
        _: &str,
        _: &core::panic::Location<'_>,
    ) -> Self {
        Self
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token;

impl Token {
    pub(crate) const NONE: Self = Self;
}

#[derive(Debug)]
pub(crate) struct Handle;

impl Handle {
    pub(crate) const NONE: Self = Self;

    #[inline(always)]
    pub(crate) fn stop(&mut self) {}
}

#[derive(Clone, Debug)]
pub(crate) struct Path;

impl Path {
    #[inline(always)]
    pub(crate) fn current() -> Self {
        Self
    }

    #[inline(always)]
    pub(crate) fn enter(&self) -> Token {
        Token
    }
}

#[inline(always)]
pub(crate) fn is_on(_: &Site) -> bool {
    false
}

#[inline(always)]
pub(crate) fn begin(_: &Site) -> Token {
    Token
}

#[inline(always)]
pub(crate) fn begin_with(_: &Site, _: Option<Arguments<'_>>, _: &[Field<'_>]) -> Token {
    Token
}

#[inline(always)]
pub(crate) fn end(_: Token) {}

#[inline(always)]
pub(crate) fn start(_: &Site, _: Option<Arguments<'_>>, _: &[Field<'_>]) -> Handle {
    Handle
}

#[inline(always)]
pub(crate) fn mark(_: &Site, _: Option<Arguments<'_>>, _: &[Field<'_>]) {}

#[derive(Debug)]
pub(crate) struct Ticket;

impl Ticket {
    pub(crate) const NONE: Self = Self;

    #[inline(always)]
    pub(crate) fn is_live(&self) -> bool {
        false
    }

    #[inline(always)]
    pub(crate) fn finish(&mut self, _: Option<[u64; 2]>, _: &str) {}
}

#[inline(always)]
pub(crate) fn launch_in(_: &str, _: &str) -> Ticket {
    Ticket
}

#[inline(always)]
pub(crate) fn launch(_: &Site, _: Option<Arguments<'_>>) -> Ticket {
    Ticket
}

pub(crate) fn flush() {}

#[cfg(feature = "client")]
pub(crate) fn start_recording(_: &std::path::Path, _: Option<&[u32; 3]>) -> std::io::Result<u32> {
    Err(std::io::Error::new(
        std::io::ErrorKind::Unsupported,
        "rangemark's markers are compiled out",
    ))
}

#[cfg(feature = "client")]
pub(crate) fn stop_recording(_: u32) {}

#[cfg(feature = "client")]
pub(crate) fn capture(work: impl FnOnce()) -> std::vec::Vec<crate::testing::Row> {
    work();
    std::vec::Vec::new()
}

/// A `GpuLayer` that forwards nothing.
#[cfg(feature = "layer")]
pub(crate) mod spans {
    #[derive(Debug)]
    pub(crate) struct Presence;

    impl Presence {
        pub(crate) fn new() -> Self {
            Self
        }
    }

    impl<S: tracing_core::Subscriber> tracing_subscriber::Layer<S> for crate::GpuLayer {}
}
