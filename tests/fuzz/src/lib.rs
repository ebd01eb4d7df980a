//! Seeded mutations of valid inputs: no parser of ours may panic, hang or allocate much.
//!
//! A test has `mutations` in its name, and its binary has [`Capped`] as its allocator:
//!
//! ```text
//! #[test]
//! fn mutations_of_sizes() {
//!     Target::new(["256M", "0"]).words(&["K", "GiB"]).run(|input| parse(input).is_some());
//! }
//! ```
//!
//! | Variable | Meaning |
//! |---|---|
//! | `RANGEMARK_MUTATIONS` | How many inputs each parser gets |
//! | `RANGEMARK_MUTATION_SEED` | The first input's seed; 0 by default. Each further one has the next. |
//!
//! The full run is `RANGEMARK_MUTATIONS=1000000 cargo test --profile fuzz --workspace mutations`.

mod allocator;
mod mutator;
pub mod rmk;
mod target;
mod watch;

pub use allocator::Capped;
pub use mutator::Mutator;
pub use target::{Target, choose, seeds};
pub use watch::scratch;
