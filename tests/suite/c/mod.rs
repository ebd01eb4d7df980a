//! C and C++: the header, the shared library, one collector for all, and installing.

mod api;
mod compilers;
mod header;
mod installing;
mod one_collector;
