//! C and C++: the header, the shared library, one collector for all, and installing.

mod api;
mod compilers;
mod hard_hosts;
mod header;
pub mod installing;
pub mod one_collector;
mod recorded;
