//! The C layouts through which markers reach a collector, whichever language each is in.
//!
//! `rangemark.h` declares the same layouts. They have one [`VERSION`], and a library that was built
//! for another finds neither this version's collector nor its hub.

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;

pub mod field;
pub mod header;
pub mod hub;
pub mod note;
pub mod site;
pub mod switch;
pub mod table;
pub mod window;

/// Changes with any layout here. It is the type of the ELF note, and ends the name below and `rangemark_attend_3`.
pub const VERSION: u32 = 3;
/// The function of `librangemark.so` that gives its table.
pub const COLLECTOR: &core::ffi::CStr = c"rangemark_collector_3";
