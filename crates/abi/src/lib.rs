//! The C layouts through which markers reach a collector, whichever release or language each is of.
//!
//! A layout that a release has had only grows at its end. `rangemark.h` declares the same ones.

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;

pub mod absent;
pub mod field;
pub mod note;
pub mod switch;
pub mod table;
pub mod window;
