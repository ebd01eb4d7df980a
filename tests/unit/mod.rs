//! What the tests of private modules share.

mod name_mutations;
mod variable_mutations;

#[global_allocator]
static ALLOCATOR: fuzz::Capped = fuzz::Capped;
