//! What a marker expands to. This part is the same on every platform; `runtime` does the work.

pub(crate) mod guard;
mod macros;
pub(crate) mod site;
