//! What counts and what is shown: the calls of `--skip`, `--from` and `--to`, the names of `--rename`,
//! and the rows of the filters.

mod filter;
mod naming;
mod selection;

pub use filter::Filter;
pub(crate) use filter::Place;
pub(crate) use naming::{MODULE, STEP, step_of};
pub use naming::{Naming, Rename};
pub use selection::Selection;
pub(crate) use selection::{Gate, Survey};
