//! What the tests of several crates share.

mod c_header;
mod fetched;

pub use c_header::assert_agrees;
pub use fetched::{fetched, miss, repository, skip};
