//! What the tests of private modules share.

pub(crate) mod c_header;
#[path = "../suite/harness/fetched.rs"]
pub(crate) mod fetched;
mod name_mutations;
mod variable_mutations;

#[global_allocator]
static ALLOCATOR: fuzz::Capped = fuzz::Capped;
